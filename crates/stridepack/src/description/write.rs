//! Writes a packed description.

use foldhash::HashMap;
use stridepack_stack::with_room_for;

use super::{MAGIC, VERSION};
use crate::datatype::{Constructor, Datatype};
use crate::element::Architecture;

impl Datatype {
    /// The type as portable bytes, for [`from_description`](Self::from_description) in another process.
    ///
    /// They are computed once. `dup` is left out, and equal subtypes are written once; names and attributes are not
    /// part of it.
    pub fn description(&self) -> &[u8] {
        self.extras().description.get_or_init(|| {
            let Architecture { byte_order, long_size, address_size, wchar_size, long_double } =
                Architecture::NATIVE;
            let mut writer = Writer { bytes: MAGIC.to_vec(), ..Writer::default() };
            writer.bytes.extend([
                VERSION,
                byte_order as u8,
                long_size,
                address_size,
                wchar_size,
                long_double as u8,
            ]);
            with_room_for(self.nesting(), || writer.node(self));
            let checksum = crc32fast::hash(&writer.bytes);
            writer.bytes.extend(checksum.to_le_bytes());
            Box::new(writer.bytes)
        })
    }
}

#[derive(Default)]
struct Writer {
    bytes: Vec<u8>,
    /// The index of each node written so far. `by_identity` finds a shared subtype, and `by_record` an equal one.
    by_identity: HashMap<usize, i64>,
    by_record: HashMap<Vec<u8>, i64>,
}

impl Writer {
    /// Writes a type after its subtypes, unless it has been already, and gives its number.
    fn node(&mut self, datatype: &Datatype) -> i64 {
        if let Some(&number) = self.by_identity.get(&datatype.identity()) {
            return number;
        }
        let number = match datatype.derived() {
            Some(derived) if derived.constructor == Constructor::Dup => self.node(&derived.items[0]),
            _ => {
                let (record, next) = (self.record(datatype), self.by_record.len() as i64);
                *self.by_record.entry(record).or_insert_with_key(|record| {
                    self.bytes.extend(record);
                    next
                })
            }
        };
        self.by_identity.insert(datatype.identity(), number);
        number
    }

    fn record(&mut self, datatype: &Datatype) -> Vec<u8> {
        let (contents, mut record) = (datatype.contents(), Vec::new());
        put(&mut record, [contents.combiner as i64, datatype.lb(), datatype.extent()]);
        if let Some(predefined) = datatype.as_predefined() {
            put(&mut record, [predefined.name().len() as i64]);
            record.extend(predefined.name().bytes());
        } else {
            let types = contents.types.iter().map(|item| self.node(item)).collect();
            for list in [contents.integers, types] {
                put(&mut record, std::iter::once(list.len() as i64).chain(list));
            }
        }
        record
    }
}

fn put(record: &mut Vec<u8>, values: impl IntoIterator<Item = i64>) {
    for value in values {
        leb128::write::signed(record, value).expect("a vector takes every byte");
    }
}
