//! The calls between memory and packed bytes, with the checks that Python's buffers need.

use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;
use stridepack::{Committed, Converter, Op, gpu};

use crate::buffer::Memory;
use crate::datatype::Type;
use crate::error::{Error, OrRaise};
use crate::region::Region;

/// A smaller call takes less time than another thread could do anything with.
const DETACH_FROM: usize = 64 << 10;

/// Lets other threads run during a large call.
#[inline]
pub fn run<T: Send>(
    py: Python<'_>,
    bytes: usize,
    work: impl FnOnce() -> stridepack::Result<T> + Send,
) -> PyResult<T> {
    if bytes < DETACH_FROM { work() } else { py.detach(work) }.or_raise()
}

/// By MPI's names.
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

/// Some items in a buffer, and the form of their stream.
pub struct Items<'a> {
    committed: &'a Committed,
    converter: Option<Converter>,
    count: usize,
    memory: Region,
    size: usize,
    stream: Option<gpu::Stream>,
}

impl<'a> Items<'a> {
    #[inline]
    pub fn new(of: &'a Type, memory: &Memory, count: usize, origin: i64, external32: bool) -> PyResult<Self> {
        let committed = of.committed()?;
        let converter = external32.then(|| committed.external32()).transpose().or_raise()?;
        let size = converter
            .as_ref()
            .map_or_else(|| committed.packed_size(count), |to| to.packed_size(count))
            .or_raise()?;
        Ok(Self {
            committed,
            converter,
            count,
            memory: memory.items(of.view.as_ref(), count, origin)?,
            size,
            stream: None,
        })
    }

    /// The same, moved by a GPU if there is a stream.
    #[inline]
    pub fn on(self, stream: Option<gpu::Stream>) -> Self {
        Self { stream, ..self }
    }

    /// A pack, or with an operation an unpack.
    pub fn gpu_region(
        &self,
        op: Option<Op>,
        packed: Region,
        offset: Option<usize>,
    ) -> PyResult<gpu::Region<'a>> {
        if self.converter.is_some() {
            return Err(Error::new_err("external32 is not supported on a GPU; do it on the CPU"));
        }
        self.check_apart(packed, offset)?;
        let Self { committed, count, memory, .. } = *self;
        let region = match op {
            None => gpu::Region::pack(committed, count, memory.gpu_source(), packed.gpu_target()),
            Some(op) => {
                gpu::Region::accumulate(committed, op, count, packed.gpu_source(), memory.gpu_target())
            }
        };
        Ok(offset.map_or(region, |offset| region.range_from(offset)))
    }

    /// Gives the bytes that will move: those of a range, or of the whole stream.
    #[inline]
    fn check_apart(&self, packed: Region, offset: Option<usize>) -> PyResult<usize> {
        let len = if offset.is_some() { packed.len() } else { self.size };
        if self.memory.meets(self.committed.reach(self.count).or_raise()?, packed, len.min(packed.len())) {
            return Err(Error::new_err("the packed bytes lie among the items; use a buffer of their own"));
        }
        Ok(len)
    }

    /// With an `offset`, fills `packed` with that range of the stream.
    #[inline]
    pub fn pack(&self, py: Python<'_>, packed: Region, offset: Option<usize>) -> PyResult<()> {
        if let Some(stream) = self.stream {
            return crate::gpu::run(py, stream, &[self.gpu_region(None, packed, offset)?]);
        }
        let Self { committed, ref converter, count, memory, .. } = *self;
        run(py, self.check_apart(packed, offset)?, move || match (converter, offset) {
            (None, None) => committed.pack(count, memory.source(), packed.target()).map(drop),
            (None, Some(offset)) => committed.pack_range(count, memory.source(), offset, packed.target()),
            (Some(to), None) => to.pack(count, memory.source(), packed.target()).map(drop),
            (Some(to), Some(offset)) => to.pack_range(count, memory.source(), offset, packed.target()),
        })
    }

    pub fn pack_to_new<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        // A buffer that is too short is refused before a huge result is allocated for it.
        self.committed.pack_range(self.count, self.memory.source(), 0, &mut [0u8; 0]).or_raise()?;
        let len = self.size.try_into().map_err(|_| PyMemoryError::new_err(()))?;
        // SAFETY: the thread is attached. The new bytes are seen only if the pack has written them all.
        let (packed, start) = unsafe {
            let packed =
                Bound::from_owned_ptr_or_err(py, ffi::PyByteArray_FromStringAndSize(std::ptr::null(), len))?;
            let start = ffi::PyByteArray_AsString(packed.as_ptr());
            (packed, start)
        };
        self.pack(py, Region::new(start.cast(), self.size), None).map(|()| packed)
    }

    /// With an `offset`, all of `packed` is that range of the stream.
    #[inline]
    pub fn unpack(&self, py: Python<'_>, op: Op, packed: Region, offset: Option<usize>) -> PyResult<()> {
        if let Some(stream) = self.stream {
            return crate::gpu::run(py, stream, &[self.gpu_region(Some(op), packed, offset)?]);
        }
        let Self { committed, ref converter, count, memory, .. } = *self;
        run(py, self.check_apart(packed, offset)?, move || match (converter, offset) {
            (None, None) if op == Op::Replace => {
                committed.unpack(count, packed.source(), memory.target()).map(drop)
            }
            (None, None) => committed.accumulate(op, count, packed.source(), memory.target()).map(drop),
            (None, Some(offset)) => {
                committed.accumulate_range(op, count, offset, packed.source(), memory.target())
            }
            (Some(from), None) => from.unpack(count, packed.source(), memory.target()).map(drop),
            (Some(from), Some(offset)) => from.unpack_range(count, offset, packed.source(), memory.target()),
        })
    }

    pub fn copy_to(&self, py: Python<'_>, op: Op, to: &Items) -> PyResult<()> {
        let (from, count, source) = (self.committed, self.count, self.memory);
        let (to, to_count, target) = (to.committed, to.count, to.memory);
        if let Some(stream) = self.stream {
            if op != Op::Replace {
                return Err(Error::new_err("a copy on a GPU can only replace; pack, and then accumulate"));
            }
            let (source, target) = (source.gpu_source(), target.gpu_target());
            // SAFETY: as in `gpu::run`.
            return py
                .detach(|| unsafe { stream.copy(from, count, source, to, to_count, target) })
                .or_raise();
        }
        run(py, self.size, move || {
            from.accumulate_copy(op, count, source.source(), to, to_count, target.target()).map(drop)
        })
    }
}
