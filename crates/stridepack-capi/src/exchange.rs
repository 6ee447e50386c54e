//! The planned exchange. Its functions take an `MPI_Comm`, so `include/stridepack_mpi.h` declares them by hand.
//! `MPI_Comm` is an `int` in some MPIs and a pointer in others; both arrive here as one machine word.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::sync::{Mutex, PoisonError};

use engine::Op;
use engine::internal::View;
use stridepack_exchange::internal::{Array, Communicator, Flow, Handle, Placed, Plan, SharedBytes};
use stridepack_exchange::{Error, ErrorKind};

use crate::arguments::{array, boxed, free_boxed, object, object_mut, out, store_text};
use crate::status::*;
use crate::transfer::operation;
use crate::views::{spk_view, view_of};

#[repr(C)]
pub struct spk_part {
    view: *const spk_view,
    starts: *const i64,
    axes: *const i64,
    blocks: *const i64,
    grid: *const i64,
}

/// The live allocations of `spk_shared_alloc`, by start address, so that `spk_shared_free` can find them.
static ALLOCATIONS: Mutex<BTreeMap<usize, SharedBytes>> = Mutex::new(BTreeMap::new());

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Elements => SPK_ERR_SIGNATURE,
            ErrorKind::Overlap => SPK_ERR_OVERLAP,
            ErrorKind::Op => SPK_ERR_OP,
            ErrorKind::Limit => SPK_ERR_LIMIT,
            ErrorKind::Memory => SPK_ERR_MEMORY,
            ErrorKind::Gpu => SPK_ERR_GPU_MEMORY,
            ErrorKind::Environment => SPK_ERR_ENVIRONMENT,
            ErrorKind::Mpi => SPK_ERR_CALLBACK,
            _ => SPK_ERR_ARGUMENT,
        };
        Self::new(code, &error.to_string())
    }
}

/// Converts a local argument error for the collective call, which reports it on every rank so that none hangs.
pub(crate) fn for_all_ranks(failure: Failure) -> Error {
    ErrorKind::Argument.because(failure.message())
}

/// # Safety
/// `list` is null, or has an entry for each of the view's axes.
unsafe fn optional<'a>(list: *const i64, view: &View) -> Outcome<&'a [i64]> {
    // SAFETY: the list is not null, so the caller has given it an entry for each axis.
    if list.is_null() { Ok(&[]) } else { unsafe { array(list, view.lengths.len(), "list") } }
}

/// The C++ header passes null for `starts` if any list has the wrong length, so the message covers that too.
///
/// # Safety
/// `starts` is null, or has `rank` entries.
unsafe fn starts_of<'a>(starts: *const i64, rank: usize) -> Outcome<&'a [i64]> {
    if starts.is_null() && rank > 0 {
        return Err(Failure::new(
            SPK_ERR_ARGUMENT,
            "`starts`, and each other list, needs one entry for each axis of its view",
        ));
    }
    // SAFETY: the caller has given `rank` entries, and null was refused above unless there are none.
    unsafe { array(starts, rank, "starts") }
}

/// # Safety
/// The part's view is null or valid, and each of its lists is null or has an entry for each of the view's axes.
unsafe fn placed<'a>(part: &spk_part, name: &str) -> Outcome<Placed<'a>> {
    // SAFETY: each list has an entry for each axis.
    unsafe {
        let view = view_of(part.view, name)?;
        let starts = starts_of(part.starts, view.lengths.len())?;
        let [axes, blocks, grid] = [part.axes, part.blocks, part.grid].map(|list| optional(list, &view));
        Ok(Placed { axes: axes?, blocks: blocks?, grid: grid?, ..Placed::new(view, starts) })
    }
}

