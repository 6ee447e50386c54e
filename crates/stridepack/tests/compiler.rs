//! What the compilers make of our types: refusals, emitted assembly, and the C header's layouts.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use stridepack::vector::*;

const HERE: &str = env!("CARGO_MANIFEST_DIR");

/// Compiles against the newest build of the crate that has the derives.
fn rustc(source: &Path, arguments: &[&str]) -> Output {
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
        let files = std::fs::read_dir(std::env::current_exe().unwrap().parent().unwrap()).unwrap();
        let is_ours = |path: &PathBuf| {
            let name = path.file_name().unwrap().to_string_lossy();
            name.starts_with("libstridepack-") && name.ends_with(".rlib")
        };
        let mut builds: Vec<_> = files.map(|entry| entry.unwrap().path()).filter(is_ours).collect();
        builds.sort_by_key(|path| path.metadata().unwrap().modified().unwrap());
        let has_derives = |path: &PathBuf| {
            std::fs::read(path).unwrap().windows(17).any(|bytes| bytes == b"stridepack_derive")
        };
        builds.into_iter().rfind(has_derives).unwrap()
    });
    let (library, folder) = (&*LIBRARY, LIBRARY.parent().unwrap());
    let scratch = tempfile::tempdir().unwrap();
    Command::new("rustc")
        .args(["--edition=2024", "--crate-type=lib", "--error-format=short", "--emit=asm=-"])
        .arg(format!("--extern=stridepack={}", library.display()))
        .arg(format!("-Ldependency={}", folder.display()))
        .args(arguments)
        .arg(source)
        .current_dir(&scratch)
        .output()
        .unwrap()
}

