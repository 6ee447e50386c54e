//! The committed types of the shapes that were seen last, so that their compiled code is found again.

use std::sync::Arc;

use foldhash::HashMap;
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::prelude::*;
use smallvec::SmallVec;
use stridepack::internal::ForkSafeMutex;
use stridepack::{Committed, Datatype, Predefined};

use crate::datatype::Type;
use crate::error::OrRaise;

const MAX_CACHED_SHAPES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Elements {
    /// Those of the source and of the target.
    Numbers([Predefined; 2]),
    Bytes(usize),
    /// The fields of a structured dtype, given by its address. The cache's entry keeps it alive.
    Fields(usize),
}

impl Elements {
    /// For a copy between arrays of this dtype. If one is a view, the gaps between its fields may hold other fields of
    /// its base.
    pub fn copied(dtype: &Bound<PyArrayDescr>) -> Self {
        // A numeric dtype may have fields too, but they are only views of its bytes.
        let is_record = dtype.has_fields() && dtype.kind() == b'V';
        if is_record { Self::Fields(dtype.as_ptr().addr()) } else { Self::Bytes(dtype.itemsize()) }
    }
}

/// An axis's length, and its stride in the source and in the target.
pub type Axis = (i64, [i64; 2]);

/// Everything that the types of a source and a target depend on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    pub elements: Elements,
    /// Those of one item, outermost first.
    pub axes: SmallVec<[Axis; 4]>,
    /// From one item to the next, on each side.
    pub extents: [i64; 2],
}

/// The source's type and the target's.
pub type TypePair = Arc<[Committed; 2]>;

/// The types are `None` for a shape that has been seen only once.
type Entry = (Option<TypePair>, Py<PyArrayDescr>);

static CACHE: ForkSafeMutex<Option<HashMap<Shape, Entry>>> = ForkSafeMutex::new(None);

impl Shape {
    pub fn types(self, dtype: &Bound<PyArrayDescr>) -> PyResult<TypePair> {
        Ok(self.types_if_worthwhile(dtype, true)?.expect("they were to be built"))
    }

    /// Unless `builds_at_once`, a shape gets its types only when it is seen a second time.
    #[inline]
    pub fn types_if_worthwhile(
        self,
        dtype: &Bound<PyArrayDescr>,
        builds_at_once: bool,
    ) -> PyResult<Option<TypePair>> {
        let seen = CACHE.lock().get_or_insert_default().get(&self).map(|(types, _)| types.clone());
        let types = match seen {
            Some(Some(types)) => return Ok(Some(types)),
            None if !builds_at_once => None,
            _ => Some(self.build(dtype)?),
        };
        // Dropping a dtype may run Python, so nothing is dropped under the lock.
        let mut guard = CACHE.lock();
        let table = guard.get_or_insert_default();
        let _evicted = (table.len() >= MAX_CACHED_SHAPES).then(|| std::mem::take(table));
        let _replaced = table.insert(self, (types.clone(), dtype.clone().unbind()));
        drop(guard);
        Ok(types)
    }

    #[cold]
    fn build(&self, dtype: &Bound<PyArrayDescr>) -> PyResult<TypePair> {
        let elements = match self.elements {
            Elements::Numbers(numbers) => numbers.map(Datatype::from),
            Elements::Bytes(size) => {
                std::array::repeat(Datatype::contiguous(size as i64, Predefined::Byte).or_raise()?)
            }
            Elements::Fields(_) => {
                let record = dtype.py().import("stridepack._numpy")?.call_method1("from_dtype", (dtype,))?;
                std::array::repeat(record.cast::<Type>()?.get().datatype.clone())
            }
        };
        let commit = |side: usize| {
            let axes: Vec<_> = self.axes.iter().map(|&(length, strides)| (length, strides[side])).collect();
            Datatype::resized(0, self.extents[side], Datatype::strided(&axes, &elements[side])?)?.commit()
        };
        Ok(Arc::new([commit(0).or_raise()?, commit(1).or_raise()?]))
    }
}
