//! The cause comes first, and only what matters is reported.

use stridepack_layout::Layout;

use crate::random_structs::Header;
use crate::workshop::{AARCH64, Workshop, fails, has, says};

#[test]
fn the_particle_differs_for_one_cause() {
    if has(&["clang"]) {
        let shop = Workshop::new();
        let binaries = ["gcc", "clang"].map(|compiler| shop.object(compiler, "fixtures.c"));
        let sources = ["gcc", "clang"].map(|compiler| shop.source(compiler, "particle.h"));
        for [gcc, clang] in [binaries, sources] {
            let difference = gcc.find("particle").unwrap().diff(&clang.find("particle").unwrap()).unwrap();
            assert_eq!(
                difference.causes(),
                ["`real4` is aligned to 8 in gcc and 32 in clang, because of the vector `native4`"]
            );
            says(
                &difference,
                &[
                    "particle.h:5 (gcc)",
                    "particle.h:3 (clang)",
                    "_Alignas(32)",
                    "7 members move",
                    "from 328 to 352",
                ],
            );
            assert_eq!(
                difference.to_svg(Default::default()).matches("class=\"moved\"><title>tag:").count(),
                2
            );
            let survey = gcc.diff(&clang).unwrap();
            let names: Vec<_> = survey.differences().iter().map(|it| it.layouts()[0].name()).collect();
            assert_eq!(names, ["real4", "particle"]);
        }
    }
}

#[test]
fn flags_and_targets_are_named_by_what_they_change() {
    let shop = Workshop::new();
    let plain = shop.object("gcc", "fixtures.c");
    for (compiler, name, cause) in [
        ("gcc -DDEBUG", "packet_counted", "has the member `in_flight` (link) only in gcc -DDEBUG"),
        ("gcc -fshort-enums", "flags", "the enum `colour` is 4 bytes in gcc and 1 byte in"),
        ("gcc -m32", "link", "a pointer is 8 bytes"),
        ("gcc -m32", "particle", "`real4` is aligned to 8 in gcc and 4 in gcc -m32, because of `double`"),
        ("gcc -fpack-struct", "scalars", "`scalars` is packed in gcc -fpack-struct but not in gcc"),
        (AARCH64, "scalars", "`long double` is the x87's 80-bit number"),
        ("clang --target=aarch64_be-linux-gnu", "int3", "little-endian in gcc and big-endian"),
    ] {
        if has(&[compiler]) {
            let other = shop.object(compiler, "fixtures.c").find(name).unwrap();
            says(&plain.find(name).unwrap().diff(&other).unwrap().causes()[0], &[cause]);
        }
    }
}

#[test]
fn each_kind_of_edit_has_its_cause() {
    let shop = Workshop::new();
    let layout = |body: &str| {
        shop.layout("gcc", &format!("struct in {{ short a; }}; typedef int word; typedef int v2 __attribute__((vector_size(8)));\nstruct s {{ {body} }};"))
    };
    for (first, second, cause) in [
        ("int a, b;", "int b, a;", "`a` lies before `b`"),
        ("int a;", "float a;", "`a` is `int` (4 bytes) in the first and `float`"),
        ("int a[2], b;", "int a[3], b;", "`a` is `int[2]`"),
        ("int a : 3, b : 4;", "int a : 4, b : 4;", "`a` has 3 bits"),
        ("char a; int b;", "char a, new; int b;", "has the member `new`"),
        ("char a; int b;", "char a; _Alignas(16) int b;", "`b` is aligned to 4 in the first and 16"),
        ("char a; int b;", "char a; int b __attribute__((packed));", "packed"),
        ("int a, b;", "int a, : 32, b;", "the padding before `b`"),
        ("int a;", "int a, : 32;", "the padding at the end"),
        ("struct in a[2];", "struct { int a; } a[2];", "`a` is `short int`"),
        ("int a, b[2];", "int a; v2 b;", "because of the vector `v2`"),
        ("union { int a; char b[4]; };", "union { int a; char b[8]; };", "`b` is `char[4]`"),
        (
            "struct { char a; short b; int c; } x;",
            "struct { short b; char a; int c; } x;",
            "`a` lies before `b`",
        ),
        ("", "", ""),
        ("int a;", "word a;", ""),
        ("int a;", "const int renamed;", ""),
        ("int a;", "unsigned renamed;", "`a` is `int` (4 bytes) in the first and `unsigned int`"),
        ("long a;", "void *renamed;", "`a` is `long int`"),
        ("enum { BIG = 1L << 40 } a;", "void *a;", "and `void *`"),
        ("char a : 1;", "_Bool renamed : 1;", "and `_Bool`"),
        ("int x, y;", "unsigned v[2];", "has the member `x`"),
        ("int v[3];", "struct { int x, y; unsigned z; } v;", "`v` is `int[3]`"),
        ("short a;", "struct { unsigned short b; } a;", "`a` is `short int`"),
        ("int a[2][3];", "int renamed[3][2];", "`a` is `int[2][3]`"),
        ("char a; int b;", "char a, pad_mode; int b;", "has the member `pad_mode`"),
        ("int a, reserved1;", "int a; unsigned reserved2;", ""),
        ("int a[2][3];", "int a[6];", ""),
        ("short a;", "struct in a;", ""),
        ("double x, y, z;", "double v[3];", ""),
        ("float _Complex z;", "struct { float re, im; } z;", ""),
        ("char a; int b;", "char a, _pad[3]; int b;", ""),
        ("double d; int b[2];", "double d; v2 b;", ""),
    ] {
        let causes = layout(first).diff(&layout(second)).map(|difference| difference.causes());
        assert_eq!(causes.is_none(), cause.is_empty(), "{first} | {second}: {causes:?}");
        says(causes.map(|causes| causes[0].clone()).unwrap_or_default(), &[cause]);
    }
}

