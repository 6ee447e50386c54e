//! Contracts and snapshots.

use stridepack_layout::{Build, Contract, Format, LeaveOut, Result, Verdict};

use crate::workshop::{Workshop, fails, has, offsets, says};

fn check(shop: &Workshop, text: &str) -> Result<Verdict> {
    Contract::open(shop.write("layout.toml", format!("version = 1\n{text}")))?.check()
}

#[test]
fn each_rule_holds_or_is_named() {
    let shop = Workshop::new();
    for (name, holds, broken, found) in [
        ("particle", "size = 328", "size = 352", "its size is 328"),
        ("particle", "size_multiple_of = 8", "size_multiple_of = 64", "its size is 328"),
        ("particle", "align = 8", "align = 32", "its alignment is 8"),
        ("particle", "offset = { \"image.y\" = 108 }", "offset.tag = 216", "it is at 208"),
        ("particle", "boundary.velocity = 32", "boundary.orientation = 32", "it is at 120"),
        (
            "particle",
            "one_cache_line = [[\"charge\", \"body\"]]",
            "one_cache_line = [[\"orientation\"]]",
            "bytes 120 to 151",
        ),
    ] {
        let verdict =
            |rule| check(&shop, &format!("source = \"particle.h\"\n[types.{name}]\n{rule}")).unwrap();
        assert!(verdict(holds).holds() && !verdict(broken).holds(), "{holds}");
        says(verdict(broken), &["`particle` in cc breaks `", broken.split(' ').next().unwrap(), found]);
    }
    shop.write(
        "s.h",
        "struct tail { int a; char b; }; struct outer { struct tail t; int c; }; struct full { int a; };",
    );
    let holds =
        |name, rule| check(&shop, &format!("source = \"s.h\"\ntypes.{name}.{rule} = true")).unwrap().holds();
    assert_eq!(["tail", "outer", "full"].map(|name| holds(name, "no_holes")), [true, false, true]);
    assert_eq!(["tail", "outer", "full"].map(|name| holds(name, "no_padding")), [false, false, true]);
}

#[test]
fn padding_is_found_in_an_array_and_after_a_base_that_gave_up_its_own() {
    let shop = Workshop::new();
    shop.write(
        "s.hpp",
        "struct tail { int a; char b; tail(); }; typedef tail row[2]; struct both : tail { char c[3]; tail t; int d; };",
    );
    let verdict = check(&shop, "source = 's.hpp'\ntypes.row.no_holes = true\ntypes.both.no_holes = true");
    says(verdict.unwrap(), &["`tail` has 3 bytes of padding", "2 broken"]);
}

#[test]
fn rules_are_held_over_the_matrix() {
    let shop = Workshop::new();
    let matrix = "source = \"packet.h\"\ncompilers = [\"gcc\", \"gcc -m32\"]\nflags = [\"\", \"-DDEBUG\"]\n";
    let verdict = |rules: &str| check(&shop, &format!("{matrix}{rules}")).unwrap();
    says(verdict("types.packet_aligned.boundary.payload = 128"), &["4 checks in 4 builds, 0 broken"]);
    says(
        verdict("types.packet_counted.boundary.payload = 128"),
        &["in gcc -DDEBUG breaks", "it is at 144", "3 broken"],
    );
    says(verdict("types.link.same_across_builds = true"), &["cause:  a pointer is 8 bytes", "2 broken"]);
}

#[test]
fn the_path_of_rustc_counts_from_the_contract_and_not_from_the_source() {
    let shop = Workshop::new();
    shop.run("mkdir src; mv twin.rs src; ln -s \"$(command -v rustc)\" rustc");
    let verdict = check(&shop, "source = 'src/twin.rs'\ncompilers = ['./rustc']\ntypes.Tight.size = 8");
    assert!(verdict.unwrap().holds());
}

