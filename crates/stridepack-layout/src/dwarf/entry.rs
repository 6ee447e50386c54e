//! Reads one debugging information entry (DIE), keeping the attributes that affect layout.

use gimli::{AttributeValue, DwAt, DwTag, EntriesRaw, Operation, UnitOffset};

use super::common::{EntryRef, ReadResult, Slice};
use super::unit::Unit;
use crate::error::FormatError;
use crate::model::{MAX_SIZE, Platform, SourceLocation};
use crate::name::printable;

/// Attributes that change where a value lies or what its bytes mean, and that we do not interpret. They describe Ada's,
/// COBOL's and UPC's types, fixed-point numbers, and other address spaces. A type that has one is refused.
const UNREAD: [DwAt; 15] = [
    gimli::DW_AT_address_class,
    gimli::DW_AT_segment,
    gimli::DW_AT_binary_scale,
    gimli::DW_AT_decimal_scale,
    gimli::DW_AT_small,
    gimli::DW_AT_decimal_sign,
    gimli::DW_AT_digit_count,
    gimli::DW_AT_picture_string,
    gimli::DW_AT_threads_scaled,
    gimli::DW_AT_rank,
    gimli::DW_AT_discr_list,
    gimli::DW_AT_GNAT_descriptive_type,
    gimli::DW_AT_GNU_numerator,
    gimli::DW_AT_GNU_denominator,
    gimli::DW_AT_GNU_bias,
];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Value {
    #[default]
    Absent,
    Fixed(u64),
    AtRunTime,
}

impl Value {
    pub fn fixed(self) -> Option<u64> {
        match self {
            Self::Fixed(value) => Some(value),
            _ => None,
        }
    }

    fn in_bits(self) -> Self {
        self.fixed().map_or(self, |bytes| Self::Fixed(bytes.wrapping_mul(8)))
    }
}

#[derive(Default)]
pub struct Entry<'a> {
    pub offset: usize,
    tag: u16,
    /// Where its children start, if it has any.
    children: Option<usize>,
    pub name: &'a [u8],
    pub ty: Option<EntryRef>,
    /// `DW_AT_specification` or `DW_AT_abstract_origin`: the declaration that this entry completes or is an instance
    /// of.
    pub declared_at: Option<EntryRef>,
    /// `DW_AT_signature`: this entry's definition, in a type unit.
    pub defined_at: Option<EntryRef>,
    pub imports: Option<EntryRef>,
    pub size: Value,
    pub align: Option<u64>,
    pub location: Value,
    pub bit_size: Option<u64>,
    /// `DW_AT_bit_offset`, which counts from the most significant bit of the storage unit.
    pub bit_offset: Option<u64>,
    pub data_bit_offset: Option<u64>,
    pub encoding: Option<gimli::DwAte>,
    pub count: Value,
    pub lower_bound: Value,
    pub upper_bound: Value,
    pub stride_bits: Value,
    pub is_column_major: Option<bool>,
    is_big_endian: Option<bool>,
    /// An enumerator's value, or the tag that selects a variant.
    pub constant: Option<i128>,
    pub is_public: Option<bool>,
    /// How a function is called, or a class is passed.
    pub convention: Option<gimli::DwCc>,
    /// A virtual function's index in the virtual table.
    pub slot: Option<u32>,
    pub is_deleted: bool,
    pub is_defaulted_in_class: bool,
    unread: Vec<(DwAt, Value)>,
    file: Option<u64>,
    line: Option<u64>,
    pub is_declaration: bool,
    pub is_artificial: bool,
    pub is_virtual: bool,
    pub is_vector: bool,
    /// Whether it is a Fortran array descriptor, which points to the data instead of containing it.
    pub is_indirect: bool,
}

impl Entry<'_> {
    pub fn tag(&self) -> DwTag {
        DwTag(self.tag)
    }

    pub fn name(&self) -> String {
        printable(self.name)
    }

    pub fn place(&self, unit: &Unit) -> SourceLocation {
        unit.place(self.file, self.line)
    }

    pub fn size_bits(&self) -> Value {
        self.bit_size.map_or(self.size.in_bits(), Value::Fixed)
    }

    pub fn is_reversed_on(&self, target: Platform) -> bool {
        self.is_big_endian == Some(!target.big_endian)
    }

    /// Its attributes that bear on its layout but that we do not interpret, as text.
    pub fn unread_attributes(&self) -> Vec<String> {
        let text = |&(name, value): &(DwAt, Value)| match value {
            Value::Fixed(value) => format!("{name} = {}", value as i64),
            _ => name.to_string(),
        };
        self.unread.iter().map(text).collect()
    }
}

