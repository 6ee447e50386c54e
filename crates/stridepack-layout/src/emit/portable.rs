//! Reduces a type to what a datatype can describe: numbers, arrays and structs.

use stridepack::{Architecture, ByteOrder, Datatype, LongDouble, Predefined};

use super::Format;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::leave_out::{LeaveOut, OmissionLog, joined};
use crate::model::{Class, Float, Kind, Machine, Platform, RecordKind, Role, Type, byte_order};

const IS_BIG_ENDIAN: bool = matches!(Architecture::NATIVE.byte_order, ByteOrder::Big);

pub enum PortableType {
    Number { class: Class, size: u64, predefined: Option<Predefined>, is_big_endian: bool },
    Array { count: u64, element: Box<PortableType> },
    Struct { size: u64, members: Vec<PortableMember> },
}

pub struct PortableMember {
    pub name: String,
    pub offset: u64,
    pub item: PortableType,
}

struct Reducer<'a> {
    omissions: OmissionLog<'a>,
    format: Format,
    target: Platform,
}

impl PortableType {
    /// Reduces a layout. Also returns the members that were left out.
    pub fn of(layout: &Layout, leave_out: &LeaveOut, format: Format) -> Result<(Self, Vec<String>)> {
        let name = layout.name();
        if format == Format::Notation
            && layout.target.big_endian != IS_BIG_ENDIAN
            && !layout.ty.holds.reversed_numbers
        {
            return Err(Error::Refused(format!(
                "`{name}` is {}, and a datatype describes this machine's numbers; convert the records first",
                layout.target.byte_order()
            )));
        }
        let mut reducer =
            Reducer { omissions: OmissionLog::new(leave_out, layout)?, format, target: layout.target };
        let item = reducer.item(&layout.ty, "");
        let left_out = reducer.omissions.finish(&format!("make a datatype of `{name}`"))?;
        let item = item
            .ok_or_else(|| Error::Refused(format!("`{name}` has no member that a datatype can describe")))?;
        Ok((item, left_out))
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Number { size, .. } | Self::Struct { size, .. } => *size,
            Self::Array { count, element } => count * element.size(),
        }
    }

    /// The innermost element, and how many there are in all.
    pub fn block(&self) -> (u64, &Self) {
        match self {
            Self::Array { count, element } => (count * element.block().0, element.block().1),
            _ => (1, self),
        }
    }

    pub fn datatype(&self) -> Result<Datatype> {
        Ok(match self {
            Self::Number { predefined: Some(predefined), .. } => (*predefined).into(),
            Self::Number { size, .. } => Datatype::contiguous(*size as i64, Predefined::Byte)?,
            Self::Array { .. } => Datatype::contiguous(self.block().0 as i64, self.block().1.datatype()?)?,
            Self::Struct { size, members } => {
                let lengths: Vec<_> = members.iter().map(|part| part.item.block().0 as i64).collect();
                let offsets: Vec<_> = members.iter().map(|part| part.offset as i64).collect();
                let types: Vec<_> =
                    members.iter().map(|part| part.item.block().1.datatype()).collect::<Result<_>>()?;
                Datatype::resized(0, *size as i64, Datatype::structure(lengths, offsets, types)?)?
            }
        })
    }
}

