//! Passes the engine's MPI constructor calls to `stridepack._mpi4py`, which makes them with mpi4py.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView};
use stridepack::internal::{MpiArgument, MpiLibrary, build_mpi_datatype};
use stridepack::{Combiner, Distribution, Order, Predefined};

use crate::datatype::Type;

/// Builds a type through `calls`, a `_mpi4py._Calls`. The result belongs to `calls`, and is not committed.
#[pyfunction]
pub fn build_mpi4py<'py>(datatype: &Type, calls: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    build_mpi_datatype(&datatype.datatype, &mut Mpi4py { module: calls.py().import("mpi4py.MPI")?, calls })
}

struct Mpi4py<'py> {
    module: Bound<'py, PyModule>,
    calls: Bound<'py, PyAny>,
}

impl<'py> Mpi4py<'py> {
    fn argument(&self, argument: &MpiArgument) -> PyResult<Bound<'py, PyAny>> {
        let py = self.module.py();
        let constant = |name: &str| self.module.getattr(name);
        let distribution = |distribution: &Distribution| match distribution {
            Distribution::Block => constant("DISTRIBUTE_BLOCK"),
            Distribution::Cyclic => constant("DISTRIBUTE_CYCLIC"),
            _ => constant("DISTRIBUTE_NONE"),
        };
        let block_size = |&size: &i64| {
            if size < 0 { constant("DISTRIBUTE_DFLT_DARG") } else { size.into_bound_py_any(py) }
        };
        match argument {
            MpiArgument::Integer(integer) => integer.into_bound_py_any(py),
            MpiArgument::List(list) => {
                // Python builds the integers from raw bytes, so that running out of memory raises `MemoryError` and
                // does not abort.
                let bytes = PyBytes::new_with(py, size_of_val(*list), |bytes| {
                    bytes
                        .as_chunks_mut()
                        .0
                        .iter_mut()
                        .zip(*list)
                        .for_each(|(to, from)| *to = from.to_ne_bytes());
                    Ok(())
                })?;
                PyMemoryView::from(&bytes)?.call_method1("cast", ("q",))?.call_method0("tolist")
            }
            MpiArgument::Order(order) => {
                constant(if *order == Order::C { "ORDER_C" } else { "ORDER_FORTRAN" })
            }
            MpiArgument::Distributions(list) => {
                list.iter().map(distribution).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
            }
            MpiArgument::BlockSizes(list) => {
                list.iter().map(block_size).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
            }
        }
    }
}

impl<'py> MpiLibrary for Mpi4py<'py> {
    type Handle = Bound<'py, PyAny>;
    type Error = PyErr;

    fn predefined(&mut self, element: Predefined) -> PyResult<Option<Self::Handle>> {
        let found = self.calls.call_method1("predefined", (element.mpi_name(), element.size()))?;
        Ok(Some(found).filter(|found| !found.is_none()))
    }

    fn construct(
        &mut self,
        combiner: Combiner,
        arguments: &[MpiArgument],
        types: &[Self::Handle],
    ) -> PyResult<Self::Handle> {
        let method = match combiner {
            Combiner::Dup => "Dup".into(),
            Combiner::IndexedBlock => "Create_indexed_block".into(),
            Combiner::HindexedBlock => "Create_hindexed_block".into(),
            _ => format!("Create_{}", format!("{combiner:?}").to_lowercase()),
        };
        let arguments = arguments.iter().map(|each| self.argument(each)).collect::<PyResult<Vec<_>>>()?;
        self.calls.call_method1("construct", (method, arguments, types))
    }

    fn bounds(&mut self, handle: &Self::Handle) -> PyResult<(i64, i64)> {
        handle.call_method0("Get_extent")?.extract()
    }
}
