//! Probes: lines appended to a user's source, which make the compiler describe types in its DWARF and reveal their
//! alignments and byte orders.

use std::collections::BTreeSet;

use super::constants::Constants;
use crate::dwarf::PROBE;
use crate::error::Result;
use crate::layout::Layout;
use crate::model::{Declared, Kind, Member, RecordKind, Role, Type};
use crate::name::{is_identifier, is_local, is_word};

/// Stands for the type, in the expressions of [`trials`].
pub const TYPE: &str = "@";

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

/// The types to probe, with their spellings.
fn probed(layouts: &[Layout], is_cxx: bool) -> impl Iterator<Item = (&Type, String)> {
    layouts.iter().map(|layout| &*layout.ty).filter_map(move |ty| {
        let is_wanted = match ty.kind {
            // Probing the standard library's thousands of types would take longer than all the rest.
            _ if is_cxx && ["std::", "__"].iter().any(|prefix| ty.name.starts_with(prefix)) => false,
            Kind::Alias(_) if !ty.is_known() => ty.without_aliases().name.contains('<'),
            Kind::Alias(_) => ty.record_kind().is_some() && ty.without_aliases().name.is_empty(),
            _ => ty.record_kind().is_some(),
        };
        Some((ty, c_spelling(ty).filter(|_| is_wanted)?))
    })
}

/// Whether probes would reveal anything.
pub fn are_needed(layouts: &[Layout], is_cxx: bool) -> bool {
    probed(layouts, is_cxx).any(|(ty, _)| ty.align.inferred)
}

/// An expression for a type's alignment as a struct member. GCC's `_Alignof` understates that for wide vectors, and on
/// i386 its `__alignof__` overstates it for some records of 8 bytes.
pub fn alignment_of(ty: &str, is_cxx: bool) -> String {
    let standard = if is_cxx { "__alignof__" } else { "_Alignof" };
    format!("__alignof__({ty}) > 8 ? __alignof__({ty}) : {standard}({ty})")
}

pub fn for_c(layouts: &[Layout], is_cxx: bool) -> Vec<String> {
    let mut types = BTreeSet::new();
    for (ty, spelling) in probed(layouts, is_cxx) {
        add_unnamed(ty, &format!("(*({spelling} *)0)"), &mut types);
        types.insert(spelling);
    }
    let probe = |(number, ty)| {
        let ty = format!("__typeof__({ty})");
        format!("struct {PROBE}{number} {{ {ty} *type; char align[{}]; }};", alignment_of(&ty, is_cxx))
    };
    types.iter().enumerate().map(probe).collect()
}

/// Probes that mark the records in reversed byte order whose only numbers are enums, since GCC 12 does not mark an
/// enum's order in DWARF. They are found by trial: GCC refuses to take the address of a reversed number. `accepted`
/// says which lines compile.
pub fn for_byte_order(
    layouts: &[Layout],
    accepted: impl FnOnce(Vec<String>) -> Result<Vec<bool>>,
) -> Result<Vec<String>> {
    let doubtful: Vec<_> =
        layouts.iter().filter_map(|it| Some((c_spelling(&it.ty)?, sole_enum_member(&it.ty)?))).collect();
    if doubtful.is_empty() {
        return Ok(Vec::new());
    }
    let both = |(number, (ty, member)): (usize, &(String, String))| {
        [("value", ""), ("address", "&")].map(|(what, operator)| {
            format!("char {PROBE}{what}{number}[sizeof({operator}(({ty} *)0)->{member})];")
        })
    };
    let answers = accepted(doubtful.iter().enumerate().flat_map(both).collect())?;
    let reversed = doubtful.iter().zip(answers.chunks(2)).filter(|(_, answers)| *answers == [true, false]);
    Ok(reversed
        .enumerate()
        .map(|(number, ((ty, _), _))| format!("struct {PROBE}reversed{number} {{ {ty} *type; }};"))
        .collect())
}

/// If a record's own numbers are all enums, the expression for one that has an address. Single bytes are left out, since
/// GCC need not mark them either.
fn sole_enum_member(ty: &Type) -> Option<String> {
    let is_wide_number = |ty: &Type| matches!(ty.kind, Kind::Number(_)) && ty.size > 1;
    let mut numbers = ty.members().iter().filter(|member| is_wide_number(member.ty.innermost()));
    if !numbers.clone().all(|member| member.ty.innermost().is_enum()) {
        return None;
    }
    let has_address =
        |it: &&Member| it.role == Role::Plain && it.declared == Declared::Plainly && is_identifier(&it.name);
    let member = numbers.find(has_address)?;
    let (mut inner, mut value) = (member.ty.without_aliases(), member.name.clone());
    while let Kind::Array { element, .. } = &inner.kind {
        (inner, value) = (element.without_aliases(), value + "[0]");
    }
    Some(value)
}

/// A line for each expression, which compiles if the expression is a well-formed constant, whatever its value.
pub fn trials(ty: &str, expressions: &[String], is_cxx: bool) -> Vec<String> {
    let line = |(number, expression): (usize, &String)| {
        let (name, alias) = (format!("{PROBE}{number}"), format!("{PROBE}type{number}"));
        let test = format!("enum {{ {name}_value = ({}) || 1 }};", expression.replace(TYPE, &alias));
        match is_cxx {
            // An explicit instantiation may name a private type.
            true => {
                format!("template <class {alias}> struct {name} {{ {test} }}; template struct {name}<{ty} >;")
            }
            false => format!("typedef {ty} {alias}; {test}"),
        }
    };
    expressions.iter().enumerate().map(line).collect()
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
    // For each open brace, the module that it opens, if it does.
    let (mut scopes, mut paths, mut before) = (Vec::new(), BTreeSet::new(), ["", "", ""]);
    let mut constants = Constants::default();
    for piece in text.split_inclusive(|letter| !is_word(letter)) {
        let word = piece.trim_end_matches(|letter| !is_word(letter));
        if is_identifier(word) {
            before = [before[1], before[2], word];
            let modules =
                || scopes.iter().flatten().map(|module| format!("r#{module}::")).collect::<String>();
            match before {
                // A brace in a string or a comment may have misled us, so also try the name alone.
                [_, "struct" | "enum" | "union", _] => {
                    paths.extend([format!("{}r#{word}", modules()), format!("r#{word}")])
                }
                _ if scopes.contains(&None) => {}
                [_, "type", alias] => constants.add_alias(modules(), alias),
                ["const", name, ty] if piece.ends_with([' ', '=']) => constants.add(modules(), ty, name),
                _ => {}
            }
        }
        match &piece[word.len()..] {
            "{" => scopes.push((std::mem::take(&mut before[1]) == "mod").then_some(before[2])),
            "}" => _ = scopes.pop(),
            ";" | "," | "(" | ")" => before = [""; 3],
            _ => {}
        }
    }
    let probe = |(number, path)| format!("#[used] static {PROBE}{number}: Option<fn(&{path})> = None;");
    paths.iter().enumerate().map(probe).chain(constants.probes()).collect()
}
