//! Which types of two builds are compared, and which are said not to have been.

use stridepack_layout::Survey;

use crate::workshop::{Workshop, has, says};

fn survey(files: [(&str, &str); 2]) -> Survey {
    let shop = Workshop::new();
    let [first, second] = files.map(|(name, text)| (shop.write(name, text), shop.open(name)).1);
    first.diff(&second).unwrap()
}

/// How many types were compared, the names of those that differ, and the names of those left unpaired.
fn outcome(files: [(&str, &str); 2]) -> String {
    let survey = survey(files);
    let differing: Vec<_> = survey.differences().iter().map(|it| it.layouts()[0].name()).collect();
    let unpaired: Vec<_> = survey.unpaired().iter().map(|it| it.name()).collect();
    format!(
        "{} / {} / {}",
        survey.compared() + survey.compared_enums(),
        differing.join(" "),
        unpaired.join(" ")
    )
}

#[test]
fn types_are_paired_through_typedefs() {
    let stream = ("a.h", "typedef struct stream_s { int a; long total; } stream; typedef stream channel_t;");
    for (other, expected) in [
        (("b.rs", "#[repr(C)] struct stream { a: i32, total: u32 }"), "1 / stream / "),
        (("b.rs", "#[repr(C)] struct Channel { a: i32, total: u32 }"), "1 / channel_t / "),
        (("b.rs", "#[repr(C)] struct Stream { a: i32, total: i64 } struct Extra(u8);"), "1 /  / b::Extra"),
        (("b.rs", "mod ffi { fn f() {} #[repr(C)] pub struct stream { a: i32 } }"), "1 / stream / "),
        (("b.h", "typedef struct renamed { int a; int total; } stream;"), "1 / stream / "),
        (("b.h", "typedef struct { int a; long total; } stream;"), "1 /  / "),
        (
            ("b.h", "struct stream_s { int a; long total; }; typedef struct other { int a; } stream;"),
            "2 / stream / ",
        ),
    ] {
        assert_eq!(outcome([stream, other]), expected, "{}", other.1);
    }
}

#[test]
fn a_type_that_is_named_by_its_tag_finds_the_twin_of_its_typedef() {
    let shop = Workshop::new();
    shop.write("a.h", "typedef struct stream_s { long total; } stream;");
    shop.write("b.rs", "#[repr(C)] struct Stream { total: u32 }");
    let text =
        "version = 1\nbuilds = { a.file = 'a.h', b.file = 'b.rs' }\ntypes.stream_s.same_across_builds = true";
    let verdict =
        stridepack_layout::Contract::open(shop.write("layout.toml", text)).unwrap().check().unwrap();
    says(verdict, &["`b::Stream` in b breaks", "`total` is `long int`"]);
}

#[test]
fn what_is_unpaired_is_named_and_counted() {
    let survey = survey([
        ("a.h", "struct both { int x; }; struct lone { int y; };"),
        ("b.h", "struct both { int x; };"),
    ]);
    assert_eq!(survey.to_string(), "unpaired: `lone`, only in a.h\nno difference in 1 type; 1 left unpaired");
    let json: serde_json::Value = serde_json::from_str(&survey.to_json()).unwrap();
    assert_eq!(json["unpaired"], serde_json::json!([{ "name": "lone", "build": "a.h" }]));
}

