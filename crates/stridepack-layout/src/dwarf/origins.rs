//! Finds the compilation unit that a partial unit or a type unit came from.
//!
//! `dwz` moves shared entries to partial units, which state no language and no producer, and a type unit states no
//! producer. Both decide how entries are read: an array's default lower bound, its order, the format of `long double`.

use gimli::{AttributeValue, DwLang};

use super::common::ReadResult;
use super::units::Units;

#[derive(Default)]
struct Root {
    language: Option<DwLang>,
    has_producer: bool,
    imports: Vec<usize>,
}

/// The compilation unit that a partial unit or a type unit came from.
pub fn origin_of(units: &Units, unit: usize) -> Option<usize> {
    units.origins.get_or_init(|| of_each_unit(units))[unit]
}

/// For each unit, the unit whose language and producer it inherits: the first to import it, directly or not, or else
/// the first with the same module and language.
fn of_each_unit(units: &Units) -> Vec<Option<usize>> {
    // A damaged unit is reported when it is read for its types.
    let roots: Vec<_> = (0..units.len()).map(|unit| root(units, unit).unwrap_or_default()).collect();
    let (mut origins, mut first_alike) = (vec![None; roots.len()], foldhash::HashMap::default());
    let module = |unit: usize| std::ptr::from_ref(units.group(unit).module);
    for origin in (0..roots.len()).filter(|&unit| roots[unit].has_producer) {
        for language in [roots[origin].language, None] {
            first_alike.entry((module(origin), language)).or_insert(origin);
        }
        let mut waiting = roots[origin].imports.clone();
        while let Some(unit) = waiting.pop() {
            if origins[unit].is_none() && !roots[unit].has_producer {
                origins[unit] = Some(origin);
                waiting.extend(&roots[unit].imports);
            }
        }
    }
    let or_alike = |(unit, origin): (usize, Option<usize>)| {
        origin.or_else(|| first_alike.get(&(module(unit), roots[unit].language)).copied())
    };
    origins.into_iter().enumerate().map(or_alike).collect()
}

fn root(units: &Units, unit: usize) -> ReadResult<Root> {
    let header = units.header(unit);
    let abbreviations = units.group(unit).dwarf.abbreviations(&header)?;
    let (mut entries, mut root) = (header.entries(&abbreviations), Root::default());
    if let Some(entry) = entries.next_dfs()? {
        root.has_producer = entry.attr_value(gimli::DW_AT_producer).is_some();
        if let Some(AttributeValue::Language(code)) = entry.attr_value(gimli::DW_AT_language) {
            root.language = Some(code);
        }
    }
    // `dwz` puts a unit's imports before all its other entries.
    while let Some(entry) = entries.next_dfs()?.filter(|entry| entry.tag() == gimli::DW_TAG_imported_unit) {
        if let Some(reference) = entry.attr_value(gimli::DW_AT_import) {
            root.imports.push(units.follow(unit, reference)?.unit);
        }
    }
    Ok(root)
}
