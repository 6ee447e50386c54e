//! The members of members, and the holes among them.

use serde_json::{Value, json};

use crate::workshop::{Workshop, fails, says};

const NESTED: &str = "struct in { char a; int b; char c; }; struct s { struct in one, two[2]; union { struct in u; int v[3]; }; };";

#[test]
fn holes_inside_members_are_counted_and_shown() {
    let layout = Workshop::new().layout("gcc", NESTED);
    says(layout.to_text(Default::default()), &["0 bytes in holes, 0 in tail padding, 18 inside its members"]);
    let text = layout.to_expanded_text(Default::default()).unwrap();
    let rows: Vec<_> = text
        .lines()
        .skip(3)
        .take(8)
        .map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    let expected = [
        "0 12 one in",
        "0 1 a char",
        "1 3 (hole)",
        "4 4 b int",
        "8 1 c char",
        "9 3 (tail padding)",
        "12 24 two in[2] the first of 2 follows",
        "12 1 a char",
    ];
    assert_eq!(rows, expected);
    let json: Value = serde_json::from_str(&layout.to_expanded_json(Default::default()).unwrap()).unwrap();
    assert_eq!([&json["nested_padding"], &json["fields"][1]["fields"][1]["offset"]], [18, 16]);
    let holes = [(1, 1), (9, 1), (13, 2), (21, 2)]
        .map(|(offset, count)| json!({ "offset": offset, "size": 3, "count": count }));
    assert_eq!(json["holes"], json!(holes));
}

#[test]
fn a_type_that_doubles_at_each_level_is_counted_but_not_expanded() {
    let levels: String =
        (1..40).map(|level| format!("struct s{level} {{ struct s{} a, b; }};\n", level - 1)).collect();
    let layout = Workshop::new().layout(
        "gcc",
        &format!("struct s0 {{ short h; char c; }};\n{levels}struct s {{ struct s39 all; }};"),
    );
    says(layout.to_text(Default::default()), &[&format!("{} inside its members", 1_u64 << 39)]);
    fails(layout.to_expanded_text(Default::default()), &["expand a part of it"]);
}