#[test]
fn enums_are_compared_with_or_without_a_name_or_a_struct() {
    for (first, second, expected) in [
        ("enum e { A, B };", "enum e { B, A };", "1 / e / "),
        ("typedef enum { A, B } e;", "typedef enum { Z, A, B } e;", "1 / e / "),
        ("enum { A, B }; enum { C };", "enum { Z, A, B }; enum { C };", "2 / enum {A, ...} / "),
    ] {
        assert_eq!(outcome([("a.h", first), ("b.h", second)]), expected, "{second}");
    }
    let colour = ("a.h", "enum colour { COLOUR_RED, COLOUR_DARK_BLUE, COLOUR_LAST = COLOUR_DARK_BLUE };");
    assert_eq!(outcome([colour, ("b.rs", "#[repr(C)] enum Colour { Red, DarkBlue }")]), "1 /  / ");
    assert_eq!(outcome([colour, ("b.rs", "#[repr(C)] enum Colour { DarkBlue, Red }")]), "1 / colour / ");
    let variants = ["Stop, Move(u8), Paint(u8)", "Stop, Paint(u8), Move(u8)"]
        .map(|it| format!("#[repr(u8)] enum E {{ {it} }}"));
    says(survey([("a.rs", &variants[0]), ("b.rs", &variants[1])]), &["renumbers `Move` from 1 to 2"]);
}

#[test]
fn a_wrapper_stands_for_the_system_headers_that_it_includes() {
    let shop = Workshop::new();
    shop.write("wrapper.h", "#include <sys/utsname.h>\n#include <netdb.h>\n");
    let names = |build: stridepack_layout::Build| {
        build.layouts().unwrap().iter().map(|it| format!("{} ", it.name())).collect::<String>()
    };
    let (own, all) = (names(shop.open("wrapper.h")), names(shop.open("wrapper.h").with_system_headers()));
    assert!(
        own.contains("addrinfo ") && !own.contains("sockaddr_in ") && all.contains("sockaddr_in "),
        "{own}"
    );
    // A system type is compared whenever the other build has its twin.
    let files = [
        ("a.h", "#include <poll.h>\nstruct own { int x; };"),
        ("b.rs", "#[repr(C)] struct PollFd { fd: i32, events: i32 }"),
    ];
    assert_eq!(outcome(files), "1 / pollfd / own");
}

#[test]
fn storage_for_bit_fields_matches_if_it_holds_them_all() {
    let c =
        "struct s { char tag; unsigned on : 1, level : 11; int type; struct { short x : 3; short y; }; };";
    let rust = |storage: u8, inner: &str| {
        format!(
            "#[repr(C)] struct Unit<T> {{ storage: T }}
             #[repr(C)] struct s {{
                 tag: i8, _bitfield_align_1: [u8; 0], _bitfield_1: Unit<[u8; {storage}]>, type_: i32, __bindgen_anon_1: s__bindgen_ty_1
             }}
             #[repr(C)] struct s__bindgen_ty_1 {{ {inner} }}"
        )
    };
    let inner = "_bitfield_1: Unit<[u8; 1]>, y: i16";
    assert_eq!(outcome([("a.h", c), ("b.rs", &rust(2, inner))]), "1 /  / ");
    assert_eq!(outcome([("b.rs", &rust(2, inner)), ("a.h", c)]), "1 /  / ");
    assert_eq!(outcome([("a.h", c), ("b.rs", &rust(1, inner))]), "1 / s / ");
    assert_eq!(outcome([("a.h", c), ("b.rs", &rust(2, "y: i16, _bitfield_1: Unit<[u8; 1]>"))]), "1 / s / ");
}

#[test]
fn a_long_double_is_stored_as_rusts_widest_integer() {
    let c = ("a.h", "struct s { long double exact; double plain; };");
    assert_eq!(outcome([c, ("b.rs", "#[repr(C)] struct s { exact: u128, plain: f64 }")]), "1 /  / ");
    assert_eq!(outcome([c, ("b.rs", "#[repr(C)] struct s { exact: u128, plain: u64 }")]), "1 / s / ");
}

