//! Exchanges of `ndarray`'s arrays, on a communicator of the `mpi` crate. A plan borrows its arrays for each run.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use mpi::raw::AsRaw;
use ndarray::{ArrayRef, ArrayView, Dimension, Slice};
use stridepack::internal::{Lengths, Record, View};
use stridepack::{Op, Pack, Unpack};
use stridepack_host::Handle;

use crate::arrays::{Array, Placed};
use crate::error::{ErrorKind, Result};
use crate::geometry::Flow;
use crate::plan::Plan;
use crate::shared::SharedBytes;
use crate::team::Communicator;

fn handle_of(comm: &impl mpi::traits::Communicator) -> Communicator {
    let raw = AsRaw::as_raw(comm);
    // SAFETY: a handle is a pointer or an `int`, whichever its size says.
    Communicator::C(Handle(unsafe {
        if size_of_val(&raw) == size_of::<usize>() {
            std::mem::transmute_copy(&raw)
        } else {
            std::mem::transmute_copy::<_, u32>(&raw) as usize
        }
    }))
}

/// An array's address, lengths and byte strides.
struct Described(*mut u8, Lengths, Lengths);

impl Described {
    fn of<T, D: Dimension>(array: &ArrayRef<T, D>) -> Self {
        let strides =
            array.strides().iter().map(|&stride| (stride as i64).wrapping_mul(size_of::<T>() as i64));
        Self(
            array.as_ptr().cast_mut().cast(),
            array.shape().iter().map(|&length| length as i64).collect(),
            strides.collect(),
        )
    }

    fn of_mut<T, D: Dimension>(array: &mut ArrayRef<T, D>) -> Self {
        let Self(_, lengths, strides) = Self::of(array);
        Self(array.as_mut_ptr().cast(), lengths, strides)
    }

    fn view<'a>(&'a self, element: &'a Record) -> View<'a> {
        View::new(self.0, element.element(), &self.1, &self.2)
    }
}

/// The layout of some arrays, and where they lie in their global arrays. It does not keep them.
pub struct Part<'a, T> {
    arrays: Vec<Described>,
    starts: &'a [i64],
    blocks: &'a [i64],
    grid: &'a [i64],
    element: PhantomData<&'a T>,
}

impl<'a, T> Part<'a, T> {
    /// An array whose first element has the global indices `starts`. For one that is stored with its axes in another order,
    /// pass its `permuted_axes`.
    pub fn new<D: Dimension>(array: &'a ArrayRef<T, D>, starts: &'a [i64]) -> Self {
        Self { arrays: vec![Described::of(array)], starts, blocks: &[], grid: &[], element: PhantomData }
    }

    /// Adds another array with the same `starts`, to be moved in the same run.
    #[must_use]
    pub fn and<D: Dimension>(mut self, array: &'a ArrayRef<T, D>) -> Self {
        self.arrays.push(Described::of(array));
        self
    }

    /// Makes it block-cyclic: along each axis, `blocks` of so many elements are dealt to a `grid` of so many ranks.
    #[must_use]
    pub fn block_cyclic(self, blocks: &'a [i64], grid: &'a [i64]) -> Self {
        Self { blocks, grid, ..self }
    }

    fn placed<'b>(&'b self, element: &'b Record) -> impl Iterator<Item = Placed<'b>> {
        let (blocks, grid) = (self.blocks, self.grid);
        self.arrays.iter().map(move |array| Placed {
            blocks,
            grid,
            ..Placed::new(array.view(element), self.starts)
        })
    }
}

/// Runs a plan on arrays that are borrowed for the whole call, and does some `work` meanwhile.
///
/// # Safety
/// The views can be read, and those that the flow writes take any bytes and are not used by the work.
unsafe fn run<R>(
    plan: &mut Plan,
    views: &[View],
    (flow, op): (Flow, Op),
    work: impl FnOnce() -> R,
) -> Result<R> {
    /// Other ranks may be reading the arrays, so a run ends even if the work panics.
    struct Running<'a>(&'a mut Plan);
    impl Drop for Running<'_> {
        fn drop(&mut self) {
            // SAFETY: the arrays are still borrowed.
            _ = unsafe { self.0.wait() };
        }
    }
    plan.set_arrays(views)?;
    // SAFETY: the run ends before this function does.
    unsafe {
        plan.start(flow, op)?;
        let running = Running(plan);
        let result = work();
        running.0.wait().map(|()| result)
    }
}

