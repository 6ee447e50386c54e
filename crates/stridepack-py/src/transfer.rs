//! Moving data. Each method of `Datatype` describes its call as a [`Transfer`], and [`Transfer::run`] does the rest:
//! it gets the memory of both buffers, checks it, and hands the call to the engine on the CPU or a GPU.

use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use stridepack::{Architecture, ByteOrder, Committed, Converter, Indices, Op, gpu};

use crate::buffer::Memory;
use crate::datatype::Type;
use crate::error::{Error, OrRaise};
use crate::foreign::{is_foreign, on_host};
use crate::gpu::CudaStream;
use crate::index_list::IndexList;
use crate::number::Number;
use crate::region::Region;

type Object<'py> = Bound<'py, PyAny>;

/// A call that moves fewer bytes keeps the GIL: it ends before another thread could make use of it.
const MIN_BYTES_TO_RELEASE_GIL: usize = 64 << 10;

/// Runs `work`, which moves `bytes` bytes, and lets other Python threads run meanwhile if that is many.
#[inline]
pub fn release_gil_if_large<T: Send>(
    py: Python<'_>,
    bytes: usize,
    work: impl FnOnce() -> stridepack::Result<T> + Send,
) -> PyResult<T> {
    if bytes < MIN_BYTES_TO_RELEASE_GIL { work() } else { py.detach(work) }.or_raise()
}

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

/// `count` items of a type, whose displacements count from byte `origin` of their buffer.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub datatype: &'a Type,
    pub count: usize,
    pub origin: i64,
}

/// What a transfer does with its items. `L` describes the target of a copy.
#[derive(Clone, Copy)]
pub enum Operation<L> {
    /// Gathers them into packed bytes.
    Pack,
    /// Scatters packed bytes into them, combining by the `Op`.
    Unpack(Op),
    /// Copies them into other items, combining by the `Op`.
    Copy(Op, L),
    /// Casts them into other items.
    Cast(L),
}

/// One call that moves data from a source buffer to a target buffer.
#[derive(Clone, Copy)]
pub struct Transfer<'a> {
    pub layout: Layout<'a>,
    pub operation: Operation<Layout<'a>>,
    /// Moves only the part of the packed stream that starts here, and is as long as the packed buffer.
    pub offset: Option<usize>,
    pub external32: bool,
    /// A pack or an unpack moves the items that these name, among all that the buffer holds.
    pub indices: Option<&'a IndexList<'a>>,
}

/// A transfer that has passed Python's checks. It refers to no Python object, so it can run without the GIL.
pub struct CheckedTransfer<'a> {
    committed: &'a Committed,
    converter: Option<Converter>,
    count: usize,
    operation: Operation<(&'a Committed, usize)>,
    offset: Option<usize>,
    indices: Option<&'a Indices<'a>>,
    /// For a cast, those of the two buffers.
    orders: [ByteOrder; 2],
    source: Region,
    target: Region,
    /// How many bytes will move.
    bytes: usize,
}

impl Layout<'_> {
    #[inline]
    fn region_in(&self, memory: &Memory) -> PyResult<Region> {
        memory.typed_region(self.datatype.view.as_ref(), self.count, self.origin)
    }

    /// How many items the buffer holds, for a call with indices.
    fn items_in(&self, memory: &Memory) -> PyResult<usize> {
        let Self { datatype: Type { datatype, view, .. }, origin, .. } = self;
        if view.is_some() || datatype.extent() <= 0 {
            return Err(Error::new_err(
                "a call with indices needs the type of one row, with a positive extent; \
                 for a type from `from_array`, use `stridepack.resized` of it",
            ));
        }
        let len = memory.bytes()?.len();
        let spare = len as i128 - i128::from(*origin) - i128::from(datatype.true_ub());
        Ok((spare.div_euclid(datatype.extent().into()) + 1).max(0) as usize)
    }
}

impl<'a> Transfer<'a> {
    /// A transfer of the whole packed stream, in this machine's representation.
    #[inline]
    pub fn new(layout: Layout<'a>, operation: Operation<Layout<'a>>) -> Self {
        Self { layout, operation, offset: None, external32: false, indices: None }
    }

