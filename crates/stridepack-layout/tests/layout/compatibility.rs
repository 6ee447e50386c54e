//! Changes that keep old data and old callers working, and those that do not.

use stridepack_layout::{Conversion, LeaveOut};

use crate::workshop::{Workshop, fails, has, says};

#[test]
fn each_change_is_compatible_or_breaking() {
    let shop = Workshop::new();
    let layout = |body: &str| shop.layout("gcc", &format!("struct s {{ {body} }};"));
    let compatible = [
        ("enum { A, B } e;", "enum { A, B, C } e;"),
        ("enum { A, B } e : 4;", "enum { A, B, LAST = B } e : 4;"),
        ("int a; int b;", "union { int a; float f; }; int b;"),
        ("int a; int b;", "union { int a; float f; } a; int b;"),
        ("int a; int b;", "union { int a; float f; } u; int b;"),
        ("union { long a; } u;", "union { long a; double d; } u;"),
        ("int a, reserved[3];", "int a, flags, reserved[2];"),
        ("int a, __unused1, z;", "int a, flags, z;"),
        ("unsigned on : 1, spare : 31;", "unsigned on : 1, level : 3, spare : 28;"),
        ("struct { int a; } body; char pad[12];", "struct { int a, b; } body; char pad[8];"),
        ("int a[2], dwReserved[2];", "int a[4];"),
        ("int count;", "int count, items[];"),
    ];
    let breaking = [
        ("enum { A, B } e;", "enum { A, C, B } e;"),
        ("enum { A, B } e;", "enum { A } e;"),
        ("enum { A, B } e;", "enum { A, OTHER } e;"),
        ("enum { A, B } e : 4;", "enum { B, A } e : 4;"),
        ("enum { A, B } old;", "enum { B, A } renamed;"),
        ("int a; int b;", "union { int a; long l; }; int b;"),
        ("int a; int b;", "union { float a; int i; }; int b;"),
        ("union { long a; double d; } u;", "union { long a; } u;"),
        ("int a, reserved[3];", "int flags, a, reserved[2];"),
        ("int a, reserved[1];", "int a, flags, more;"),
        ("int a, reserved_count;", "int a; float weight;"),
        ("int a, flags;", "int a, reserved;"),
        ("char a; int b;", "char a, paddle; int b;"),
        ("int a, b, reserved[2];", "int a, b; long wide;"),
        ("struct { int a; } body; int z; char pad[8];", "struct { int a, b; } body; int z; char pad[4];"),
        ("int a;", "unsigned a;"),
        ("long a;", "void *a;"),
        ("int a[2][3];", "int a[3][2];"),
        ("int count, items[];", "int count;"),
        ("int count, items[];", "int count; float values[];"),
    ];
    for (changes, expected) in [(&compatible[..], true), (&breaking[..], false)] {
        for (old, new) in changes {
            let difference = layout(old).diff(&layout(new));
            assert_eq!(difference.map(|it| it.is_compatible()), Some(expected), "{old} | {new}");
        }
    }
}

#[test]
fn enumerators_are_shown_and_compared_by_value() {
    let shop = Workshop::new();
    let text = "enum wide { BIG = 0xffffffffffffffffull }; enum e { LOW = -200, MID = MIDDLE }; struct s { enum e e[2]; enum wide w; };";
    for compiler in ["gcc", "clang"].into_iter().filter(|it| has(&[it])) {
        let [old, new] = [200, 201].map(|middle| shop.layout(&format!("{compiler} -DMIDDLE={middle}"), text));
        says(
            old.to_text(Default::default()),
            &["enumerator of e", "-200  LOW", "200  MID", "18446744073709551615  BIG"],
        );
        says(old.to_json(Default::default()), &["\"value\": -200", "\"value\": 18446744073709551615"]);
        says(&old.diff(&new).unwrap().causes()[0], &["the enum `e` renumbers `MID` from 200 to 201"]);
        fails(Conversion::new(&old, &new, &LeaveOut::default()), &["`e` is an enum that is renumbered"]);
    }
}

#[test]
fn classes_differ_for_their_own_causes() {
    if has(&["g++"]) {
        let shop = Workshop::new();
        let bases = "struct a { int i; }; struct b { int j; }; struct base { int x; char y; MORE };";
        for (first, second, cause) in [
            (
                ("", "s : base { char z; }"),
                ("base();", "s : base { char z; }"),
                "`z` lies in the tail padding of `base`",
            ),
            (
                ("", "s : virtual a, virtual b {}"),
                ("", "s : virtual b, virtual a {}"),
                "the virtual bases of `s` are `a`, `b`",
            ),
        ] {
            let [old, new] = [first, second].map(|(more, class)| {
                shop.layout("g++", &format!("{} struct {class};", bases.replace("MORE", more)))
            });
            let difference = old.diff(&new).unwrap();
            says(&difference.causes()[0], &[cause]);
            assert!(!difference.to_string().contains("bit-field"));
        }
    }
}
