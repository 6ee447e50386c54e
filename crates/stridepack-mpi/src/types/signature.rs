//! A type's elements in their packed order, by the host's own handles.

use std::ffi::c_int;
use std::sync::Arc;

use super::owned::Owned;
use crate::arguments::Handle;
use crate::host::Host;

/// Some copies of a unit, which come to `size` bytes.
#[derive(Clone, PartialEq)]
pub struct Signature {
    unit: Unit,
    unit_size: u64,
    size: u64,
}

#[derive(Clone, PartialEq)]
enum Unit {
    /// A predefined handle, as `Host::key` gives it.
    Element(usize),
    Members(Arc<[Signature]>),
}

impl Signature {
    pub fn element(key: usize, size: u64) -> Self {
        Self { unit: Unit::Element(key), unit_size: size, size }
    }

    pub fn repeated_to(self, size: u64) -> Self {
        Self { size, ..self }
    }

    /// Of a struct's types and block lengths.
    pub fn of_members(blocks: impl Iterator<Item = (Option<Self>, i64)>) -> Option<Self> {
        let mut members: Vec<Self> = Vec::new();
        for (member, length) in blocks.filter(|&(_, length)| length > 0) {
            let member = member?;
            let size = member.size * length as u64;
            match (members.last_mut(), &member.unit) {
                _ if size == 0 => {}
                (Some(Self { unit: Unit::Element(last), size: total, .. }), Unit::Element(next))
                    if last == next =>
                {
                    *total += size
                }
                _ => members.push(member.repeated_to(size)),
            }
        }
        if members.len() == 1 {
            return members.pop();
        }
        let size = members.iter().map(|member| member.size).sum();
        Some(Self { unit: Unit::Members(members.into()), unit_size: size, size })
    }

    fn count(&self) -> Option<c_int> {
        self.size.checked_div(self.unit_size)?.try_into().ok()
    }

    /// The size of the largest element, if each lies at a multiple of its own size in a stream of these.
    pub fn alignment(&self) -> Option<u64> {
        let Unit::Members(members) = &self.unit else { return Some(self.unit_size) };
        let (mut offset, mut largest) = (0u64, 1);
        for member in members.iter() {
            largest = largest.max(member.alignment().filter(|&alignment| offset.is_multiple_of(alignment))?);
            offset += member.size;
        }
        offset.is_multiple_of(largest).then_some(largest)
    }

    /// A host datatype with this signature and no gaps.
    ///
    /// A collective that gets the twin in place of the type sees the same counts, item size and signature, so it
    /// picks the algorithm and segments that a rank without the accelerator does.
    pub fn twin(&self, host: &Host) -> Option<Owned> {
        let mut parts = Vec::new();
        let (unit, count) = (self.build_unit(host, &mut parts)?, self.count()?);
        Owned::create(|new| (host.mpi.type_contiguous)(count, unit, new))?.commit(host)
    }

    /// The host's type for one unit, which `parts` keeps alive.
    fn build_unit(&self, host: &Host, parts: &mut Vec<Owned>) -> Option<Handle> {
        let members = match &self.unit {
            Unit::Element(key) => return Some(Handle(*key)),
            Unit::Members(members) => members,
        };
        let (mut blocks, mut end) = (Vec::new(), 0);
        for member in members.iter() {
            blocks.push((member.count()?, end, member.build_unit(host, parts)?));
            end += member.size as i64;
        }
        let padded = Owned::structure(host, &blocks)?;
        Some(parts.push_mut(Owned::create(|new| (host.mpi.type_resized)(padded.0, 0, end, new))?).0)
    }
}