impl<'a> Unit<'a> {
    pub fn entry(&self, offset: usize) -> ReadResult<Entry<'a>> {
        let mut entries = self.inner.entries_raw(Some(UnitOffset(offset)))?;
        let abbreviation = entries
            .read_abbreviation()?
            .ok_or_else(|| FormatError::new("a DWARF reference points to no entry"))?;
        self.read(offset, abbreviation, &mut entries)
    }

    /// Visits the children that have one of these tags.
    pub fn each_child(
        &self,
        parent: &Entry,
        tags: &[DwTag],
        mut visit: impl FnMut(&Entry<'a>) -> ReadResult<()>,
    ) -> ReadResult<()> {
        let Some(first) = parent.children else { return Ok(()) };
        let mut entries = self.inner.entries_raw(Some(UnitOffset(first)))?;
        while entries.next_depth() >= 0 {
            let (offset, is_child) = (entries.next_offset().0, entries.next_depth() == 0);
            match entries.read_abbreviation()? {
                Some(abbreviation) if is_child && tags.contains(&abbreviation.tag()) => {
                    visit(&self.read(offset, abbreviation, &mut entries)?)?;
                }
                Some(abbreviation) => entries.skip_attributes(abbreviation.attributes())?,
                None => {}
            }
        }
        Ok(())
    }

    fn read(
        &self,
        offset: usize,
        abbreviation: &gimli::Abbreviation,
        entries: &mut EntriesRaw<Slice<'a>>,
    ) -> ReadResult<Entry<'a>> {
        let mut entry = Entry { offset, tag: abbreviation.tag().0, ..Entry::default() };
        for &specification in abbreviation.attributes() {
            let value = entries.read_attribute_inline(specification)?.raw_value();
            let follow = || self.units.follow(self.number, value).map(Some);
            let is_set = || value != AttributeValue::Flag(false);
            match specification.name() {
                gimli::DW_AT_name => entry.name = self.dwarf.attr_string(&self.inner, value)?.slice(),
                gimli::DW_AT_type => entry.ty = follow()?,
                gimli::DW_AT_specification | gimli::DW_AT_abstract_origin => entry.declared_at = follow()?,
                gimli::DW_AT_signature => entry.defined_at = follow()?,
                gimli::DW_AT_import => entry.imports = follow()?,
                gimli::DW_AT_byte_size => entry.size = number(value),
                gimli::DW_AT_alignment => entry.align = number(value).fixed().filter(|&align| align != 0),
                gimli::DW_AT_data_member_location => entry.location = self.location(value),
                name @ (gimli::DW_AT_bit_size | gimli::DW_AT_bit_offset | gimli::DW_AT_data_bit_offset)
                    if number(value) == Value::AtRunTime =>
                {
                    entry.unread.push((name, Value::AtRunTime))
                }
                // A base type whose value starts at a nonzero bit offset is not supported.
                name @ (gimli::DW_AT_bit_offset | gimli::DW_AT_data_bit_offset)
                    if entry.tag() == gimli::DW_TAG_base_type && number(value) != Value::Fixed(0) =>
                {
                    entry.unread.push((name, number(value)))
                }
                gimli::DW_AT_bit_size => entry.bit_size = number(value).fixed(),
                gimli::DW_AT_bit_offset => entry.bit_offset = number(value).fixed(),
                gimli::DW_AT_data_bit_offset => entry.data_bit_offset = number(value).fixed(),
                gimli::DW_AT_encoding => entry.encoding = value.u8_value().map(gimli::DwAte),
                gimli::DW_AT_count => entry.count = number(value),
                gimli::DW_AT_lower_bound => entry.lower_bound = number(value),
                gimli::DW_AT_upper_bound => entry.upper_bound = number(value),
                gimli::DW_AT_decl_file => entry.file = number(value).fixed(),
                gimli::DW_AT_decl_line => entry.line = number(value).fixed(),
                gimli::DW_AT_declaration => entry.is_declaration = is_set(),
                gimli::DW_AT_artificial => entry.is_artificial = is_set(),
                gimli::DW_AT_virtuality => entry.is_virtual = number(value) != Value::Fixed(0),
                gimli::DW_AT_GNU_vector => entry.is_vector = is_set(),
                gimli::DW_AT_data_location | gimli::DW_AT_allocated | gimli::DW_AT_associated => {
                    entry.is_indirect = true
                }
                gimli::DW_AT_byte_stride => entry.stride_bits = number(value).in_bits(),
                gimli::DW_AT_bit_stride => entry.stride_bits = number(value),
                gimli::DW_AT_ordering => {
                    entry.is_column_major = Some(value.u8_value() == Some(gimli::DW_ORD_col_major.0))
                }
                gimli::DW_AT_endianity => match value.u8_value().map(gimli::DwEnd) {
                    Some(gimli::DW_END_default) => {}
                    Some(gimli::DW_END_big) => entry.is_big_endian = Some(true),
                    Some(gimli::DW_END_little) => entry.is_big_endian = Some(false),
                    _ => entry.unread.push((gimli::DW_AT_endianity, number(value))),
                },
                gimli::DW_AT_const_value | gimli::DW_AT_discr_value => entry.constant = self.constant(value),
                gimli::DW_AT_accessibility => {
                    entry.is_public = Some(value.u8_value() == Some(gimli::DW_ACCESS_public.0))
                }
                gimli::DW_AT_calling_convention => entry.convention = value.u8_value().map(gimli::DwCc),
                gimli::DW_AT_vtable_elem_location => entry.slot = self.slot(value),
                gimli::DW_AT_deleted => entry.is_deleted = is_set(),
                gimli::DW_AT_defaulted => {
                    entry.is_defaulted_in_class = value.u8_value() == Some(gimli::DW_DEFAULTED_in_class.0)
                }
                // Class 0 is the ordinary address space.
                gimli::DW_AT_address_class if number(value) == Value::Fixed(0) => {}
                name if UNREAD.contains(&name) => entry.unread.push((name, number(value))),
                _ => {}
            }
        }
        if entry.align.is_some_and(|align| !align.is_power_of_two() || align > MAX_SIZE) {
            return Err(FormatError::new(format_args!("the alignment of `{}` is impossible", entry.name())));
        }
        entry.children = abbreviation.has_children().then(|| entries.next_offset().0);
        Ok(entry)
    }

    /// Reads an integer of up to 128 bits. One of more than 64 is a block, in the target's byte order.
    fn constant(&self, value: AttributeValue<Slice<'a>>) -> Option<i128> {
        match value {
            AttributeValue::Sdata(signed) => Some(signed.into()),
            AttributeValue::Data16(bits) => Some(bits as i128),
            AttributeValue::Block(bytes) => {
                let read = if self.target.big_endian { i128::from_be_bytes } else { i128::from_le_bytes };
                bytes.slice().try_into().ok().map(read)
            }
            _ => number(value).fixed().map(i128::from),
        }
    }

    fn slot(&self, value: AttributeValue<Slice<'a>>) -> Option<u32> {
        match value.exprloc_value()?.operations(self.inner.encoding()).next() {
            Ok(Some(Operation::UnsignedConstant { value })) => value.try_into().ok(),
            _ => None,
        }
    }

    /// Reads `DW_AT_data_member_location`. DWARF 2 gives even a fixed offset as an expression.
    fn location(&self, value: AttributeValue<Slice<'a>>) -> Value {
        let Some(expression) = value.exprloc_value() else { return number(value) };
        let mut operations = expression.operations(self.inner.encoding());
        match (operations.next(), operations.next()) {
            (Ok(Some(Operation::PlusConstant { value })), Ok(None))
            | (Ok(Some(Operation::UnsignedConstant { value })), Ok(Some(Operation::Plus))) => {
                Value::Fixed(value)
            }
            _ => Value::AtRunTime,
        }
    }
}

/// Reads a constant attribute. A negative number is returned in two's complement.
fn number(value: AttributeValue<Slice>) -> Value {
    match value {
        AttributeValue::Sdata(signed) => Value::Fixed(signed as u64),
        AttributeValue::SecOffset(offset) => Value::Fixed(offset as u64),
        _ => value.udata_value().map_or(Value::AtRunTime, Value::Fixed),
    }
}
