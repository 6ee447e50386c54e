//! Text, JSON, pictures and lists.

use serde_json::{Value, json};
use stridepack_layout::{CacheLine, Listing};

use crate::workshop::{Workshop, says};

const SPARSE: &str = "struct s { char tag; double weight; char name[44]; short pair[3]; unsigned on : 1, level : 3; char end; };";

#[test]
fn text_has_holes_cache_lines_and_a_smaller_order() {
    let text = Workshop::new().layout("gcc", SPARSE).to_text(CacheLine::default());
    let expected = "
offset  size  member              type
     0     1  tag                 char
     1     7  (hole)
     8     8  weight              double
    16    44  name                char[44]
    60     6  pair                short int[3]  straddles a cache line
              -- cache line 1 --
  66:0    :1  on                  unsigned int
  66:1    :3  level               unsigned int
  66:4    :4  (hole)
    67     1  end                 char
    68     4  (tail padding)

size   72, in 2 cache lines of 64 bytes
align  8, from `double`, in `weight`
waste  7 bytes in holes, 4 in tail padding
order  64 bytes as: weight, on, level, tag, pair, name, end";
    assert_eq!(text.split_once('\n').unwrap().1, expected);
}

#[test]
fn json_has_the_same_facts() {
    let layout = Workshop::new().layout("gcc", SPARSE);
    let json: Value = serde_json::from_str(&layout.to_json(CacheLine::new(128).unwrap())).unwrap();
    assert_eq!([&json["size"], &json["align"], &json["tail_padding"], &json["cache_lines"]], [72, 8, 4, 1]);
    assert_eq!(json["holes"], json!([{ "offset": 1, "size": 7 }]));
    let level = json!({
        "name": "level", "offset": 66, "size": 1, "type": "unsigned int", "straddles_cache_line": false,
        "bit_offset": 529, "bit_size": 3,
    });
    assert_eq!(json["fields"][5], level);
}

#[test]
fn a_hole_that_alignment_forces_gets_no_advice() {
    let text = Workshop::new().open("packet.h").find("packet_aligned").unwrap().to_text(CacheLine::default());
    says(&text, &["67  (hole)", "align  128, from an attribute on `payload`"]);
    assert!(!text.contains("order"));
}

#[test]
fn a_list_has_the_users_types_by_waste() {
    let shop = Workshop::new();
    shop.write("all.h", "#include <stdio.h>\n#include \"zoo.h\"");
    let json: Value =
        serde_json::from_str(&Listing::new(shop.open("all.h").layouts().unwrap()).to_json()).unwrap();
    let names: Vec<_> = json.as_array().unwrap().iter().map(|row| &row["name"]).collect();
    assert_eq!(names, ["scalars", "flags", "nested", "wire"]);
}

#[test]
fn a_picture_of_a_huge_struct_is_small() {
    let svg = Workshop::new()
        .layout("gcc", "struct s { int a; char huge[1L << 40]; int b; };")
        .to_svg(CacheLine::default());
    assert!(svg.len() < 3000 && svg.contains(">b</text>"), "{svg}");
}
