//! The names of types, with their scopes.

use std::rc::Rc;

use super::common::{EntryRef, ReadResult};
use super::reader::Reader;
use super::unit::{Unit, is_named_type, is_record};
use crate::model::Language;

/// Longer names are cut, so that those of deeply nested scopes cannot grow without bound.
const MAX_NAME: usize = 16 << 10;

impl Reader<'_> {
    /// The full name of a type or a scope; empty if it has none.
    pub fn name(&mut self, at: EntryRef) -> ReadResult<Rc<str>> {
        if let Some(name) = self.names.get(&at) {
            return Ok(name.clone());
        }
        let mut name = self.nested(|reader| reader.build_name(at))?;
        name.truncate(name.floor_char_boundary(MAX_NAME));
        Ok(self.names.entry(at).or_insert(name.into()).clone())
    }

    fn build_name(&mut self, at: EntryRef) -> ReadResult<String> {
        let (unit, entry) = self.entry(at)?;
        if let Some(other) = entry.defined_at.or(entry.declared_at) {
            return Ok(self.name(other)?.to_string());
        }
        let own = match entry.tag() {
            gimli::DW_TAG_namespace if entry.name.is_empty() => "(anonymous namespace)".into(),
            gimli::DW_TAG_subprogram => entry.name() + "()",
            tag if is_named_type(tag) || matches!(tag, gimli::DW_TAG_namespace | gimli::DW_TAG_module) => {
                entry.name()
            }
            _ if !entry.name.is_empty() => return Ok(entry.name()),
            tag => {
                let inner = entry.ty.map_or(Ok("void".into()), |inner| self.name(inner))?;
                let inner = if inner.is_empty() { "{...}" } else { &inner };
                return Ok(match tag {
                    gimli::DW_TAG_pointer_type if inner.ends_with('*') => format!("{inner}*"),
                    gimli::DW_TAG_pointer_type => format!("{inner} *"),
                    gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => {
                        format!("{inner} &")
                    }
                    gimli::DW_TAG_ptr_to_member_type => format!("{inner} ::*"),
                    gimli::DW_TAG_subroutine_type => format!("{inner} (...)"),
                    gimli::DW_TAG_array_type => format!("{inner}[]"),
                    _ => inner.into(),
                });
            }
        };
        match self.scope(&unit, at.offset)?.filter(|_| !own.is_empty()) {
            Some(scope) => Ok(match &*self.name(scope)? {
                "" => format!("(anonymous)::{own}"),
                scope => format!("{scope}::{own}"),
            }),
            None => Ok(own),
        }
    }

    fn scope(&self, unit: &Unit, offset: usize) -> ReadResult<Option<EntryRef>> {
        let outline = unit.outline()?;
        let Ok(position) = outline.binary_search_by_key(&offset, |item| item.offset) else { return Ok(None) };
        let parent = outline[position].parent.map(|parent| outline[parent as usize]);
        // In C, a struct declared within another still has file scope. A unit that states no language is read as C but
        // may be C++, so apply this only if the unit names its producer.
        let is_c = unit.language == Language::C && !unit.producer.is_empty();
        let parent = parent.filter(|parent| !(is_c && is_record(parent.tag)));
        Ok(parent.map(|parent| EntryRef { unit: unit.number, offset: parent.offset }))
    }
}