    /// Moves the data, and returns the target. Only a pack may have no `target`: it then allocates one.
    #[inline]
    pub fn run<'py>(
        &self,
        source: &Object<'py>,
        target: Option<&Object<'py>>,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        if stream.is_some() || is_foreign(source) || target.is_some_and(is_foreign) {
            return self.run_in_stream_order(source, target, stream);
        }
        self.run_on_buffers(source, target, None)
    }

    /// Has `stridepack._gpu` expose other libraries' arrays as buffers, choose the CPU or a GPU stream, and order the
    /// transfer with the work that is queued on the arrays.
    #[inline(never)]
    fn run_in_stream_order<'py>(
        &self,
        source: &Object<'py>,
        target: Option<&Object<'py>>,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        if stream.is_none()
            && let Some(from) = on_host(source, false)?
            && let to @ (None | Some(Some(_))) = target.map(|target| on_host(target, true)).transpose()?
        {
            let written = self.run_on_buffers(&from, to.flatten().as_ref(), None)?;
            return Ok(target.cloned().unwrap_or(written));
        }
        if self.indices.is_some() || matches!(self.operation, Operation::Cast(_)) {
            let what = if self.indices.is_some() { "a call with indices" } else { "a cast" };
            return Err(Error::new_err(format!(
                "{what} is not supported on a GPU; use the array's own library"
            )));
        }
        let module = source.py().import("stridepack._gpu")?;
        let target: Option<Object> = match target {
            Some(target) => Some(target.clone()),
            None => {
                let size = self.layout.datatype.packed_size(self.layout.count, false)?;
                Some(module.call_method1("allocate_packed", (source, size, stream))?)
                    .filter(|new| !new.is_none())
            }
        };
        let arrays: Vec<_> = [source].into_iter().chain(&target).collect();
        // This is a `with` statement. After a failure nothing has been queued, so there is nothing for `__exit__` to do.
        let context = module.call_method1("in_stream_order", (arrays, stream))?;
        let (buffers, stream): (Vec<Object>, Option<Bound<CudaStream>>) =
            context.call_method0("__enter__")?.extract()?;
        let written =
            self.run_on_buffers(&buffers[0], buffers.get(1), stream.map(|stream| stream.get().0))?;
        context.call_method1("__exit__", (None::<u8>, None::<u8>, None::<u8>))?;
        Ok(target.unwrap_or(written))
    }

    #[inline]
    fn run_on_buffers<'py>(
        &self,
        source: &Object<'py>,
        target: Option<&Object<'py>>,
        stream: Option<gpu::Stream>,
    ) -> PyResult<Object<'py>> {
        let (py, from) = (source.py(), self.source_memory(source)?);
        let bytearray;
        let (target, to): (&Object, _) = match target {
            Some(target) => (target, self.target_memory(target)?),
            None => {
                bytearray = self.new_bytearray(py, &from)?;
                (bytearray.as_any(), Memory::of_unshared_bytearray(&bytearray))
            }
        };
        let checked = self.check(&from, &to)?;
        if !self.is_plain(&from, &to) {
            self.check_arrays([source, target], [&from, &to], checked.bytes)?;
            self.warn_of_dtypes(py, &from, &to)?;
        }
        match stream {
            None => release_gil_if_large(py, checked.bytes, move || checked.run_on_cpu())?,
            Some(stream) => checked.run_on_gpu(py, stream)?,
        }
        Ok(target.clone())
    }

    #[inline(always)]
    pub fn source_memory<'m>(&self, source: &'m Object) -> PyResult<Memory<'m>> {
        Memory::of(source, if let Operation::Unpack(_) = self.operation { "packed" } else { "buffer" })
    }

    #[inline(always)]
    pub fn target_memory<'m>(&self, target: &'m Object) -> PyResult<Memory<'m>> {
        Memory::of(target, if let Operation::Unpack(_) = self.operation { "buffer" } else { "out" })?
            .writable()
    }

    /// Allocates the result of a pack, uninitialised.
    fn new_bytearray<'py>(&self, py: Python<'py>, source: &Memory) -> PyResult<Bound<'py, PyByteArray>> {
        let Layout { datatype, count, .. } = self.layout;
        let packed_items = self.indices.map_or(count, |list| list.len);
        let (size, items) =
            (datatype.packed_size(packed_items, self.external32)?, self.layout.region_in(source)?);
        // Packing an empty range checks the source's bounds, so a wrong count is reported before a huge allocation.
        datatype.committed()?.pack_range(count, items.source(), 0, &mut [0u8; 0]).or_raise()?;
        let len = size.try_into().map_err(|_| PyMemoryError::new_err(()))?;
        // SAFETY: the thread is attached. The program sees the new bytes only if the pack has written them all.
        unsafe {
            let new = ffi::PyByteArray_FromStringAndSize(std::ptr::null(), len);
            Ok(Bound::from_owned_ptr_or_err(py, new)?.cast_into_unchecked())
        }
    }

    /// Makes the checks that the engine cannot: that each buffer has the right shape, and that the packed bytes do not
    /// overlap the items. Both memories must outlive the result.
    #[inline]
    pub fn check(&self, source: &Memory, target: &Memory) -> PyResult<CheckedTransfer<'a>> {
        let Self { layout, offset, .. } = *self;
        let committed = layout.datatype.committed()?;
        let count = if self.indices.is_some() {
            layout.items_in(if let Operation::Pack = self.operation { source } else { target })?
        } else {
            layout.count
        };
        let packed_items = self.indices.map_or(count, |list| list.len);
        let converter = self.external32.then(|| committed.external32()).transpose().or_raise()?;
        let size = converter
            .as_ref()
            .map_or_else(|| committed.packed_size(packed_items), |to| to.packed_size(packed_items))
            .or_raise()?;
        let bytes_moved = |items: Region, packed: Region| {
            let bytes = if offset.is_some() { packed.len() } else { size };
            if items.overlaps(committed.reach(count).or_raise()?, packed, bytes.min(packed.len())) {
                return Err(Error::new_err(
                    "the packed bytes lie among the items; use a separate buffer for them",
                ));
            }
            Ok(bytes)
        };
        let order =
            |memory: &Memory| memory.number.map_or(Architecture::NATIVE.byte_order, Number::byte_order);
        let orders = [order(source), order(target)];
        let (operation, source, target, bytes) = match self.operation {
            Operation::Pack => {
                let (items, packed) = (layout.region_in(source)?, target.bytes()?);
                (Operation::Pack, items, packed, bytes_moved(items, packed)?)
            }
            Operation::Unpack(op) => {
                let (items, packed) = (layout.region_in(target)?, source.bytes()?);
                (Operation::Unpack(op), packed, items, bytes_moved(items, packed)?)
            }
            // The engine checks a copy for overlap itself.
            Operation::Copy(op, to) => {
                let operation = Operation::Copy(op, (to.datatype.committed()?, to.count));
                (operation, layout.region_in(source)?, to.region_in(target)?, size)
            }
            Operation::Cast(to) => {
                let operation = Operation::Cast((to.datatype.committed()?, to.count));
                (operation, layout.region_in(source)?, to.region_in(target)?, size)
            }
        };
        if self
            .indices
            .is_some_and(|list| target.overlaps(0..target.len() as i64, list.bytes, list.bytes.len()))
        {
            return Err(Error::new_err("the indices lie in the buffer that is written; pass a copy of them"));
        }
        let indices = self.indices.map(|list| &list.indices);
        Ok(CheckedTransfer {
            committed,
            converter,
            count,
            operation,
            offset,
            indices,
            orders,
            source,
            target,
            bytes,
        })
    }
}

