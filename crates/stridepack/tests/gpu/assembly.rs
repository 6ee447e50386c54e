//! Checks properties of the generated PTX, and that NVIDIA's assembler accepts it.

use std::collections::BTreeSet;
use std::process::Command;

use stridepack::{Op, Scaling};

use crate::differential::Comparison;
use crate::driver::{Gpu, skipped};
use crate::indices::{ITEMS, Rule, compare};
use crate::numbers::{NUMBERS, Pair};
use crate::random_types::case;
use crate::shapes::{self, parsed};

#[test]
fn accesses_are_as_wide_as_the_alignment_proves() {
    for (notation, count, parts) in [
        ("float32[100, 64][:, 16:48]", 1, ["ld.global.nc.v4.u32", "st.global.v4.u32"]),
        ("float64[100, 258][:, 1:-1]", 1, ["ld.global.nc.v2.u32", "st.global.v2.u32"]),
        ("uint8[400, 3][:, 0]", 1, ["ld.global.nc.u8", "st.global.u32"]),
        ("uint8[512, 512].T", 1, ["ld.global.nc.u32", "st.global.u32"]),
        ("resized(0, 16, vector(512, 1, 512, complex128))", 512, ["st.shared.v4.u32", "bar.sync"]),
    ] {
        let text = parsed(notation).ptx(count).unwrap();
        assert!(parts.iter().all(|part| text.contains(part)), "{text}");
    }
}

fn casts_and_scalings(gpu: &Gpu) -> Vec<String> {
    let (mut rng, mut texts) = (fastrand::Rng::with_seed(1), Vec::new());
    let mut keep = |[from, to]: [&str; 2], layout: &str, run: &dyn Fn(&mut Pair)| {
        run(&mut Pair::new(gpu, [&format!("{from}{layout}"), &format!("{to}[36, 32]")], 0, &mut rng));
        texts.push(gpu.last_module());
    };
    for (number, pair) in NUMBERS.into_iter().flat_map(|from| NUMBERS.map(|to| [from, to])).enumerate() {
        keep(pair, if number % 4 == 0 { "[32, 36].T" } else { "[16]" }, &Pair::cast);
    }
    for (&number, layout) in NUMBERS[11..].iter().flat_map(|it| [(it, "[32, 36].T"), (it, "[16]")]) {
        keep([number; 2], layout, &|pair| {
            pair.scale(Scaling { conjugates: true, ..Scaling::real(2.0, 3.0) })
        });
    }
    texts
}

fn calls_with_indices(gpu: &Gpu) -> Vec<String> {
    let mut texts = Vec::new();
    for (item, op) in
        ITEMS.into_iter().flat_map(|item| [None, Some(Op::Replace), Some(Op::Sum)].map(|op| (item, op)))
    {
        // The second list has a repeat, and the third fails in the kernel that checks it.
        for list in [[1, 0], [1, 1], [1, 9]] {
            let _ = compare::<i16>(gpu, (&parsed(item), 2), op, (&list, Rule::CountsBack, true));
            texts.push(gpu.last_module());
        }
    }
    texts
}

#[test]
fn ptxas_assembles_a_wide_sample_with_no_spill() {
    let Some(gpu) = Gpu::mock() else { return };
    let ptxas = std::env::var("PTXAS").unwrap_or("ptxas".into());
    let Ok(help) = Command::new(&ptxas).arg("--help").output() else {
        assert!(std::env::var_os("CI").is_none(), "ptxas is missing");
        return skipped("ptxas is not on the path, nor named by PTXAS");
    };
    let mut texts = BTreeSet::new();
    for (shape, seed) in shapes::all().into_iter().chain((1000..1025).map(case)).zip(0..) {
        texts.insert(shapes::commit(&shape.0).ptx(shape.1).unwrap());
        let Some(mut comparison) = Comparison::new(&gpu, &shape, seed) else { continue };
        comparison.unpack(Op::Sum, true);
        texts.insert(gpu.last_module());
        if seed % 3 == 0 {
            comparison.copy()
        } else {
            comparison.unpack(Op::Replace, true)
        }
        texts.insert(gpu.last_module());
    }
    crate::differential::halo(&gpu);
    texts.insert(gpu.last_module());
    texts.extend(casts_and_scalings(&gpu).into_iter().chain(calls_with_indices(&gpu)));
    texts.extend([
        parsed("resized(0, 16, uint8[13])").ptx(9000).unwrap(),
        parsed("uint8[4000, 4000, 3][..., 0]").ptx(1).unwrap(),
        parsed("float32[24, 24, 24, 24, 24].T").ptx(1).unwrap(),
        parsed("byte[0]").ptx(1).unwrap(),
        parsed("int8[9000, 9001, 303][:, 1:, 1:]").ptx(3).unwrap(),
    ]);
    assert!(texts.len() > 100 && texts.iter().all(|text| !text.contains("div.") && !text.contains("rem.")));

    let header = texts.first().unwrap().split_once(".visible").unwrap().0;
    let kernels = texts
        .iter()
        .zip(0..)
        .map(|(text, number)| text[header.len()..].replace("stridepack_move", &format!("kernel{number}")));
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("all.ptx"), format!("{header}{}", kernels.collect::<String>()))
        .unwrap();
    let oldest = if String::from_utf8_lossy(&help.stdout).contains("'sm_70'") { "sm_70" } else { "sm_75" };
    let start = |arch: &str| {
        let mut command = Command::new(&ptxas);
        command.current_dir(folder.path()).args(["-arch", arch, "-o", arch, "all.ptx"]);
        command
            .args(["--warn-on-spills", "--warn-on-local-memory-usage", "--warning-as-error"])
            .spawn()
            .unwrap()
    };
    assert!([oldest, "sm_90"].map(start).iter_mut().all(|child| child.wait().unwrap().success()));
}
