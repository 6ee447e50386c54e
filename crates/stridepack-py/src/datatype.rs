//! The `Datatype` class.

use std::ops::ControlFlow;
use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use stridepack::{Committed, Datatype, Op};

use crate::buffer::{Memory, View};
use crate::error::OrRaise;
use crate::transfer::{Items, op_named};

type Object<'py> = Bound<'py, PyAny>;

/// Gives a method its GPU stream, if any, or leaves it with its result. See [`crate::gpu::place`].
macro_rules! place {
    ($this:ident.$method:ident($($array:ident),*; $($other:ident),*), $stream:ident) => {{
        let arrays = [$((stringify!($array), $array.into())),*];
        let others = || ($((stringify!($other), $other)),*).into_pyobject($this.py());
        match crate::gpu::place($this, stringify!($method), arrays, $stream, others)? {
            ControlFlow::Continue(stream) => stream,
            ControlFlow::Break(result) => return Ok(result),
        }
    }};
}

/// Where some data lies in a buffer. `Datatype(notation)` parses one. It is immutable, and keeps its kernels.
#[pyclass(name = "Datatype", module = "stridepack", frozen)]
pub struct Type {
    pub datatype: Datatype,
    /// The strided buffers that it may be used on.
    pub view: Option<View>,
    committed: OnceLock<Committed>,
}

impl Type {
    pub fn of(datatype: stridepack::Result<Datatype>, view: Option<View>) -> PyResult<Self> {
        Ok(Self { datatype: datatype.or_raise()?, view, committed: OnceLock::new() })
    }

    #[inline]
    pub fn committed(&self) -> PyResult<&Committed> {
        match self.committed.get() {
            Some(committed) => Ok(committed),
            None => {
                self.datatype.commit().or_raise().map(|committed| self.committed.get_or_init(|| committed))
            }
        }
    }
}

#[pymethods]
#[allow(clippy::too_many_arguments, reason = "most are Python's keywords")]
impl Type {
    #[new]
    fn new(notation: &str) -> PyResult<Self> {
        Self::of(Datatype::parse(notation), None)
    }

    /// The bytes of data in one item.
    #[getter]
    fn size(&self) -> u64 {
        self.datatype.size()
    }

    /// The bytes from one item to the next.
    #[getter]
    fn extent(&self) -> i64 {
        self.datatype.extent()
    }

    /// The lower bound.
    #[getter]
    fn lb(&self) -> i64 {
        self.datatype.lb()
    }

    /// The displacement of the lowest byte of data.
    #[getter]
    fn true_lb(&self) -> i64 {
        self.datatype.true_lb()
    }

    /// The bytes from the lowest byte of data to just past the highest.
    #[getter]
    fn true_extent(&self) -> i64 {
        self.datatype.true_extent()
    }

    /// The number of basic elements in one item.
    #[getter]
    fn elements(&self) -> u64 {
        self.datatype.elements()
    }

    /// The bytes that `count` items pack to.
    #[pyo3(signature = (count=1, *, external32=false))]
    fn packed_size(&self, count: usize, external32: bool) -> PyResult<usize> {
        let committed = self.committed()?;
        if external32 {
            committed.external32().and_then(|to| to.packed_size(count))
        } else {
            committed.packed_size(count)
        }
        .or_raise()
    }

