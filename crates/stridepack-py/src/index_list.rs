//! The indices that a method of `Datatype` is given.

use numpy::PyUntypedArrayMethods;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use stridepack::internal::Element;
use stridepack::{Indices, Order, gpu};

use crate::arrays::{Array, indices_at};
use crate::buffer::Memory;
use crate::reader::read_foreign;

pub struct IndexList<'a> {
    /// Empty, if the list is on a GPU.
    pub indices: Indices<'a>,
    pub len: usize,
    /// The array and its address, if it is.
    pub on_gpu: Option<(&'a Py<PyAny>, usize)>,
}

impl<'a> IndexList<'a> {
    /// Calls `work` with the list. A contiguous array of integers is read in place, and any other on the host converted.
    pub fn with<T>(given: &Bound<PyAny>, work: impl FnOnce(&IndexList) -> PyResult<T>) -> PyResult<T> {
        if let Some(list) = IndexList::on_host(given) {
            return work(&list);
        }
        if let Some(foreign) = read_foreign(given, false)?.filter(|it| it.get().device.is_some()) {
            let memory = Memory::of(&foreign, "indices")?;
            let view = memory.view();
            let is_in_c_order =
                view.contiguous().is_some_and(|it| it.order_of_axes() != Some(Order::Fortran));
            let model = match view.element {
                // SAFETY: the length is 0 and the pointer is aligned, so nothing is read.
                Element::Number(number) if is_in_c_order => unsafe {
                    indices_at(number, std::ptr::dangling::<u64>().cast(), 0)
                },
                _ => None,
            };
            let refusal = || {
                PyTypeError::new_err(
                    "`indices` on a GPU must be contiguous integers; copy them into such an array",
                )
            };
            let (indices, len) = (model.ok_or_else(refusal)?.allowing_negative(), view.elements() as usize);
            return work(&IndexList { indices, len, on_gpu: Some((given.as_unbound(), view.first.addr())) });
        }
        let converted =
            given.py().import("stridepack._arrays")?.call_method1("required_indices", (given,))?;
        work(&IndexList::on_host(&converted).expect("`required_indices` gives such an array"))
    }

    fn on_host(array: &'a Bound<PyAny>) -> Option<Self> {
        let array = Array::of(array)?;
        Some(Self { indices: array.indices()?.allowing_negative(), len: array.object.len(), on_gpu: None })
    }

    pub fn for_gpu(&self) -> gpu::IndexList<'a> {
        self.on_gpu
            .map_or(self.indices.into(), |(_, address)| gpu::IndexList::like(self.indices, address, self.len))
    }
}
