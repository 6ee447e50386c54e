//! Kernels that run other kernels.

use super::blocks::{Cursor, Either};
use super::run::{Any, Copier};
use super::vector::Vector;
use super::{Body, Call, Child, Kernel};
use crate::backend::nest::{Loop, Shape};

impl Child {
    #[inline(always)]
    pub(super) fn kernel(&self) -> &Kernel {
        self.kernel.as_deref().expect("only a sequence has plain runs to copy")
    }
}

#[inline(always)]
fn loop_of<'a>(call: &Call<'a>) -> &'a Loop {
    let Shape::Loop(each) = &call.kernel.nest.shape else { unreachable!("chosen for a loop") };
    each
}

/// Each child in turn.
pub(super) struct InTurn;

impl Body for InTurn {
    #[inline(always)]
    unsafe fn run<V: Vector>(call: Call) {
        for child in &call.kernel.children {
            let ends = call.ends.offset(child.from, child.to);
            // SAFETY: the children are the parts of the sequence, for which the caller vouches.
            unsafe {
                match &child.kernel {
                    Some(kernel) => kernel.run(ends),
                    None => <Any>::copy::<V>(ends, child.len),
                }
            }
        }
    }
}

/// The one child, on each trip.
pub(super) struct EachTrip;

impl Body for EachTrip {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(call: Call) {
        let (each, body) = (loop_of(&call), call.kernel.children[0].kernel());
        let (from, to) = (Either::new(&each.from, call.first), Either::new(&each.to, call.first));
        for trip in 0..call.trips {
            // SAFETY: the child is the loop's body, and the caller vouches for each trip.
            unsafe { body.run(call.ends.offset(from.at(trip), to.at(trip))) };
        }
    }
}

/// A loop over records, a field at a time, in batches that stay in the first cache. Each child is the same
/// loop over one field, so no length is tested inside it.
pub(super) struct ByField;

impl Body for ByField {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(call: Call) {
        const BATCH_BYTES: u64 = 8192;
        let each = loop_of(&call);
        let pitch = [&each.from, &each.to].map(|walk| walk.stride().map_or(256, i64::unsigned_abs));
        let batch = (BATCH_BYTES / pitch[0].max(pitch[1]).clamp(32, 512)) as usize;
        let (from, to) = (each.from.stride().unwrap_or(0), each.to.stride().unwrap_or(0));
        for done in (0..call.trips).step_by(batch) {
            let ends = call.ends.offset(from * done as i64, to * done as i64);
            for field in &call.kernel.children {
                // SAFETY: these are some of the caller's trips, for one run of the body.
                unsafe {
                    field.kernel().run_trips(
                        ends.offset(field.from, field.to),
                        call.first + done,
                        batch.min(call.trips - done),
                    )
                };
            }
        }
    }
}
