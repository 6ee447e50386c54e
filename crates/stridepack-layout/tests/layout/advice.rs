//! An order that is advised compiles, has the size that was promised, and keeps an open-ended member last.

use serde_json::Value;

use crate::workshop::{Workshop, has};

/// The advised order of `struct s HEAD { … }`, once the compiler has agreed with it.
fn advised(compiler: &str, prelude: &str, head: &str, members: &[(&str, &str)]) -> Option<Vec<String>> {
    let shop = Workshop::new();
    let declare = |name: &str| members.iter().find(|it| it.0 == name).unwrap().1.replace('$', name);
    let body: String = members.iter().map(|(name, _)| declare(name)).collect();
    let layout = shop.layout(compiler, &format!("{prelude} struct s {head} {{ {body} }};"));
    let json: Value = serde_json::from_str(&layout.to_json(Default::default())).unwrap();
    let order: Vec<String> = serde_json::from_value(json["smaller_order"]["members"].clone()).ok()?;
    let (body, size): (String, _) =
        (order.iter().map(|name| declare(name)).collect(), &json["smaller_order"]["size"]);
    shop.write(
        "better.c",
        format!("{prelude} struct s {head} {{ {body} }}; char is[sizeof(struct s) == {size} ? 1 : -1];"),
    );
    shop.run(&format!("{compiler} -Werror=gnu-variable-sized-type-not-at-end -fsyntax-only better.c"));
    Some(order)
}

const LOOSE: [(&str, &str); 3] = [("kind", "char $;"), ("weight", "double $;"), ("flag", "char $;")];

#[test]
fn whatever_ends_in_a_flexible_array_stays_last() {
    let prelude = "struct tail { long count; int items[]; }; struct deep { long id; struct tail tail; };
        typedef struct { long count; int items[0]; } zero; struct one { long count; long items[1]; };
        union either { struct tail tail; long id; };";
    for last in [
        "struct tail $;",
        "struct deep $;",
        "zero $;",
        "struct one $;",
        "union either $;",
        "long $[1];",
        "long $[];",
    ] {
        if has(&["clang"]) {
            let order = advised("clang", prelude, "", &[&LOOSE[..], &[("last", last)]].concat());
            assert_eq!(order.expect(last).last().unwrap(), "last", "{last}");
        }
    }
    if has(&["clang"]) {
        assert_eq!(advised("clang", prelude, "", &[&[("first", "zero $;")], &LOOSE[..]].concat()), None);
    }
}

#[test]
fn advice_for_a_class_has_its_size_whether_or_not_a_bases_tail_padding_is_reused() {
    let members = [("weight", "double $;"), ("kind", "char $;"), ("mass", "double $;"), ("flag", "int $;")];
    for base in
        ["long l;", "long l; char c;", "long l; char c; base();"].into_iter().filter(|_| has(&["clang++"]))
    {
        assert!(
            advised("clang++ -x c++", &format!("struct base {{ {base} }};"), ": base", &members).is_some(),
            "{base}"
        );
    }
}
