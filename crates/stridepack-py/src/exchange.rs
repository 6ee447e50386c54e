//! The planned exchange. `stridepack._exchange` wraps it, and passes in NumPy arrays and raw `MPI_Comm` handles.

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use stridepack::Op;
use stridepack_exchange::ErrorKind;
use stridepack_exchange::internal::{Array, Communicator, Flow, Handle, Placed, Plan, SharedBytes};

use crate::buffer::Memory;
use crate::error::Error;
use crate::transfer::op_named;

type Object<'py> = Bound<'py, PyAny>;

fn raised(error: stridepack_exchange::Error) -> PyErr {
    match error.kind() {
        ErrorKind::Memory => PyMemoryError::new_err(error.to_string()),
        _ => Error::new_err(error.to_string()),
    }
}

/// Converts a local argument error for the collective call, which raises it on every rank so that none hangs.
fn for_all_ranks(py: Python<'_>, error: &PyErr) -> stridepack_exchange::Error {
    ErrorKind::Argument.because(error.value(py).to_string())
}

/// The memory of a plan's arrays: one for each halo, or else (`has`, `wants`) pairs. Those that `flow` writes must be
/// writable.
fn memories<'a, 'py>(arrays: &'a [Object<'py>], is_halo: bool, flow: Flow) -> PyResult<Vec<Memory<'a, 'py>>> {
    let memory = |(index, array)| {
        let is_wanted = index % 2 == 1;
        let memory = Memory::of(
            array,
            if is_halo {
                "array"
            } else if is_wanted {
                "wants"
            } else {
                "has"
            },
        )?;
        if memory.is_subclass {
            return Err(Error::new_err(
                "an array's mask or unit would not be exchanged; pass its `numpy.asarray`",
            ));
        }
        if is_halo || is_wanted == (flow == Flow::Forwards) { memory.writable() } else { Ok(memory) }
    };
    arrays.iter().enumerate().map(memory).collect()
}

/// An exchange plan. It keeps the arrays of a run alive until the run has ended.
#[pyclass(name = "Plan", module = "stridepack._core")]
pub struct PythonPlan {
    plan: Plan,
    is_halo: bool,
    in_use: Vec<Py<PyAny>>,
}

#[pymethods]
impl PythonPlan {
    /// `describe()` returns the periods, the arrays, and for each array its lists: a halo's starts and ghosts, or a
    /// part's starts, blocks and grid. It is a callback so that an exception on one rank can be raised on all of them.
    #[new]
    fn new(comm: usize, is_halo: bool, describe: &Object) -> PyResult<Self> {
        type Description<'py> = (Vec<i64>, Vec<Object<'py>>, Vec<[Vec<i64>; 3]>);
        let py = describe.py();
        let description: PyResult<Description> = describe.call0().and_then(|it| it.extract());
        let with_memories = description.as_ref().map_err(|error| for_all_ranks(py, error)).and_then(
            |(periods, arrays, lists)| {
                Ok((
                    periods,
                    memories(arrays, is_halo, Flow::Forwards).map_err(|error| for_all_ranks(py, &error))?,
                    lists,
                ))
            },
        );
        let arrays = with_memories.as_ref().map_err(Clone::clone).map(|(periods, memories, lists)| {
            let parts = memories.iter().zip(*lists);
            if is_halo {
                let halos = parts.map(|(memory, [starts, ghosts, _])| Array::Halo {
                    view: memory.view(),
                    starts,
                    ghosts,
                    periods,
                });
                return halos.collect::<Vec<_>>();
            }
            let parts = parts.map(|(memory, [starts, blocks, grid])| Placed {
                blocks,
                grid,
                ..Placed::new(memory.view(), starts)
            });
            parts
                .collect::<Vec<_>>()
                .as_chunks()
                .0
                .iter()
                .map(|&[has, wants]| Array::Parts { has, wants, periods })
                .collect()
        });
        // SAFETY: `_exchange._handle` took `comm` from an mpi4py communicator, so it is a real `MPI_Comm`.
        let plan = py.detach(|| unsafe {
            Plan::new(Communicator::C(Handle(comm)), arrays.as_deref().map_err(Clone::clone), false)
        });
        Ok(Self { plan: plan.map_err(raised)?, is_halo, in_use: Vec::new() })
    }

    /// Starts a run, and completes it too if `waits`. `backwards` names the reduction of a backward run.
    fn start(
        &mut self,
        py: Python<'_>,
        arrays: Vec<Object>,
        backwards: Option<&str>,
        waits: bool,
    ) -> PyResult<()> {
        let (flow, op) = backwards.map_or(Ok((Flow::Forwards, Op::Replace)), |name| {
            op_named(name).map(|op| (Flow::Backwards, op))
        })?;
        let memories = memories(&arrays, self.is_halo, flow)?;
        if op != Op::Replace && memories.iter().any(|memory| memory.held.has_times()) {
            return Err(Error::new_err(
                "times may be NaT, which would be taken for a number; view them as `int64`",
            ));
        }
        let plan = &mut self.plan;
        plan.set_arrays(&memories.iter().map(Memory::view).collect::<Vec<_>>()).map_err(raised)?;
        self.in_use = arrays.iter().map(|array| array.clone().unbind()).collect();
        // SAFETY: the arrays are held until the run has ended, and those that it writes are writable. Like NumPy, we leave
        // it to the program not to change them meanwhile.
        py.detach(|| unsafe { if waits { plan.run(flow, op) } else { plan.start(flow, op) } })
            .map_err(raised)?;
        if waits {
            self.in_use.clear();
        }
        Ok(())
    }

    fn wait(&mut self, py: Python<'_>) -> PyResult<()> {
        let plan = &mut self.plan;
        // SAFETY: `in_use` keeps the arrays of any run in progress alive.
        py.detach(|| unsafe { plan.wait() }).map(|()| self.in_use.clear()).map_err(raised)
    }

    fn __str__(&self) -> String {
        self.plan.to_string()
    }
}

impl Drop for PythonPlan {
    fn drop(&mut self) {
        // SAFETY: `in_use` keeps the arrays of any run in progress alive.
        _ = unsafe { self.plan.wait() };
    }
}

/// Zeroed memory that the node's other ranks can read.
#[pyclass(frozen, module = "stridepack._core")]
pub struct SharedMemory(SharedBytes);

#[pymethods]
impl SharedMemory {
    /// `measure()` returns the size in bytes. It is a callback so that an exception on one rank can be raised on all.
    #[new]
    fn new(comm: usize, measure: &Object) -> PyResult<Self> {
        let py = measure.py();
        let len = measure.call0().and_then(|len| len.extract()).map_err(|error| for_all_ranks(py, &error));
        // SAFETY: `_exchange._handle` took `comm` from an mpi4py communicator, so it is a real `MPI_Comm`.
        py.detach(|| unsafe { SharedBytes::new(Communicator::C(Handle(comm)), len) })
            .map(Self)
            .map_err(raised)
    }

    #[getter]
    fn address(&self) -> usize {
        self.0.start().expose_provenance()
    }
}
