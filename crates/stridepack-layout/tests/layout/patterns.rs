//! Contracts over many types, and those that accept compatible changes.

use stridepack_layout::{Contract, Result, Verdict};

use crate::workshop::{Workshop, fails, says};

const NET: &str = "enum net_state { IDLE, BUSY };
typedef struct { enum net_state state; int reserved; } net_link;
struct net_packet { char kind; void *next; };
struct other { int x; };
";

fn contract(shop: &Workshop, text: &str) -> Result<Contract> {
    Contract::open(shop.write("layout.toml", format!("version = 1\nsource = 'net.h'\n{text}")))
}

fn check(header: &str, text: &str) -> Result<Verdict> {
    let shop = Workshop::new();
    shop.write("net.h", header);
    shop.write("net.rs", "#[repr(C)] struct NetPacket { kind: u8, next: u32 }");
    contract(&shop, text)?.check()
}

#[test]
fn a_pattern_covers_each_type_that_matches() {
    says(
        check(NET, "types.'*'.no_holes = true").unwrap(),
        &["`net_packet` in cc breaks", "4 types: 4 checks", "1 broken"],
    );
    let rules = "[types.'net_*']\nno_holes = true\nexcept = ['*packet']";
    says(check(NET, rules).unwrap(), &["2 types: 2 checks", "0 broken"]);
    fails(check(NET, "types.'disk_*'.no_holes = true"), &["no type that matches `disk_*`"]);
    fails(check(NET, "[types.'*']\nexcept = ['other']"), &["has no rule"]);
    fails(check(NET, "[types.other]\nsize = 4\nexcept = ['x']"), &["for a pattern"]);
    says(check("#include <poll.h>", "types.'*'.size = 8").unwrap(), &["1 type", "0 broken"]);
}

#[test]
fn twins_are_found_and_unpaired_types_are_an_error() {
    let rules =
        "compilers = ['gcc']\nbuilds.rust.file = 'net.rs'\n[types.'net_*']\nsame_across_builds = true";
    says(
        check(NET, rules).unwrap(),
        &["`net::NetPacket` in rust breaks", "`net_link` in rust breaks", "it is unpaired", "3 broken"],
    );
    says(check(NET, &format!("{rules}\nexcept = ['*link', '*state']")).unwrap(), &["1 broken"]);
}

#[test]
fn a_new_type_is_compatible_and_one_that_is_gone_is_not() {
    let header = "struct kept { int x; };\n#ifdef MORE\nstruct extra { int y; };\n#endif";
    for (flags, keys, holds) in [
        ("'', '-DMORE'", "", false),
        ("'', '-DMORE'", "accept = 'compatible'", true),
        ("'', '-DMORE'", "accept = 'compatible'\nall_paired = true", false),
        ("'-DMORE', ''", "accept = 'compatible'", false),
        ("'-DMORE', ''", "except = ['extra']", true),
    ] {
        let verdict =
            check(header, &format!("flags = [{flags}]\n[types.'*']\nsame_across_builds = true\n{keys}"));
        assert_eq!(verdict.unwrap().holds(), holds, "{flags} {keys}");
    }
}

#[test]
fn a_cause_that_builds_and_types_share_is_reported_once() {
    let header = format!("{NET} struct queue {{ struct net_packet *head, *tail; }};");
    let matrix =
        "compilers = ['gcc', 'gcc -m32']\nflags = ['-O0', '-O2']\ntypes.'*'.same_across_builds = true";
    let verdict = check(&header, matrix).unwrap();
    assert_eq!(verdict.to_string().matches("a pointer is 8 bytes").count(), 1, "{verdict}");
    says(
        &verdict,
        &["`queue` in gcc -m32 -O0, gcc -m32 -O2 breaks", "as above, for `net_packet`", "4 broken"],
    );
    let json: serde_json::Value = serde_json::from_str(&verdict.to_json()).unwrap();
    assert_eq!((&json["holds"], json["broken"].as_array().unwrap().len()), (&false.into(), 2));
    assert_eq!(json["broken"][1]["builds"], serde_json::json!(["gcc -m32 -O0", "gcc -m32 -O2"]));
    assert_eq!(json["broken"][1]["difference"]["size"], serde_json::json!([16, 8]));
}

#[test]
fn snapshots_of_every_type_may_accept_compatible_changes() {
    let shop = Workshop::new();
    shop.write("net.h", NET);
    let with = |accept: &str| contract(&shop, &format!("snapshots = '.'\n{accept}\n[types.'*']")).unwrap();
    assert!(!with("accept = 'compatible'").check().unwrap().holds());
    with("").update_snapshots().unwrap();
    for (from, to, expected) in [
        ("IDLE", "IDLE", [true, true]),
        ("BUSY", "BUSY, GONE", [false, true]),
        ("reserved", "speed", [false, true]),
        ("struct other", "struct fresh { int y; }; struct other", [false, true]),
        ("IDLE, BUSY", "BUSY, IDLE", [false, false]),
        ("struct other { int x; };", "", [false, false]),
    ] {
        shop.write("net.h", NET.replace(from, to));
        assert_eq!(
            ["", "accept = 'compatible'"].map(|it| with(it).check().unwrap().holds()),
            expected,
            "{to}"
        );
    }
}

#[test]
fn builds_differ_wherever_diff_says_so() {
    for (old, new) in [
        ("enum { A, B } e;", "enum { B, A } e;"),
        ("int a;", "unsigned a;"),
        ("float m[2][3];", "float m[3][2];"),
        ("long id;", "void *id;"),
        ("char a; int b;", "char a, paddle; int b;"),
        ("float *p;", "double *p;"),
    ] {
        let header = format!("struct s {{\n#ifdef OLD\n{old}\n#else\n{new}\n#endif\n}};");
        let rules = "flags = ['-DOLD', '']\ntypes.s.same_across_builds = true";
        for accept in ["", "accept = 'nothing'", "accept = 'compatible'"] {
            assert!(!check(&header, &format!("{accept}\n{rules}")).unwrap().holds(), "{new} {accept}");
        }
    }
}
