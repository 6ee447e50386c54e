//! Records that GCC stores in the opposite byte order to their target's.

use stridepack_layout::{Contract, Conversion, Format, LeaveOut};

use crate::workshop::{Workshop, fails, has, says};

const SOURCE: &str = "enum kind { LOW = 1, HIGH = 0x102 };
struct native { int kept; };
#ifdef WIRE
#pragma scalar_storage_order big-endian
#endif
struct sample {
    unsigned serial; short level[2]; enum kind kind; struct native inner; unsigned char low : 3, high : 5;
    unsigned wide : 12; float _Complex z; char text[2];
};
struct only_enums { enum kind kinds[2]; };
struct only_bytes { char text[4]; };
#pragma scalar_storage_order default
const struct sample one = { 1, {2, -3}, HIGH, {4}, 5, 17, 0xabc, 1.5f + 2.0if, \"x\" };
";

fn shop() -> Workshop {
    let shop = Workshop::new();
    shop.write("s.c", SOURCE);
    shop.run("gcc -g -c s.c -o native.o; gcc -g -DWIRE -c s.c -o wire.o");
    shop
}

#[test]
fn it_is_a_difference_wherever_a_number_is_wider_than_a_byte() {
    let shop = shop();
    let survey = shop.open("native.o").diff(&shop.open("wire.o")).unwrap();
    assert_eq!(
        survey.differences()[0].causes(),
        ["numbers are little-endian in native.o and big-endian in wire.o"]
    );
    let survey = shop.source("gcc", "s.c").diff(&shop.source("gcc -DWIRE", "s.c")).unwrap();
    let names: Vec<_> = survey.differences().iter().map(|it| it.layouts()[0].name()).collect();
    assert_eq!(names, ["only_enums", "sample"]);
    let contract = "version = 1\nsource = 's.c'\ncompilers = ['gcc', 'gcc -DWIRE']\ntypes.sample.same_across_builds = true";
    assert!(!Contract::open(shop.write("c.toml", contract)).unwrap().check().unwrap().holds());
}

#[test]
fn a_wire_format_is_the_same_on_targets_of_either_order() {
    let big = "aarch64-linux-gnu-gcc -mbig-endian";
    if has(&[big]) {
        let text =
            "struct __attribute__((scalar_storage_order(\"big-endian\"))) s { int a; short b : 5, c; };";
        let [little, big] = ["gcc", big].map(|compiler| Workshop::new().layout(compiler, text));
        assert_eq!(little.diff(&big).map(|it| it.causes()), None);
    }
}

#[test]
fn records_are_converted_to_the_compilers_own_bytes() {
    let shop = shop();
    let [native, wire] = ["native.o", "wire.o"]
        .map(|it| (shop.open(it).find("sample").unwrap(), shop.constants(it).0.remove("one").unwrap()));
    assert_ne!(native.1, wire.1);
    for ((from, bytes), (to, expected)) in [(&native, &wire), (&wire, &native), (&wire, &wire)] {
        let mut converted = vec![0; expected.len()];
        Conversion::new(from, to, &LeaveOut::default()).unwrap().convert(bytes, &mut converted).unwrap();
        assert_eq!(&converted, expected);
    }
}

#[test]
fn each_format_states_the_order_or_refuses_the_member() {
    let shop = shop();
    let wire = shop.open("wire.o").find("sample").unwrap();
    shop.write("it.snapshot", wire.emit(Format::Snapshot, &LeaveOut::default()).unwrap());
    let no_bit_fields = ["low", "high", "wide"].into_iter().fold(LeaveOut::default(), LeaveOut::member);
    for layout in [&wire, &shop.open("it.snapshot").find("sample").unwrap()] {
        let dtype = layout.emit(Format::Numpy, &no_bit_fields).unwrap();
        says(&dtype, &["(\">i2\", (2,))", "\"<i4\"", "\">c8\""]);
        assert_eq!(dtype.matches("\">u4\"").count(), 2);
        for format in [Format::Notation, Format::Mpi] {
            fails(layout.emit(format, &no_bit_fields), &["`serial` is big-endian", "`kind` is big-endian"]);
        }
    }
    says(wire.to_text(Default::default()), &["big-endian"]);
}

#[test]
fn what_gcc_does_not_describe_is_refused() {
    let shop = Workshop::new();
    let big = "__attribute__((scalar_storage_order(\"big-endian\")))";
    let vector =
        shop.layout("gcc", &format!("struct {big} s {{ int a; int v __attribute__((vector_size(8))); }};"));
    fails(
        vector.emit(Format::Numpy, &LeaveOut::default()),
        &["`v` is a vector in a record of reversed byte order"],
    );
    let by_typedef = |attribute| {
        shop.layout(
            "gcc",
            &format!(
                "struct in {{ int x; }}; typedef struct in {attribute} out; struct s {{ int a; out m; }};"
            ),
        )
    };
    fails(
        by_typedef(big).emit(Format::Numpy, &LeaveOut::default()),
        &["`m` is `in` with an attribute on its typedef"],
    );
    assert!(by_typedef("").diff(&by_typedef(big)).is_some());
}

#[test]
fn a_snapshot_of_version_1_fails_a_reversed_order_until_it_is_written_again() {
    let shop = Workshop::new();
    let contract = Contract::open(shop.path("v1-meaning.toml")).unwrap();
    says(
        contract.check().unwrap(),
        &[
            "snapshot of version 1, so enumerators and the byte order",
            "`frame` in v1 meaning breaks",
            "1 broken",
        ],
    );
    // Written out again without its source, it knows no more than before.
    let old = shop.open("v1-meaning.snapshot").find("frame").unwrap();
    says(old.emit(Format::Snapshot, &LeaveOut::default()).unwrap(), &["version = 1"]);

    contract.update_snapshots().unwrap();
    says(
        String::from_utf8(shop.read("v1-meaning.snapshot")).unwrap(),
        &["version = 3", "\"GREEN = 5\"", "reversed = true"],
    );
    assert!(contract.check().unwrap().to_string().starts_with("2 types: 2 checks in 1 build, 0 broken"));
    let header = String::from_utf8(shop.read("meaning.h")).unwrap();
    for (from, to, cause) in
        [("= 5", "= 4", "`GREEN` from 5 to 4"), ("big-", "little-", "big-endian in the snapshot")]
    {
        shop.write("meaning.h", header.replace(from, to));
        says(contract.check().unwrap(), &["breaks its snapshot", cause]);
    }
}

#[test]
fn a_snapshot_of_version_2_still_opens() {
    let shop = Workshop::new();
    let (stored, built) = (shop.open("v2-meaning.snapshot"), shop.source("gcc", "meaning.h"));
    assert_eq!(stored.diff(&built).unwrap().to_string(), "no difference in 2 types");
    assert_eq!(stored.find("colour").unwrap().enumerators()[2], ("BLUE".into(), 6));
}
