//! Each DWARF attribute that bears on a layout is honoured, or its type is refused by name.

use stridepack_layout::{Format, Layout, LeaveOut, Result};

use crate::workshop::{Workshop, fails, has, offsets, says};

/// One-byte attributes to add to the entries of `struct s { int cells[2][3]; int last; }`, as `(DW_AT, value)`.
#[derive(Default)]
struct Extra {
    unit: Option<(u16, u8)>,
    number: Option<(u16, u8)>,
    array: Option<(u16, u8)>,
    range: Option<(u16, u8)>,
    member: Option<(u16, u8)>,
}

fn assembled(Extra { unit, number, array, range, member }: Extra) -> Result<Layout> {
    let form = |extra: Option<(u16, u8)>| extra.map_or(String::new(), |(name, _)| format!("{name},0xb,"));
    let value =
        |extra: Option<(u16, u8)>| extra.map_or(String::new(), |(_, value)| format!(".byte {value};"));
    let [unit_form, number_form, array_form, range_form, member_form] =
        [unit, number, array, range, member].map(form);
    let [unit, number, array, range, member] = [unit, number, array, range, member].map(value);
    let shop = Workshop::new();
    shop.write(
        "it.s",
        format!(
            ".section .debug_abbrev
            .uleb128 1,0x11,1,{unit_form}0,0, 2,0x13,1,3,8,0xb,0xb,0,0, 3,0xd,0,3,8,0x49,0x13,0x38,0xb,{member_form}0,0
            .uleb128 4,0x24,0,3,8,0xb,0xb,0x3e,0xb,{number_form}0,0, 5,1,1,0x49,0x13,{array_form}0,0
            .uleb128 6,0x21,0,0x2f,0xb,{range_form}0,0, 0
            .section .debug_info
            .Lunit: .long .Lend-.Lunit-4; .short 4; .long 0; .byte 8, 1; {unit}
            .byte 2; .asciz \"s\"; .byte 28
            .byte 3; .asciz \"cells\"; .long .Larray-.Lunit; .byte 0; {member}
            .byte 3; .asciz \"last\"; .long .Lint-.Lunit; .byte 24; {member} .byte 0
            .Lint: .byte 4; .asciz \"int\"; .byte 4, 5; {number}
            .Larray: .byte 5; .long .Lint-.Lunit; {array} .byte 6, 1; {range} .byte 6, 2; {range} .byte 0, 0
            .Lend:\n"
        ),
    );
    shop.run("as it.s -o it.o");
    shop.open("it.o").find("s")
}

fn dtype(extra: Extra) -> Result<String> {
    assembled(extra)?.emit(Format::Numpy, &LeaveOut::default())
}

#[test]
fn those_that_are_honoured() {
    let none = Extra::default;
    for (extra, expected) in [
        (none(), "(\"<i4\", (2, 3))"),
        (Extra { array: Some((gimli::DW_AT_ordering.0, 1)), ..none() }, "(\"<i4\", (3, 2))"),
        (Extra { array: Some((gimli::DW_AT_byte_stride.0, 4)), ..none() }, "(\"<i4\", (2, 3))"),
        (Extra { number: Some((gimli::DW_AT_endianity.0, 1)), ..none() }, "(\">i4\", (2, 3))"),
        (Extra { number: Some((gimli::DW_AT_endianity.0, 2)), ..none() }, "(\"<i4\", (2, 3))"),
        (Extra { member: Some((gimli::DW_AT_endianity.0, 1)), ..none() }, "(\">i4\", (2, 3))"),
        // Ada's arrays start at 1.
        (
            Extra { unit: Some((gimli::DW_AT_language.0, gimli::DW_LANG_Ada95.0 as u8)), ..none() },
            "(\"<i4\", (1, 2))",
        ),
    ] {
        says(dtype(extra).unwrap(), &[expected]);
    }
}

#[test]
fn those_that_are_refused_are_named_and_still_compared() {
    let (none, plain) = (Extra::default, assembled(Extra::default()).unwrap());
    let on_number = |name: gimli::DwAt| Extra { number: Some((name.0, 3)), ..none() };
    for (extra, cause) in [
        (Extra { array: Some((gimli::DW_AT_bit_stride.0, 17)), ..none() }, "a stride of 17 bits"),
        (Extra { range: Some((gimli::DW_AT_byte_stride.0, 2)), ..none() }, "a stride of 16 bits"),
        (Extra { array: Some((gimli::DW_AT_byte_size.0, 20)), ..none() }, "a size of 160 bits"),
        (on_number(gimli::DW_AT_binary_scale), "DW_AT_binary_scale = 3"),
        (on_number(gimli::DW_AT_decimal_scale), "DW_AT_decimal_scale = 3"),
        (on_number(gimli::DW_AT_GNU_bias), "DW_AT_GNU_bias = 3"),
        (on_number(gimli::DW_AT_data_bit_offset), "DW_AT_data_bit_offset = 3"),
        (on_number(gimli::DW_AT_endianity), "DW_AT_endianity = 3"),
    ] {
        let layout = assembled(extra).unwrap();
        fails(layout.emit(Format::Numpy, &LeaveOut::default()), &["`cells`", cause]);
        says(plain.diff(&layout).expect(cause), &[cause]);
    }
    fails(
        assembled(Extra { member: Some((gimli::DW_AT_GNU_bias.0, 1)), ..none() }),
        &["cannot lay out `s`", "GNU_bias"],
    );
    let narrow = assembled(Extra { number: Some((gimli::DW_AT_bit_size.0, 17)), ..none() }).unwrap();
    says(plain.diff(&narrow).unwrap(), &["17 bits wide"]);
}

