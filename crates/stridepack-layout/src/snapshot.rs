//! Layouts as a file to commit. Types refer to each other by name and have no source lines, so it changes only where
//! a layout does.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Fault, Result};
use crate::layout::Layout;
use crate::model::{
    self, Alignment, Class, Form, Kind, Language, MAX_DEPTH, Machine, Origin, Place, Role, Shared, Target,
    Type,
};
use crate::name::printable;
use crate::stored::VERSION;

pub const EXTENSION: &str = "snapshot";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: i64,
    layouts: Vec<Root>,
    types: BTreeMap<String, Stored>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Root {
    r#type: String,
    language: Language,
    machine: Machine,
    big_endian: bool,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Stored {
    /// Where it is not the key.
    name: Option<String>,
    size: u64,
    align: u64,
    align_from: Origin,
    #[serde(default, skip_serializing_if = "is_default")]
    align_inferred: bool,
    is: Is,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    members: Vec<Member>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    virtual_bases: Vec<String>,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Is {
    Number(Class),
    Pointer,
    Array { of: String, count: Option<u64> },
    Vector { of: String, count: Option<u64> },
    Alias(String),
    Record(Form),
    Unknown,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Member {
    name: String,
    r#type: String,
    offset: u64,
    size: u64,
    /// What a bit-field adds to the offset and the size.
    #[serde(default, skip_serializing_if = "is_default")]
    bits: [u8; 2],
    align: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    role: Role,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Default)]
struct Writer {
    keys: HashMap<Shared, String>,
    by_name: BTreeMap<String, Vec<Stored>>,
}

pub fn write(layouts: &[Layout]) -> String {
    let mut writer = Writer::default();
    let root = |Layout { ty, target, language, .. }: &Layout| Root {
        r#type: writer.key(ty),
        language: *language,
        machine: target.machine,
        big_endian: target.big_endian,
    };
    let roots: Vec<_> = layouts.iter().map(root).collect();
    let mut lines =
        vec!["# Struct layouts, written by `stridepack layout`.".into(), format!("version = {VERSION}")];
    lines.push(line("layouts", &value(roots)));
    for (name, types) in &writer.by_name {
        for (number, stored) in types.iter().enumerate() {
            // Quoted as JSON: a TOML value with both kinds of quote gets triple quotes, which a key may not have.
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

/// Types that share a name are numbered.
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

/// A list has a line for each entry.
fn line(key: &str, value: &toml::Value) -> String {
    match value.as_array() {
        Some(list) => {
            format!("{key} = [\n{}]", list.iter().map(|entry| format!("    {entry},\n")).collect::<String>())
        }
        None => format!("{key} = {value}"),
    }
}

impl Writer {
    fn key(&mut self, ty: &Shared) -> String {
        if let Some(key) = self.keys.get(ty) {
            return key.clone();
        }
        let (mut members, mut bases) = (Vec::new(), Vec::new());
        let is = match &ty.kind {
            Kind::Number(class) => Is::Number(*class),
            Kind::Pointer => Is::Pointer,
            Kind::Unknown => Is::Unknown,
            Kind::Alias(inner) => Is::Alias(self.key(inner)),
            Kind::Array { element, count, vector: false } => {
                Is::Array { of: self.key(element), count: *count }
            }
            Kind::Array { element, count, vector: true } => {
                Is::Vector { of: self.key(element), count: *count }
            }
            Kind::Record { form, members: own, virtual_bases } => {
                members.extend(own.iter().map(|member| self.member(member)));
                bases.extend(virtual_bases.iter().map(|base| self.key(base)));
                Is::Record(*form)
            }
        };
        let Alignment { bytes: align, origin: align_from, inferred: align_inferred } = ty.align;
        let stored = Stored {
            name: None,
            size: ty.size,
            align,
            align_from,
            align_inferred,
            is,
            members,
            virtual_bases: bases,
        };
        let namesakes = self.by_name.entry(ty.name.clone()).or_default();
        let number = namesakes.iter().position(|other| *other == stored).unwrap_or(namesakes.len());
        namesakes.extend((number == namesakes.len()).then_some(stored));
        self.keys.entry(ty.clone()).or_insert(key(&ty.name, number)).clone()
    }

    fn member(&mut self, member: &model::Member) -> Member {
        Member {
            name: member.name.clone(),
            r#type: self.key(&member.ty),
            offset: member.start / 8,
            size: member.bits / 8,
            bits: [member.start, member.bits].map(|bits| (bits % 8) as u8),
            align: member.align,
            role: member.role,
        }
    }
}

struct Loader<'a> {
    stored: &'a BTreeMap<String, Stored>,
    built: HashMap<&'a str, Shared>,
}

pub fn load(path: &Path) -> Result<Vec<Layout>> {
    let (file, label): (File, _) = (crate::stored::read(path)?, path.display().to_string());
    let mut loader = Loader { stored: &file.types, built: HashMap::default() };
    let layout = |root: &Root| {
        let damaged =
            |fault: Fault| Error::BadFile(format!("{label}: {}; write the snapshot again", fault.0));
        let target = Target { machine: root.machine, big_endian: root.big_endian };
        let ty = loader.ty(&root.r#type, 0).map_err(damaged)?;
        Ok(Layout { ty, target, language: root.language, build: label.clone(), unit: label.clone() })
    };
    file.layouts.iter().map(layout).collect()
}

impl Loader<'_> {
    fn ty(&mut self, key: &str, depth: u32) -> Result<Shared, Fault> {
        if let Some(ty) = self.built.get(key) {
            return Ok(ty.clone());
        }
        if depth > MAX_DEPTH {
            return Err(model::too_deep());
        }
        let (key, stored) =
            self.stored.get_key_value(key).ok_or_else(|| Fault::new(format!("it has no type `{key}`")))?;
        let mut inner = |key: &String| self.ty(key, depth + 1);
        let kind = match &stored.is {
            Is::Number(class) => Kind::Number(*class),
            Is::Pointer => Kind::Pointer,
            Is::Unknown => Kind::Unknown,
            Is::Alias(key) => Kind::Alias(inner(key)?),
            Is::Array { of, count } => Kind::Array { element: inner(of)?, count: *count, vector: false },
            Is::Vector { of, count } => Kind::Array { element: inner(of)?, count: *count, vector: true },
            Is::Record(form) => Kind::Record {
                form: *form,
                members: stored
                    .members
                    .iter()
                    .map(|it| Ok(it.with(inner(&it.r#type)?)))
                    .collect::<Result<_, Fault>>()?,
                virtual_bases: stored.virtual_bases.iter().map(inner).collect::<Result<_, _>>()?,
            },
        };
        let name = printable(stored.name.as_ref().unwrap_or(key).as_bytes());
        let align =
            Alignment { bytes: stored.align, origin: stored.align_from, inferred: stored.align_inferred };
        let ty = Shared(Arc::new(Type::new(name, stored.size, align, kind, Place::default())?));
        Ok(self.built.entry(key).or_insert(ty).clone())
    }
}

impl Member {
    fn with(&self, ty: Shared) -> model::Member {
        let in_bits = |bytes: u64, bits: u8| bytes.saturating_mul(8).saturating_add(bits.into());
        let (start, bits) = (in_bits(self.offset, self.bits[0]), in_bits(self.size, self.bits[1]));
        let name = printable(self.name.as_bytes());
        model::Member { name, role: self.role, ty, start, bits, align: self.align, place: Place::default() }
    }
}
