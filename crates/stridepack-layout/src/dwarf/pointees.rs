//! Reads what a pointer points to, and the signatures of functions.

use super::common::{EntryRef, ReadResult};
use super::entry::Entry;
use super::reader::Reader;
use super::unit::{Unit, is_record};
use crate::model::{Language, MAX_DEPTH, Pointee, Signature, TypeRef, too_deep};

/// The entry that remains once typedefs and qualifiers are stripped.
pub struct Unqualified {
    pub at: EntryRef,
    pub tag: gimli::DwTag,
    /// The innermost typedef.
    typedef: Option<EntryRef>,
    pub is_const: bool,
}

impl<'a> Reader<'a> {
    /// What a pointer entry points to. `None` for `void`, and for Rust's `c_void`.
    pub fn pointee(&mut self, unit: &Unit<'a>, pointer: &Entry) -> ReadResult<Option<Pointee>> {
        let Some(target) = self.unqualified(pointer.ty)? else { return Ok(None) };
        if target.tag != gimli::DW_TAG_subroutine_type {
            let ty = self.referent(pointer.ty)?.filter(|ty| !ty.name.ends_with("::c_void"));
            return Ok(ty.map(Pointee::Data));
        }
        let (home, function) = self.entry(target.at)?;
        let mut signature = self.signature(&home, &function)?;
        if unit.language == Language::Rust {
            signature.convention = rust_convention(&pointer.name()).into();
        }
        // gfortran describes a `c_funptr`, which may point to any function, as `void (*)(void)`.
        let is_any = unit.language == Language::Fortran && signature.types().next().is_none();
        Ok((!is_any).then_some(Pointee::Function(signature)))
    }

    pub fn signature(&mut self, unit: &Unit<'a>, function: &Entry) -> ReadResult<Signature> {
        // Rust's `()` and `!` return nothing.
        let result = self.referent(function.ty)?.filter(|ty| ty.size > 0 || !ty.is_known());
        let convention = function.convention.filter(|&it| it != gimli::DW_CC_normal);
        let convention = convention.map(|it| format!("convention {:#x}", it.0)).unwrap_or_default();
        let mut signature = Signature { result, convention, ..Signature::default() };
        let tags = [gimli::DW_TAG_formal_parameter, gimli::DW_TAG_unspecified_parameters];
        unit.each_child(function, &tags, |child| {
            if child.tag() == gimli::DW_TAG_unspecified_parameters {
                signature.is_variadic = true;
            } else if !child.is_artificial {
                signature.parameters.extend(self.referent(child.ty)?);
            }
            Ok(())
        })?;
        Ok(signature)
    }

    /// A type as it is known behind a pointer: without typedefs, and with each named record only declared.
    pub fn referent(&mut self, at: Option<EntryRef>) -> ReadResult<Option<TypeRef>> {
        let Some(Unqualified { at, tag, typedef, .. }) = self.unqualified(at)? else { return Ok(None) };
        if is_record(tag) {
            for named in [Some(at), typedef].into_iter().flatten() {
                let name = self.name(named)?;
                if !name.is_empty() {
                    return self.unknown(name.to_string()).map(Some);
                }
            }
        } else if tag == gimli::DW_TAG_array_type {
            let (unit, entry) = self.entry(at)?;
            let element = self.nested(|reader| reader.referent(entry.ty))?;
            return element.map(|element| self.array_of(&unit, &entry, element)).transpose();
        }
        // GCC wrongly marks a pointee's byte order as reversed if the pointer first appears in a record with
        // `scalar_storage_order`, so clear the mark.
        let ty = self.ty(at)?;
        if ty.meaning.is_reversed { self.in_order(&ty, false) } else { Ok(ty) }.map(Some)
    }

    /// Strips typedefs and qualifiers from a type. `None` for `void`.
    pub fn unqualified(&mut self, mut next: Option<EntryRef>) -> ReadResult<Option<Unqualified>> {
        let (mut typedef, mut is_const) = (None, false);
        for _ in 0..=MAX_DEPTH {
            let Some(at) = next else { return Ok(None) };
            let entry = self.entry(at)?.1;
            match entry.tag() {
                gimli::DW_TAG_typedef => typedef = Some(at),
                gimli::DW_TAG_const_type => is_const = true,
                gimli::DW_TAG_volatile_type | gimli::DW_TAG_restrict_type | gimli::DW_TAG_atomic_type => {}
                tag => return Ok(Some(Unqualified { at, tag, typedef, is_const })),
            }
            next = entry.defined_at.or(entry.ty);
        }
        Err(too_deep())
    }
}

/// rustc gives a function pointer's convention only in its name, such as `unsafe extern "C" fn(i32)`.
fn rust_convention(name: &str) -> &str {
    match name.split("fn(").next().and_then(|qualifiers| qualifiers.split('"').nth(1)) {
        Some("C" | "C-unwind" | "cdecl" | "system" | "system-unwind") => "",
        Some(other) => other,
        None => "Rust",
    }
}
