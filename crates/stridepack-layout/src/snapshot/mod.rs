//! Snapshots: layouts stored as a TOML file for version control. Types refer to each other by name and have no source
//! lines, so the file changes only when a layout does.
//!
//! Version 2 adds byte orders, formats, enumerators and each member's `Declared`. Version 3 adds pointees, virtual
//! functions and how classes are passed. Where an older file is silent about those, nothing is known about them.

mod load;
mod write;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::load::load;
pub use self::write::write;
use crate::model::{AlignmentSource, Class, Declared, Language, Machine, RecordKind, Role};

pub const EXTENSION: &str = "snapshot";
const VERSION: i64 = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SnapshotFile {
    version: i64,
    layouts: Vec<StoredLayout>,
    /// The definitions of the records that pointers lead to.
    #[serde(default)]
    pointees: Vec<String>,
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
    points_to: Option<String>,
    points_to_function: Option<StoredSignature>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    virtual_functions: Vec<StoredFunction>,
    #[serde(default, skip_serializing_if = "is_default")]
    passed_by_reference: bool,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct StoredSignature {
    result: Option<String>,
    parameters: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    variadic: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    convention: String,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct StoredFunction {
    name: String,
    slot: Option<u32>,
    signature: StoredSignature,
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
