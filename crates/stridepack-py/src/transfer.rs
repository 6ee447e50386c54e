//! Moving data. Each method of `Datatype` describes its call as a [`Transfer`], and [`Transfer::run`] does the rest:
//! it finds the memory of both buffers, and hands the engine one move, for the CPU or a GPU.

use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use smallvec::SmallVec;
use stridepack::internal::{Action, Buffer, Move, Operand, Overlap, Packed, Side, prefer_huge_pages};
use stridepack::{Converter, Op};

use crate::buffer::Memory;
use crate::datatype::Type;
use crate::error::{Error, OrRaise};
use crate::foreign::is_foreign;
use crate::gil::{MIN_BYTES_TO_RELEASE_GIL, run_without_gil};
use crate::gpu::{Exposed, StreamOrder};
use crate::index_list::IndexList;
use crate::missing;
use crate::reader::Input;

type Object<'py> = Bound<'py, PyAny>;

/// The operations, under MPI's names.
const OPS: [(&str, Op); 14] = [
    ("replace", Op::Replace),
    ("sum", Op::Sum),
    ("prod", Op::Product),
    ("min", Op::Min),
    ("max", Op::Max),
    ("land", Op::LogicalAnd),
    ("lor", Op::LogicalOr),
    ("lxor", Op::LogicalXor),
    ("band", Op::BitAnd),
    ("bor", Op::BitOr),
    ("bxor", Op::BitXor),
    ("minloc", Op::Minloc),
    ("maxloc", Op::Maxloc),
    ("no_op", Op::NoOp),
];

pub fn op_named(name: &str) -> PyResult<Op> {
    let found = OPS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, op)| op);
    found.ok_or_else(|| {
        Error::new_err(format!(
            "`{name}` is not an operation; use one of {}",
            OPS.map(|(known, _)| known).join(", ")
        ))
    })
}

/// Items of a type, whose displacements count from byte `origin` of their buffer.
#[derive(Clone, Copy)]
pub struct Items<'a> {
    pub datatype: &'a Type,
    /// `None` if the call has left it out.
    pub count: Option<usize>,
    pub origin: i64,
}

impl Type {
    #[inline]
    pub fn items(&self, count: Option<usize>, origin: i64) -> Items<'_> {
        Items { datatype: self, count, origin }
    }
}

/// What a transfer does with its items.
#[derive(Clone, Copy)]
pub enum Operation<'a> {
    /// Gathers them into packed bytes.
    Pack,
    /// Scatters packed bytes into them, combining by the `Op`.
    Unpack(Op),
    /// Copies or casts them into other items.
    Copy(Action, Items<'a>),
}

/// One call that moves data from a source buffer to a target buffer.
#[derive(Clone, Copy)]
pub struct Transfer<'a> {
    pub items: Items<'a>,
    pub operation: Operation<'a>,
    /// Moves only the part of the packed stream that starts here, and is as long as the packed buffer.
    pub offset: Option<usize>,
    pub external32: bool,
    /// For `pack_at` and `unpack_at`: the indices of the items to move, out of all that the buffer holds.
    pub indices: Option<&'a IndexList<'a>>,
}

impl<'a> Items<'a> {
    #[inline(always)]
    fn within(self, memory: &'a Memory, indices: Option<&IndexList<'a>>) -> PyResult<Operand<'a>> {
        let Type { datatype, view, .. } = self.datatype;
        let buffer = memory.for_items(view.as_ref(), self.count, self.origin)?;
        let count = match (indices, self.count) {
            (Some(_), _) if view.is_some() => {
                let fault = "a call with indices needs the type of one row; for a type from `from_array`, use \
                             `stridepack.resized` of it";
                return Err(Error::new_err(fault));
            }
            (Some(_), _) => buffer.items(datatype).or_raise()?,
            (None, Some(count)) => count,
            (None, None) => buffer.default_count(datatype).or_raise()?,
        };
        let indices = indices.map(|list| list.indices);
        Ok(Operand { indices, ..Operand::new(self.datatype.committed()?, count, buffer) })
    }
}

