//! Writes a snapshot.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::Serialize;

use super::{StoredFunction, StoredKind, StoredLayout, StoredMember, StoredSignature, StoredType, VERSION};
use crate::definitions::Lookup;
use crate::error::Result;
use crate::layout::{Layout, Provenance};
use crate::model::{self, Alignment, Kind, Pointee, Signature, TypeRef};
use crate::stack::with_large_stack;

#[derive(Default)]
struct Writer {
    keys: HashMap<TypeRef, String>,
    by_name: BTreeMap<String, Vec<StoredType>>,
}

pub fn write(layouts: &[Layout]) -> Result<String> {
    let mut writer = Writer::default();
    let root = |Layout { ty, target, language, .. }: &Layout| StoredLayout {
        r#type: with_large_stack(|| writer.key(ty)),
        language: *language,
        machine: target.machine,
        big_endian: target.big_endian,
    };
    let roots: Vec<_> = layouts.iter().map(root).collect();
    let mut pointees = BTreeSet::new();
    // Layouts from one build share their definitions, so one search finds the pointees of them all.
    for alike in layouts.chunk_by(|first, second| Lookup::of(first).is_like(&Lookup::of(second))) {
        let reachable = Lookup::of(&alike[0]).reachable(alike.iter().map(|layout| &layout.ty))?;
        pointees.extend(reachable.iter().map(|ty| with_large_stack(|| writer.key(ty))));
    }
    // A layout read from an old snapshot lacks the newer details, so write the oldest version among the layouts.
    let versions = layouts.iter().map(|layout| match layout.provenance {
        Provenance::Snapshot(version) => version,
        _ => VERSION,
    });
    let version = versions.min().unwrap_or(VERSION);
    let mut lines =
        vec!["# Struct layouts, written by `stridepack layout`.".into(), format!("version = {version}")];
    lines.push(line("layouts", &value(roots)));
    lines.extend((!pointees.is_empty()).then(|| line("pointees", &value(pointees))));
    for (name, types) in &writer.by_name {
        for (number, stored) in types.iter().enumerate() {
            // Quote the key as JSON. The TOML writer gives a string with both kinds of quote triple quotes, which are
            // illegal in a key.
            lines.push(format!("\n[types.{}]", serde_json::Value::from(key(name, number))));
            let is_needed = |field: &str| field != "name" || stored.name != Some(key(name, number));
            let table = value(stored);
            let fields = table.as_table().into_iter().flatten().filter(|(field, _)| is_needed(field));
            lines.extend(fields.map(|(field, it)| line(field, it)));
        }
    }
    Ok(lines.join("\n"))
}

/// A type's key in the file. Anonymous types, and all but the first of those that share a name, get a `#number` suffix.
fn key(name: &str, number: usize) -> String {
    if number == 0 && !name.is_empty() && !name.contains('#') {
        name.into()
    } else {
        format!("{name}#{number}")
    }
}

fn value(data: impl Serialize) -> toml::Value {
    toml::Value::try_from(data).expect("sizes fit 63 bits, and keys are text")
}

/// Formats one key and value. A list gets a line for each entry, which keeps diffs small.
fn line(key: &str, value: &toml::Value) -> String {
    match value.as_array() {
        Some(list) => {
            format!("{key} = [\n{}]", list.iter().map(|entry| format!("    {entry},\n")).collect::<String>())
        }
        None => format!("{key} = {value}"),
    }
}

impl Writer {
    fn key(&mut self, ty: &TypeRef) -> String {
        if let Some(key) = self.keys.get(ty) {
            return key.clone();
        }
        let (mut members, mut bases) = (Vec::new(), Vec::new());
        let is = match &ty.kind {
            Kind::Number(class) => StoredKind::Number(*class),
            Kind::Pointer => StoredKind::Pointer,
            Kind::Unknown => StoredKind::Unknown,
            Kind::Alias(inner) => StoredKind::Alias(self.key(inner)),
            Kind::Array { element, count, vector: false } => {
                StoredKind::Array { of: self.key(element), count: *count }
            }
            Kind::Array { element, count, vector: true } => {
                StoredKind::Vector { of: self.key(element), count: *count }
            }
            Kind::Record { record_kind, members: own, virtual_bases } => {
                members.extend(own.iter().map(|member| self.member(member)));
                bases.extend(virtual_bases.iter().map(|base| self.key(base)));
                StoredKind::Record(*record_kind)
            }
        };
        let (points_to, points_to_function) = match &ty.meaning.pointee {
            Some(Pointee::Data(data)) => (Some(self.key(data)), None),
            Some(Pointee::Function(signature)) => (None, Some(self.signature(signature))),
            None => (None, None),
        };
        let function = |it: &model::VirtualFunction| StoredFunction {
            name: it.name.clone(),
            slot: it.slot,
            signature: self.signature(&it.signature),
        };
        let virtual_functions = ty.meaning.virtual_functions.iter().map(function).collect();
        let Alignment { bytes: align, origin: align_from, inferred: align_inferred } = ty.align;
        let stored = StoredType {
            name: Some(ty.name.clone()),
            size: ty.size,
            align,
            align_from,
            align_inferred,
            is,
            reversed: ty.meaning.is_reversed,
            signed: ty.meaning.is_char_signed,
            format: ty.meaning.format.clone(),
            enumerators: ty
                .meaning
                .enumerators
                .as_ref()
                .map(|all| all.iter().map(ToString::to_string).collect()),
            members,
            virtual_bases: bases,
            points_to,
            points_to_function,
            virtual_functions,
            passed_by_reference: ty.meaning.is_passed_by_reference,
        };
        // Give a declaration a suffix, so that the record's definition keeps the plain name as its key.
        let name = if ty.is_only_declared() { format!("{} (declared)", ty.name) } else { ty.name.clone() };
        let namesakes = self.by_name.entry(name.clone()).or_default();
        let number = namesakes.iter().position(|other| *other == stored).unwrap_or(namesakes.len());
        namesakes.extend((number == namesakes.len()).then_some(stored));
        self.keys.entry(ty.clone()).or_insert(key(&name, number)).clone()
    }

    fn signature(&mut self, signature: &Signature) -> StoredSignature {
        StoredSignature {
            result: signature.result.as_ref().map(|ty| self.key(ty)),
            parameters: signature.parameters.iter().map(|ty| self.key(ty)).collect(),
            variadic: signature.is_variadic,
            convention: signature.convention.clone(),
        }
    }

    fn member(&mut self, member: &model::Member) -> StoredMember {
        StoredMember {
            name: member.name.clone(),
            r#type: self.key(&member.ty),
            offset: member.start / 8,
            size: member.bits / 8,
            bits: [member.start, member.bits].map(|bits| (bits % 8) as u8),
            align: member.align,
            role: member.role,
            declared: member.declared,
        }
    }
}