#[test]
fn one_binary_shows_the_units_that_disagree() {
    let shop = Workshop::new();
    shop.write("a.c", "#include \"packet.h\"\nstruct packet_counted a; static struct node { int x; } *n; void *f(void) { return n; }");
    shop.write("b.c", "#include \"packet.h\"\nstruct packet_counted b; static struct node { char *y; } *n; void *g(void) { return n; }");
    shop.run("gcc -g -fPIC -c a.c; gcc -g -fPIC -DDEBUG -c b.c; gcc -shared a.o b.o -o both");
    let both = shop.open("both");
    let survey = both.diff_units(None).unwrap();
    assert_eq!(survey.differences().len(), 1, "{survey}");
    says(&survey, &["`in_flight` (link) only in b.c", "from 128 to 144"]);
    assert_eq!(both.diff_units(Some("node")).unwrap().differences().len(), 1);
    fails(
        both.find("packet_counted"),
        &["packet_counted@a.c  (128 bytes)", "packet_counted@b.c  (144 bytes)"],
    );
    assert_eq!(both.find("struct packet_counted@b.c").unwrap().size(), 144);
    assert_eq!(shop.open("a.o").diff(&both).unwrap().differences().len(), 2);
    fails(both.diff(&shop.open("particle.h")), &["no type of the same name"]);
}

#[test]
fn each_unit_can_be_named() {
    let shop = Workshop::new();
    for (unit, member) in [("data", "int"), ("a", "char"), ("same", "int")] {
        shop.write(&format!("{unit}.c"), format!("struct node {{ {member} x; }} {unit};"));
    }
    shop.run("gcc -g -r data.c a.c same.c -o all");
    let all = shop.open("all");
    let sizes =
        ["node@data.c", "node@a.c", "node@same.c", "node@dat"].map(|name| all.find(name).unwrap().size());
    assert_eq!(sizes, [4, 1, 4, 4]);
    fails(all.find("node@b.c"), &["has `node`, but from no file `b.c`"]);
}

#[test]
fn no_difference_between_random_structs_is_missed_or_made_up() {
    let (shop, header) = (Workshop::new(), Header::random(5, 200, false));
    shop.write("random.h", &header.text);
    shop.write("truth.c", header.truth());
    let ours = shop.source("gcc", "random.h").layouts().unwrap();
    for other in
        ["gcc -m32", "gcc -mms-bitfields", "gcc -fpack-struct=4", "clang"].into_iter().filter(|it| has(&[it]))
    {
        for (ours, theirs) in ours.iter().zip(&shop.source(other, "random.h").layouts().unwrap()) {
            let places = |layout: &Layout| {
                let fields = layout.fields().into_iter().map(|field| (field.offset, field.size, field.bits));
                (layout.size(), layout.align(), fields.collect::<Vec<_>>())
            };
            assert!(places(ours) == places(theirs) || ours.diff(theirs).is_some(), "{ours:?} {theirs:?}");
        }
    }
    let binary = shop.object("gcc", "truth.c").layouts().unwrap();
    for record in header.records.iter().filter(|record| record.is_evident) {
        let [ours, theirs] =
            [&ours, &binary].map(|all| all.iter().find(|it| it.name() == record.name).unwrap());
        assert_eq!(ours.diff(theirs).map(|difference| difference.causes()), None);
    }
}
