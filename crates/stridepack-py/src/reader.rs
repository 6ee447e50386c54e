//! Reads *foreign* arrays, those of libraries other than NumPy. `stridepack._foreign` makes a `Reader` per class.

use once_cell::race::OnceBox;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::foreign::{ForeignMemory, is_foreign};

/// The `stream` argument of `__dlpack__` that asks the producer not to synchronise.
pub const NO_STREAM: isize = -1;
const MAX_CACHED_CLASSES: usize = 256;

#[pyclass(frozen, module = "stridepack._core")]
pub struct Reader {
    /// `read(array, stream)` returns the array's [`ForeignMemory`]. `stream` is the one that will use it.
    read: Py<PyAny>,
    /// `current_stream(device)` returns the handle of the library's current stream on that GPU.
    pub current_stream: Option<Py<PyAny>>,
    /// `address_of(array)` returns the data pointer, for libraries in which it can change.
    address_of: Option<Py<PyAny>>,
    /// `note_write(array)` tells the library that we modify the array, as PyTorch's autograd needs to know.
    note_write: Option<Py<PyAny>>,
}

#[pymethods]
impl Reader {
    #[new]
    #[pyo3(signature = (read, current_stream=None, address_of=None, note_write=None))]
    fn new(
        read: Py<PyAny>,
        current_stream: Option<Py<PyAny>>,
        address_of: Option<Py<PyAny>>,
        note_write: Option<Py<PyAny>>,
    ) -> Self {
        Self { read, current_stream, address_of, note_write }
    }
}

impl Reader {
    fn of(array: &Bound<PyAny>) -> PyResult<Py<Self>> {
        static READERS: OnceBox<Py<PyDict>> = OnceBox::new();
        let (py, class) = (array.py(), array.get_type());
        let readers = READERS.get_or_init(|| Box::new(PyDict::new(py).unbind())).bind(py);
        let reader = match readers.get_item(&class)? {
            Some(reader) => reader,
            None => {
                let reader = py.import("stridepack._foreign")?.call_method1("reader_for", (&class,))?;
                if readers.len() >= MAX_CACHED_CLASSES {
                    readers.clear();
                }
                readers.set_item(class, &reader)?;
                reader
            }
        };
        Ok(reader.cast_into()?.unbind())
    }
}

/// An argument that names memory: a foreign array, or any buffer.
pub struct Input {
    pub array: Py<PyAny>,
    reader: Option<Py<Reader>>,
    kept: Option<Py<ForeignMemory>>,
}

impl Input {
    pub fn of(array: &Bound<PyAny>) -> PyResult<Self> {
        let reader = is_foreign(array).then(|| Reader::of(array)).transpose()?;
        Ok(Self { array: array.clone().unbind(), reader, kept: None })
    }

    /// An input for repeated calls, whose layout is read once and cached. If the library's current stream is unknown,
    /// it is read at each call instead, since only `__dlpack__` can then synchronise with that stream.
    pub fn kept(array: &Bound<PyAny>) -> PyResult<Self> {
        let input = Self::of(array)?;
        let can_keep = input.reader().is_some_and(|reader| reader.current_stream.is_some());
        let kept = can_keep.then(|| input.memory(array.py(), false, NO_STREAM)).transpose()?;
        Ok(Self { kept: kept.map(Bound::unbind), ..input })
    }

    pub fn reader(&self) -> Option<&Reader> {
        self.reader.as_ref().map(Py::get)
    }

    /// The memory of a foreign array. A cached one is reused unless the array's address has changed.
    pub fn memory<'py>(
        &self,
        py: Python<'py>,
        is_written: bool,
        stream: isize,
    ) -> PyResult<Bound<'py, ForeignMemory>> {
        let (reader, array) = (self.reader().expect("the array is foreign"), self.array.bind(py));
        let call = |function: &Py<PyAny>| function.bind(py).call1((array,));
        if let Some(note_write) = reader.note_write.as_ref().filter(|_| is_written) {
            call(note_write)?;
        }
        if let Some(kept) = &self.kept {
            let address = reader.address_of.as_ref().map(|ask| call(ask)?.extract::<usize>()).transpose()?;
            if address.is_none_or(|address| address == kept.get().address) {
                return Ok(kept.bind(py).clone());
            }
        }
        Ok(reader.read.bind(py).call1((array, stream))?.cast_into()?)
    }
}

/// The memory of a foreign array, with no wait for its stream. `None` for any other object.
#[pyfunction]
#[pyo3(signature = (array, is_written=false))]
pub fn read_foreign<'py>(
    array: &Bound<'py, PyAny>,
    is_written: bool,
) -> PyResult<Option<Bound<'py, ForeignMemory>>> {
    let input = Input::of(array)?;
    input.reader().map(|_| input.memory(array.py(), is_written, NO_STREAM)).transpose()
}