impl Reducer<'_> {
    /// Reduces one type. `None` if all of it is left out or refused.
    fn item(&mut self, whole: &Type, path: &str) -> Option<PortableType> {
        let ty = whole.without_aliases();
        let item = match &ty.kind {
            Kind::Number(class) => self.number(*class, ty, path),
            _ if !ty.meaning.format.is_empty() => {
                self.omissions.unportable(path, &unportable_kind(ty));
                None
            }
            Kind::Array { count: None | Some(0), .. } => {
                self.omissions.left_out.push(format!("{path}, which has no fixed length"));
                None
            }
            Kind::Array { element, count: Some(count), .. } => self
                .item(element, path)
                .map(|element| PortableType::Array { count: *count, element: Box::new(element) }),
            Kind::Record { record_kind: RecordKind::Struct, .. } => self.members(ty, path),
            _ => {
                self.omissions.unportable(path, &unportable_kind(ty));
                None
            }
        }?;
        // A three-lane vector or an atomic can be larger than its contents, so wrap it in a struct of the full size.
        let padded = |item| PortableType::Struct {
            size: whole.size,
            members: vec![PortableMember { name: "value".into(), offset: 0, item }],
        };
        Some(if item.size() == whole.size { item } else { padded(item) })
    }

    fn members(&mut self, ty: &Type, path: &str) -> Option<PortableType> {
        if ty.has_virtual_base() {
            self.omissions.unportable(&joined(path, "(virtual bases)"), "placed only at run time");
        }
        let mut members = Vec::new();
        for field in ty.fields() {
            let path = joined(path, &field.name);
            match field.member.role {
                _ if self.omissions.skips(&path) => {}
                _ if field.is_alternative => self.omissions.unportable(&path, "in a union"),
                Role::BitField => self.omissions.unportable(&path, "a bit-field"),
                _ => members.extend(self.item(&field.member.ty, &path).map(|item| PortableMember {
                    offset: field.start / 8,
                    name: field.name,
                    item,
                })),
            }
        }
        members.sort_by_key(|part| part.offset);
        (!members.is_empty()).then_some(PortableType::Struct { size: ty.size, members })
    }

    fn number(&mut self, class: Class, ty: &Type, path: &str) -> Option<PortableType> {
        let (size, is_big_endian) = (ty.size, ty.is_big_endian_on(self.target));
        let can_describe_order = match self.format {
            Format::Numpy => true,
            Format::Notation => is_big_endian == IS_BIG_ENDIAN,
            _ => !ty.meaning.is_reversed,
        };
        if size > 1 && !can_describe_order {
            let kind = format!(
                "{}, and a datatype describes numbers in its machine's order",
                byte_order(is_big_endian)
            );
            self.omissions.unportable(path, &kind);
            return None;
        }
        let predefined = self.predefined(class, size);
        let is_float = matches!(class, Class::Float(_) | Class::Complex(_));
        if is_float && predefined.is_none() {
            self.omissions
                .unportable(path, "a floating-point number of a format that has no counterpart here");
            return None;
        }
        (size > 0).then_some(PortableType::Number { class, size, predefined, is_big_endian })
    }

    fn predefined(&self, class: Class, size: u64) -> Option<Predefined> {
        use stridepack::Class as Of;
        let sized = |class| Predefined::matching(class, size as usize);
        match class {
            Class::Signed | Class::SignedEnum => sized(Of::Signed),
            Class::Unsigned | Class::UnsignedEnum => sized(Of::Unsigned),
            Class::Bool => sized(Of::Logical),
            Class::Char => sized(Of::Character),
            Class::Float(format) if self.is_long_double(format, size) => Some(Predefined::LongDouble),
            Class::Complex(format) if self.is_long_double(format, size / 2) => {
                Some(Predefined::LongDoubleComplex)
            }
            Class::Float(Float::Ieee) => sized(Of::Float),
            Class::Float(Float::Bfloat) => sized(Of::BFloat),
            Class::Complex(Float::Ieee) => sized(Of::Complex),
            _ => None,
        }
    }

    /// Whether this format is `long double`. For notation that means this machine's; for C and Python, that of the
    /// layout's own target.
    fn is_long_double(&self, format: Float, size: u64) -> bool {
        match (self.format, Architecture::NATIVE.long_double) {
            (Format::Notation, LongDouble::X87In16) => (format, size) == (Float::X87, 16),
            (Format::Notation, native) => {
                native == LongDouble::Binary128 && (format, size) == (Float::Ieee, 16)
            }
            _ if format == Float::Ieee => {
                size == 16 && matches!(self.target.machine, Machine::Aarch64 | Machine::S390 | Machine::Other)
            }
            _ => size > 8,
        }
    }
}

/// Names the kind of a type that is never portable, for an error message.
pub(crate) fn unportable_kind(ty: &Type) -> String {
    match (&ty.kind, ty.record_kind()) {
        (Kind::Pointer, _) => "a pointer".into(),
        (_, Some(RecordKind::Enum)) => "an enum with data".into(),
        (_, Some(RecordKind::Union)) => "a union".into(),
        _ if !ty.meaning.format.is_empty() => ty.meaning.format.clone(),
        _ => "of a type that the debug information does not lay out".into(),
    }
}
