//! What is emitted means what the compiler meant. The MPI and Python tests run the C and the dtype.

use stridepack::Datatype;
use stridepack_layout::{Format, LeaveOut};

use crate::workshop::{Workshop, fails, has, says};

#[test]
fn notation_names_each_member_and_no_padding() {
    let shop = Workshop::new();
    let layout = shop.layout(
        "gcc",
        "struct s { char a; struct { double x; short y; } b[2]; _Bool c; float d[2][3]; char rest[]; };",
    );
    let expected = "resized(0, 72, struct([1, 2, 1, 6], [0, 8, 40, 44], \
                    [char, resized(0, 16, struct([1, 1], [0, 8], [float64, int16])), bool, float32]))";
    let text = layout.emit(Format::Notation, &LeaveOut::default()).unwrap();
    says(&text, &["# Left out: rest"]);
    assert_eq!(Datatype::parse(&text).unwrap(), Datatype::parse(expected).unwrap());
}

#[test]
fn pointers_bit_fields_and_unions_are_refused_by_name_or_left_out() {
    let layout = Workshop::new().layout(
        "gcc",
        "struct s { int a; struct { void *p; int b; } in[2]; int bit : 1; union { int u; float f; } either; union { int v; }; };",
    );
    let refusal = [
        "`in.p` is a pointer",
        "`bit` is a bit-field",
        "`either` is a union",
        "`v` is in a union",
        "--leave-out",
    ];
    fails(layout.datatype(&LeaveOut::default()), &refusal);
    let named = ["in.p", "bit", "either", "v"].into_iter().fold(LeaveOut::default(), LeaveOut::member);
    for leave_out in [named, LeaveOut::default().unportable()] {
        let datatype = layout.datatype(&leave_out).unwrap();
        assert_eq!((datatype.size(), datatype.extent()), (12, 56));
    }
    fails(layout.datatype(&LeaveOut::default().unportable().member("p")), &["no member `p`"]);
}

#[test]
fn assertions_pass_in_their_own_build_and_stop_another() {
    let shop = Workshop::new();
    for (compiler, header, name, other) in [
        ("gcc -std=c11", "fixtures.c", "particle", "gcc -m32"),
        ("gcc", "fixtures.c", "real4", "gcc -fpack-struct"),
        ("gcc", "fixtures.c", "packet_aligned", "gcc -DDEBUG"),
        ("g++", "classes.hpp", "Row<long, 3>", "g++ -m32"),
    ] {
        if has(&[compiler]) {
            let text = shop
                .source(compiler, header)
                .find(name)
                .unwrap()
                .emit(Format::Assertions, &LeaveOut::default());
            // The system's header needs a 32-bit C library.
            shop.write("assert.h", "#ifndef __cplusplus\n#define static_assert _Static_assert\n#endif");
            shop.write("check.c", format!("#include \"{header}\"\n{}", text.unwrap()));
            shop.run(&format!("{compiler} -fsyntax-only check.c"));
            says(shop.attempt(&format!("{other} -I. -fsyntax-only check.c")).unwrap_err(), &["has changed"]);
        }
    }
}

#[test]
fn names_stay_text() {
    let shop = Workshop::new();
    shop.write("odd.c", "struct NAME_NAME_NAME_NAME_NAME { int MEMBER_MEMBER_MEMBER; } it;");
    shop.run("gcc -g -c odd.c");
    let mut bytes = shop.read("odd.o");
    for (plain, odd) in [
        ("NAME_NAME_NAME_NAME_NAME", "*/ </text><b>&\"\n#error \\"),
        ("MEMBER_MEMBER_MEMBER", "\"]+boom()+[\" */\\\n<a>"),
    ] {
        let at = bytes.windows(plain.len()).position(|window| window == plain.as_bytes()).unwrap();
        bytes[at..at + plain.len()].copy_from_slice(odd.as_bytes());
    }
    shop.write("odd.o", bytes);
    let layout = shop.open("odd.o").layouts().unwrap().remove(0);
    let emit = |format| layout.emit(format, &LeaveOut::default());
    let svg = layout.to_svg(Default::default());
    assert!(!svg.contains("<b>") && !svg.contains("<a>") && svg.contains("&lt;b&gt;&amp;"));
    assert_eq!(Datatype::parse(&emit(Format::Notation).unwrap()).unwrap().size(), 4);
    says(emit(Format::Numpy).unwrap(), &["\ntext_b_error_dtype = ", r#"["\"]+boom()+[\" */\\"#]);
    let c = emit(Format::Mpi).unwrap();
    assert_eq!((c.matches("*/").count(), c.matches("/*").count(), c.contains("\n#error")), (2, 2, false));
    fails(emit(Format::Assertions), &["no name that code can use"]);
    shop.write("odd.snapshot", emit(Format::Snapshot).unwrap());
    assert_eq!(shop.open("odd.snapshot").layouts().unwrap()[0].fields(), layout.fields());
}

#[test]
fn flags_and_file_names_reach_the_compiler_as_they_are() {
    let shop = Workshop::new();
    shop.write("a b;$(c).h", "struct s { char text[sizeof TEXT]; };");
    let layout = shop.source("gcc '-DTEXT=\"$(touch x); `y`\"'", "a b;$(c).h").find("s").unwrap();
    assert_eq!(layout.size(), 16);
}