#[test]
fn members_that_overlap_or_pass_the_end_are_a_misreading() {
    let at_bit =
        |bit| assembled(Extra { member: Some((gimli::DW_AT_data_bit_offset.0, bit)), ..Extra::default() });
    fails(at_bit(32), &["members of `s` are impossible", "`cells` overlaps `last`"]);
    fails(at_bit(64), &["`cells` passes its end"]);
}

#[test]
fn members_that_share_padding_are_not() {
    for compiler in ["g++", "clang++"].into_iter().filter(|it| has(&[it])) {
        let text = "struct e {}; struct a { int i; char c; a(); }; struct b : a {};
            struct s : b, e { char d; [[no_unique_address]] e one, two; [[no_unique_address]] b last; char z; };";
        let layout = Workshop::new().layout(compiler, text);
        assert_eq!(["d", "z"].map(|name| layout.field(name).unwrap().offset), [5, 13]);
    }
}

#[test]
fn numbers_of_other_encodings_and_address_spaces_differ_from_plain_ones() {
    let shop = Workshop::new();
    for (first, second) in
        [("long a", "_Decimal64 a"), ("_Decimal64 a", "_Complex int a"), ("int *a", "int __seg_gs *a")]
    {
        if cfg!(target_arch = "x86_64") {
            let [ours, theirs] =
                [first, second].map(|it| shop.layout("gcc", &format!("struct s {{ long x; {it}; }};")));
            assert!(ours.diff(&theirs).is_some() && theirs.diff(&theirs.clone()).is_none(), "{second}");
        }
    }
}

#[test]
fn a_partial_unit_has_the_language_and_the_producer_of_its_importer() {
    if has(&["gfortran", "dwz"]) && cfg!(target_arch = "x86_64") {
        let shop = Workshop::new();
        let cell =
            "type cell\nreal(8) :: v(3)\nreal(4) :: t(2, 5)\ninteger :: id, a1, a2, a3, a4, a5, a6\nend type";
        shop.write("cells.f90", format!("module cells\n{cell}\nend module"));
        for number in 1..=3 {
            let body = "use cells\ntype(cell) :: c\nc%id = 1\nend subroutine";
            shop.write(&format!("user{number}.f90"), format!("subroutine s{number}(c)\n{body}"));
            let record = "struct quad { long double q; int a1, a2, a3, a4, a5, a6; }";
            shop.write(&format!("user{number}.c"), format!("#include \"quad.h\"\nstruct quad q{number};"));
            shop.write("quad.h", format!("{record};"));
        }
        shop.run(
            "gcc -g -fPIC -mlong-double-128 -c user1.c -o c1.o; gcc -g -fPIC -mlong-double-128 -c user2.c -o c2.o
             gfortran -g -fPIC -shared c1.o c2.o cells.f90 user?.f90 -o plain.so
             dwz plain.so -o small.so; readelf --debug-dump=info small.so | grep -q partial_unit
             cp plain.so one.so; cp plain.so two.so; dwz -m common.debug one.so two.so",
        );
        for name in ["small.so", "one.so"] {
            says(offsets(&shop.open(name).find("cell").unwrap()), &["v 0+24, t 24+40, id 64+4"]);
            let survey = shop.open("plain.so").diff(&shop.open(name)).unwrap();
            assert!(survey.differences().is_empty() && survey.compared() >= 2, "{survey}");
        }
    }
}

#[test]
fn an_unsized_rust_struct_ends_in_a_flexible_array() {
    let shop = Workshop::new();
    shop.write("it.rs", "#[repr(C)] pub struct Packet { length: u32, words: [u32] }");
    assert_eq!(offsets(&shop.open("it.rs").find("Packet").unwrap()), "length 0+4, words 4+0");
}

#[test]
fn a_type_unit_has_the_producer_of_its_compilation_unit() {
    let shop = Workshop::new();
    shop.write("s.c", "struct s { char c; double d; } s;");
    let layout = shop.object("gcc -m32 -malign-double -fdebug-types-section", "s.c").find("s").unwrap();
    assert_eq!(layout.align(), 8);
}
