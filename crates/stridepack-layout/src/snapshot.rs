//! Snapshots: layouts stored as a TOML file for version control. Types refer to each other by name and have no source
//! lines, so the file changes only when a layout does.
//!
//! Version 2 adds each type's `Meaning` and each member's `Declared`. Where a file of version 1 is silent about those,
//! nothing is known about them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::error::{Error, FormatError, Result};
use crate::layout::{Layout, Provenance};
use crate::model::{
    self, Alignment, AlignmentSource, Class, Declared, Enumerator, Kind, Language, MAX_DEPTH, Machine,
    Meaning, Platform, RecordKind, Role, SourceLocation, Type, TypeRef,
};
use crate::name::printable;
use crate::stack::with_large_stack;

pub const EXTENSION: &str = "snapshot";
const VERSION: i64 = 2;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SnapshotFile {
    version: i64,
    layouts: Vec<StoredLayout>,
    types: BTreeMap<String, StoredType>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredLayout {
    r#type: String,
    language: Language,
    machine: Machine,
    big_endian: bool,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct StoredType {
    /// The type's name, if that differs from its key in the file.
    name: Option<String>,
    size: u64,
    align: u64,
    align_from: AlignmentSource,
    #[serde(default, skip_serializing_if = "is_default")]
    align_inferred: bool,
    is: StoredKind,
    #[serde(default, skip_serializing_if = "is_default")]
    reversed: bool,
    signed: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    format: String,
    /// Each is `NAME = value`, since a value may not fit TOML's integers.
    enumerators: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    members: Vec<StoredMember>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    virtual_bases: Vec<String>,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum StoredKind {
    Number(Class),
    Pointer,
    Array { of: String, count: Option<u64> },
    Vector { of: String, count: Option<u64> },
    Alias(String),
    Record(RecordKind),
    Unknown,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct StoredMember {
    name: String,
    r#type: String,
    offset: u64,
    size: u64,
    /// For a bit-field, the bits to add to `offset` and to `size`, which count whole bytes.
    #[serde(default, skip_serializing_if = "is_default")]
    bits: [u8; 2],
    align: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    role: Role,
    #[serde(default, skip_serializing_if = "is_default")]
    declared: Declared,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Default)]
struct Writer {
    keys: HashMap<TypeRef, String>,
    by_name: BTreeMap<String, Vec<StoredType>>,
}

pub fn write(layouts: &[Layout]) -> String {
    let mut writer = Writer::default();
    let root = |Layout { ty, target, language, .. }: &Layout| StoredLayout {
        r#type: with_large_stack(|| writer.key(ty)),
        language: *language,
        machine: target.machine,
        big_endian: target.big_endian,
    };
    let roots: Vec<_> = layouts.iter().map(root).collect();
    let version = if layouts.iter().any(Layout::is_from_old_snapshot) { 1 } else { VERSION };
    let mut lines =
        vec!["# Struct layouts, written by `stridepack layout`.".into(), format!("version = {version}")];
    lines.push(line("layouts", &value(roots)));
    for (name, types) in &writer.by_name {
        for (number, stored) in types.iter().enumerate() {
            // Quote the key as JSON. The TOML writer gives a string with both kinds of quote triple quotes, which are
            // illegal in a key.
            lines.push(format!("\n[types.{}]", serde_json::Value::from(key(name, number))));
            let renamed = (key(name, number) != *name).then(|| line("name", &value(name)));
            lines.extend(
                renamed
                    .into_iter()
                    .chain(value(stored).as_table().into_iter().flatten().map(|(key, it)| line(key, it))),
            );
        }
    }
    lines.join("\n")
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
        let Alignment { bytes: align, origin: align_from, inferred: align_inferred } = ty.align;
        let stored = StoredType {
            name: None,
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
        };
        let namesakes = self.by_name.entry(ty.name.clone()).or_default();
        let number = namesakes.iter().position(|other| *other == stored).unwrap_or(namesakes.len());
        namesakes.extend((number == namesakes.len()).then_some(stored));
        self.keys.entry(ty.clone()).or_insert(key(&ty.name, number)).clone()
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

struct Loader<'a> {
    stored: &'a BTreeMap<String, StoredType>,
    built: HashMap<&'a str, TypeRef>,
}

pub fn load(path: &Path) -> Result<Vec<Layout>> {
    let (file, label): (SnapshotFile, _) =
        (crate::versioned_toml::read(path, VERSION)?, path.display().to_string());
    let mut loader = Loader { stored: &file.types, built: HashMap::default() };
    let layout = |root: &StoredLayout| {
        let damaged =
            |fault: FormatError| Error::BadFile(format!("{label}: {}; write the snapshot again", fault.0));
        let target = Platform { machine: root.machine, big_endian: root.big_endian };
        let ty = with_large_stack(|| loader.ty(&root.r#type, 0)).map_err(damaged)?;
        let provenance = if file.version == 1 { Provenance::OldSnapshot } else { Provenance::Complete };
        Ok(Layout {
            ty,
            target,
            language: root.language,
            build: label.clone(),
            unit: label.clone(),
            provenance,
        })
    };
    file.layouts.iter().map(layout).collect()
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
        let ty = TypeRef(Arc::new(ty.with_meaning(stored.meaning()?)));
        Ok(self.built.entry(key).or_insert(ty).clone())
    }
}

impl StoredType {
    fn meaning(&self) -> Result<Meaning, FormatError> {
        let parsed = |all: &Vec<String>| {
            all.iter().map(|text| Enumerator::parse(&printable(text.as_bytes()))).collect()
        };
        Ok(Meaning {
            is_reversed: self.reversed,
            is_char_signed: self.signed,
            enumerators: self.enumerators.as_ref().map(parsed).transpose()?,
            format: printable(self.format.as_bytes()),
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