/// Each line that ends in `//~ TEXT` must get an error with that text, and no other line may get one. `//~~` is for
/// an error in a constant of the crate, which has no line here.
#[test]
fn each_refusal_says_why_at_the_place() {
    let files: Vec<_> = std::fs::read_dir(format!("{HERE}/tests/refusals"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(files.len() >= 4);
    for file in files {
        let output = String::from_utf8(rustc(&file, &[]).stderr).unwrap();
        for (number, line) in (1..).zip(std::fs::read_to_string(&file).unwrap().lines()) {
            let place = format!("{}:{number}:", file.display());
            let mut errors =
                output.lines().filter(|error| error.starts_with(&place) && error.contains(" error"));
            let is_right = match (line.split_once("//~~ "), line.split_once("//~ ")) {
                (Some((_, text)), _) => output.contains(text),
                (_, Some((_, text))) => errors.any(|error| error.contains(text)),
                _ => errors.next().is_none(),
            };
            assert!(is_right, "{place} {line}\n{output}");
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_loop_through_get_has_aligned_moves_and_a_plain_one_has_none() {
    let moves = |body: &str| {
        let source = tempfile::Builder::new().prefix("kernel").suffix(".rs").tempfile().unwrap();
        let text = format!(
            "#[unsafe(no_mangle)] pub unsafe fn add(p: stridepack::AnnotatedPtr<f32, 64>, n: usize) {{ unsafe {{ {body} }} }}"
        );
        std::fs::write(&source, text).unwrap();
        let output = rustc(source.path(), &["-Copt-level=3", "-Ctarget-feature=+avx2"]);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let assembly = String::from_utf8(output.stdout).unwrap();
        ["vmovaps", "vmovups"]
            .map(|name| assembly.lines().any(|line| line.contains(name) && line.contains('(')))
    };
    assert_eq!(moves("for i in 0..n { *p.get().add(i) += 1.0 }"), [true, false]);
    assert_eq!(moves("for i in 0..n { *p.get_unannotated().add(i) += 1.0 }"), [false, true]);
    assert_eq!(
        moves("for x in stridepack::AnnotatedSliceMut::from_raw_parts(p, n) { *x += 1.0 }"),
        [true, false]
    );
}

/// The tests themselves are optimised, which would hide it.
#[test]
#[cfg(target_arch = "x86_64")]
fn an_unoptimised_pool_puts_no_aligned_slot_on_the_stack() {
    let source = tempfile::Builder::new().prefix("pool").suffix(".rs").tempfile().unwrap();
    let text = "pub fn lend(pool: &stridepack::Pool<u8, 2097152>) -> bool { pool.get(0, 1).is_ok() }";
    std::fs::write(&source, text).unwrap();
    let output = rustc(source.path(), &["-Copt-level=0"]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(!String::from_utf8(output.stdout).unwrap().contains("$-2097152, %rsp"));
}

/// The struct whose size differs between GCC and Clang where its vectors are the compilers' own.
#[repr(C)]
struct Particle {
    position: spk_double4,
    velocity: spk_double4,
    acceleration: spk_double3,
    charge: f64,
    diameter: f64,
    image: spk_int3,
    body: u32,
    orientation: spk_double4,
    angular_momentum: spk_double4,
    inertia: spk_double3,
    tag: u32,
    force: spk_double4,
    torque: spk_double4,
    virial: [f64; 6],
}

const PARTICLE: &str = "typedef struct {
    spk_double4 position, velocity; spk_double3 acceleration; double charge, diameter; spk_int3 image; unsigned body;
    spk_double4 orientation, angular_momentum; spk_double3 inertia; unsigned tag; spk_double4 force, torque;
    double virial[6];
} Particle;";

#[test]
fn the_header_has_rusts_layouts_under_each_compiler() {
    let mut source =
        format!("#include <stridepack_vector.h>\n#include <assert.h>\n#include <stdalign.h>\n{PARTICLE}\n");
    let mut claim = |expression: String, value: usize| {
        source += &format!("static_assert({expression} == {value}, \"\");\n")
    };
    macro_rules! layouts {
        ($($name:ident)*: $fields:tt) => { $(layouts!(@one $name $fields);)* };
        (@one $name:ident [$($field:ident)*]) => {
            claim(format!("sizeof({})", stringify!($name)), size_of::<$name>());
            claim(format!("alignof({})", stringify!($name)), align_of::<$name>());
            $(claim(format!("offsetof({}, {})", stringify!($name), stringify!($field)), std::mem::offset_of!($name, $field));)*
        };
    }
    layouts!(spk_char2 spk_uchar2 spk_short2 spk_ushort2 spk_int2 spk_uint2 spk_long2 spk_ulong2 spk_float2 spk_double2: [x y]);
    layouts!(spk_char3 spk_uchar3 spk_short3 spk_ushort3 spk_int3 spk_uint3 spk_long3 spk_ulong3 spk_float3 spk_double3: [x y z]);
    layouts!(spk_char4 spk_uchar4 spk_short4 spk_ushort4 spk_int4 spk_uint4 spk_long4 spk_ulong4 spk_float4 spk_double4: [x y z w]);
    layouts!(Particle: [position velocity acceleration charge diameter image body orientation angular_momentum inertia tag force torque virial]);
    assert_eq!((size_of::<Particle>(), align_of::<Particle>()), (336, 16));

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, source).unwrap();
    let mut compilers = 0;
    for (compiler, language, standard) in [
        ("cc", "c", "c11"),
        ("gcc", "c", "c11"),
        ("clang", "c", "c11"),
        ("g++", "c++", "c++11"),
        ("clang++", "c++", "c++11"),
    ] {
        let flags = [
            &format!("-std={standard}"),
            &format!("-I{HERE}/../stridepack-capi/include"),
            "-Wall",
            "-Wpedantic",
            "-Werror",
        ];
        match Command::new(compiler)
            .args(flags)
            .args(["-fsyntax-only", "-x", language])
            .arg(file.path())
            .output()
        {
            Ok(output) => {
                assert!(output.status.success(), "{compiler}: {}", String::from_utf8_lossy(&output.stderr))
            }
            Err(_) => {
                // Straight to the terminal, which the test harness does not capture.
                std::io::Write::write_all(
                    &mut std::io::stderr(),
                    format!("skipped {compiler}: it is not installed\n").as_bytes(),
                )
                .unwrap();
                continue;
            }
        }
        compilers += 1;
    }
    assert!(compilers > 0);
}
