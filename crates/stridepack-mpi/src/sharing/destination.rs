//! The buffer of a receive that may hold a notice: reads its first bytes, and writes a payload into it.

use std::ffi::c_int;
use std::sync::Arc;

use super::node::Node;
use crate::arguments::{Address, Buffer, SUCCESS, address_of};
use crate::buffers::{RuntimeSnapshot, StagingBuffer, TypedBuffer};
use crate::host::{ErrorScope, Host};
use crate::profile::{Attribution, Role, forcing};
use crate::types::{self, Layout};

#[derive(Clone, Copy)]
pub enum Destination<'a> {
    /// A converted receive. The notice is in the staging buffer.
    Staged(&'a StagingBuffer),
    /// A receive that was passed through. The host has unpacked the notice into the program's buffer, whose datatype
    /// is still alive.
    Direct(Buffer),
}

/// The fewest items at the start of a receive that hold some number of bytes. The program may have allocated no more.
enum Items {
    /// The engine can read and write them.
    Typed(TypedBuffer<Arc<Layout>>),
    /// Only the host can: they are on a GPU, or overlap, or their type cannot be read.
    Opaque { buffer: Buffer, len: usize, overlaps: bool },
}

impl Destination<'_> {
    /// The most bytes that it can receive.
    pub(super) fn capacity(self, host: &Host) -> usize {
        match self {
            Self::Staged(staging) => staging.items().len,
            Self::Direct(buffer) => host.packed_len(buffer).unwrap_or(0),
        }
    }

    /// `len` is above zero, and within the capacity.
    fn items_for(self, host: &Host, len: usize) -> Items {
        let buffer = match self {
            Self::Staged(staging) => return Items::Typed(staging.items().clone()),
            Self::Direct(buffer) => buffer,
        };
        let size = host.packed_len(Buffer { count: 1, ..buffer }).expect("the capacity was found");
        let buffer = Buffer { count: len.div_ceil(size) as i64, ..buffer };
        let read = |host| Some(types::read(host, buffer.datatype, ErrorScope::Accepted, true).ok()??.0);
        let layout = Host::get().and_then(|host| types::find(host, buffer.datatype).or_else(|| read(host)));
        match layout.map(|layout| TypedBuffer::new(layout, buffer, Role::SharedReceive)) {
            Some(items) if items.is_accessible(RuntimeSnapshot::now(), true) => {
                Items::Typed(items.into_shared())
            }
            items => {
                let overlaps = |items: TypedBuffer| {
                    items.len > 0 && items.layout.committed().overlaps(items.count) == Some(true)
                };
                Items::Opaque {
                    buffer,
                    len: size * buffer.count as usize,
                    overlaps: items.is_some_and(overlaps),
                }
            }
        }
    }

    /// Whether two of its first `len` bytes are known to have one address.
    pub(super) fn overlaps(self, host: &Host, len: usize) -> bool {
        matches!(self.items_for(host, len), Items::Opaque { overlaps: true, .. })
    }

    /// Fills `start` with the first bytes that were received. It must be within the capacity.
    ///
    /// # Safety
    /// The receive's buffer may be read that far.
    pub(super) unsafe fn read_start(self, node: &Node, start: &mut [u8]) {
        if start.is_empty() {
            return;
        } else if let Self::Staged(staging) = self {
            return staging.read_start(start);
        }
        // SAFETY: guaranteed by the caller, and `packed` holds the items.
        unsafe {
            match self.items_for(node.host, start.len()) {
                Items::Typed(items) => items.pack_start(start),
                Items::Opaque { buffer, len, .. } if len <= c_int::MAX as usize => {
                    let mut packed = vec![0u8; len];
                    node.copy_by_host(
                        buffer,
                        Buffer::new(address_of(&mut packed[..]), len as i64, node.host.packed),
                    );
                    start.copy_from_slice(&packed[..start.len()]);
                }
                Items::Opaque { .. } => {}
            }
        }
    }

    /// Unpacks `len` bytes, which are within the capacity, into the program's buffer. Returns whether that worked.
    ///
    /// # Safety
    /// The receive's buffer may be written that far, and `len` bytes can be read at `payload`.
    pub(super) unsafe fn unpack(self, node: &Node, payload: Address, len: usize, saving: f32) -> bool {
        // SAFETY: guaranteed by the caller.
        unsafe {
            match (len > 0).then(|| self.items_for(node.host, len)) {
                None => true,
                Some(Items::Typed(items)) => {
                    forcing::note_converted();
                    items.layout.stats.iter().for_each(|stats| Attribution::shared_receive(stats, len));
                    TypedBuffer { role: Role::SharedReceive, saving, ..items }.unpack(payload, len);
                    true
                }
                Some(Items::Opaque { buffer, .. }) => {
                    node.copy_by_host(Buffer::new(payload, len as i64, node.host.packed), buffer) == SUCCESS
                }
            }
        }
    }
}
