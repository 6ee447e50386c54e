//! Generates static assertions that fail to compile if a type's layout changes, and compile in the build that they came
//! from.

use super::comment_safe;
use crate::error::{Error, Result};
use crate::layout::{Layout, Provenance};
use crate::model::{Declared, FlatMember, Kind, Language, Machine, RecordKind, Role};
use crate::name::{is_identifier, unqualified};
use crate::source::{TYPE, c_spelling};

/// `assert.h` declares `static_assert` only from C11 on, and a build for another target may have no such header.
const C_PRELUDE: &str = "\
#if !defined __cplusplus && !defined static_assert && __STDC_VERSION__ + 0 < 202311L
#define static_assert __extension__ _Static_assert
#endif";

/// Warnings that the generated C++ would raise, and so turns off. For example, `offsetof` works on any class, but
/// compilers warn if the class is not standard-layout.
const CXX_WARNINGS: [&str; 5] =
    ["pragmas", "invalid-offsetof", "mismatched-tags", "old-style-cast", "deprecated-declarations"];

pub fn write(layout: &Layout) -> Result<String> {
    let mut fields = layout.ty.fields();
    fields.retain(|field| field.member.role == Role::Plain && is_identifier(&field.name));
    if layout.ty.record_kind() == Some(RecordKind::Enum) {
        fields.clear();
    }
    let lines = match layout.language {
        Language::Fortran => {
            return Err(Error::Refused(
                "Fortran has no static assertion; check the type with a contract instead".into(),
            ));
        }
        Language::Rust => in_rust(layout, &fields),
        Language::C | Language::Cxx => in_c(layout, &fields),
    };
    let lines = lines.ok_or_else(|| {
        Error::Refused(format!("`{}` has no name that code can use; give it a typedef", layout.name()))
    })?;
    Ok(format!("/* {} */\n{}", comment_safe(&layout.summary()), lines.join("\n")))
}

fn in_rust(layout: &Layout, fields: &[FlatMember]) -> Option<Vec<String>> {
    let ty = Some(unqualified(layout.name())).filter(|name| is_identifier(name))?;
    let mut claims = vec![
        format!("size_of::<{ty}>() == {}", layout.size()),
        format!("align_of::<{ty}>() == {}", layout.align()),
    ];
    for field in fields {
        let position = field.name.strip_prefix("__").filter(|rest| rest.parse::<u32>().is_ok());
        let member = position.map_or_else(|| format!("r#{}", field.name), String::from);
        claims.push(format!("offset_of!({ty}, {member}) == {}", field.start / 8));
    }
    Some(claims.iter().map(|claim| format!("const _: () = assert!(core::mem::{claim});")).collect())
}

/// Whether code outside a record can take a member's offset.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Yes,
    /// DWARF does not tell, so the assertion is guarded by a SFINAE test.
    Perhaps,
    /// The offset cannot be taken, for the given reason.
    No(&'static str),
}

/// A constant expression about [`TYPE`], and what has changed if it is false.
struct Claim {
    test: String,
    what: String,
}

fn in_c(layout: &Layout, fields: &[FlatMember]) -> Option<Vec<String>> {
    let (name, spelling, is_cxx) =
        (layout.identifier(), c_spelling(&layout.ty)?, layout.language == Language::Cxx);
    let assertion = |Claim { test, what }| format!("static_assert({test}, \"{name}: {what} has changed\");");
    let mut guards = Vec::new();
    let mut body = vec![assertion(Claim {
        test: format!("sizeof({TYPE}) == {}", layout.size()),
        what: "the size".into(),
    })];
    body.push(alignment_claim(layout).map_or_else(
        || {
            format!(
                "/* The alignment, {}, is inferred. Emit from the source to assert it. */",
                layout.align()
            )
        },
        assertion,
    ));
    for (field, reach) in fields.iter().zip(reaches(layout, &spelling, fields)) {
        match reach {
            Reach::Yes => body.extend(claims(field).into_iter().map(assertion)),
            Reach::Perhaps => {
                let function = format!("{name}_{}_is_in_place", field.name);
                guards.push(guard(&function, field));
                body.push(assertion(Claim {
                    test: format!("{function}<{TYPE}>(0)"),
                    what: field.name.clone(),
                }));
            }
            Reach::No(reason) => body.push(format!("/* {} is not asserted: {reason}. */", field.name)),
        }
    }
    // Wrap the assertions in a template: the `offsetof` macro would split a type's name at its commas, and only an
    // explicit instantiation may name a private nested type.
    if spelling.contains([',', ':']) {
        let inner: String =
            body.iter().map(|line| format!("    {}\n", line.replace(TYPE, "Checked"))).collect();
        body = vec![format!(
            "template <class Checked> struct {name}_layout {{\n{inner}}};\ntemplate struct {name}_layout<{spelling} >;"
        )];
    }
    let mut lines = vec!["#include <stddef.h>".to_string()];
    lines.extend((!guards.is_empty()).then(|| "#include <type_traits>".into()));
    lines.push(if is_cxx { "#pragma GCC diagnostic push" } else { C_PRELUDE }.into());
    lines.extend(
        CXX_WARNINGS.iter().filter(|_| is_cxx).map(|it| format!("#pragma GCC diagnostic ignored \"-W{it}\"")),
    );
    lines.push(String::new());
    lines.extend(guards);
    lines.extend(body.iter().map(|line| line.replace(TYPE, &spelling)));
    lines.extend(is_cxx.then(|| "#pragma GCC diagnostic pop".into()));
    Some(lines)
}