#[test]
fn an_inferred_alignment_proves_no_rule() {
    let shop = Workshop::new();
    shop.run("gcc -g -c fixtures.c");
    let verdict = |align| {
        check(&shop, &format!("builds.release.file = \"fixtures.o\"\ntypes.particle.align = {align}"))
            .unwrap()
    };
    says(verdict(8), &["its alignment, 8, is only inferred", "Check the source", "1 broken"]);
    says(verdict(16), &["its alignment is 8 (inferred)"]);
    says(
        check(&shop, "builds.release.file = 'fixtures.o'\ntypes.packet_aligned.align = 128").unwrap(),
        &["0 broken"],
    );
    shop.write("s.h", "enum e { A }; typedef long word; struct __attribute__((packed)) hdr { long a, b; };");
    for (rule, holds) in
        [("e.align = 4", true), ("word.align = 8", true), ("hdr.align = 1", true), ("hdr.align = 8", false)]
    {
        assert_eq!(check(&shop, &format!("source = 's.h'\ntypes.{rule}")).unwrap().holds(), holds, "{rule}");
    }
    if has(&["gfortran"]) {
        says(check(&shop, "source = 'twin.f90'\ntypes.sample.align = 8").unwrap(), &["0 broken"]);
        let packed = "source = 'twin.f90'\nflags = ['-fpack-derived']\ntypes.sample.align = 8";
        says(check(&shop, packed).unwrap(), &["1 broken"]);
    }
}

#[test]
fn a_snapshot_holds_until_the_layout_changes() {
    let shop = Workshop::new();
    let contract = "source = \"s.h\"\nsnapshots = \"kept\"\nflags = [\"\", \"-m32\"]\n[types.s]";
    shop.write("s.h", "struct s { int a; };");
    says(check(&shop, contract).unwrap(), &["does not have it", "--update", "2 broken"]);
    let update = || Contract::open(shop.path("layout.toml")).unwrap().update_snapshots().unwrap();
    assert!(update().holds() && check(&shop, contract).unwrap().holds());
    let stored = shop.read("kept/cc-m32.snapshot");
    shop.write("s.h", "/* Moved down. */\n\nstruct s { int a; };");
    assert!(update().holds() && shop.read("kept/cc-m32.snapshot") == stored);
    shop.write("s.h", "struct s { char new; int a; };");
    says(check(&shop, contract).unwrap(), &["breaks its snapshot", "the member `new`", "2 broken"]);
    assert!(!check(&shop, &format!("{contract}\nsize = 4")).unwrap().holds());
    assert!(!update().holds() && shop.read("kept/cc-m32.snapshot") == stored);
}

#[test]
fn types_of_one_name_each_have_their_snapshot() {
    let shop = Workshop::new();
    shop.write("a.c", "struct node { int x; } a;");
    shop.write("b.c", "struct node { char y; } b;");
    shop.run("gcc -g -r a.c b.c -o both");
    let contract = "builds.both.file = 'both'\nsnapshots = '.'\n[types.'node@a.c']\n[types.'node@b.c']";
    says(check(&shop, contract).unwrap(), &["2 broken"]);
    Contract::open(shop.path("layout.toml")).unwrap().update_snapshots().unwrap();
    says(check(&shop, contract).unwrap(), &["0 broken"]);
}

#[test]
fn a_snapshot_keeps_everything_but_source_lines() {
    let shop = Workshop::new();
    shop.write("quotes.hpp", "template <char C> struct Tag { int a; }; template struct Tag<'\"'>;");
    for source in ["fixtures.c", "classes.hpp", "twin.rs", "quotes.hpp"] {
        for layout in shop.open(source).layouts().unwrap() {
            shop.write("it.snapshot", layout.emit(Format::Snapshot, &LeaveOut::default()).unwrap());
            let stored = shop.open("it.snapshot").find(layout.name()).unwrap();
            let [a, b] = [&layout, &stored]
                .map(|it| it.to_text(Default::default()).split_once('\n').unwrap().1.to_string());
            assert!(a == b && layout.diff(&stored).is_none(), "{a}\n{b}");
        }
    }
}

#[test]
fn files_of_version_1_still_open() {
    let shop = Workshop::new();
    let verdict = Contract::open(shop.path("v1.toml")).unwrap().check().unwrap();
    says(verdict, &["in 3 builds, 0 broken"]);
    let survey = shop.open("v1-c.snapshot").diff(&shop.open("fixtures.c")).unwrap();
    assert_eq!((survey.compared(), survey.differences().len()), (4, 0));
    says(
        Contract::open(shop.path("v1-snapshots.toml")).unwrap().check().unwrap(),
        &["1 check in 1 build, 0 broken"],
    );
    let derived = shop.open("v1-rest.snapshot").find("derived").unwrap();
    assert_eq!(offsets(&derived), "_vptr 0+8, lanes 8+8, exact 16+16, hidden 32+8");
}

