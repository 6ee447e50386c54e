//! `stridepack._core`, the extension module. The package in `python/` adds the code that deals with other Python
//! libraries.

mod allocation;
mod array_layout;
mod arrays;
mod batch;
mod buffer;
mod constructors;
mod datatype;
mod dlpack;
mod element;
mod error;
mod exchange;
mod foreign;
mod gil;
mod gpu;
mod index_list;
mod methods;
mod missing;
mod mpi4py;
mod ndarray;
mod reader;
mod scale;
mod transfer;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

use crate::error::OrRaise;

/// Runs the `stridepack` command, and gives its exit status.
#[pyfunction]
fn main(py: Python<'_>, words: Vec<OsString>, install_dir: PathBuf) -> u8 {
    py.detach(|| stridepack_cli::main(words, &[&install_dir]))
}

/// Sets the maximum number of threads for one large call, for the whole process. Overrides `STRIDEPACK_THREADS`.
#[pyfunction]
fn set_threads(threads: usize) -> PyResult<()> {
    stridepack::set_threads(threads).or_raise()
}

/// Runs before each `os.fork`, and initialises the statics that PyO3 and rust-numpy set up at first use. A thread lets
/// go of the GIL while it initialises one, so a child forked at that moment would wait on it for ever.
#[pyfunction]
fn before_fork(py: Python<'_>) -> PyResult<()> {
    let none = py.None().into_bound(py);
    foreign::has_array_protocol(&none);
    // A NumPy that is still being imported has no `ndarray` yet, and its C interface cannot be loaded.
    let numpy = py.import("sys")?.getattr("modules")?.call_method1("get", ("numpy",))?;
    if numpy.is_none() || numpy.hasattr("ndarray")? {
        ndarray::as_array(&none);
    }
    if numpy.hasattr("ndarray")? {
        numpy::PyArrayDescrMethods::itemsize(&numpy::dtype::<u8>(py));
        arrays::take_flags(py);
    }
    Ok(())
}

#[pymodule]
mod _core {
    use pyo3::prelude::*;
    use pyo3::types::IntoPyDict;

    #[pymodule_export]
    use super::arrays::{
        add_rows, copy_array, copy_masked, copy_on_gpu, copy_side_by_side, fill_fields, stack_last,
        take_rows, to_contiguous,
    };
    #[pymodule_export]
    use super::batch::Batch;
    #[pymodule_export]
    use super::constructors::{
        contiguous, darray, dup, hindexed, hindexed_block, hvector, indexed, indexed_block, resized, restore,
        strided, structure, subarray, vector, view_of,
    };
    #[pymodule_export]
    use super::datatype::Type;
    #[pymodule_export]
    use super::dlpack::gpu_number;
    #[pymodule_export]
    use super::element::element;
    #[pymodule_export]
    use super::error::Error;
    #[pymodule_export]
    use super::exchange::{PythonPlan, SharedMemory};
    #[pymodule_export]
    use super::foreign::{ForeignMemory, is_foreign};
    #[pymodule_export]
    use super::gpu::device_of;
    #[pymodule_export]
    use super::mpi4py::build_mpi4py;
    #[pymodule_export]
    use super::reader::{Reader, read_foreign};
    #[pymodule_export]
    use super::scale::scale_array;
    #[pymodule_export]
    use super::{main, set_threads};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let hooks = [("before", wrap_pyfunction!(super::before_fork, module)?)].into_py_dict(module.py())?;
        module.py().import("os")?.call_method("register_at_fork", (), Some(&hooks))?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