/// Moves a global array from the parts that the ranks have to the parts that they want, casting `T` to `U`.
///
/// Every rank of the communicator makes it, runs it and drops it, in the same order. It runs on any arrays with the shapes
/// and strides that it was made for, and prints its peers and routes.
pub struct Exchange<T, U = T> {
    plan: Plan,
    elements: [Record; 2],
    types: PhantomData<*mut (T, U)>,
}

impl<T: Pack, U: Pack + Unpack> Exchange<T, U> {
    /// `periods` is empty, or has each axis's global length if it is periodic and 0 if not.
    pub fn new(
        comm: &impl mpi::traits::Communicator,
        has: Part<T>,
        wants: Part<U>,
        periods: &[i64],
    ) -> Result<Self> {
        let elements = [Record::of(T::datatype()?), Record::of(U::datatype()?)];
        let pairs = has.placed(&elements[0]).zip(wants.placed(&elements[1]));
        let arrays: Vec<_> = pairs.map(|(has, wants)| Array::Parts { has, wants, periods }).collect();
        let arrays = match has.arrays.len() == wants.arrays.len() {
            true => Ok(&arrays[..]),
            false => Err(ErrorKind::Argument.because("`has` and `wants` must list equally many arrays")),
        };
        // SAFETY: the communicator is borrowed.
        let plan = unsafe { Plan::new(handle_of(comm), arrays, false) }?;
        Ok(Self { plan, elements, types: PhantomData })
    }

    /// Fills `wants`.
    pub fn run<D: Dimension>(&mut self, has: &ArrayRef<T, D>, wants: &mut ArrayRef<U, D>) -> Result<()> {
        self.run_during(&[has], &mut [wants], || ())
    }

    /// Fills each of the arrays that it wants, and does some `work` while the data travels.
    pub fn run_during<D: Dimension, R>(
        &mut self,
        has: &[&ArrayRef<T, D>],
        wants: &mut [&mut ArrayRef<U, D>],
        work: impl FnOnce() -> R,
    ) -> Result<R> {
        let (has, wants) =
            (has.iter().map(|it| Described::of(it)), wants.iter_mut().map(|it| Described::of_mut(it)));
        // SAFETY: only `wants` is written, which is borrowed exclusively.
        unsafe { self.run_on(has.collect(), wants.collect(), (Flow::Forwards, Op::Replace), work) }
    }

    /// Combines each element of `wants` into the rank that has it. `Op::Replace` undoes a transpose.
    pub fn run_backwards<D: Dimension>(
        &mut self,
        op: Op,
        has: &mut [&mut ArrayRef<T, D>],
        wants: &[&ArrayRef<U, D>],
    ) -> Result<()>
    where
        T: Unpack,
    {
        let (has, wants) =
            (has.iter_mut().map(|it| Described::of_mut(it)), wants.iter().map(|it| Described::of(it)));
        // SAFETY: only `has` is written, which is borrowed exclusively.
        unsafe { self.run_on(has.collect(), wants.collect(), (Flow::Backwards, op), || ()) }
    }

    /// # Safety
    /// As for [`run`].
    unsafe fn run_on<R>(
        &mut self,
        has: Vec<Described>,
        wants: Vec<Described>,
        how: (Flow, Op),
        work: impl FnOnce() -> R,
    ) -> Result<R> {
        if has.len() != wants.len() {
            return Err(ErrorKind::Argument.because("`has` and `wants` must list equally many arrays"));
        }
        let [held, wanted] = &self.elements;
        let views: Vec<_> =
            has.iter().zip(&wants).flat_map(|(has, wants)| [has.view(held), wants.view(wanted)]).collect();
        // SAFETY: the views describe the caller's arrays, which it keeps valid until the run has ended.
        unsafe { run(&mut self.plan, &views, how, work) }
    }
}

/// Fills the ghost cells of arrays, from the ranks that have those elements.
///
/// Every rank of the communicator makes it, runs it and drops it, in the same order. It runs on any arrays with the shapes
/// and strides that it was made for, and prints its peers and routes.
pub struct Halo<T> {
    plan: Plan,
    element: Record,
    ghosts: Vec<i64>,
    types: PhantomData<*mut T>,
}

