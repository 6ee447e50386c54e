//! The `Datatype` class. Its Python methods are in `methods.rs`.

use once_cell::race::OnceBox;
use pyo3::prelude::*;
use stridepack::{Committed, Datatype};

use crate::array_layout::ArrayLayout;
use crate::error::OrRaise;

/// The layout of some data in a buffer, like an MPI datatype. `Datatype(notation)` parses one. It is immutable. Reuse
/// this object: its compiled code is cached in it.
#[pyclass(name = "Datatype", module = "stridepack", frozen)]
pub struct Type {
    pub datatype: Datatype,
    /// For a type from `from_array`, the layout that a buffer must have.
    pub view: Option<ArrayLayout>,
    committed: OnceBox<Committed>,
}

impl Type {
    pub fn of(datatype: stridepack::Result<Datatype>, view: Option<ArrayLayout>) -> PyResult<Self> {
        Ok(Self { datatype: datatype.or_raise()?, view, committed: OnceBox::new() })
    }

    #[inline]
    pub fn committed(&self) -> PyResult<&Committed> {
        self.committed.get_or_try_init(|| self.datatype.commit().map(Box::new)).or_raise()
    }

    pub fn packed_bytes(&self, count: usize, external32: bool) -> PyResult<usize> {
        let committed = self.committed()?;
        if external32 {
            committed.external32().and_then(|to| to.packed_size(count))
        } else {
            committed.packed_size(count)
        }
        .or_raise()
    }
}