impl<'a> CheckedTransfer<'a> {
    #[inline]
    fn run_on_cpu(&self) -> stridepack::Result<()> {
        use Operation::{Cast, Copy, Pack, Unpack};
        let Self { committed, count, .. } = *self;
        let (from, to) = (self.source.source(), self.target.target());
        // No method takes both `op` and `external32`, so a converter only ever replaces.
        match (self.operation, &self.converter, self.offset) {
            (Pack, ..) if let Some(&indices) = self.indices => {
                committed.pack_at(count, from, indices, to).map(drop)
            }
            (Unpack(op), ..) if let Some(&indices) = self.indices => {
                committed.accumulate_at(op, count, from, indices, to).map(drop)
            }
            (Cast((to_type, to_count)), ..) => {
                committed.cast_in_orders(self.orders, count, from, to_type, to_count, to).map(drop)
            }
            (Pack, None, None) => committed.pack(count, from, to).map(drop),
            (Pack, None, Some(offset)) => committed.pack_range(count, from, offset, to),
            (Pack, Some(converter), None) => converter.pack(count, from, to).map(drop),
            (Pack, Some(converter), Some(offset)) => converter.pack_range(count, from, offset, to),
            (Unpack(Op::Replace), None, None) => committed.unpack(count, from, to).map(drop),
            (Unpack(op), None, None) => committed.accumulate(op, count, from, to).map(drop),
            (Unpack(op), None, Some(offset)) => committed.accumulate_range(op, count, offset, from, to),
            (Unpack(_), Some(converter), None) => converter.unpack(count, from, to).map(drop),
            (Unpack(_), Some(converter), Some(offset)) => converter.unpack_range(count, offset, from, to),
            (Copy(op, (to_type, to_count)), ..) => {
                committed.accumulate_copy(op, count, from, to_type, to_count, to).map(drop)
            }
        }
    }

    fn run_on_gpu(&self, py: Python<'_>, stream: gpu::Stream) -> PyResult<()> {
        let Operation::Copy(Op::Replace, (to_type, to_count)) = self.operation else {
            return crate::gpu::launch(py, stream, &[self.gpu_region()?]);
        };
        let Self { committed, count, .. } = *self;
        let (from, to) = (self.source.gpu_source(), self.target.gpu_target());
        // SAFETY: as in `gpu::launch`.
        py.detach(|| unsafe { stream.copy(committed, count, from, to_type, to_count, to) }).or_raise()
    }

    /// A pack or an unpack, as one region of a GPU launch.
    pub fn gpu_region(&self) -> PyResult<gpu::Region<'a>> {
        let (from, to) = (self.source.gpu_source(), self.target.gpu_target());
        let region = match self.operation {
            _ if self.converter.is_some() => {
                return Err(Error::new_err("external32 is not supported on a GPU; do it on the CPU"));
            }
            Operation::Copy(..) | Operation::Cast(_) => {
                return Err(Error::new_err("a copy on a GPU can only replace; pack, and then accumulate"));
            }
            Operation::Pack => gpu::Region::pack(self.committed, self.count, from, to),
            Operation::Unpack(op) => gpu::Region::accumulate(self.committed, op, self.count, from, to),
        };
        Ok(self.offset.map_or(region, |offset| region.range_from(offset)))
    }
}
