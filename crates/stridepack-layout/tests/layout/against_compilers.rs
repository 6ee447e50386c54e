//! Every size, alignment and offset is the compiler's own.

use std::collections::HashMap;

use stridepack_layout::{CacheLine, Layout};

use crate::random_structs::{Header, Record, Shape};
use crate::workshop::{AARCH64, Workshop, has};

#[test]
fn the_fixtures_have_their_published_sizes_and_alignments() {
    let names =
        ["particle", "packet_counted", "packet_aligned", "handle", "scalars", "flags", "wire", "nested"];
    for (compiler, expected) in [
        ("gcc", "328/8 128/8 128/128 512/8 64/16 24/8 13/1 416/16"),
        ("clang", "352/32 128/8 128/128 512/8 64/16 24/8 13/1 416/16"),
        ("gcc -DDEBUG", "328/8 144/8 128/128 512/8 64/16 24/8 13/1 416/16"),
        ("gcc -m32", "324/4 100/4 128/128 512/4 32/4 16/4 13/1 220/4"),
        ("gcc -fshort-enums", "328/8 128/8 128/128 512/8 64/16 16/8 13/1 416/16"),
        (AARCH64, "336/16 128/8 128/128 512/8 64/16 24/8 13/1 416/16"),
    ] {
        if has(&[compiler]) {
            let shop = Workshop::new();
            for build in [shop.object(compiler, "fixtures.c"), shop.source(compiler, "fixtures.c")] {
                let found = names
                    .map(|name| build.find(name).unwrap())
                    .map(|it| format!("{}/{}", it.size(), it.align()));
                assert_eq!(found.join(" "), expected, "{compiler}");
            }
        }
    }
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("STRIDEPACK_TEST_CASES").map_or(1, |cases| cases.parse::<u64>().unwrap().div_ceil(150))
}

fn hold_random_structs(compilers: &[&str]) {
    for (seed, compiler) in seeds().flat_map(|seed| compilers.iter().map(move |compiler| (seed, compiler))) {
        if !has(&[compiler]) {
            continue;
        }
        let (shop, header) = (Workshop::new(), Header::random(seed, 150, false));
        shop.write("random.h", &header.text);
        shop.write("truth.c", header.truth());
        shop.run(&format!("{compiler} -g -w -c truth.c"));
        let (constants, is_big) = shop.constants("truth.o");
        let by_name =
            |layouts: Vec<Layout>| layouts.into_iter().map(|it| (it.name().to_string(), it)).collect();
        let [binary, source]: [HashMap<_, _>; 2] = [shop.open("truth.o"), shop.source(compiler, "random.h")]
            .map(|build| by_name(build.layouts().unwrap()));
        for record in &header.records {
            let line = header
                .text
                .lines()
                .find(|line| line.starts_with(&format!("{} {{", record.spelling)))
                .unwrap();
            let context = format!("{compiler}, seed {seed}: {line}");
            let (binary, source) = (&binary[&record.name], &source[&record.name]);
            let align = [binary, source].map(|layout| hold(layout, record, &constants, is_big, &context))[0];
            assert_eq!((source.align(), source.is_align_inferred()), (align, false), "{context}");
            // Before DWARF 5, Clang says nothing of an aligned typedef.
            if record.is_evident && *compiler != "clang -gdwarf-2" || !binary.is_align_inferred() {
                assert_eq!(binary.align(), align, "{context}");
            }
        }
    }
}

/// Gives the true alignment.
fn hold(
    layout: &Layout,
    record: &Record,
    constants: &HashMap<String, Vec<u8>>,
    is_big: bool,
    context: &str,
) -> u64 {
    let word = |&bytes| u64::from(if is_big { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) });
    let mut truth = constants[&format!("truth_{}", record.name)].as_chunks().0.iter().map(word);
    let mut next = || truth.next().unwrap();
    let (size, align, fields) = (next(), next(), layout.fields());
    assert_eq!((layout.size(), fields.len()), (size, record.members.len()), "{context}");
    for (field, (name, shape)) in fields.iter().zip(&record.members) {
        assert_eq!(&field.name, name, "{context}");
        if *shape == Shape::BitField {
            let bytes = &constants[&format!("{}_{name}", record.name)];
            let is_set =
                |bit: &u64| bytes[*bit as usize / 8] >> (if is_big { 7 - bit % 8 } else { bit % 8 }) & 1 == 1;
            let bits: Vec<_> = (0..8 * size).filter(is_set).collect();
            assert_eq!(field.bits.clone().unwrap().collect::<Vec<_>>(), bits, "{name} of {context}");
        } else {
            assert_eq!((field.offset, field.size), (next(), next()), "{name} of {context}");
        }
    }
    align
}

#[test]
fn random_structs_under_gcc() {
    hold_random_structs(&[
        "gcc",
        "gcc -m32",
        "aarch64-linux-gnu-gcc",
        "gcc -gdwarf-2",
        "gcc -m32 -malign-double",
    ]);
}

#[test]
fn random_structs_under_clang() {
    hold_random_structs(&["clang", "clang -m32", AARCH64, "clang -gdwarf-2"]);
}

#[test]
fn random_structs_on_big_endian_and_other_targets() {
    let targets = [
        "aarch64_be-linux-gnu",
        "powerpc-linux-gnu",
        "powerpc64-linux-gnu",
        "s390x-linux-gnu",
        "arm-linux-gnueabihf",
        "riscv64-linux-gnu",
    ];
    let compilers = targets.map(|target| format!("clang --target={target}"));
    hold_random_structs(&compilers.each_ref().map(String::as_str));
    hold_random_structs(&["aarch64-linux-gnu-gcc -mbig-endian -gdwarf-3"]);
}

#[test]
fn a_suggested_order_has_the_size_that_was_promised() {
    let (shop, header) = (Workshop::new(), Header::random(7, 400, false));
    shop.write("random.h", &header.text);
    for compiler in ["gcc", "gcc -m32"] {
        let (layouts, mut text, mut tried) =
            (shop.source(compiler, "random.h").layouts().unwrap(), header.text.clone(), 0);
        for record in header.reorderable() {
            let layout = layouts.iter().find(|layout| layout.name() == record.name).unwrap();
            let json: serde_json::Value =
                serde_json::from_str(&layout.to_json(CacheLine::default())).unwrap();
            let Some(order) = json["smaller_order"]["members"].as_array() else { continue };
            let declaration = |name| &*record.declarations.iter().find(|(own, _)| name == own).unwrap().1;
            let (body, size): (String, _) =
                (order.iter().map(declaration).collect(), &json["smaller_order"]["size"]);
            assert!(size.as_u64().unwrap() < layout.size() && order.len() == record.members.len());
            text += &format!("_Static_assert(sizeof(struct {{ {body} }}) == {size}, \"{}\");\n", record.name);
            tried += 1;
        }
        assert!(tried > 20);
        shop.write("advice.c", text);
        shop.run(&format!("{compiler} -w -fsyntax-only advice.c"));
    }
}

#[test]
fn only_a_source_can_show_packing_that_leaves_no_trace() {
    let shop = Workshop::new();
    shop.write("tight.c", "struct __attribute__((packed)) s { int a, b; } s;");
    let [binary, source] =
        [shop.object("gcc", "tight.c"), shop.source("gcc", "tight.c")].map(|it| it.find("s").unwrap());
    assert_eq!((binary.align(), binary.is_align_inferred()), (4, true));
    assert_eq!((source.align(), source.is_align_inferred()), (1, false));
    assert!(binary.diff(&source).is_none());
}
