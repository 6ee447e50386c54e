//! The same types come out of every form that DWARF is kept in.

use stridepack_layout::Build;

use crate::workshop::{Workshop, fails, has, offsets, says};

fn shop() -> Workshop {
    let shop = Workshop::new();
    shop.write("main.c", "#include \"zoo.h\"\nstruct nested other; struct extra { int a; } extra;\nint main(void) { return 0; }");
    shop
}

/// Each recipe makes `out` with `$CC`.
fn hold(compiler: &str, recipes: &[(&[&str], &str)]) {
    for (tools, recipe) in recipes.iter().filter(|(tools, _)| has(&[compiler]) && has(tools)) {
        let (shop, context) = (shop(), format!("{compiler}: {recipe} {tools:?}"));
        shop.run(&format!("CC='{compiler} -g'; BOTH='fixtures.c main.c'; {recipe}"));
        let (plain, build) = (shop.object(compiler, "fixtures.c"), shop.open("out"));
        let survey = plain.diff(&build).unwrap_or_else(|error| panic!("{context}: {error}"));
        assert_eq!((survey.compared(), survey.differences().len()), (13, 0), "{context}\n{survey}");
        let particle = build.find("particle").unwrap();
        assert_eq!(offsets(&particle), offsets(&plain.find("particle").unwrap()), "{context}");
        let text = particle.to_text(Default::default());
        // The table of files stays with the skeleton, so a split half alone has no source lines.
        assert!(text.contains("particle.h:12") || recipe.contains("fixtures.dwo out"), "{context}\n{text}");
        assert!(build.diff_units(None).unwrap().differences().is_empty(), "{context}");
    }
}

const EVERY_COMPILER: [(&[&str], &str); 21] = [
    (&[], "$CC -gdwarf-2 -c fixtures.c -o out"),
    (&[], "$CC -gdwarf-3 -c fixtures.c -o out"),
    (&[], "$CC -gdwarf-4 -c fixtures.c -o out"),
    (&[], "$CC -gdwarf-5 -gdwarf64 -c fixtures.c -o out"),
    (&[], "$CC $BOTH -o out"),
    (&[], "$CC $BOTH -Wl,--emit-relocs -o out"),
    (&[], "$CC -shared -fPIC fixtures.c -o out"),
    (&[], "$CC -c $BOTH; $CC -g0 -c main.c -o bare.o; ar rc out bare.o main.o fixtures.o twin.h"),
    (&[], "$CC -c $BOTH; ar rcT out main.o fixtures.o"),
    (&[], "$CC -c $BOTH; ld -r main.o fixtures.o -o out"),
    (&[], "$CC -gz -c fixtures.c -o out"),
    (&[], "$CC $BOTH -o a; objcopy --compress-debug-sections=zlib-gnu a out"),
    (&[], "$CC $BOTH -o a; objcopy --compress-debug-sections=zstd a out"),
    (&[], "$CC -gsplit-dwarf -c fixtures.c; mv fixtures.o out"),
    (&[], "$CC -gsplit-dwarf -c fixtures.c; mv fixtures.dwo out"),
    (&[], "$CC -gdwarf-4 -gsplit-dwarf -c $BOTH; $CC fixtures.o main.o -o out"),
    (&[], "$CC -gdwarf-4 -gsplit-dwarf -c $BOTH; $CC fixtures.o main.o -o out; dwp -e out; rm *.dwo"),
    (
        &[],
        "$CC $BOTH -o a; mkdir .debug; objcopy --only-keep-debug a .debug/d; objcopy -g --add-gnu-debuglink=.debug/d a out",
    ),
    (&["dwz"], "$CC -gdwarf-4 $BOTH -o out; dwz out"),
    (&["dwz"], "$CC -gdwarf-4 $BOTH -o out; cp out b; dwz -m common out b"),
    (&["dwz"], "$CC -gdwarf-4 $BOTH -o out; cp out b; dwz -5 -m common out b"),
];

#[test]
fn gcc() {
    hold("gcc", &EVERY_COMPILER);
    hold(
        "gcc",
        &[
            (&[], "$CC -fdebug-types-section -c fixtures.c -o out"),
            (&[], "$CC -gdwarf-4 -fdebug-types-section -c fixtures.c -o out"),
            (&[], "$CC -fdebug-types-section $BOTH -o out"),
            (&[], "$CC -fdebug-types-section -gsplit-dwarf -c fixtures.c; mv fixtures.o out"),
            (&[], "$CC -flto -c fixtures.c -o out"),
            (&[], "$CC -flto -O2 -shared -fPIC $BOTH -o out"),
        ],
    );
    hold("gcc -m32", &EVERY_COMPILER[..3]);
}

#[test]
fn clang() {
    hold("clang", &EVERY_COMPILER);
    hold(
        "clang",
        &[
            (&[], "$CC -gsplit-dwarf=single -c fixtures.c -o out"),
            (&["ld.lld"], "$CC -flto -fuse-ld=lld -shared -fPIC $BOTH -o out"),
            (&["ld.lld"], "$CC -flto=thin -fuse-ld=lld -shared -fPIC $BOTH -o out"),
        ],
    );
}

#[test]
fn classes_keep_their_scopes_in_type_units() {
    let shop = shop();
    shop.write("use.cpp", "#include \"classes.hpp\"\ngeometry::Node node; geometry::Longs longs;");
    for compiler in ["g++", "clang++"].into_iter().filter(|compiler| has(&[compiler])) {
        for flags in ["-gdwarf-4", "-gdwarf-5", "-gsplit-dwarf"] {
            let build = shop.object(&format!("{compiler} {flags} -fdebug-types-section"), "use.cpp");
            assert_eq!(build.find("Key").unwrap().name(), "geometry::Node::Key", "{compiler} {flags}");
            assert_eq!(offsets(&build.find("Longs").unwrap()), "cells 0+24, full 24+1");
        }
    }
}

#[test]
fn debug_information_that_is_missing_or_stale_is_an_error() {
    let open = |recipe: &str| {
        let shop = shop();
        shop.run(recipe);
        Build::open(shop.path("out")).and_then(|build| build.layouts())
    };
    fails(open("gcc -c fixtures.c -o out"), &["has no debug information", "-g"]);
    fails(open("gcc -c fixtures.c; ar rc out fixtures.o"), &["has no debug information", "-g"]);
    fails(open("gcc -g1 -c fixtures.c -o out"), &["describes no struct", "-g"]);
    fails(Build::open(shop().write("plain.h", "int f(void);")), &["plain.h defines no struct"]);
    let split = "gcc -g -gsplit-dwarf -c fixtures.c; mv fixtures.o out";
    fails(open(&format!("{split}; rm fixtures.dwo")), &["fixtures.dwo", "is missing"]);
    fails(open(&format!("{split}; gcc -g -gsplit-dwarf -DDEBUG -c fixtures.c")), &["from another build"]);
    let linked =
        "gcc -g main.c; objcopy --only-keep-debug a.out d; objcopy -g --add-gnu-debuglink=d a.out out";
    fails(open(&format!("{linked}; rm d")), &["is missing"]);
    fails(open(&format!("{linked}; echo >> d")), &["from another build"]);
    if has(&["clang"]) {
        says(open("clang -g -flto -c fixtures.c -o out").unwrap_err(), &["LLVM bitcode", "linked"]);
    }
}
