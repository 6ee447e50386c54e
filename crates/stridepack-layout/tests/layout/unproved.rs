//! What a binary does not describe is not taken to be the same.

use stridepack_layout::Contract;

use crate::workshop::{Workshop, has, says};

fn shop() -> Workshop {
    let shop = Workshop::new();
    shop.write(
        "user.cpp",
        "struct Base { virtual ~Base(); int id; };
         struct Packet : Base { long n; Packet() {} virtual void run() {} }; struct Holder { Base base; int last; };
         struct Link { Packet *packet; }; struct Handle { Base *base; };
         static Packet packet; static Holder holder; static Link link; static Handle handle;",
    );
    shop.run("cp user.cpp other.cpp; g++ -g -c user.cpp other.cpp; g++ -r user.o other.o -o both.o");
    shop
}

#[test]
fn an_undescribed_base_or_member_fails_until_it_is_supplied_or_excepted() {
    if has(&["g++"]) {
        let shop = shop();
        let survey = shop.open("user.o").diff(&shop.open("other.o")).unwrap();
        let mut names: Vec<_> = survey
            .differences()
            .iter()
            .filter(|it| it.is_unproved())
            .map(|it| it.layouts()[0].name())
            .collect();
        names.sort_unstable();
        assert_eq!(names, ["Holder", "Link", "Packet"]);
        assert!(!survey.is_compatible());
        says(
            &survey,
            &["`Base` is not described in user.o", "-femit-class-debug-always", "; 3 could not be compared"],
        );

        assert!(shop.open("user.o").except("Base").diff(&shop.open("other.o")).unwrap().is_same());
        assert!(
            shop.object("g++ -femit-class-debug-always", "user.cpp")
                .diff(&shop.open("other.cpp"))
                .unwrap()
                .is_same()
        );
        assert!(!shop.open("both.o").diff_units(None).unwrap().is_same());
        assert!(shop.open("user.o").diff_units(None).unwrap().is_same());
    }
}

#[test]
fn an_undescribed_base_breaks_each_rule_that_it_could_hide() {
    if has(&["g++"]) {
        let shop = shop();
        for (rules, holds) in [
            ("same_across_builds = true", false),
            ("same_across_builds = true\naccept = 'compatible'", false),
            ("no_holes = true", false),
            ("same_across_builds = true\nexcept = ['Base']", true),
            ("size = 24", true),
        ] {
            let text = format!(
                "version = 1\nbuilds = {{ a.file = 'user.o', b.file = 'other.o' }}\n[types.Packet]\n{rules}"
            );
            let verdict = Contract::open(shop.write("layout.toml", text)).unwrap().check().unwrap();
            assert_eq!(verdict.holds(), holds, "{rules}\n{verdict}");
        }
    }
}

#[test]
fn a_name_with_two_meanings_is_shown_but_not_compared() {
    let shop = Workshop::new();
    shop.write("a.c", "struct s { int delta; } a;");
    shop.write("b.c", "struct s { unsigned delta; } b;");
    shop.run("gcc -g -c a.c; gcc -g -r a.c b.c -o both");
    let either = shop.open("both").find("s").unwrap();
    assert_eq!(either.size(), 4);
    says(
        shop.open("a.o").find("s").unwrap().diff(&either).unwrap(),
        &["a.c and b.c in both disagree", "`s@b.c`"],
    );
}
