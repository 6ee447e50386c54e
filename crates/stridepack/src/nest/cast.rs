//! The nest of a cast between two strided layouts.
//!
//! Their elements differ in size, so the two are lined up by counting elements, not bytes. The nest's sizes are the
//! source's.

use std::sync::Arc;

use super::strided::merged;
use super::tree::{Axis, Nest};
use crate::element::{Action, Cast};
use crate::plan::Strides;

/// `None` unless both have the same number of elements, and each axis divides or is divided by the other side's.
pub(crate) fn cast_nest(from: Strides, to: Strides, cast: Cast) -> Option<Arc<Nest>> {
    let [from_size, to_size] = [cast.from.size() as u64, cast.to.size() as u64];
    let (mut from, mut to) = (from.of_elements(from_size), to.of_elements(to_size));
    let mut axes = Vec::new();
    while let Some(((from_count, from_stride), (to_count, to_stride))) = from.last_mut().zip(to.last_mut()) {
        let count = *from_count.min(to_count);
        if !(from_count.is_multiple_of(count) && to_count.is_multiple_of(count)) {
            return None;
        }
        axes.push(Axis { count, from: *from_stride, to: *to_stride });
        for side in [&mut from, &mut to] {
            let (whole, stride) = side.pop()?;
            side.extend((whole > count).then(|| (whole / count, stride * count as i64)));
        }
    }
    let element = Nest::run(from_size, Action::Cast(cast));
    (from.is_empty() && to.is_empty())
        .then(|| merged(axes).into_iter().fold(element, |body, axis| axis.around(body)))
}
