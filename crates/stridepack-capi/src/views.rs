//! Strided arrays that are described with each call.

use std::ffi::{c_int, c_void};

use engine::internal::identity_of;
use engine::limits::MAX_DIMENSIONS;
use engine::{Committed, Datatype, Op, Source, Target};

use crate::arguments::{array, object, packed_source, packed_target};
use crate::constructors::make;
use crate::handle::spk_type;
use crate::layout_cache::{Key, Kind, with_layouts};
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, SPK_ERR_LIMIT, guard};
use crate::strided::{Array, Job, Layouts};
use crate::transfer::operation;

/// An array with any strides. Its packed order has the last index fastest. Each thread keeps the types of the last 256
/// layouts, so a call needs none to be built.
#[repr(C)]
pub struct spk_view {
    /// Its first element. A call does not write to a source.
    pub data: *const c_void,
    /// The type of one element.
    pub element: *const spk_type,
    pub rank: usize,
    /// For each axis: the number of elements, and the bytes from one to the next, which may be negative or zero.
    pub lengths: *const i64,
    pub strides: *const i64,
}

/// A view whose pointers have been checked.
struct View<'a> {
    data: *mut u8,
    element: &'a Datatype,
    lengths: &'a [i64],
    strides: &'a [i64],
}

impl View<'_> {
    #[inline(always)]
    unsafe fn of(view: *const spk_view, name: &str) -> Outcome<Self> {
        // SAFETY: the caller passes null, or a view whose lists have `rank` entries and whose handle is live.
        unsafe {
            let &spk_view { data, element, rank, lengths, strides } = object(view, name)?;
            if rank > MAX_DIMENSIONS {
                return Err(Failure::new(
                    SPK_ERR_LIMIT,
                    "a view has more than 64 axes, which is the limit; merge some",
                ));
            }
            let (lengths, strides) = (array(lengths, rank, "lengths")?, array(strides, rank, "strides")?);
            Ok(Self {
                data: data.cast_mut().cast(),
                element: &spk_type::resolve(element)?.datatype,
                lengths,
                strides,
            })
        }
    }

    fn array(&self) -> Array {
        let axes = self.lengths.iter().copied().zip(self.strides.iter().copied());
        Array { element: self.element.clone(), axes: axes.collect() }
    }

    #[inline(always)]
    fn with_type(&self, work: impl Fn(&Committed) -> engine::Result<usize>) -> Outcome {
        with_layouts(&[self], &|| Layouts::of_one(self.array()), |Layouts { reader, .. }| {
            reader.check_address(self.data)?;
            Ok(work(&reader.committed).map(drop)?)
        })
    }
}

impl<const N: usize> Key for [&View<'_>; N] {
    #[inline(always)]
    fn each_word(&self, visit: &mut impl FnMut(i64)) {
        visit(if N == 1 { Kind::View } else { Kind::TwoViews } as i64);
        for view in self {
            visit(identity_of(view.element) as i64);
            visit(view.lengths.len() as i64);
            for (&length, &stride) in view.lengths.iter().zip(view.strides) {
                visit(length);
                visit(stride);
            }
        }
    }
}

#[inline(always)]
unsafe fn between_views(job: Job, from: *const spk_view, to: *const spk_view) -> Outcome {
    // SAFETY: the caller vouches for both views, and they are checked to have one shape.
    unsafe {
        let (from, to) = (View::of(from, "from")?, View::of(to, "to")?);
        let build = || match (from.lengths, to.lengths) {
            (read, written) if read == written => Layouts::between(from.array(), to.array()),
            (read, written) => Err(Failure::new(
                SPK_ERR_ARGUMENT,
                &format!("the source has the shape {read:?} but the target {written:?}; they must be equal"),
            )),
        };
        with_layouts(&[&from, &to], &build, |layouts| layouts.transfer(job, from.data, to.data))
    }
}

/// Combines each element of `from` with the element of `to` that has the same indices; `SPK_REPLACE` copies. The two have
/// one shape, and elements that match. If they share memory, the result is as if `from` had been read first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_view_copy(op: c_int, from: *const spk_view, to: *const spk_view) -> c_int {
    // SAFETY: the caller vouches for both views.
    guard(|| unsafe { between_views(Job::Combine(operation(op)?), from, to) })
}

/// As `spk_view_copy`, but converts each number as `spk_cast` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_view_cast(from: *const spk_view, to: *const spk_view) -> c_int {
    // SAFETY: the caller vouches for both views.
    guard(|| unsafe { between_views(Job::Cast, from, to) })
}

/// As `spk_pack`, for all the elements of a view.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_view_pack(
    from: *const spk_view,
    packed: *mut c_void,
    packed_len: usize,
) -> c_int {
    // SAFETY: the caller vouches for the view and the buffer.
    guard(|| unsafe {
        let from = View::of(from, "from")?;
        packed_target(packed, packed_len)?;
        from.with_type(|it| {
            it.pack(1, Source::from_raw(from.data), Target::from_raw_parts(packed.cast(), packed_len))
        })
    })
}

/// As `spk_accumulate`, for all the elements of a view; `SPK_REPLACE` unpacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_view_unpack(
    op: c_int,
    packed: *const c_void,
    packed_len: usize,
    to: *const spk_view,
) -> c_int {
    // SAFETY: the caller vouches for the view and the buffer.
    guard(|| unsafe {
        let (op, packed, to) = (operation(op)?, packed_source(packed, packed_len)?, View::of(to, "to")?);
        to.with_type(|committed| match op {
            Op::Replace => committed.unpack(1, packed, Target::from_raw(to.data)),
            _ => committed.accumulate(op, 1, packed, Target::from_raw(to.data)),
        })
    })
}

/// The type of all the elements of a view, whose origin is its first element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_from_view(view: *const spk_view, out: *mut *mut spk_type) -> c_int {
    // SAFETY: the caller vouches for both pointers.
    unsafe { make(out, || Ok(View::of(view, "view")?.array().datatype()?)) }
}