#[test]
fn signs_and_kinds_count_wherever_the_other_language_has_them() {
    for (c, rust, is_same) in [
        ("int a;", "a: u32", false),
        ("int a;", "b: u32", false),
        ("void *a;", "a: usize", false),
        ("long a;", "a: Option<&'static u8>", false),
        ("_Bool a;", "a: u8", false),
        ("int x, y;", "v: [u32; 2]", false),
        ("int a;", "a: Option<core::num::NonZeroU32>", false),
        ("unsigned a;", "a: Option<core::num::NonZeroU32>", true),
        ("_Atomic _Bool a;", "a: core::sync::atomic::AtomicBool", true),
        ("char a[4];", "a: [core::ffi::c_char; 4]", true),
        ("char a[4];", "a: [u8; 4]", true),
        ("signed char a;", "a: u8", false),
        ("enum { A } a;", "a: i32", true),
    ] {
        let files = [
            ("a.h", &*format!("struct s {{ {c} }};")),
            ("b.rs", &*format!("#[repr(C)] struct S {{ {rust} }}")),
        ];
        assert_eq!(survey(files).is_same(), is_same, "{c} | {rust}");
    }
    for (c, fortran, is_same) in [
        ("unsigned a;", "integer(c_int)", true),
        ("void *a;", "type(c_ptr)", true),
        ("int (*a)(int);", "type(c_funptr)", true),
        ("_Bool a;", "logical(c_bool)", true),
        ("void *a;", "integer(c_long)", false),
        ("_Bool a;", "integer(c_int8_t)", false),
    ] {
        if has(&["gfortran"]) {
            let module = format!(
                "module m\nuse iso_c_binding\ntype, bind(c) :: s\n{fortran} :: a\nend type\nend module"
            );
            assert_eq!(
                survey([("a.h", &format!("struct s {{ {c} }};")), ("b.f90", &module)]).is_same(),
                is_same,
                "{c} | {fortran}"
            );
        }
    }
}

#[test]
fn constants_of_a_rust_alias_stand_for_an_enum() {
    let c = (
        "a.h",
        "enum colour { NONE = -1, RED, BLUE }; enum { LOW = 1 }; struct handle; struct s { struct handle *h; };",
    );
    let rust = |blue: u8, low: u8| {
        format!(
            "pub type colour = ::std::os::raw::c_int; pub const colour_NONE: colour = -1;
             pub const colour_RED: colour = 0; pub const colour_BLUE: colour = {blue};
             pub const LOW: _bindgen_ty_1 = {low}; pub type _bindgen_ty_1 = u32;
             pub type mode = u16; pub const READ: mode = 4;
             #[repr(C)] pub struct handle {{ _unused: [u8; 0] }} #[repr(C)] pub struct s {{ h: *mut handle }}"
        )
    };
    assert_eq!(outcome([c, ("b.rs", &rust(1, 1))]), "3 /  / ");
    assert_eq!(outcome([c, ("b.rs", &rust(2, 1))]), "3 / colour / ");
    assert_eq!(outcome([c, ("b.rs", &rust(1, 2))]), "3 / enum {LOW, ...} / ");
}

#[test]
fn an_unpaired_type_fails_unless_it_is_new_or_excepted() {
    let shop = Workshop::new();
    shop.write("wire.h", "struct fine { int x; }; struct packet_hdr { long total; };");
    shop.write("wire.rs", "#[repr(C)] struct Fine { x: i32 } #[repr(C)] struct PacketHeader { total: u32 }");
    shop.write("part.h", "struct fine { int x; };");
    let verdict = |old: &str, new: &str, except: &[&str]| {
        let survey =
            except.iter().fold(shop.open(old), |build, &it| build.except(it)).diff(&shop.open(new)).unwrap();
        [survey.is_same(), survey.is_compatible()]
    };
    assert_eq!(verdict("wire.h", "wire.rs", &[]), [false, false]);
    assert_eq!(verdict("wire.h", "wire.rs", &["packet_*"]), [false, true]);
    assert_eq!(verdict("wire.h", "wire.rs", &["packet_*", "PacketHeader"]), [true, true]);
    assert_eq!(verdict("wire.h", "part.h", &[]), [false, false]);
    assert_eq!(verdict("part.h", "wire.h", &[]), [false, true]);
}
