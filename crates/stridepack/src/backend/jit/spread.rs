//! Walks a wide stride from several places at once.
//!
//! Where nearly every trip lands on a new page, the time goes in page walks, and those of far-apart streams
//! overlap. Four streams gained 15 to 30% on `mg_x` and the `faces` sweep.

use std::sync::Arc;

use crate::backend::nest::{Loop, Nest, Part, Shape, Walk};
use crate::backend::tuning::{CACHE_LINE, knob};

const PAGE: u64 = 4096;

/// Fewer pages than this stay in the second-level TLB of current CPUs.
const LEAST_PAGES: u64 = 2048;

pub(super) fn spread(nest: &Nest) -> Option<Arc<Nest>> {
    let streams = knob("K_STREAMS", 4) as u64;
    let Shape::Loop(outer) = &nest.shape else { return None };
    let (from, to, share) = (outer.from.stride()?, outer.to.stride()?, outer.count / streams);
    let strided = |count: u64, trips: u64, body: Arc<Nest>| {
        let (from, to) = (Walk::Stride(from * trips as i64), Walk::Stride(to * trips as i64));
        Nest::plain_loop(Loop { count, from, to, body })
    };
    let inner = if let Shape::Loop(inner) = &outer.body.shape { inner } else { outer };
    let stride = inner.from.stride()?.unsigned_abs().max(inner.to.stride()?.unsigned_abs());
    let pages = nest.runs.saturating_mul(stride.min(PAGE)) / PAGE;
    if share == 0
        || streams == 1
        || !inner.body.is_run()
        || inner.body.size > CACHE_LINE
        || stride < PAGE / 8
        || pages < LEAST_PAGES
    {
        return None;
    }
    let side_by_side = strided(streams, share, inner.body.clone());
    let body = if outer.body.is_run() {
        side_by_side
    } else {
        Nest::plain_loop(Loop { body: side_by_side, ..inner.clone() })
    };
    let done = share * streams;
    let rest = (done < outer.count).then(|| Part {
        from: from * done as i64,
        to: to * done as i64,
        nest: strided(outer.count - done, 1, outer.body.clone()),
    });
    Some(Nest::sequence(
        [Part { from: 0, to: 0, nest: strided(share, 1, body) }].into_iter().chain(rest).collect(),
    ))
}
