//! Reports what a comparison cannot check: as a cause if that could hide a difference, and otherwise as a note.

use super::cause::{Cause, Effect, LABELS};
use super::compare::Comparer;
use crate::definitions::Lookup;
use crate::error::Error;
use crate::layout::Layout;
use crate::model::{Kind, Language, SourceLocation, Type};

/// A report lists at most this many undescribed types for each build.
const MAX_UNDESCRIBED: usize = 6;

/// A cause for each type inside these that its build does not describe.
pub fn causes(comparer: &Comparer, types: [&Type; 2], lookups: &[Lookup; 2]) -> Vec<Cause> {
    let (unknown, mut causes) = (types.map(unknown_within), Vec::new());
    for side in 0..2 {
        // Version 1 of snapshots keeps no description of a type that is not interpreted.
        let was_described =
            !comparer.records_meaning && unknown[1 - side].iter().any(|ty| !ty.is_only_declared());
        let cause = |ty: &&Type| {
            let (name, label) = (&ty.name, LABELS[side]);
            let (what, supply) = match &*ty.meaning.format {
                _ if lookups.iter().any(|lookup| lookup.is_excepted(name)) => return None,
                "" if !was_described => (
                    format!("`{name}` is not described in {label}, so its inside was not compared"),
                    "give the source, or build with -femit-class-debug-always (GCC) or -fstandalone-debug (Clang)",
                ),
                format if !format.is_empty() && comparer.builds.are_foreign() => (
                    format!("`{name}` in {label} is {format}, whose inside was not compared"),
                    "share a `type(c_ptr)` and the extents instead",
                ),
                _ => return None,
            };
            Some(unproved(
                what,
                format!("{supply}; or, to take it on trust, leave out `{name}` with `except`"),
            ))
        };
        causes.extend(unknown[side].iter().filter_map(cause).take(MAX_UNDESCRIBED));
    }
    causes
}

/// An unproved cause, if another compilation unit has a type of this name with the same bytes but another meaning.
pub fn rival(side: usize, layout: &Layout) -> Option<Cause> {
    let (name, unit, rival) = (layout.name(), &layout.unit, layout.context.rival_unit.as_ref()?);
    let what = format!(
        "{unit} and {rival} in {} disagree on `{name}`, and only the first was compared",
        LABELS[side]
    );
    Some(unproved(
        what,
        format!("name one, as in `{name}@{rival}`; `layout diff` on that file alone shows how they differ"),
    ))
}

pub fn unreadable(pointee: &Type, error: &Error) -> Cause {
    let what = format!("`{}` could not be looked up: {error}", pointee.name);
    unproved(what, "give the source, or a binary whose types can all be listed".into())
}

fn unproved(what: String, fix: String) -> Cause {
    Cause::new(what, fix, [&SourceLocation::default(); 2]).with(Effect::Unproved)
}

/// A sentence for each thing that an old snapshot does not record, and for each type that is compared as text.
pub fn caveats(layouts: [&Layout; 2]) -> Vec<String> {
    let mut notes = Vec::new();
    for (layout, other) in layouts.into_iter().zip(layouts.into_iter().rev()) {
        let (build, holds) = (&layout.build, other.ty.holds);
        if !layout.records_meaning() && (holds.enumerators || holds.reversed_numbers) {
            notes.push(format!(
                "{build} is a snapshot of version 1, so enumerators and the byte order of members are not in it: the \
                 first were not compared, and the second was taken to be the target's; write it again"
            ));
        }
        if !layout.records_calls() && (holds.referents || other.language == Language::Cxx) {
            notes.push(format!(
                "{build} is a snapshot from before version 3, so pointees, virtual functions and how classes are passed \
                 were not compared; write it again"
            ));
        }
        if !layout.language.is_foreign_to(other.language) {
            let uninterpreted = unknown_within(&layout.ty).into_iter().filter(|ty| !ty.is_only_declared());
            notes.extend(uninterpreted.map(|ty| {
                format!("{} is not interpreted, so only that description was compared", ty.meaning.format)
            }));
        }
    }
    notes
}

fn unknown_within(ty: &Type) -> Vec<&Type> {
    let mut parts = Type::all_within(ty.holds.undescribed_types.then_some(ty).into_iter());
    parts.retain(|ty| ty.kind == Kind::Unknown);
    parts
}
