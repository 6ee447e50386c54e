//! The Python methods of the `Datatype` class.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyList, PySequence, PyString, PyTuple};
use stridepack::internal::Action;
use stridepack::{Datatype, Op};

use crate::allocation::{new_bytes, new_string};
use crate::datatype::Type;
use crate::error::OrRaise;
use crate::index_list::IndexList;
use crate::transfer::{Operation, Transfer, op_named};

type Object<'py> = Bound<'py, PyAny>;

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
        self.packed_bytes(count, external32)
    }

    /// Gathers `count` items from `buffer` into the start of `out`, and returns `out`. Without `out`, returns a new
    /// `bytearray`.
    #[pyo3(signature = (buffer, count=None, *, out=None, origin=0, external32=false, stream=None))]
    fn pack<'py>(
        &self,
        buffer: &Object<'py>,
        count: Option<usize>,
        out: Option<&Object<'py>>,
        origin: i64,
        external32: bool,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        Transfer { external32, ..Transfer::new(self.items(count, origin), Operation::Pack) }
            .run(buffer, out, stream)
    }

    /// Scatters `count` items from the start of `packed` into `buffer`, whose other bytes are left alone.
    #[pyo3(signature = (packed, buffer, count=None, *, origin=0, external32=false, stream=None))]
    fn unpack<'py>(
        &self,
        packed: &Object<'py>,
        buffer: &Object<'py>,
        count: Option<usize>,
        origin: i64,
        external32: bool,
        stream: Option<&Object<'py>>,
    ) -> PyResult<()> {
        let unpack = Transfer::new(self.items(count, origin), Operation::Unpack(Op::Replace));
        Transfer { external32, ..unpack }.run(packed, Some(buffer), stream).map(drop)
    }

    /// Fills `out` with the packed stream from byte `offset` on, and returns it.
    #[pyo3(signature = (buffer, offset, count=None, *, out, origin=0, external32=false, stream=None))]
    fn pack_range<'py>(
        &self,
        buffer: &Object<'py>,
        offset: usize,
        count: Option<usize>,
        out: &Object<'py>,
        origin: i64,
        external32: bool,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let pack = Transfer::new(self.items(count, origin), Operation::Pack);
        Transfer { offset: Some(offset), external32, ..pack }.run(buffer, Some(out), stream)
    }

    /// Scatters all of `packed` into `buffer`, taking it as the part of the packed stream that starts at byte `offset`.
    #[pyo3(signature = (packed, buffer, offset, count=None, *, origin=0, external32=false, stream=None))]
    fn unpack_range<'py>(
        &self,
        packed: &Object<'py>,
        buffer: &Object<'py>,
        offset: usize,
        count: Option<usize>,
        origin: i64,
        external32: bool,
        stream: Option<&Object<'py>>,
    ) -> PyResult<()> {
        let unpack = Transfer::new(self.items(count, origin), Operation::Unpack(Op::Replace));
        Transfer { offset: Some(offset), external32, ..unpack }.run(packed, Some(buffer), stream).map(drop)
    }

    /// Like `unpack`, but combines each element with the one in `buffer` by `op`. With `offset`, like `unpack_range`.
    #[pyo3(signature = (packed, buffer, count=None, *, op="sum", offset=None, origin=0, stream=None))]
    fn accumulate<'py>(
        &self,
        packed: &Object<'py>,
        buffer: &Object<'py>,
        count: Option<usize>,
        op: &str,
        offset: Option<usize>,
        origin: i64,
        stream: Option<&Object<'py>>,
    ) -> PyResult<()> {
        let accumulate = Transfer::new(self.items(count, origin), Operation::Unpack(op_named(op)?));
        Transfer { offset, ..accumulate }.run(packed, Some(buffer), stream).map(drop)
    }

    /// Copies `count` items from `buffer` straight into `out`, and returns `out`. `out_type` and `out_count` describe
    /// the target, and default to this type and `count`.
    #[pyo3(signature = (buffer, count=None, *, out, out_type=None, out_count=None, op="replace", origin=0, out_origin=0, stream=None))]
    fn copy<'py>(
        &self,
        buffer: &Object<'py>,
        count: Option<usize>,
        out: &Object<'py>,
        out_type: Option<&Bound<'py, Self>>,
        out_count: Option<usize>,
        op: &str,
        origin: i64,
        out_origin: i64,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let to = out_type.map_or(self, Bound::get).items(out_count, out_origin);
        Transfer::new(self.items(count, origin), Operation::Copy(Action::Combine(op_named(op)?), to)).run(
            buffer,
            Some(out),
            stream,
        )
    }

    /// Like `copy`, but converts each number to the kind that `out_type` holds. Without `out_count`, the target has as
    /// many items as the numbers need.
    #[pyo3(signature = (buffer, count=None, *, out, out_type, out_count=None, origin=0, out_origin=0, stream=None))]
    fn cast<'py>(
        &self,
        buffer: &Object<'py>,
        count: Option<usize>,
        out: &Object<'py>,
        out_type: &Self,
        out_count: Option<usize>,
        origin: i64,
        out_origin: i64,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let to = out_type.items(out_count, out_origin);
        Transfer::new(self.items(count, origin), Operation::Copy(Action::Cast, to)).run(
            buffer,
            Some(out),
            stream,
        )
    }

    /// Like `pack`, for the items that `indices` names. Item `i` lies `i` extents into `buffer`.
    #[pyo3(signature = (buffer, indices, *, out=None, origin=0, stream=None))]
    fn pack_at<'py>(
        &self,
        buffer: &Object<'py>,
        indices: &Object<'py>,
        out: Option<&Object<'py>>,
        origin: i64,
        stream: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let pack = Transfer::new(self.items(None, origin), Operation::Pack);
        IndexList::with(indices, |list| Transfer { indices: Some(list), ..pack }.run(buffer, out, stream))
    }

    /// The reverse of `pack_at`. If an index is repeated, the last item for it wins.
    #[pyo3(signature = (packed, buffer, indices, *, origin=0, stream=None))]
    fn unpack_at<'py>(
        &self,
        packed: &Object<'py>,
        buffer: &Object<'py>,
        indices: &Object<'py>,
        origin: i64,
        stream: Option<&Object<'py>>,
    ) -> PyResult<()> {
        self.accumulate_at(packed, buffer, indices, "replace", origin, stream)
    }

    /// Like `unpack_at`, but combines each element with the one in `buffer` by `op`, in the order of the indices.
    #[pyo3(signature = (packed, buffer, indices, *, op="sum", origin=0, stream=None))]
    fn accumulate_at<'py>(
        &self,
        packed: &Object<'py>,
        buffer: &Object<'py>,
        indices: &Object<'py>,
        op: &str,
        origin: i64,
        stream: Option<&Object<'py>>,
    ) -> PyResult<()> {
        let unpack = Transfer::new(self.items(None, origin), Operation::Unpack(op_named(op)?));
        IndexList::with(indices, |list| {
            Transfer { indices: Some(list), ..unpack }.run(packed, Some(buffer), stream)
        })
        .map(drop)
    }

    /// Lists the contiguous pieces of `count` items as `(displacement, length)`, in packed order. Stops after `limit`
    /// pieces.
    #[pyo3(signature = (count=1, *, limit=1_000_000))]
    fn segments<'py>(&self, py: Python<'py>, count: usize, limit: usize) -> PyResult<Bound<'py, PySequence>> {
        let committed = self.committed()?;
        let len = limit.min(committed.segment_count(count).or_raise()? as usize);
        // Python allocates the list and each tuple, so running out of memory is a `MemoryError`. The list is made at
        // its full length first, so that a hopeless request fails at once.
        let list = PyList::new(py, [py.None()])?.as_sequence().repeat(len)?;
        for (index, segment) in committed.segments(count, 0).or_raise()?.take(len).enumerate() {
            // SAFETY: the thread is attached, and the format names a `long long` and a `Py_ssize_t`.
            let pair = unsafe {
                let pair = ffi::Py_BuildValue(
                    c"(Ln)".as_ptr(),
                    segment.displacement,
                    segment.len as ffi::Py_ssize_t,
                );
                Bound::from_owned_ptr_or_err(py, pair)?
            };
            list.set_item(index, pair)?;
        }
        Ok(list)
    }

    /// A new, committed mpi4py datatype with the same type map and bounds. The caller must `Free` it.
    fn to_mpi4py<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        this.py().import("stridepack._mpi4py")?.call_method1("to_mpi4py", (this,))
    }

    fn _repr_svg_<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        this.py().import("stridepack._drawing")?.call_method1("draw", (this,))
    }

    fn __str__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        new_string(py, &self.datatype)
    }

    fn __repr__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        new_string(py, format_args!("Datatype('{:.8}')", self.datatype))
    }

    fn __eq__(&self, other: &Object) -> bool {
        other
            .cast::<Self>()
            .is_ok_and(|other| self.datatype.description() == other.get().datatype.description())
    }

    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        new_bytes(py, self.datatype.description())?.hash()
    }

    /// Pickles the type as its packed description, a versioned format that every later release reads.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Object<'py>, Bound<'py, PyTuple>)> {
        let arguments = (new_bytes(py, self.datatype.description())?, self.view.clone()).into_pyobject(py)?;
        Ok((py.import("stridepack._core")?.getattr("restore")?, arguments))
    }
}