/// # Safety
/// The communicator is null or valid, and `place` is null or has room for a handle.
unsafe fn create<'a>(
    comm: Handle,
    place: *mut *mut Plan,
    describe: impl FnOnce() -> Outcome<Vec<Array<'a>>>,
) -> c_int {
    // SAFETY: the caller passes a null or valid communicator, and a writable `place`; `out` refuses a null one.
    guard(|| unsafe {
        let arrays = out(place, "out").and_then(|_| describe()).map_err(for_all_ranks);
        let plan = Plan::new(Communicator::C(comm), arrays.as_deref().map_err(Error::clone), false)?;
        place.write(boxed(plan));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_exchange_create(
    comm: Handle,
    has: *const spk_view,
    has_starts: *const i64,
    wants: *const spk_view,
    wants_starts: *const i64,
    periods: *const i64,
    out: *mut *mut Plan,
) -> c_int {
    let none = std::ptr::null();
    let part = |view, starts| spk_part { view, starts, axes: none, blocks: none, grid: none };
    // SAFETY: the count is 1, and each part holds the C caller's valid view and lists.
    unsafe {
        spk_exchange_create_parts(comm, 1, &part(has, has_starts), &part(wants, wants_starts), periods, out)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_exchange_create_parts(
    comm: Handle,
    count: usize,
    has: *const spk_part,
    wants: *const spk_part,
    periods: *const i64,
    out: *mut *mut Plan,
) -> c_int {
    // SAFETY: the header requires `count` valid parts on each side.
    unsafe {
        let one = |(has, wants)| {
            let (has, wants) = (placed(has, "has")?, placed(wants, "wants")?);
            Ok(Array::Parts { has, wants, periods: optional(periods, &has.view)? })
        };
        create(comm, out, || {
            if count > 0 && (has.is_null() || wants.is_null()) {
                return Err(Failure::new(SPK_ERR_ARGUMENT, "`has` and `wants` must list equally many parts"));
            }
            array(has, count, "has")?.iter().zip(array(wants, count, "wants")?).map(one).collect()
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_exchange_create_halo(
    comm: Handle,
    count: usize,
    arrays: *const spk_view,
    starts: *const i64,
    ghosts: *const i64,
    periods: *const i64,
    out: *mut *mut Plan,
) -> c_int {
    // SAFETY: the header requires `count` valid views, and lists for their axes.
    unsafe {
        let one = |view: &spk_view| {
            let view = view_of(view, "arrays")?;
            let rank = (*arrays).rank;
            let starts = starts_of(starts, rank)?;
            let periods = if periods.is_null() { &[] } else { array(periods, rank, "periods")? };
            Ok(Array::Halo { view, starts, ghosts: array(ghosts, rank, "ghosts")?, periods })
        };
        create(comm, out, || array(arrays, count, "arrays")?.iter().map(one).collect())
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_exchange_run(plan: *mut Plan) -> c_int {
    // SAFETY: the header requires a live plan, whose arrays outlive it.
    guard(|| unsafe { Ok(object_mut(plan, "plan")?.run(Flow::Forwards, Op::Replace)?) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_exchange_run_backwards(plan: *mut Plan, op: c_int) -> c_int {
    // SAFETY: the C caller passes a live plan, and keeps its arrays valid until the run has ended.
    guard(|| unsafe { Ok(object_mut(plan, "plan")?.run(Flow::Backwards, operation(op)?)?) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_exchange_start(plan: *mut Plan) -> c_int {
    // SAFETY: the header requires a live plan whose arrays stay valid, and forbids conflicting use of them until the
    // wait.
    guard(|| unsafe { Ok(object_mut(plan, "plan")?.start(Flow::Forwards, Op::Replace)?) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_exchange_start_backwards(plan: *mut Plan, op: c_int) -> c_int {
    // SAFETY: the C caller passes a live plan, and keeps its arrays valid until the run has ended.
    guard(|| unsafe { Ok(object_mut(plan, "plan")?.start(Flow::Backwards, operation(op)?)?) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_exchange_wait(plan: *mut Plan) -> c_int {
    // SAFETY: the C caller passes a live plan, and keeps its arrays valid until the run has ended.
    guard(|| unsafe { Ok(object_mut(plan, "plan")?.wait()?) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_exchange_set_arrays(
    plan: *mut Plan,
    count: usize,
    arrays: *const spk_view,
) -> c_int {
    // SAFETY: the header requires a live plan, and `count` valid views.
    guard(|| unsafe {
        let views = array(arrays, count, "arrays")?.iter().map(|view| view_of(view, "arrays"));
        Ok(object_mut(plan, "plan")?.set_arrays(&views.collect::<Outcome<Vec<_>>>()?)?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_exchange_describe(
    plan: *const Plan,
    buffer: *mut c_char,
    room: usize,
    len: *mut usize,
) -> c_int {
    // SAFETY: the header requires a live plan, and null or `room` bytes.
    guard(|| unsafe { store_text(&object(plan, "plan")?.to_string(), buffer, room, len) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_exchange_free(plan: *mut Plan) {
    // SAFETY: the header requires null, or a live plan whose arrays outlive it.
    guard(|| unsafe {
        if let Some(running) = plan.as_mut().filter(|plan| plan.is_running()) {
            _ = running.wait();
        }
        free_boxed(plan);
        Ok(())
    });
}

/// # Safety
/// The communicator is null or valid, and `place` is null or has room for a pointer.
pub(crate) unsafe fn allocate_shared(
    comm: Communicator,
    bytes: Outcome<usize>,
    place: *mut *mut c_void,
) -> Outcome {
    // SAFETY: the caller passes a null or valid communicator, and a writable `place`; `out` refuses a null one.
    unsafe {
        let memory = SharedBytes::new(comm, out(place, "out").and(bytes).map_err(for_all_ranks))?;
        place.write(memory.start().cast());
        ALLOCATIONS.lock().unwrap_or_else(PoisonError::into_inner).insert(memory.start().addr(), memory);
    }
    Ok(())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_shared_alloc(comm: Handle, bytes: usize, out: *mut *mut c_void) -> c_int {
    // SAFETY: the header requires a communicator, and a place for the address.
    guard(|| unsafe { allocate_shared(Communicator::C(comm), Ok(bytes), out) })
}

#[unsafe(no_mangle)]
pub extern "C" fn spk_shared_free(memory: *mut c_void) {
    guard(|| {
        ALLOCATIONS.lock().unwrap_or_else(PoisonError::into_inner).remove(&memory.addr());
        Ok(())
    });
}