fn alignment_claim(layout: &Layout) -> Option<Claim> {
    // On i386, GCC's `__alignof__` overstates the alignment that some records of 8 bytes have as members.
    let is_overstated =
        layout.target.machine == Machine::I386 && layout.language == Language::C && layout.align() <= 8;
    let operator = if is_overstated { "__extension__ _Alignof" } else { "__alignof__" };
    let test = format!("{operator}({TYPE}) == {}", layout.align());
    (!layout.is_align_inferred()).then(|| Claim { test, what: "the alignment".into() })
}

fn claims(field: &FlatMember) -> Vec<Claim> {
    let (member, size) = (&field.name, field.member.ty.size);
    let test = format!("offsetof({TYPE}, {member}) == {}", field.start / 8);
    let mut claims = vec![Claim { test, what: format!("the offset of {member}") }];
    // `sizeof` a reference gives the size of its referent, so a reference's size is not asserted.
    if size > 0 && !is_reference(field) {
        let test = format!("sizeof((({TYPE} *)0)->{member}) == {size}");
        claims.push(Claim { test, what: format!("the size of {member}") });
    }
    claims
}

fn all_claims(field: &FlatMember) -> String {
    claims(field).into_iter().map(|claim| claim.test).collect::<Vec<_>>().join(" && ")
}

fn is_reference(field: &FlatMember) -> bool {
    let ty = field.member.ty.without_aliases();
    ty.kind == Kind::Pointer && ty.name.ends_with('&')
}

fn reaches(layout: &Layout, spelling: &str, fields: &[FlatMember]) -> Vec<Reach> {
    let by_declaration = |field: &FlatMember| match field.member.declared {
        _ if field.is_private => Reach::No("it is not public"),
        Declared::AsBitField => Reach::No("it is a bit-field"),
        _ if layout.language != Language::Cxx => Reach::Yes,
        // A function or a static member of a derived class may hide an inherited name, and DWARF need not list those.
        declared
            if field.is_inherited || declared == Declared::PerhapsAsBitField || !layout.records_meaning() =>
        {
            if is_reference(field) {
                Reach::No("it is a reference, which may be hidden")
            } else {
                Reach::Perhaps
            }
        }
        _ => Reach::Yes,
    };
    let mut reaches: Vec<_> = fields.iter().map(by_declaration).collect();
    let Provenance::Source(compiler) = &layout.provenance else { return reaches };
    let trials = fields.iter().map(|field| all_claims(field).replace("offsetof(", "__builtin_offsetof("));
    // Add a trial that must compile. If it does not, the compiler failed for another reason, and its answers are
    // ignored.
    let trials: Vec<_> = trials.chain([format!("sizeof({TYPE})")]).collect();
    let answers = compiler.accepts(spelling, &trials).filter(|answers| answers.last() == Some(&true));
    for (reach, is_accepted) in reaches.iter_mut().zip(answers.unwrap_or_default()) {
        *reach = match *reach {
            _ if is_accepted => Reach::Yes,
            Reach::No(reason) => Reach::No(reason),
            _ => Reach::No("it is hidden, ambiguous or a bit-field"),
        };
    }
    reaches
}

/// Generates a C++ function that checks a member's offset and size if its name denotes a data member, and otherwise
/// returns true.
fn guard(function: &str, field: &FlatMember) -> String {
    let (member, test) = (&field.name, all_claims(field).replace(TYPE, "Checked"));
    format!(
        "template <class Checked, class = decltype(((Checked *)0)->{member})>\n\
         constexpr typename std::enable_if<std::is_member_object_pointer<decltype(&Checked::{member})>::value, bool>::type\n\
         {function}(int) {{ return {test}; }}\n\
         template <class> constexpr bool {function}(long) {{ return true; }}"
    )
}
