//! Probes: lines appended to a user's source, which make the compiler describe types in its DWARF and reveal their
//! alignments.

use std::collections::BTreeSet;

use crate::dwarf::PROBE;
use crate::layout::Layout;
use crate::model::{Kind, RecordKind, Type};
use crate::name::{is_identifier, is_local, is_word};

/// The C or C++ spelling of a type. `None` if it has none, or if its name could inject other code into the generated
/// source.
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
        Kind::Record { record_kind: RecordKind::Union, .. } => "union ",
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
            // Probing the standard library's thousands of types would take longer than all the rest.
            _ if is_cxx && ["std::", "__"].iter().any(|prefix| ty.name.starts_with(prefix)) => false,
            Kind::Alias(_) if !ty.is_known() => ty.without_aliases().name.contains('<'),
            Kind::Alias(_) => ty.record_kind().is_some() && ty.without_aliases().name.is_empty(),
            _ => ty.record_kind().is_some(),
        };
        if let Some(spelling) = c_spelling(ty).filter(|_| is_wanted) {
            add_unnamed(ty, &format!("(*({spelling} *)0)"), &mut types);
            types.insert(spelling);
        }
    }
    let probe = |(number, ty)| {
        // We need the type's alignment as a struct member. GCC's `_Alignof` understates that for wide vectors, and on
        // i386 its `__alignof__` overstates it for some records of 8 bytes.
        let (ty, standard) = (format!("__typeof__({ty})"), if is_cxx { "__alignof__" } else { "_Alignof" });
        let align = format!("__alignof__({ty}) > 8 ? __alignof__({ty}) : {standard}({ty})");
        format!("struct {PROBE}{number} {{ {ty} *type; char align[{align}]; }};")
    };
    types.iter().enumerate().map(probe).collect()
}

/// Adds an expression for each anonymous record inside `ty`. Such a record can be named only as the type of a member.
fn add_unnamed(ty: &Type, value: &str, types: &mut BTreeSet<String>) {
    let mut seen = Vec::new();
    for field in ty.fields().iter().filter(|field| is_identifier(&field.name)) {
        let (mut inner, mut value) = (&*field.member.ty, format!("{value}.{}", field.name));
        while let Kind::Array { element, .. } = &inner.kind {
            (inner, value) = (element, value + "[0]");
        }
        if inner.name.is_empty()
            && inner.record_kind().is_some()
            && !seen.contains(&std::ptr::from_ref(inner))
        {
            seen.push(inner);
            add_unnamed(inner, &value, types);
            types.insert(value);
        }
    }
}

/// rustc describes only the types that are used, so add a use of each name that follows `struct`, `enum` or `union`.
pub fn for_rust(text: &str) -> Vec<String> {
    let words: Vec<_> = text.split(|letter| !is_word(letter)).filter(|word| !word.is_empty()).collect();
    let declared = words.windows(2).filter(|pair| matches!(pair[0], "struct" | "enum" | "union"));
    let names: BTreeSet<_> = declared.map(|pair| pair[1]).filter(|name| is_identifier(name)).collect();
    let probe = |(number, name)| format!("#[used] static {PROBE}{number}: Option<fn(&r#{name})> = None;");
    names.iter().enumerate().map(probe).collect()
}
