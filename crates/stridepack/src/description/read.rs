//! Parses a serialised type. The input is untrusted, so every length and number in it is checked.

use super::{CHECKSUM_LEN, MAGIC, VERSION};
use crate::datatype::{Combiner, Datatype};
use crate::element::{Architecture, ByteOrder, Class, LongDouble, Predefined};
use crate::error::{Error, Result, check_architecture};

impl Datatype {
    /// Rebuilds a type from its [`description`](Self::description), with the displacements that it had in the sender's
    /// memory. Also returns the sender's architecture.
    ///
    /// A predefined type that has another size on the sender is replaced by one of that size, and a type whose padding
    /// differs is resized to match. Time and memory are bounded by the length of `bytes`.
    pub fn from_description(bytes: &[u8]) -> Result<(Self, Architecture)> {
        let Some((&version, rest)) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first) else {
            return Err(bad(
                "it does not start as one does; pass the bytes that the sender's `description` gave",
            ));
        };
        if version != VERSION {
            return Err(bad(&format!(
                "it is of version {version}, and this release reads {VERSION}; upgrade stridepack"
            )));
        }
        let intact = |(_, checksum): &(_, &[u8; CHECKSUM_LEN])| {
            u32::from_le_bytes(**checksum) == crc32fast::hash(&bytes[..bytes.len() - CHECKSUM_LEN])
        };
        let Some((body, _)) = rest.split_last_chunk().filter(intact) else {
            return Err(bad(
                "its checksum is wrong, so it is corrupt or not of the announced length; send it again",
            ));
        };
        let (&[order, long_size, address_size, wchar_size, long_double], records) =
            body.split_first_chunk().ok_or_else(malformed)?;
        let byte_order = numbered(&[ByteOrder::Little, ByteOrder::Big], order.into())?;
        let sender = Architecture {
            byte_order,
            long_size,
            address_size,
            wchar_size,
            long_double: numbered(&LongDouble::ALL, long_double.into())?,
        };
        check_architecture(&sender).map_err(|_| malformed())?;

        let (mut reader, mut nodes) = (Reader(records), Vec::new());
        while !reader.0.is_empty() {
            let node = reader.node(&nodes, &sender).map_err(|error| match error {
                Error::Description { .. } => error,
                _ => bad(&format!("it holds an invalid type: {error}")),
            })?;
            nodes.push(node);
        }
        Ok((nodes.pop().ok_or_else(malformed)?, sender))
    }
}

#[cold]
fn bad(reason: &str) -> Error {
    Error::Description { reason: reason.into() }
}

fn malformed() -> Error {
    bad("its checksum holds but its contents are malformed; check what wrote it")
}

fn numbered<T: Clone>(choices: &[T], number: i64) -> Result<T> {
    usize::try_from(number).ok().and_then(|number| choices.get(number).cloned()).ok_or_else(malformed)
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn integer(&mut self) -> Result<i64> {
        leb128::read::signed(&mut self.0).map_err(|_| malformed())
    }

    /// Reads a list's length. Every entry takes at least a byte, so a length beyond the remaining input is refused;
    /// that keeps corrupt input from causing a huge allocation.
    fn len(&mut self) -> Result<usize> {
        usize::try_from(self.integer()?).ok().filter(|&len| len <= self.0.len()).ok_or_else(malformed)
    }

    fn list(&mut self) -> Result<Vec<i64>> {
        (0..self.len()?).map(|_| self.integer()).collect()
    }

    fn node(&mut self, earlier: &[Datatype], sender: &Architecture) -> Result<Datatype> {
        let (combiner, lb, extent) =
            (numbered(&Combiner::ALL, self.integer()?)?, self.integer()?, self.integer()?);
        let datatype = if combiner == Combiner::Named {
            let len = self.len()?;
            let name =
                self.0.split_off(..len).and_then(|name| str::from_utf8(name).ok()).ok_or_else(malformed)?;
            let unknown = || bad("it names a predefined type that this release lacks; upgrade stridepack");
            as_on(sender, Predefined::from_name(name).ok_or_else(unknown)?)?
        } else {
            let (integers, types) = (self.list()?, self.list()?);
            let types =
                types.into_iter().map(|number| numbered(earlier, number)).collect::<Result<Vec<_>>>()?;
            Datatype::from_contents(combiner, &integers, &types)?
        };
        if (datatype.lb(), datatype.extent()) == (lb, extent) {
            Ok(datatype)
        } else {
            Datatype::resized(lb, extent, datatype)
        }
    }
}

/// A type with the size that a predefined one has on the sender.
fn as_on(sender: &Architecture, predefined: Predefined) -> Result<Datatype> {
    if let Some([(value, _), (index, _)]) = predefined.members() {
        let first = as_on(sender, value)?;
        return match first.as_predefined() == Some(value) {
            true => Ok(predefined.into()),
            false => Datatype::structure([1, 1], [0, first.size() as i64], [first, index.into()]),
        };
    }
    let size = sender.format(predefined).size;
    if size == Architecture::NATIVE.format(predefined).size {
        return Ok(predefined.into());
    }
    let (class, parts) = match predefined.class() {
        Class::LongDouble => (Class::Float, 1),
        Class::LongDoubleComplex => (Class::Complex, 2),
        Class::Character => (Class::Unsigned, 1),
        class => (class, 1),
    };
    let size = parts * usize::from(size);
    Predefined::matching(class, size)
        .map_or_else(|| Datatype::contiguous(size as i64, Predefined::Byte), |found| Ok(found.into()))
}