impl<'a> Transfer<'a> {
    /// A transfer of the whole packed stream, in this machine's representation.
    #[inline]
    pub fn new(items: Items<'a>, operation: Operation<'a>) -> Self {
        Self { items, operation, offset: None, external32: false, indices: None }
    }

    /// Moves the data, and returns the target. Only a pack may have no `target`: it then allocates one.
    ///
    /// It is inlined down to the engine's move, so that each method keeps only the code of its own operation.
    #[inline(always)]
    pub fn run<'py>(
        &self,
        source: &Object<'py>,
        target: Option<&Object<'py>>,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let has_gpu_list = self.indices.is_some_and(|list| list.on_gpu.is_some());
        if stream.is_some() || has_gpu_list || is_foreign(source) || target.is_some_and(is_foreign) {
            return { *self }.run_on_foreign(source, target, stream);
        }
        self.run_on_buffers(source, target, None)
    }

    /// For other libraries' arrays, on the CPU or a GPU.
    #[inline(never)]
    fn run_on_foreign<'py>(
        &self,
        source: &Object<'py>,
        target: Option<&Object<'py>>,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let (py, list) = (source.py(), self.indices.and_then(|list| list.on_gpu));
        let (from, to) = (Input::of(source)?, target.map(Input::of).transpose()?);
        let list = list.map(|(array, _)| Input::of(array.bind(py))).transpose()?;
        let mut arrays = SmallVec::<[_; 3]>::from_slice(&[(&from, false)]);
        arrays.extend(to.iter().map(|to| (to, true)).chain(list.iter().map(|list| (list, false))));
        let Exposed { buffers, order } = Exposed::of(py, &arrays, stream)?;
        if let (None, Some(order)) = (target, &order) {
            let size = self.items.datatype.packed_bytes(self.packed_items(), false)?;
            let new = py
                .import("stridepack._gpu")?
                .call_method1("allocate_packed", (source, size, order.device))?;
            return self.run_on_foreign(source, Some(&new), stream);
        }
        let written = self.run_on_buffers(&buffers[0], target.map(|_| &buffers[1]), order.as_ref())?;
        Ok(target.cloned().unwrap_or(written))
    }

    #[inline(always)]
    fn packed_items(&self) -> usize {
        self.indices.map_or(self.items.count.unwrap_or(1), |list| list.len)
    }

    #[inline(always)]
    fn run_on_buffers<'py>(
        &self,
        source: &Object<'py>,
        target: Option<&Object<'py>>,
        order: Option<&StreamOrder>,
    ) -> PyResult<Object<'py>> {
        let (py, from) = (source.py(), self.source_memory(source)?);
        let bytearray;
        let (target, to): (&Object, _) = match target {
            Some(target) => (target, self.target_memory(target)?),
            None => {
                bytearray = { *self }.new_bytearray(py, &from)?;
                (bytearray.as_any(), Memory::of_unshared_bytearray(&bytearray))
            }
        };
        let committed = self.items.datatype.committed()?;
        let converter = self.external32.then(|| committed.external32()).transpose().or_raise()?;
        let job = self.as_move(&from, &to, converter.as_ref())?;
        // SAFETY: `from` and `to` keep both buffers alive; the target is writable and holds no Python objects. An
        // unbounded buffer is used only with a `from_array` type, whose layout `for_items` checked. Like NumPy, we
        // leave it to the program not to change them from another thread. On a GPU, `order` queues the call after
        // pending work on the arrays, unless the program passed its own stream.
        unsafe {
            match order {
                None if self.bytes(&job) < MIN_BYTES_TO_RELEASE_GIL => job.run().map(drop).or_raise()?,
                None => run_without_gil(py, job)?,
                Some(order) => match self.indices.map(IndexList::for_gpu) {
                    Some(list) => order.run(py, |stream| stream.run_at(job, list))?,
                    None => order.run(py, |stream| stream.run_move(job, None))?,
                },
            }
        }
        Ok(target.clone())
    }

    #[inline(always)]
    pub fn source_memory<'m, 'py>(&self, source: &'m Object<'py>) -> PyResult<Memory<'m, 'py>> {
        Memory::of(source, if let Operation::Unpack(_) = self.operation { "packed" } else { "buffer" })
    }

    #[inline(always)]
    pub fn target_memory<'m, 'py>(&self, target: &'m Object<'py>) -> PyResult<Memory<'m, 'py>> {
        Memory::of(target, if let Operation::Unpack(_) = self.operation { "buffer" } else { "out" })?
            .writable()
    }

    /// Allocates the result of a pack, uninitialised.
    fn new_bytearray<'py>(&self, py: Python<'py>, source: &Memory) -> PyResult<Bound<'py, PyByteArray>> {
        let size = self.items.datatype.packed_bytes(self.packed_items(), self.external32)?;
        if size >= MIN_BYTES_TO_RELEASE_GIL {
            // An empty range checks the source's bounds, so a wrong count is reported before a huge allocation.
            let items = Operand { indices: None, ..self.items.within(source, self.indices)? };
            let nothing = Packed { offset: Some(0), ..Packed::whole(Buffer::bytes(std::ptr::null_mut(), 0)) };
            // SAFETY: there is no converter, so no memory is read.
            unsafe { Move::new(Side::Items(items), Action::COPY, Side::Packed(nothing)).check() }
                .or_raise()?;
        }
        let len = size.try_into().map_err(|_| PyMemoryError::new_err(()))?;
        // SAFETY: the thread is attached. The program sees the new bytes only if the pack has written them all.
        unsafe {
            let new = ffi::PyByteArray_FromStringAndSize(std::ptr::null(), len);
            let new: Bound<PyByteArray> = Bound::from_owned_ptr_or_err(py, new)?.cast_into_unchecked();
            prefer_huge_pages(new.data(), size);
            Ok(new)
        }
    }

    /// Builds the engine's move. Fails if an array has a mask, a NaT or a unit that the move would ignore.
    #[inline(always)]
    pub fn as_move(
        &self,
        source: &'a Memory,
        target: &'a Memory,
        converter: Option<&'a Converter>,
    ) -> PyResult<Move<'a>> {
        let Self { items, offset, indices, .. } = *self;
        let packed = |buffer| Side::Packed(Packed { buffer, offset, converter });
        let (mut job, origins, other) = match self.operation {
            Operation::Pack => (
                Move::new(
                    Side::Items(items.within(source, indices)?),
                    Action::COPY,
                    packed(target.contiguous()?),
                ),
                [items.origin, 0],
                items,
            ),
            Operation::Unpack(op) => {
                let to = Side::Items(items.within(target, indices)?);
                (Move::new(packed(source.contiguous()?), Action::Combine(op), to), [0, items.origin], items)
            }
            Operation::Copy(action, to) => {
                let from = items.within(source, None)?;
                let [read, written] = [items, to].map(|side| side.datatype.datatype.elements() as usize);
                let needed = if action == Action::Cast {
                    from.count.saturating_mul(read).div_ceil(written.max(1))
                } else {
                    from.count
                };
                let target = Items { count: to.count.or(Some(needed)), ..to }.within(target, None)?;
                (Move::new(Side::Items(from), action, Side::Items(target)), [items.origin, to.origin], to)
            }
        };
        // A type from `from_array` describes a view, so it gets the views' rule for overlap: the source is read first.
        if items.datatype.view.is_some() || other.datatype.view.is_some() {
            job.overlap = Overlap::ReadFirst;
        }
        missing::check(job, [source, target], origins)?;
        Ok(job)
    }

    /// About how many bytes will move.
    #[inline(always)]
    fn bytes(&self, job: &Move) -> usize {
        let whole = self.packed_items().saturating_mul(self.items.datatype.datatype.size() as usize);
        match (job.from, job.to) {
            (Side::Packed(packed), _) | (_, Side::Packed(packed)) => whole.min(packed.buffer.room()),
            _ => whole,
        }
    }
}
