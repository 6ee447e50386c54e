//! A type's dense twin: a host datatype with the same signature and no gaps.
//!
//! A collective that gets the twin in place of the type sees the same counts, item size and signature, so it picks
//! the algorithm and segments that a rank without the accelerator does.

use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use crate::arguments::{Code, Handle, SUCCESS, address_of};
use crate::host::Host;
use crate::lock;

/// Some copies of a unit, which come to `size` bytes.
#[derive(Clone)]
pub struct Signature {
    unit: Unit,
    unit_size: u64,
    size: u64,
}

#[derive(Clone)]
enum Unit {
    Element(Handle),
    Members(Arc<[Signature]>),
}

impl Signature {
    pub fn element(handle: Handle, size: u64) -> Self {
        Self { unit: Unit::Element(handle), unit_size: size, size }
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
                    if last.0 == next.0 =>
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

    /// The host's type for one unit. Every type that this creates is added to `made`.
    fn build_unit(&self, host: &Host, made: &mut Vec<Handle>) -> Option<Handle> {
        let members = match &self.unit {
            Unit::Element(handle) => return Some(*handle),
            Unit::Members(members) => members,
        };
        let (mut lengths, mut offsets, mut room, mut end) =
            (Vec::new(), Vec::new(), vec![0u64; members.len()], 0);
        let types = host.handles(address_of(&mut room[..]));
        for (i, member) in members.iter().enumerate() {
            types.set(i, member.build_unit(host, made)?.0 as i64);
            lengths.push(member.count()?);
            offsets.push(end);
            end += member.size as i64;
        }
        let (count, lengths, offsets) =
            (members.len().try_into().ok()?, address_of(&mut lengths[..]), address_of(&mut offsets[..]));
        let padded = create(made, |new| (host.mpi.type_struct)(count, lengths, offsets, types.start, new))?;
        create(made, |new| (host.mpi.type_resized)(padded, 0, end, new))
    }
}

fn create(made: &mut Vec<Handle>, constructor: impl FnOnce(&mut Handle) -> Code) -> Option<Handle> {
    let mut new = Handle::default();
    (constructor(&mut new) == SUCCESS).then(|| *made.push_mut(new))
}

pub struct Twin(pub Handle);

/// A twin may be dropped inside the host's progress engine, where MPI must not be called, so it is freed later.
static UNUSED: Mutex<Vec<Handle>> = Mutex::new(Vec::new());

impl Twin {
    pub fn build(host: &Host, signature: &Signature) -> Option<Self> {
        let mut made = Vec::new();
        let twin = signature.build_unit(host, &mut made).zip(signature.count()).and_then(|(unit, count)| {
            let mut twin = Self(create(&mut Vec::new(), |new| (host.mpi.type_contiguous)(count, unit, new))?);
            ((host.mpi.type_commit)(&mut twin.0) == SUCCESS).then_some(twin)
        });
        lock(&UNUSED).append(&mut made);
        Self::free_unused(host);
        twin
    }

    pub fn free_unused(host: &Host) {
        let unused = std::mem::take(&mut *lock(&UNUSED));
        for mut handle in unused {
            (host.mpi.type_free)(&mut handle);
        }
    }
}

impl Drop for Twin {
    fn drop(&mut self) {
        lock(&UNUSED).push(self.0);
    }
}
