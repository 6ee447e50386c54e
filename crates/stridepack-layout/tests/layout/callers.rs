//! Virtual tables, and how records are passed.

use crate::workshop::{AARCH64, Workshop, has, says};

#[test]
fn each_change_to_a_virtual_table_has_its_cause() {
    let bases =
        "struct a { virtual int f(); virtual int g(); }; struct b { virtual int h(); virtual int i(); };
        struct ba { virtual int g(); virtual int f(); };";
    for compiler in ["g++", "clang++"].into_iter().filter(|it| has(&[it])) {
        let shop = Workshop::new();
        let layout = |class: &str| {
            shop.layout(compiler, &format!("{bases} struct s {class};").replace('V', "virtual"))
        };
        for (old, new, cause) in [
            (
                "{ V int f(); V int g(); }",
                "{ V int g(); V int f(); }",
                "`s::f()` is in slot 0 in the first and in slot 1",
            ),
            (
                "{ V int f(a *); V int f(b *); }",
                "{ V int f(b *); V int f(a *); }",
                "`s::f(a *)` is in slot 0",
            ),
            ("{ V int f(); V int f() const; }", "{ V int f() const; V int f(); }", "`s::f()` is in slot 0"),
            ("{ V ~s(); V int f(); }", "{ V int f(); V ~s(); }", "`s::f()` is in slot 2"),
            ("{ V int f(); }", "{ V int f(); V int g(); }", "`g()` only in the second"),
            ("{ V int f(); V ~s(); }", "{ V int f(); ~s(); }", "`~s` only in the first"),
            ("{ V int f(int); }", "{ V int f(long); }", "argument 1 of `f(int)`"),
            ("{ V int f(); }", "{ V float f(); }", "the result of `f()`"),
            (": a {}", ": ba {}", "`s::f()` is in slot 0"),
            (": b, a {}", ": b, ba {}", "`s::f()` is in slot 0"),
            (": V a { int x; }", ": V ba { int x; }", "`a::f()` is in slot 0"),
            (": a, b {}", ": a, b { int h(); }", "`h()` only in the second"),
            ("{ a *p; }", "{ ba *p; }", "reached through s.p"),
            ("{ a member; }", "{ ba member; }", "reached through s.member"),
            (": a {}", ": a { int g() override; }", ""),
            ("{ V int f(); }", "{ V int renamed(); int other(); }", ""),
        ] {
            let difference = layout(old).diff(&layout(new));
            let expected = (!cause.is_empty()).then_some(false);
            assert_eq!(
                difference.as_ref().map(|it| it.is_compatible()),
                expected,
                "{compiler}: {old} | {new}"
            );
            difference.into_iter().for_each(|it| says(it, &[cause]));
        }
    }
}

/// Clang's DWARF states how each class is passed, so it is the judge of what is inferred from GCC's.
#[test]
fn passing_is_inferred_for_gcc_as_clang_states_it() {
    if !has(&["g++", "clang++"]) {
        return;
    }
    let forms = [
        ("", false),
        ("@() {}", false),
        ("~@() = default;", false),
        ("@(const @ &) = default;", false),
        ("@(const @ &) = delete; @(@ &&) = default;", false),
        ("@ &operator=(const @ &);", false),
        ("template <class T> @(const T &) {}", false),
        ("@(const plain &);", false),
        ("@(const @ &, int);", false),
        ("static heavy shared;", false),
        ("~@() {}", true),
        ("~@();", true),
        ("@(const @ &);", true),
        ("@(@ &);", true),
        ("@(@ &&) {}", true),
        ("using me = @; @(const me &);", true),
        ("@(const @ &) = delete;", true),
        ("@ &operator=(@ &&);", true),
    ];
    let shop = Workshop::new();
    let mut text = "struct plain { int a; }; struct heavy { ~heavy(); };\n".to_string();
    for (at, (form, _)) in forms.iter().enumerate() {
        text += &format!(
            "struct own{at} {{ int a; {} }}; struct member{at} {{ own{at} m[1]; }}; struct derived{at} : own{at} {{}};
             template <class U> struct generic{at} {{ U a; {} }}; struct instance{at} {{ generic{at}<int> m; }};\n",
            form.replace('@', &format!("own{at}")),
            form.replace('@', &format!("generic{at}")),
        );
    }
    shop.write("all.hpp", text);
    for compiler in ["g++", "clang++"] {
        let build = shop.source(compiler, "all.hpp");
        let plain = build.find("plain").unwrap();
        for (at, (form, is_by_reference)) in forms.iter().enumerate() {
            for name in ["own", "member", "derived", "instance"] {
                let difference = plain.diff(&build.find(&format!("{name}{at}")).unwrap());
                assert_eq!(difference.is_some(), *is_by_reference, "{compiler}: {name} {form}");
                difference.into_iter().for_each(|it| says(it, &["through a hidden pointer"]));
            }
        }
    }
}

#[test]
fn passing_matters_only_for_a_class_that_is_passed_by_value() {
    if has(&["g++"]) {
        let shop = Workshop::new();
        for (members, differs) in [
            ("t *p;", false),
            ("void (*f)(t &);", false),
            ("void (*f)(t);", true),
            ("t (*f)();", true),
            ("t m; ~s();", false),
        ] {
            let [old, new] = ["~t() {}", ""].map(|it| {
                shop.layout("g++", &format!("struct t {{ int a; {it} }}; struct s {{ {members} }};"))
            });
            assert_eq!(old.diff(&new).is_some(), differs, "{members}");
        }
    }
}

#[test]
fn a_small_record_must_stay_in_the_same_registers() {
    let shop = Workshop::new();
    for (old, new, keeps) in [
        ("float x, reserved;", "float x, y;", [true, true]),
        ("float x; int reserved;", "float x, y;", [false, false]),
        ("long id, reserved;", "long id; double weight;", [false, true]),
        ("double d;", "union { double d; long bits; };", [false, false]),
        ("long id[4], reserved;", "long id[4]; double weight;", [true, true]),
    ] {
        for (compiler, keeps) in
            ["clang --target=x86_64-linux-gnu", AARCH64].into_iter().zip(keeps).filter(|it| has(&[it.0]))
        {
            let [before, after] =
                [old, new].map(|it| shop.layout(compiler, &format!("struct s {{ {it} }};")));
            assert_eq!(before.diff(&after).unwrap().is_compatible(), keeps, "{compiler}: {old} | {new}");
        }
    }
}
