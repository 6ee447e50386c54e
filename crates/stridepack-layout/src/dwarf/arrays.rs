//! Builds the types of arrays and SIMD vectors.

use super::common::ReadResult;
use super::entry::{Entry, Value};
use super::reader::Reader;
use super::unit::Unit;
use crate::model::{Alignment, Kind, Language, SourceLocation, Type, TypeRef};

impl<'a> Reader<'a> {
    pub fn array(&mut self, unit: &Unit<'a>, entry: &Entry) -> ReadResult<TypeRef> {
        // A Fortran descriptor points to its elements, which may be of the type that contains it. Read them as a
        // pointee, to avoid a cycle.
        let element = match entry.is_indirect {
            true => self.referent(entry.ty)?.map_or_else(|| self.unknown("void".into()), Ok)?,
            false => self.type_of(entry).and_then(|element| self.with_definition(element))?,
        };
        self.array_of(unit, entry, element)
    }

    pub fn array_of(&mut self, unit: &Unit<'a>, entry: &Entry, element: TypeRef) -> ReadResult<TypeRef> {
        let (mut dimensions, mut unread) = (Vec::new(), Vec::new());
        let tags =
            [gimli::DW_TAG_subrange_type, gimli::DW_TAG_enumeration_type, gimli::DW_TAG_generic_subrange];
        unit.each_child(entry, &tags, |range| {
            dimensions.push((count(unit, range), range.stride_bits));
            unread.extend(range.unread_attributes());
            unread.extend((range.tag() != gimli::DW_TAG_subrange_type).then(|| range.tag().to_string()));
            Ok(())
        })?;
        if entry.is_indirect {
            let (name, rank) = (element.display_name().to_owned(), dimensions.len());
            let format = format!("a descriptor of {name}, of rank {rank}");
            return self.uninterpreted(format!("descriptor of {name}[]"), format, Some(element));
        }
        if dimensions.iter().any(|&(count, _)| count == Value::AtRunTime) {
            return self.unknown(format!("{}[*]", element.display_name()));
        }
        if dimensions.is_empty() {
            dimensions.push((Value::Absent, Value::Absent));
        }
        // The dimension that varies fastest comes first.
        if !entry.is_column_major.unwrap_or(unit.language == Language::Fortran) {
            dimensions.reverse();
        }
        let (mut ty, last) = (element.clone(), dimensions.len() - 1);
        unread.extend(unless_dense("a stride", entry.stride_bits, &ty));
        for (dimension, (count, stride_bits)) in dimensions.into_iter().enumerate() {
            unread.extend(unless_dense("a stride", stride_bits, &ty));
            ty = self.dimension(unit, (dimension == last).then_some(entry), ty, count.fixed())?;
        }
        if element.is_known() {
            unread.extend(unless_dense("a size", entry.size_bits(), &ty));
        }
        if unread.is_empty() { Ok(ty) } else { self.refused(&ty, &unread) }
    }

    /// Builds one dimension of an array. `whole` is the array's entry for the outermost dimension, and otherwise
    /// `None`.
    pub fn dimension(
        &mut self,
        unit: &Unit,
        whole: Option<&Entry>,
        element: TypeRef,
        count: Option<u64>,
    ) -> ReadResult<TypeRef> {
        let (mut size, mut align) =
            (element.size.saturating_mul(count.unwrap_or(0)), Alignment::of_content(&element));
        let vector = whole.is_some_and(|entry| entry.is_vector);
        let length = count.map(|count| count.to_string()).unwrap_or_default();
        let title = element.display_name();
        let name = if vector {
            size = whole
                .and_then(|entry| entry.size.fixed())
                .unwrap_or(size.checked_next_power_of_two().unwrap_or(size));
            align = Alignment::of_target(unit.target.machine.vector_align(size));
            format!("vector of {length} {title}")
        } else {
            let inner =
                matches!(element.kind, Kind::Array { vector: false, .. }).then(|| title.find('[')).flatten();
            let (base, inner) = title.split_at(inner.unwrap_or(title.len()));
            format!("{base}[{length}]{inner}")
        };
        let align = align.overridden_by(whole.and_then(|entry| entry.align));
        Ok(self.intern(Type::new(
            name,
            size,
            align,
            Kind::Array { element, count, vector },
            SourceLocation::default(),
        )?))
    }
}

/// Describes a stride or a size that differs from the size of `ty`, for an error. `None` if it is absent or the same.
fn unless_dense(what: &str, bits: Value, ty: &Type) -> Option<String> {
    match bits {
        Value::Fixed(bits) if bits != 8 * ty.size => Some(format!("{what} of {bits} bits")),
        Value::AtRunTime => Some(format!("{what} that is computed at run time")),
        _ => None,
    }
}

fn count(unit: &Unit, range: &Entry) -> Value {
    let first = match range.lower_bound {
        Value::Absent => unit.default_lower_bound,
        Value::Fixed(first) => first,
        Value::AtRunTime => return Value::AtRunTime,
    };
    match (range.count, range.upper_bound) {
        // An empty array's upper bound is -1, stored at the target's address width.
        (Value::Absent, Value::Fixed(0xffff_ffff)) if unit.inner.header.address_size() == 4 => {
            Value::Fixed(0)
        }
        (Value::Absent, Value::Fixed(last)) => {
            Value::Fixed((last.wrapping_sub(first).wrapping_add(1) as i64).max(0) as u64)
        }
        (Value::Absent, other) | (other, _) => other,
    }
}