impl<T: Pack + Unpack> Halo<T> {
    /// Each array has so many `ghosts` at both ends of each axis. The first element inside them has the global indices
    /// `starts`. `periods` is empty, or has each axis's global length if it is periodic and 0 if not.
    pub fn new<D: Dimension>(
        comm: &impl mpi::traits::Communicator,
        arrays: &[&ArrayRef<T, D>],
        starts: &[i64],
        ghosts: &[i64],
        periods: &[i64],
    ) -> Result<Self> {
        let (element, arrays) =
            (Record::of(T::datatype()?), Vec::from_iter(arrays.iter().map(|it| Described::of(it))));
        let halos: Vec<_> = arrays
            .iter()
            .map(|it| Array::Halo { view: it.view(&element), starts, ghosts, periods })
            .collect();
        // SAFETY: the communicator is borrowed.
        let plan = unsafe { Plan::new(handle_of(comm), Ok(&halos), false) }?;
        Ok(Self { plan, element, ghosts: ghosts.into(), types: PhantomData })
    }

    /// Fills the ghost cells.
    pub fn run<D: Dimension>(&mut self, arrays: &mut [&mut ArrayRef<T, D>]) -> Result<()> {
        self.run_on(arrays, (Flow::Forwards, Op::Replace), |_| ())
    }

    /// Likewise, and meanwhile does some `work` on the elements inside them.
    pub fn run_during<D: Dimension, R>(
        &mut self,
        arrays: &mut [&mut ArrayRef<T, D>],
        work: impl FnOnce(&[ArrayView<T, D>]) -> R,
    ) -> Result<R> {
        let ghosts = self.ghosts.clone();
        self.run_on(arrays, (Flow::Forwards, Op::Replace), |arrays| {
            let inside = |axis: ndarray::AxisDescription| {
                let ghosts = ghosts[axis.axis.index()] as usize;
                Slice::from(ghosts..axis.len - ghosts)
            };
            work(&arrays.iter().map(|array| array.slice_each_axis(inside)).collect::<Vec<_>>())
        })
    }

    /// Combines each ghost cell into the element that it is a copy of, in a repeatable order.
    pub fn run_backwards<D: Dimension>(&mut self, op: Op, arrays: &mut [&mut ArrayRef<T, D>]) -> Result<()> {
        self.run_on(arrays, (Flow::Backwards, op), |_| ())
    }

    /// The `work` reads no element that is written.
    fn run_on<D: Dimension, R>(
        &mut self,
        arrays: &mut [&mut ArrayRef<T, D>],
        how: (Flow, Op),
        work: impl FnOnce(&[&mut ArrayRef<T, D>]) -> R,
    ) -> Result<R> {
        let described: Vec<_> = arrays.iter_mut().map(|array| Described::of_mut(array)).collect();
        let views: Vec<_> = described.iter().map(|array| array.view(&self.element)).collect();
        // SAFETY: the arrays are borrowed exclusively, and take any bytes.
        unsafe { run(&mut self.plan, &views, how, || work(arrays)) }
    }
}

impl<T, U> fmt::Display for Exchange<T, U> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.plan.fmt(f)
    }
}

impl<T> fmt::Display for Halo<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.plan.fmt(f)
    }
}

/// A slice in memory that the node's other ranks can read, so that an exchange takes one copy.
pub struct SharedVec<T> {
    bytes: SharedBytes,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> SharedVec<T> {
    /// Every rank of the communicator calls this, each with its own length.
    pub fn zeroed(comm: &impl mpi::traits::Communicator, len: usize) -> Result<Self> {
        const { assert!(align_of::<T>() <= 4096, "the memory is only aligned to a page") };
        // SAFETY: the communicator is borrowed.
        let bytes = unsafe { SharedBytes::new(handle_of(comm), Ok(len.saturating_mul(size_of::<T>()))) }?;
        Ok(Self { bytes, len, element: PhantomData })
    }
}

impl<T> Deref for SharedVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: there is room for that many, any bytes are valid, and other ranks never write them.
        unsafe { std::slice::from_raw_parts(self.bytes.start().cast(), self.len) }
    }
}

impl<T> DerefMut for SharedVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above. Other ranks read them only during a run, which borrows them.
        unsafe { std::slice::from_raw_parts_mut(self.bytes.start().cast(), self.len) }
    }
}
