//! Lines added after a user's source, which make the compiler describe types and state their alignments.

use std::collections::BTreeSet;

use crate::dwarf::PROBE;
use crate::layout::Layout;
use crate::model::{Form, Kind, Type};
use crate::name::{is_identifier, is_local, is_word};

/// How C or C++ names a type, unless it cannot, or the name could be taken for more than a name.
pub fn c_spelling(ty: &Type) -> Option<String> {
    let name = ty.name.replace("(anonymous namespace)::", "");
    let is_plain = name.chars().all(|letter| is_word(letter) || ":<>, *&-[]()".contains(letter));
    let is_balanced = name.chars().try_fold(0_usize, |depth, letter| match letter {
        '(' | '[' | '<' => Some(depth + 1),
        ')' | ']' | '>' => depth.checked_sub(1),
        _ if depth == 0 && !is_word(letter) && letter != ':' => None,
        _ => Some(depth),
    }) == Some(0);
    let keyword = match ty.kind {
        Kind::Record { form: Form::Union, .. } => "union ",
        Kind::Record { .. } => "struct ",
        Kind::Number(_) => "enum ",
        _ => "",
    };
    (is_plain && is_balanced && !name.is_empty() && !is_local(&name)).then(|| format!("{keyword}{name}"))
}

pub fn for_c(layouts: &[Layout], is_cxx: bool) -> Vec<String> {
    let mut types = BTreeSet::new();
    for ty in layouts.iter().map(|layout| &layout.ty) {
        let is_wanted = match ty.kind {
            // Asking about each of the standard library's thousands would take longer than the rest.
            _ if is_cxx && ["std::", "__"].iter().any(|prefix| ty.name.starts_with(prefix)) => false,
            Kind::Alias(_) if !ty.is_known() => ty.peeled().name.contains('<'),
            Kind::Alias(_) => ty.form().is_some() && ty.peeled().name.is_empty(),
            _ => ty.form().is_some(),
        };
        if let Some(spelling) = c_spelling(ty).filter(|_| is_wanted) {
            add_unnamed(ty, &format!("(*({spelling} *)0)"), &mut types);
            types.insert(spelling);
        }
    }
    let probe = |(number, ty)| {
        // What counts is its alignment as a member. GCC's `_Alignof` understates that for wide vectors, and on i386
        // its `__alignof__` overstates it for some records of 8 bytes.
        let (ty, standard) = (format!("__typeof__({ty})"), if is_cxx { "__alignof__" } else { "_Alignof" });
        let align = format!("__alignof__({ty}) > 8 ? __alignof__({ty}) : {standard}({ty})");
        format!("struct {PROBE}{number} {{ {ty} *type; char align[{align}]; }};")
    };
    types.iter().enumerate().map(probe).collect()
}

/// A record without a name is reached through a member that has it for its type.
fn add_unnamed(ty: &Type, value: &str, types: &mut BTreeSet<String>) {
    let mut seen = Vec::new();
    for field in ty.fields().iter().filter(|field| is_identifier(&field.name)) {
        let (mut inner, mut value) = (&*field.member.ty, format!("{value}.{}", field.name));
        while let Kind::Array { element, .. } = &inner.kind {
            (inner, value) = (element, value + "[0]");
        }
        if inner.name.is_empty() && inner.form().is_some() && !seen.contains(&std::ptr::from_ref(inner)) {
            seen.push(inner);
            add_unnamed(inner, &value, types);
            types.insert(value);
        }
    }
}

/// Rust describes only the types that are used, so each word that seems to name one gets a use.
pub fn for_rust(text: &str) -> Vec<String> {
    let words: Vec<_> = text.split(|letter| !is_word(letter)).filter(|word| !word.is_empty()).collect();
    let declared = words.windows(2).filter(|pair| matches!(pair[0], "struct" | "enum" | "union"));
    let names: BTreeSet<_> = declared.map(|pair| pair[1]).filter(|name| is_identifier(name)).collect();
    let probe = |(number, name)| format!("#[used] static {PROBE}{number}: Option<fn(&r#{name})> = None;");
    names.iter().enumerate().map(probe).collect()
}
