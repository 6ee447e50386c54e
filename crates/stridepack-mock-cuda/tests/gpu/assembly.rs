//! Checks properties of the generated PTX, and that NVIDIA's assembler accepts it.

use std::collections::BTreeSet;
use std::process::Command;

use stridepack::Op;

use crate::differential::Comparison;
use crate::driver::{Gpu, skipped};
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
    texts.extend([
        gpu.last_module(),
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