#[test]
fn old_snapshots_compare_all_that_they_record_and_are_migrated() {
    for version in [1, 2] {
        let shop = Workshop::new();
        let header = String::from_utf8(shop.read("calls.hpp")).unwrap();
        let contract = format!(
            "snapshots = '.'\nbuilds.'v{version} calls'.file = 'calls.hpp'\n[types.Device]\n[types.Stamp]"
        );
        let holds_after = |from: &str, to: &str| {
            assert!(header.contains(from));
            shop.write("calls.hpp", header.replace(from, to));
            check(&shop, &contract).unwrap().holds()
        };
        let recorded = [
            ("int delta", "unsigned delta"),
            ("char name", "unsigned char name"),
            ("[2][3]", "[3][2]"),
            ("long id", "void *id"),
        ];
        let since_3 = [
            ("float *data", "double *data"),
            ("int depth", "long depth"),
            ("(int)", "(long)"),
            ("~Stamp() {}", ""),
            ("open(), close()", "close(), open()"),
        ];
        assert!(recorded.iter().all(|(from, to)| !holds_after(from, to)), "{version}");
        assert!(since_3.iter().all(|(from, to)| holds_after(from, to)), "{version}");
        assert_eq!(holds_after("BUSY", "BUSY = 7"), version == 1);
        assert!(holds_after("", ""));
        says(check(&shop, &contract).unwrap(), &["from before version 3"]);
        assert!(
            shop.open(&format!("v{version}-calls.snapshot")).diff(&shop.open("calls.hpp")).unwrap().is_same()
        );

        Contract::open(shop.path("layout.toml")).unwrap().update_snapshots().unwrap();
        assert!(
            check(&shop, &contract)
                .unwrap()
                .to_string()
                .starts_with("2 types: 2 checks in 1 build, 0 broken")
        );
        assert!(recorded.iter().chain(&since_3).all(|(from, to)| !holds_after(from, to)), "{version}");
    }
}

#[test]
fn a_snapshot_of_version_3_still_opens() {
    let shop = Workshop::new();
    let (stored, header) =
        (shop.open("v3-calls.snapshot"), String::from_utf8(shop.read("calls.hpp")).unwrap());
    assert!(stored.diff(&shop.open("calls.hpp")).unwrap().is_same());
    shop.write("calls.hpp", header.replace("int depth", "unsigned depth"));
    says(stored.diff(&shop.open("calls.hpp")).unwrap(), &["reached through Device.root->depth"]);
}

#[test]
fn a_contract_that_could_mislead_is_refused() {
    let shop = Workshop::new();
    for (text, cause) in [
        ("types.wire.size = 13", "nothing to build"),
        ("source = \"zoo.h\"", "names no type"),
        ("source = \"zoo.h\"\n[types.wire]", "has no rule"),
        ("source = \"zoo.h\"\ntypes.wire.sise = 13", "unknown field `sise`"),
        ("source = \"zoo.h\"\ntypes.wire.size_multiple_of = 0", "nonzero"),
        ("source = \"zoo.h\"\ntypes.wire.same_across_builds = true", "there is one build"),
        ("source = \"zoo.h\"\ntypes.wire.offset.lenght = 1", "did you mean `length`"),
        ("source = \"zoo.h\"\ntypes.wires.size = 13", "did you mean `wire`"),
        ("source = \"zoo.h\"\ncompilers = [\"no-such-cc\"]\ntypes.wire.size = 13", "cannot run no-such-cc"),
        ("source = \"zoo.h\"\ncompilers = [\"true\"]\ntypes.wire.size = 13", "wrote no ELF object"),
        ("source = \"zoo.h\"\nflags = [\"-Dlength=1\"]\ntypes.wire.size = 13", "cannot compile zoo.h"),
        (
            "source = \"zoo.h\"\nflags = [\"-DA=1\", \"-DA 1\"]\nsnapshots = \".\"\n[types.wire]",
            "share a snapshot",
        ),
    ] {
        fails(check(&shop, text), &[cause]);
    }
    fails(Contract::open(shop.write("c.toml", "source = \"zoo.h\"")), &["version = 1"]);
    fails(Contract::open(shop.write("c.toml", "version = 2\nnew = 1")), &["version 2", "upgrade"]);
    fails(Build::open(shop.write("s.snapshot", "version = 4")), &["version 4", "upgrade"]);
    let saved_on_windows = "\u{feff}version = 1\r\nsource = \"zoo.h\"\r\n[types.wire]\r\nsize = 13\r\n";
    assert!(Contract::open(shop.write("c.toml", saved_on_windows)).unwrap().check().unwrap().holds());
}
