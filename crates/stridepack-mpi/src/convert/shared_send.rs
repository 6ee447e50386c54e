//! Decides whether a send goes through shared memory.

use std::ffi::c_int;

use super::eligibility::BufferUse;
use crate::arguments::Handle;
use crate::buffers::{MAX_STAGING_BYTES, RuntimeSnapshot, TypedBuffer};
use crate::cost::{self, Route};
use crate::profile::{Role, forcing};
use crate::sharing::{Communicator, Node, Recipient};

pub enum Sharing {
    /// Not for this type and count, whatever the call.
    Never,
    NotNow,
    /// The items are accessible, and are marked as shared for the report.
    To(Recipient, TypedBuffer),
}

/// # Safety
/// The arguments are those of a send that has not yet reached the host, as MPI requires them.
#[inline]
pub unsafe fn consider(
    usage: &BufferUse,
    items: TypedBuffer,
    rank: c_int,
    tag: c_int,
    comm: Handle,
) -> Sharing {
    let Some(node) = Node::get() else { return Sharing::Never };
    let (blocks, is_forced) = ([items], forcing::is_forced());
    let gain = cost::sharing_gain(&blocks, Route::Message);
    if (gain.over_others <= 0.0 && !is_forced)
        || items.len > MAX_STAGING_BYTES
        || !cost::fits_shared_memory(&blocks)
    {
        return Sharing::Never;
    }
    // SAFETY: guaranteed by the caller.
    let to = unsafe { Communicator::find(comm) }.and_then(|comm| Recipient::new(node, comm, rank, tag));
    // The sender chooses for both ends, and takes the receiver's layout to be like its own.
    let pays =
        || usage.route != Route::Local && cost::is_ready_to_share(&blocks, gain.over_others, usage.data);
    match to.filter(|_| (is_forced || pays()) && items.is_accessible(RuntimeSnapshot::now(), false)) {
        Some(to) => Sharing::To(to, TypedBuffer { role: Role::SharedSend, saving: gain.saving, ..items }),
        None => Sharing::NotNow,
    }
}
