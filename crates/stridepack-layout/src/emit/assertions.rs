//! Generates static assertions that fail to compile if a type's layout changes.

use super::comment_safe;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::model::{FlatMember, Language, RecordKind, Role};
use crate::name::{is_identifier, unqualified};
use crate::source::c_spelling;

pub fn write(layout: &Layout) -> Result<String> {
    let (name, size, align) = (layout.identifier(), layout.size(), layout.align());
    let unnameable =
        || Error::Refused(format!("`{}` has no name that code can use; give it a typedef", layout.name()));
    let fields = layout.ty.fields();
    let can_be_named = |field: &&FlatMember| field.member.role == Role::Plain && is_identifier(&field.name);
    let fields =
        fields.iter().filter(can_be_named).filter(|_| layout.ty.record_kind() != Some(RecordKind::Enum));
    let mut lines = vec![format!("/* {} */", comment_safe(&layout.summary()))];
    if layout.language == Language::Rust {
        let ty =
            Some(unqualified(layout.name())).filter(|name| is_identifier(name)).ok_or_else(unnameable)?;
        let mut claims =
            vec![format!("size_of::<{ty}>() == {size}"), format!("align_of::<{ty}>() == {align}")];
        for field in fields {
            let position = field.name.strip_prefix("__").filter(|rest| rest.parse::<u32>().is_ok());
            let member = position.map_or_else(|| format!("r#{}", field.name), String::from);
            claims.push(format!("offset_of!({ty}, {member}) == {}", field.start / 8));
        }
        lines.extend(claims.iter().map(|claim| format!("const _: () = assert!(core::mem::{claim});")));
        return Ok(lines.join("\n"));
    }
    if layout.language == Language::Fortran {
        return Err(Error::Refused(
            "Fortran has no static assertion; check the type with a contract instead".into(),
        ));
    }
    let mut ty = c_spelling(&layout.ty).ok_or_else(unnameable)?;
    lines.extend(["#include <assert.h>", "#include <stddef.h>", ""].map(String::from));
    // `offsetof` is a macro, and would split a template's arguments.
    if ty.contains(',') {
        lines.push(format!("typedef {ty} {name}_checked;"));
        ty = format!("{name}_checked");
    }
    let claim = |test: String, what: &str| format!("static_assert({test}, \"{name}: {what} has changed\");");
    lines.push(claim(format!("sizeof({ty}) == {size}"), "the size"));
    lines.push(match layout.is_align_inferred() {
        true => format!("/* The alignment, {align}, is inferred. Emit from the source to assert it. */"),
        false => claim(format!("__alignof__({ty}) == {align}"), "the alignment"),
    });
    for field in fields {
        let member = &field.name;
        lines.push(claim(
            format!("offsetof({ty}, {member}) == {}", field.start / 8),
            &format!("the offset of {member}"),
        ));
        if field.member.ty.size > 0 {
            let test = format!("sizeof((({ty} *)0)->{member}) == {}", field.member.ty.size);
            lines.push(claim(test, &format!("the size of {member}")));
        }
    }
    Ok(lines.join("\n"))
}