    /// Gathers `count` items into the start of `out`, or into a new `bytearray`, and returns that.
    #[pyo3(signature = (buffer, count=1, *, out=None, origin=0, external32=false, stream=None))]
    fn pack<'py>(
        this: &Bound<'py, Self>,
        buffer: &Object<'py>,
        count: usize,
        out: Option<&Object<'py>>,
        origin: i64,
        external32: bool,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let stream = place!(this.pack(buffer, out; count, origin, external32), stream);
        let memory = Memory::of(buffer, "buffer")?;
        let items = Items::new(this.get(), &memory, count, origin, external32)?.on(stream);
        let Some(out) = out else { return items.pack_to_new(this.py()) };
        items.pack(this.py(), Memory::of(out, "out")?.writable()?.bytes()?, None).map(|()| out.clone())
    }

    /// Scatters `count` items from the start of `packed` into `buffer`, whose other bytes are left alone.
    #[pyo3(signature = (packed, buffer, count=1, *, origin=0, external32=false, stream=None))]
    fn unpack<'py>(
        this: &Bound<'py, Self>,
        packed: &Object<'py>,
        buffer: &Object<'py>,
        count: usize,
        origin: i64,
        external32: bool,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let stream = place!(this.unpack(packed, buffer; count, origin, external32), stream);
        let (packed, memory) = (Memory::of(packed, "packed")?, Memory::of(buffer, "buffer")?.writable()?);
        let items = Items::new(this.get(), &memory, count, origin, external32)?.on(stream);
        items
            .unpack(this.py(), Op::Replace, packed.bytes()?, None)
            .map(|()| this.py().None().into_bound(this.py()))
    }

    /// Fills `out` with the packed stream from byte `offset` on, and returns it.
    #[pyo3(signature = (buffer, offset, count=1, *, out, origin=0, external32=false, stream=None))]
    fn pack_range<'py>(
        this: &Bound<'py, Self>,
        buffer: &Object<'py>,
        offset: usize,
        count: usize,
        out: &Object<'py>,
        origin: i64,
        external32: bool,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let stream = place!(this.pack_range(buffer, out; offset, count, origin, external32), stream);
        let (memory, packed) = (Memory::of(buffer, "buffer")?, Memory::of(out, "out")?.writable()?);
        let items = Items::new(this.get(), &memory, count, origin, external32)?.on(stream);
        items.pack(this.py(), packed.bytes()?, Some(offset)).map(|()| out.clone())
    }

    /// Scatters all of `packed`, which is the stream from byte `offset` on.
    #[pyo3(signature = (packed, buffer, offset, count=1, *, origin=0, external32=false, stream=None))]
    fn unpack_range<'py>(
        this: &Bound<'py, Self>,
        packed: &Object<'py>,
        buffer: &Object<'py>,
        offset: usize,
        count: usize,
        origin: i64,
        external32: bool,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let stream = place!(this.unpack_range(packed, buffer; offset, count, origin, external32), stream);
        let (packed, memory) = (Memory::of(packed, "packed")?, Memory::of(buffer, "buffer")?.writable()?);
        let items = Items::new(this.get(), &memory, count, origin, external32)?.on(stream);
        items
            .unpack(this.py(), Op::Replace, packed.bytes()?, Some(offset))
            .map(|()| this.py().None().into_bound(this.py()))
    }

    /// As `unpack`, or with an `offset` as `unpack_range`, but combines each element with the one in `buffer`.
    #[pyo3(signature = (packed, buffer, count=1, *, op="sum", offset=None, origin=0, stream=None))]
    fn accumulate<'py>(
        this: &Bound<'py, Self>,
        packed: &Object<'py>,
        buffer: &Object<'py>,
        count: usize,
        op: &str,
        offset: Option<usize>,
        origin: i64,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let stream = place!(this.accumulate(packed, buffer; count, op, offset, origin), stream);
        let (packed, memory) = (Memory::of(packed, "packed")?, Memory::of(buffer, "buffer")?.writable()?);
        let items = Items::new(this.get(), &memory, count, origin, false)?.on(stream);
        items
            .unpack(this.py(), op_named(op)?, packed.bytes()?, offset)
            .map(|()| this.py().None().into_bound(this.py()))
    }

    /// Copies `count` items straight into those of `out`, whose type and count are the same unless given.
    #[pyo3(signature = (buffer, count=1, *, out, out_type=None, out_count=None, op="replace", origin=0, out_origin=0, stream=None))]
    fn copy<'py>(
        this: &Bound<'py, Self>,
        buffer: &Object<'py>,
        count: usize,
        out: &Object<'py>,
        out_type: Option<&Bound<'py, Self>>,
        out_count: Option<usize>,
        op: &str,
        origin: i64,
        out_origin: i64,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let stream =
            place!(this.copy(buffer, out; count, out_type, out_count, op, origin, out_origin), stream);
        let (source, target) = (Memory::of(buffer, "buffer")?, Memory::of(out, "out")?.writable()?);
        let to = Items::new(
            out_type.unwrap_or(this).get(),
            &target,
            out_count.unwrap_or(count),
            out_origin,
            false,
        )?;
        let from = Items::new(this.get(), &source, count, origin, false)?.on(stream);
        from.copy_to(this.py(), op_named(op)?, &to).map(|()| out.clone())
    }

    /// The displacement and length of each contiguous piece of `count` items, in packed order: the first `limit`.
    #[pyo3(signature = (count=1, *, limit=1_000_000))]
    fn segments(&self, count: usize, limit: usize) -> PyResult<Vec<(i64, usize)>> {
        Ok(self
            .committed()?
            .segments(count, 0)
            .or_raise()?
            .take(limit)
            .map(|each| (each.displacement, each.len))
            .collect())
    }

    /// A new, committed mpi4py datatype with the same type map and bounds. Free it as any other.
    fn to_mpi4py<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        this.py().import("stridepack._mpi4py")?.call_method1("to_mpi4py", (this,))
    }

    /// The constructor's name, its integers and its types; for a predefined type, its name in MPI.
    fn _contents(&self) -> PyResult<(String, Vec<i64>, Vec<Self>)> {
        let contents = self.datatype.contents();
        let name = self
            .datatype
            .as_predefined()
            .map_or_else(|| format!("{:?}", contents.combiner), |each| each.mpi_name().into());
        Ok((
            name,
            contents.integers,
            contents.types.iter().map(|each| Self::of(Ok(each.clone()), None)).collect::<PyResult<_>>()?,
        ))
    }

    fn _repr_svg_<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        this.py().import("stridepack._drawing")?.call_method1("draw", (this,))
    }

    fn __str__(&self) -> String {
        self.datatype.to_string()
    }

    fn __repr__(&self) -> String {
        format!("Datatype('{:.8}')", self.datatype)
    }

    fn __eq__(&self, other: &Object) -> bool {
        other
            .cast::<Self>()
            .is_ok_and(|other| self.datatype.description() == other.get().datatype.description())
    }

    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        PyBytes::new(py, self.datatype.description()).hash()
    }

    /// The packed description is versioned, so every later release reads it.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Object<'py>, Bound<'py, PyTuple>)> {
        let arguments =
            (PyBytes::new(py, self.datatype.description()), self.view.clone()).into_pyobject(py)?;
        Ok((py.import("stridepack._core")?.getattr("restore")?, arguments))
    }
}
