//! The planned exchange, for Fortran. A compiler may pass a temporary copy of an array, which is gone once the call
//! returns. So the module passes the arrays again with every call, and no address is used after the call that passed
//! it.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};

use engine::internal::{Element, Lengths, View};
use stridepack_exchange::internal::{Array, Communicator, Flow, Placed, Plan};
use stridepack_exchange::{Error, ErrorKind};

use super::compiler::{Compiler, Content, Descriptor};
use super::section::{Axes, bad};
use crate::arguments::{array, boxed, free_boxed};
use crate::exchange::{allocate_shared, for_all_ranks};
use crate::status::{Failure, Outcome, guard};
use crate::transfer::operation;

/// The values of `step` in `spk_fortran_exchange`. Any other value frees the plan.
const RUN: c_int = 0;
const START: c_int = 1;
const WAIT: c_int = 2;

struct Argument {
    first: *mut u8,
    element: Element<'static>,
    lengths: Lengths,
    strides: Lengths,
    is_derived: bool,
}

thread_local! {
    /// The arrays of the call that the module is about to make.
    static ARGUMENTS: RefCell<Vec<Result<Argument, Error>>> = RefCell::default();
}

/// Runs `call` on the arrays that `spk_fortran_give` has queued, and then clears the queue.
fn with_arguments(call: impl FnOnce(Result<Vec<(View, bool)>, Error>) -> Outcome) -> c_int {
    guard(|| {
        ARGUMENTS.with_borrow_mut(|arguments| {
            let views = arguments.iter().map(|it| {
                let it = it.as_ref().map_err(Error::clone)?;
                Ok((View::new(it.first, it.element, &it.lengths, &it.strides), it.is_derived))
            });
            let outcome = call(views.collect());
            arguments.clear();
            outcome
        })
    })
}

/// Queues one array argument for this thread's next `spk_fortran_plan` or `spk_fortran_exchange`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_give(compiler: *const Compiler, array: *const Descriptor, rank: c_int) {
    guard(|| {
        let mut axes = Axes::new();
        // SAFETY: the compiler made the descriptor.
        let argument = unsafe { axes.read(compiler, (array, rank), "array") }.map(|section| {
            let View { first, element, lengths, strides, .. } = section.view;
            let element = if let Element::Number(number) = element {
                Element::Number(number)
            } else {
                Element::Bytes(element.size())
            };
            let (lengths, strides) = (Lengths::from_slice(lengths), Lengths::from_slice(strides));
            Argument { first, element, lengths, strides, is_derived: section.content == Content::Derived }
        });
        ARGUMENTS.with_borrow_mut(|arguments| arguments.push(argument.map_err(for_all_ranks)));
        Ok(())
    });
}

/// Creates a plan for the queued arrays. `lists` is a series of lists, each preceded by its length: the periods, and
/// then either a halo's starts and ghosts, or each side's starts, axes, blocks and grid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_plan(
    comm: *const c_int,
    len: usize,
    lists: *const i64,
    as_bytes: bool,
    out: *mut *mut Plan,
) -> c_int {
    // SAFETY: the module passes a communicator, `len` integers, and a place for the plan.
    with_arguments(|arguments| unsafe {
        let (mut rest, mut split) = (array(lists, len, "lists")?, Vec::new());
        while let [len, entries @ ..] = rest {
            let list;
            (list, rest) = entries.split_at(*len as usize);
            split.push(list);
        }
        let arrays = arguments.and_then(|arguments| arrays_of(&arguments, &split, as_bytes));
        let plan = Plan::new(Communicator::Fortran(*comm), arrays.as_deref().map_err(Error::clone), true)?;
        free_boxed(out.replace(boxed(plan)));
        Ok(())
    })
}

fn arrays_of<'a>(
    arguments: &[(View<'a>, bool)],
    lists: &[&'a [i64]],
    as_bytes: bool,
) -> Result<Vec<Array<'a>>, Error> {
    if !as_bytes && arguments.iter().any(|&(_, is_derived)| is_derived) {
        return Err(ErrorKind::Elements.because(
            "a derived type may have allocatable components, whose addresses mean nothing on another rank; if this one has \
             none, pass `as_bytes=.true.`",
        ));
    }
    if let [periods, starts, ghosts] = *lists {
        return Ok(arguments
            .iter()
            .map(|&(view, _)| Array::Halo { view, starts, ghosts, periods })
            .collect());
    }
    let placed = |view, lists: &[&'a [i64]]| Placed {
        axes: lists[1],
        blocks: lists[2],
        grid: lists[3],
        ..Placed::new(view, lists[0])
    };
    let (pairs, []) = arguments.as_chunks() else {
        return Err(
            ErrorKind::Argument.because("each array that it has needs one that it wants; give them in pairs")
        );
    };
    let parts = |&[(has, _), (wants, _)]: &[(View<'a>, bool); 2]| Array::Parts {
        has: placed(has, &lists[1..]),
        wants: placed(wants, &lists[5..]),
        periods: lists[0],
    };
    Ok(pairs.iter().map(parts).collect())
}

/// Runs, starts, waits for or frees a plan, as `step` says. `op` is 0 to run forwards, or else the backward reduction.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_exchange(place: *mut *mut Plan, step: c_int, op: c_int) -> c_int {
    // SAFETY: `*place` is null or a live plan. The plan is first pointed at the arrays of this call, so it uses no
    // address from an earlier one.
    with_arguments(|arguments| unsafe {
        let views: Vec<_> = arguments?.into_iter().map(|(view, _)| view).collect();
        let (flow, op) =
            if op == 0 { (Flow::Forwards, engine::Op::Replace) } else { (Flow::Backwards, operation(op)?) };
        let outcome = match ((*place).as_mut(), step) {
            (None, RUN | START | WAIT) => {
                return Err(bad("plan", "has not been made; call spk_plan_halo or spk_plan_exchange"));
            }
            (Some(plan), RUN) => plan.set_arrays(&views).and_then(|()| plan.run(flow, op)),
            (Some(plan), START) => plan.set_arrays(&views).and_then(|()| plan.start(flow, op)),
            (Some(plan), WAIT) => plan.follow_arrays(&views).and_then(|()| plan.wait()),
            (Some(plan), _) if plan.is_running() => return Err(bad("plan", "is running; wait for it first")),
            _ => {
                free_boxed(place.replace(std::ptr::null_mut()));
                Ok(())
            }
        };
        outcome.map_err(Failure::from)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_shared_alloc(
    comm: *const c_int,
    bytes: i64,
    out: *mut *mut c_void,
) -> c_int {
    let bytes = usize::try_from(bytes).map_err(|_| bad("bytes", "is negative"));
    // SAFETY: the module passes a communicator, and a place for the address.
    guard(|| unsafe { allocate_shared(Communicator::Fortran(*comm), bytes, out) })
}
