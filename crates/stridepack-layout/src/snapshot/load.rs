//! Reads a snapshot of any version.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::{SnapshotFile, StoredKind, StoredLayout, StoredMember, StoredSignature, StoredType, VERSION};
use crate::definitions::Definitions;
use crate::error::{Error, FormatError, Result};
use crate::layout::{Context, Layout, Provenance};
use crate::model::{
    self, Alignment, Class, Enumerator, Kind, MAX_DEPTH, Machine, Meaning, Platform, Pointee, Signature,
    SourceLocation, Type, TypeRef, VirtualFunction,
};
use crate::name::printable;
use crate::stack::with_large_stack;

struct Loader<'a> {
    stored: &'a BTreeMap<String, StoredType>,
    built: HashMap<&'a str, TypeRef>,
    /// The signedness to assume for a plain `char` if the snapshot does not record it.
    is_char_signed: Option<bool>,
}

pub fn load(path: &Path) -> Result<Vec<Layout>> {
    let (file, label): (SnapshotFile, _) =
        (crate::versioned_toml::read(path, VERSION)?, path.display().to_string());
    // Version 1 does not record whether `char` is signed, so assume the target's default.
    let is_char_signed = file
        .layouts
        .first()
        .filter(|_| file.version == 1)
        .map(|root| matches!(root.machine, Machine::X86_64 | Machine::I386));
    let mut loader = Loader { stored: &file.types, built: HashMap::default(), is_char_signed };
    let mut layout = |key: &String, root: &StoredLayout| {
        let damaged =
            |fault: FormatError| Error::BadFile(format!("{label}: {}; write the snapshot again", fault.0));
        Ok(Layout {
            ty: with_large_stack(|| loader.ty(key, 0)).map_err(damaged)?,
            target: Platform { machine: root.machine, big_endian: root.big_endian },
            language: root.language,
            build: label.clone(),
            unit: label.clone(),
            provenance: Provenance::Snapshot(file.version),
            context: Context::default(),
        })
    };
    let Some(first) = file.layouts.first() else { return Ok(Vec::new()) };
    let pointees = file.pointees.iter().map(|key| layout(key, first)).collect::<Result<_>>()?;
    let context = Context { definitions: Some(Definitions::new(|| Ok(pointees))), ..Context::default() };
    file.layouts
        .iter()
        .map(|root| Ok(Layout { context: context.clone(), ..layout(&root.r#type, root)? }))
        .collect()
}

impl Loader<'_> {
    fn ty(&mut self, key: &str, depth: u32) -> Result<TypeRef, FormatError> {
        if let Some(ty) = self.built.get(key) {
            return Ok(ty.clone());
        }
        if depth > MAX_DEPTH {
            return Err(model::too_deep());
        }
        let (key, stored) = self
            .stored
            .get_key_value(key)
            .ok_or_else(|| FormatError::new(format!("it has no type `{key}`")))?;
        let mut inner = |key: &String| self.ty(key, depth + 1);
        let kind = match &stored.is {
            StoredKind::Number(class) => Kind::Number(*class),
            StoredKind::Pointer => Kind::Pointer,
            StoredKind::Unknown => Kind::Unknown,
            StoredKind::Alias(key) => Kind::Alias(inner(key)?),
            StoredKind::Array { of, count } => {
                Kind::Array { element: inner(of)?, count: *count, vector: false }
            }
            StoredKind::Vector { of, count } => {
                Kind::Array { element: inner(of)?, count: *count, vector: true }
            }
            StoredKind::Record(record_kind) => Kind::Record {
                record_kind: *record_kind,
                members: stored.members.iter().map(|it| Ok(it.with(inner(&it.r#type)?))).collect::<Result<
                    _,
                    FormatError,
                >>(
                )?,
                virtual_bases: stored.virtual_bases.iter().map(inner).collect::<Result<_, _>>()?,
            },
        };
        let name = printable(stored.name.as_ref().unwrap_or(key).as_bytes());
        let align =
            Alignment { bytes: stored.align, origin: stored.align_from, inferred: stored.align_inferred };
        let ty = Type::new(name, stored.size, align, kind, SourceLocation::default())?;
        let ty = TypeRef(Arc::new(ty.with_meaning(self.meaning(stored, depth + 1)?)?));
        Ok(self.built.entry(key).or_insert(ty).clone())
    }

    /// Loads a type's `Meaning`. `depth` is the nesting depth of its pointee and of the types in its signatures.
    fn meaning(&mut self, stored: &StoredType, depth: u32) -> Result<Meaning, FormatError> {
        let parsed = |all: &Vec<String>| {
            all.iter().map(|text| Enumerator::parse(&printable(text.as_bytes()))).collect()
        };
        let pointee = match (&stored.points_to, &stored.points_to_function) {
            (Some(key), _) => Some(Pointee::Data(self.ty(key, depth)?)),
            (_, Some(signature)) => Some(Pointee::Function(self.signature(signature, depth)?)),
            _ => None,
        };
        let mut virtual_functions = Vec::new();
        for function in &stored.virtual_functions {
            let (name, signature) =
                (printable(function.name.as_bytes()), self.signature(&function.signature, depth)?);
            virtual_functions.push(VirtualFunction { name, slot: function.slot, signature });
        }
        Ok(Meaning {
            is_reversed: stored.reversed,
            is_char_signed: stored
                .signed
                .or(self.is_char_signed.filter(|_| stored.is == StoredKind::Number(Class::Char))),
            enumerators: stored.enumerators.as_ref().map(parsed).transpose()?,
            format: printable(stored.format.as_bytes()),
            pointee,
            virtual_functions,
            is_passed_by_reference: stored.passed_by_reference,
        })
    }

    fn signature(&mut self, stored: &StoredSignature, depth: u32) -> Result<Signature, FormatError> {
        Ok(Signature {
            result: stored.result.as_ref().map(|key| self.ty(key, depth)).transpose()?,
            parameters: stored.parameters.iter().map(|key| self.ty(key, depth)).collect::<Result<_, _>>()?,
            is_variadic: stored.variadic,
            convention: printable(stored.convention.as_bytes()),
        })
    }
}

impl StoredMember {
    fn with(&self, ty: TypeRef) -> model::Member {
        let in_bits = |bytes: u64, bits: u8| bytes.saturating_mul(8).saturating_add(bits.into());
        let (start, bits) = (in_bits(self.offset, self.bits[0]), in_bits(self.size, self.bits[1]));
        let name = printable(self.name.as_bytes());
        model::Member {
            name,
            role: self.role,
            declared: self.declared,
            ty,
            start,
            bits,
            align: self.align,
            place: SourceLocation::default(),
        }
    }
}
