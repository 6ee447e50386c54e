//! Damaged and hostile files get an error, quickly.

use object::{Object, ObjectSection};
use stridepack_layout::{Build, LeaveOut, Result};
use stridepack_testing::use_fully;

use crate::workshop::{Workshop, fails};

/// An object with one unit: `struct s { T m; }`, where `T` is the entry at `.Ltype`.
fn assembled(shop: &Workshop, entries: &str) -> Result<()> {
    let abbreviations = "1,0x11,1,0,0, 2,0x13,1,3,8,0xb,0xb,0,0, 3,0xd,0,3,8,0x49,0x13,0,0, 4,0x16,0,3,8,0x49,0x13,0,0, 5,0xf,0,0x49,0x13,0,0, 6,0x24,0,0xb,0xb,0,0, 7,1,1,0x49,0x13,0,0, 8,0x21,0,0x37,7,0,0, 0";
    let unit = ".Lunit: .long .Lend-.Lunit-4; .short 4; .long 0; .byte 8, 1\n.Ls: .byte 2, 's, 0, 8, 3, 'm, 0; .long .Ltype-.Lunit; .byte 0";
    shop.write("it.s", format!(".section .debug_abbrev\n.byte {abbreviations}\n.section .debug_info\n{unit}\n{entries}\n.byte 0\n.Lend:\n"));
    shop.run("rm -f it.o; as it.s -o it.o");
    use_fully(shop.path("it.o"))
}

#[test]
fn cyclic_dwarf_is_an_error() {
    let shop = Workshop::new();
    assembled(&shop, ".Ltype: .byte 6, 8").unwrap();
    assembled(&shop, ".Ltype: .byte 5; .long .Ls-.Lunit").unwrap();
    for cycle in [
        ".Ltype = .Ls",
        ".Ltype: .byte 4, 't, 0; .long .Ltype-.Lunit",
        ".Ltype: .byte 5; .long .Ltype-.Lunit",
    ] {
        fails(assembled(&shop, cycle), &["contains itself"]);
    }
    fails(assembled(&shop, ".Ltype: .byte 5; .long 9999"), &["cannot read"]);
    fails(assembled(&shop, ".Ltype: .byte 6, 9"), &["members of `s` are impossible"]);
}

#[test]
fn an_array_of_too_many_empty_elements_is_an_error() {
    let array = ".Ltype: .byte 7; .long .Lempty-.Lunit; .byte 8; .quad -2; .byte 0\n.Lempty: .byte 6, 0";
    fails(assembled(&Workshop::new(), array), &["are impossible"]);
}

#[test]
fn truncated_files_are_errors() {
    let shop = Workshop::new();
    shop.run("gcc -g -shared -fPIC fixtures.c -o whole; objcopy --dump-section .debug_info=info whole");
    let (whole, info) = (shop.read("whole"), shop.read("info"));
    for length in (0..whole.len()).step_by(whole.len() / 40) {
        fails(use_fully(shop.write("cut", &whole[..length])), &["cut"]);
    }
    for length in (1..info.len()).step_by(info.len() / 10) {
        shop.write("part", &info[..length]);
        shop.run("objcopy --update-section .debug_info=part whole cut");
        fails(use_fully(shop.path("cut")), &["cut short"]);
    }
}

#[test]
fn no_changed_byte_causes_a_panic() {
    let shop = Workshop::new();
    shop.run("gcc -g -c fixtures.c");
    let (object, snapshot) = (shop.read("fixtures.o"), shop.read("v1-c.snapshot"));
    let file = object::File::parse(&*object).unwrap();
    let (start, length) = file.section_by_name(".debug_info").unwrap().file_range().unwrap();
    let digits: Vec<_> = (0..snapshot.len()).filter(|&at| snapshot[at].is_ascii_digit()).collect();
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(1), 0);
    let cases = std::env::var("STRIDEPACK_TEST_CASES").map_or(300, |cases| cases.parse().unwrap());
    for case in 0..cases {
        let mut bytes = if case % 3 == 0 { snapshot.clone() } else { object.clone() };
        for _ in 0..rng.u8(1..4) {
            match case % 3 {
                0 => bytes[*rng.choice(&digits).unwrap()] = rng.u8(b'0'..=b'9'),
                1 => bytes[rng.u64(start..start + length) as usize] = rng.u8(..),
                _ => bytes[rng.usize(..object.len())] = rng.u8(..),
            }
        }
        refused += u32::from(
            use_fully(shop.write(if case % 3 == 0 { "it.snapshot" } else { "it" }, bytes)).is_err(),
        );
    }
    assert!(refused > 0 && refused < cases);
}

#[test]
fn a_type_that_doubles_at_each_level_takes_no_time() {
    let shop = Workshop::new();
    let levels: String =
        (1..40).map(|level| format!("struct s{level} {{ struct s{} a, b; }};\n", level - 1)).collect();
    let text = format!("struct s0 {{ T c; }};\n{levels}struct s {{ struct s39 all; }};");
    let [narrow, wide] = ["gcc -DT=char", "gcc -DT=short"].map(|compiler| shop.layout(compiler, &text));
    assert_eq!((narrow.size(), narrow.diff(&wide).unwrap().causes().len()), (1 << 39, 1));
    fails(narrow.datatype(&LeaveOut::default()), &["more than 1048576 members"]);
}

#[test]
fn deep_nesting_is_read_up_to_the_limit() {
    let shop = Workshop::new();
    for (depth, is_read) in [(500, true), (600, false)] {
        let levels: String =
            (1..=depth).map(|level| format!("struct s{level} {{ struct s{} a; }};\n", level - 1)).collect();
        shop.write("deep.c", format!("struct s0 {{ int c; }};\n{levels}struct s{depth} it;"));
        let found = shop.object(&format!("gcc -DD={depth}"), "deep.c").find(&format!("s{depth}"));
        if is_read {
            assert_eq!(found.unwrap().size(), 4)
        } else {
            fails(found, &["nested more than 512 deep"])
        }
    }
}

#[test]
fn a_snapshot_whose_member_is_smaller_than_its_type_is_refused() {
    let shop = Workshop::new();
    let text = String::from_utf8(shop.read("v1-c.snapshot")).unwrap();
    let damaged = text.replace("offset = 280, size = 48", "offset = 328, size = 0");
    fails(Build::open(shop.write("it.snapshot", damaged)), &["members of `particle` are impossible"]);
}

#[test]
fn bases_that_double_at_each_level_are_refused() {
    let mut text = String::from(
        "version = 1\nlayouts = [{ type = '60', language = 'cxx', machine = 'other', big_endian = false }]\n",
    );
    for level in 0..=60 {
        let base = format!(
            "{{ name = 'b', type = '{}', offset = 0, size = 1, align = 1, role = 'base' }},",
            level - 1
        );
        let bases = base.repeat(if level == 0 { 0 } else { 2 });
        text += &format!(
            "types.{level} = {{ size = 1, align = 1, align_from = 'content', is.record = 'struct', members = [{bases}] }}\n"
        );
    }
    fails(use_fully(Workshop::new().write("it.snapshot", text)), &["more than 1048576 members"]);
}
