//! Type signatures: the sequence of a type's predefined elements, identified by the host's own handles.

use std::ffi::c_int;
use std::sync::Arc;

use stridepack_host::{Handle, Host};
use stridepack_stack::with_room_for;

use super::owned::OwnedType;

/// A type signature, as repeats of one unit that total `size` bytes.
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
    Members(Arc<Members>),
}

/// The members of a struct. Whatever recurses through them moves to the spare stack if they are deeply nested.
struct Members {
    list: Vec<Signature>,
    /// The levels of the host type that is built for them: a struct and a resized type for each nested struct.
    levels: usize,
    /// See [`Signature::alignment`].
    alignment: Option<u64>,
}

impl Members {
    fn new(list: Vec<Signature>) -> Self {
        let levels = 2 + list.iter().map(Signature::unit_levels).max().unwrap_or(0);
        Self { levels, alignment: Self::alignment(&list), list }
    }

    fn alignment(list: &[Signature]) -> Option<u64> {
        let (mut offset, mut largest) = (0u64, 1);
        for member in list {
            largest = largest.max(member.alignment().filter(|&alignment| offset.is_multiple_of(alignment))?);
            offset += member.size;
        }
        offset.is_multiple_of(largest).then_some(largest)
    }
}

impl PartialEq for Members {
    fn eq(&self, other: &Self) -> bool {
        with_room_for(self.levels, || self.list == other.list)
    }
}

impl Drop for Members {
    fn drop(&mut self) {
        with_room_for(self.levels, || self.list.clear());
    }
}

impl Signature {
    pub fn element(key: usize, size: u64) -> Self {
        Self { unit: Unit::Element(key), unit_size: size, size }
    }

    pub fn repeated_to(self, size: u64) -> Self {
        Self { size, ..self }
    }

    /// The signature of a struct, from those of its types and their block lengths.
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
        Some(Self { unit: Unit::Members(Arc::new(Members::new(members))), unit_size: size, size })
    }

    fn count(&self) -> Option<c_int> {
        self.size.checked_div(self.unit_size)?.try_into().ok()
    }

    /// The size of the largest element, provided that every element is naturally aligned when items are packed end to
    /// end.
    pub fn alignment(&self) -> Option<u64> {
        match &self.unit {
            Unit::Element(_) => Some(self.unit_size),
            Unit::Members(members) => members.alignment,
        }
    }

    pub fn is_uniform(&self) -> bool {
        matches!(self.unit, Unit::Element(_))
    }

    fn unit_levels(&self) -> usize {
        if let Unit::Members(members) = &self.unit { members.levels } else { 0 }
    }

    /// Builds the dense type: a host datatype with this signature and no gaps.
    ///
    /// A collective that is given the dense type sees the same counts, item size and signature as with the program's
    /// type. So it picks the same algorithm and segments as on a rank without the accelerator.
    pub fn dense_type(&self, host: &Host) -> Option<OwnedType> {
        let mut parts = Vec::new();
        let unit = with_room_for(self.unit_levels(), || self.build_unit(host, &mut parts))?;
        OwnedType::repeat(host, self.count()? as usize, unit, self.unit_levels())
    }

    /// The host's type for one unit, which `parts` keeps alive.
    fn build_unit(&self, host: &Host, parts: &mut Vec<OwnedType>) -> Option<Handle> {
        let members = match &self.unit {
            Unit::Element(key) => return Some(Handle(*key)),
            Unit::Members(members) => members,
        };
        let (mut blocks, mut end) = (Vec::new(), 0);
        for member in &members.list {
            blocks.push((member.count()?, end, member.build_unit(host, parts)?));
            end += member.size as i64;
        }
        let padded = OwnedType::structure(host, &blocks, members.levels - 2)?;
        Some(parts.push_mut(padded.resized(host, end)?).handle)
    }
}
