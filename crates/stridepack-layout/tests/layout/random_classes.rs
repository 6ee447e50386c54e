//! The assertions emitted for any class compile in the build that they came from, and fail in another.

use fastrand::Rng;
use stridepack_layout::{Format, LeaveOut};

use crate::workshop::{Workshop, has, says};

/// `$` is the member's name. Few names are used, so that bases hide and repeat them.
const MEMBERS: [&str; 22] = [
    "char $;",
    "long $;",
    "double $[3];",
    "const short $ = 1;",
    "mutable int $;",
    "Mesh $;",
    "Mesh &$;",
    "const char &$;",
    "Mesh &&$;",
    "Reference $;",
    "int Mesh::*$;",
    "void (Mesh::*$)();",
    "unsigned $ : 3;",
    "unsigned $ : 32;",
    "bool $ : 8;",
    "Mode $ : 8;",
    "static int $;",
    "void $();",
    "enum { $ };",
    "union { int $; char $_bytes[5]; };",
    "[[no_unique_address]] Empty $;",
    "Pair<char, long> $;",
];
const PRELUDE: &str = "#pragma GCC system_header
struct Mesh { double corner[5]; int id; }; struct Empty {}; typedef Mesh &Reference; enum class Mode : char { on };
template <class A, class B> struct Pair { A a; B b; };
class Outer { struct Hidden { char c; long l; }; Hidden hidden; }; Outer outer;
";
const CLASSES: usize = 30;

fn header(rng: &mut Rng) -> String {
    let mut text = PRELUDE.to_string();
    for number in 0..CLASSES {
        let mut bases: Vec<_> = (0..number.min(rng.usize(..3))).map(|_| rng.usize(..number)).collect();
        bases.dedup();
        let kinds = ["public", "public", "public", "private", "protected", "virtual public", ""];
        let bases: Vec<_> =
            bases.iter().map(|base| format!("{} C{base}", rng.choice(kinds).unwrap())).collect();
        let mut body = String::new();
        for name in ["a", "b", "c", "d", "e", "f"] {
            body += rng.choice(["", "", "", "public: ", "public: ", "private: ", "protected: "]).unwrap();
            body += &rng.choice(MEMBERS).filter(|_| rng.u8(..3) > 0).unwrap_or_default().replace('$', name);
        }
        let (keyword, colon) =
            (rng.choice(["struct", "struct", "class"]).unwrap(), if bases.is_empty() { "" } else { ":" });
        text += &format!("{keyword} C{number} {colon} {} {{ {body} }};\n", bases.join(", "));
        text += &format!("unsigned long use(C{number} *it) {{ return sizeof *it; }}\n");
    }
    text
}

#[test]
fn assertions_compile_for_every_kind_of_member_and_access() {
    let seeds =
        std::env::var("STRIDEPACK_TEST_CASES").map_or(1, |cases| cases.parse::<u64>().unwrap().div_ceil(500));
    for (compiler, describe_all) in [("g++", "-femit-class-debug-always"), ("clang++", "-fstandalone-debug")]
    {
        for seed in (0..seeds).filter(|_| has(&[compiler])) {
            let shop = Workshop::new();
            shop.write("random.hpp", header(&mut Rng::with_seed(seed)));
            let binary = shop.object(&format!("{compiler} {describe_all} -x c++"), "random.hpp");
            for build in [shop.source(compiler, "random.hpp"), binary] {
                let names = ["Outer::Hidden".into()]
                    .into_iter()
                    .chain((0..CLASSES).map(|number| format!("C{number}")));
                let emit =
                    |name: String| build.find(&name).unwrap().emit(Format::Assertions, &LeaveOut::default());
                let text = names.map(|name| emit(name).unwrap()).collect::<Vec<_>>().join("\n");
                assert!(text.matches("offsetof(").count() > 20, "{text}");
                shop.write("checked.cpp", format!("#include \"random.hpp\"\n{text}\n"));
                shop.run(&format!(
                    "{compiler} -Wall -Wextra -Wold-style-cast -pedantic -Werror -fsyntax-only checked.cpp"
                ));
                let packed =
                    shop.attempt(&format!("{compiler} -w -fpack-struct=1 -fsyntax-only checked.cpp"));
                says(packed.unwrap_err(), &["Outer_Hidden: the size has changed"]);
            }
        }
    }
}

#[test]
fn references_are_asserted_by_offset_and_private_members_are_named() {
    if has(&["g++"]) {
        let layout =
            Workshop::new().layout("g++", "struct s { short step; double &weight; private: int secret; };");
        let text = layout.emit(Format::Assertions, &LeaveOut::default()).unwrap();
        says(&text, &["offsetof(struct s, weight) == 8", "secret is not asserted: it is not public"]);
        assert!(!text.contains("->weight"));
    }
}

#[test]
fn c_assertions_compile_in_any_standard_and_beside_wide_bit_fields_and_macros() {
    let shop = Workshop::new();
    shop.write("s.h", "struct s { char a; unsigned whole : 32; int hidden; };\n#define hidden other.name\n");
    shop.write("t.h", "struct s { double d; };\n");
    for compiler in
        ["gcc -std=c99", "gcc -m32", "clang -std=c11", "clang -std=c2x"].into_iter().filter(|it| has(&[it]))
    {
        for (header, asserted) in [("s.h", "offsetof(struct s, a)"), ("t.h", "offsetof(struct s, d)")] {
            let text = shop
                .source(compiler, header)
                .find("s")
                .unwrap()
                .emit(Format::Assertions, &LeaveOut::default());
            says(text.as_ref().unwrap(), &[asserted]);
            shop.write("checked.c", format!("#include \"{header}\"\n{}\n", text.unwrap()));
            shop.run(&format!("{compiler} -Wall -pedantic -Werror -fsyntax-only checked.c"));
        }
    }
}
