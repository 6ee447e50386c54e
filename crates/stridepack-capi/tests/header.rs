//! The header stays in step with the source. `scripts/test` builds and runs the C programs here.

use std::path::Path;

fn here() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A macro for each predefined type, named as in MPI.
fn predefined_handles() -> String {
    let define = |each: &engine::Predefined| {
        let (_, name) = each.mpi_name().split_once('_').unwrap();
        format!("#define SPK_{name} ((struct spk_type *){})\n", each.handle())
    };
    let comment = "\n// The predefined types. Those in MPI's standard ABI have its values.\n";
    comment.to_owned() + engine::Predefined::ALL.iter().map(define).collect::<String>().trim_end()
}

#[test]
fn the_header_is_what_the_source_generates() {
    let mut config = cbindgen::Config::from_file(here().join("cbindgen.toml")).unwrap();
    config.after_includes = Some(predefined_handles());
    let bindings =
        cbindgen::Builder::new().with_config(config).with_src(here().join("src/lib.rs")).generate().unwrap();
    let (path, mut generated) = (here().join("include/stridepack.h"), Vec::new());
    bindings.write(&mut generated);
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(
        std::fs::read(path).unwrap() == generated,
        "run the tests with UPDATE_HEADER=1 to renew the header"
    );
}
