//! A source is compiled a second time, with probes, only if its DWARF could hide an alignment.

use crate::random_structs::Header;
use crate::workshop::{Workshop, has};

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "other targets are always probed")]
fn a_source_that_packs_nothing_is_compiled_once() {
    for compiler in ["gcc", "clang", "g++", "clang++"].into_iter().filter(|it| has(&[it])) {
        let shop = Workshop::new();
        shop.write("counting", format!("#!/bin/sh\necho \"$*\" >>\"$0.log\"\nexec {compiler} \"$@\""));
        shop.run("chmod +x counting");
        let language = if compiler.ends_with("++") { "-xc++" } else { "" };
        for (flags, before, is_probed, align) in [
            ("", "#include <stddef.h>\n#include <stdio.h>\n#include <stdint.h>\nstruct", false, 8),
            ("", "struct __attribute__((packed))", true, 1),
            ("-DP=__packed__", "struct __attribute__((P))", true, 1),
            ("", "_Pragma(\"pack(4)\") struct", true, 4),
            ("-fpack-struct=2", "struct", true, 2),
        ] {
            shop.write("counting.log", "");
            let counting = format!("{} {language} {flags}", shop.path("counting").display());
            let layout = shop.layout(&counting, &format!("{before} s {{ long a, b; }};"));
            let log = String::from_utf8(shop.read("counting.log")).unwrap();
            let compilations = log.lines().filter(|line| line.contains("types.o")).count();
            let found = (compilations > 1, layout.align(), layout.is_align_inferred());
            assert_eq!(found, (is_probed, align, false), "{compiler} {flags} {before}");
        }
    }
}

#[test]
fn alignments_are_the_same_with_and_without_probes() {
    let shop = Workshop::new();
    let text = Header::random(11, 400, false)
        .text
        .replace("packed", "unused")
        .replace("pragma pack", "pragma other");
    let text = text
        .replace("vector_size(8)", "")
        .replace("vector_size(16)", "")
        .replace("vector_size(32)", "")
        .replace("_Atomic", "");
    // Under Clang an alignment attribute calls for probes too.
    for (compiler, macros) in [("gcc", ""), ("clang", "#define aligned(N) unused\n#define _Alignas(N)\n")]
        .into_iter()
        .filter(|it| has(&[it.0]))
    {
        shop.write("plain.h", format!("{macros}{text}"));
        shop.write("probed.h", format!("{macros}{text}\n#pragma pack()\n"));
        let [plain, probed] = ["plain.h", "probed.h"].map(|name| {
            let layouts = shop.source(compiler, name).layouts().unwrap();
            layouts
                .iter()
                .map(|it| (it.name().to_string(), it.align(), it.is_align_inferred()))
                .collect::<Vec<_>>()
        });
        assert!(plain.len() >= 400 && plain == probed, "{compiler}");
    }
}
