//! MPI's type constructors. They take the same arguments as in the notation.

use numpy::{PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::{PyMemoryError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyString;
use stridepack::limits::MAX_LIST_LEN;
use stridepack::{Datatype, Distribution, Order};

use crate::allocation::{Iterable, Sequence};
use crate::array_layout::ArrayLayout;
use crate::buffer::Memory;
use crate::datatype::Type;
use crate::error::{Error, OrRaise};
use crate::foreign::is_foreign;
use crate::ndarray::as_array;

/// A `Datatype`, or notation for one.
pub struct TypeArgument(Datatype);

impl FromPyObject<'_, '_> for TypeArgument {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match (object.cast::<Type>(), object.cast::<PyString>()) {
            (Ok(given), _) => Ok(Self(given.get().datatype.clone())),
            (_, Ok(notation)) => Datatype::parse(notation.to_str()?).map(Self).or_raise(),
            _ => Err(PyTypeError::new_err(
                "expected a Datatype or a string of notation; convert a NumPy dtype with `from_dtype`",
            )),
        }
    }
}

/// Any iterable of integers. An array or a tensor is read straight from its memory.
pub struct List(Vec<i64>);

impl FromPyObject<'_, '_> for List {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if as_array(&object).is_some() || is_foreign(&object) {
            let converted =
                object.py().import("stridepack._arrays")?.call_method1("as_int64_list", (object,))?;
            if let Ok(array) = converted.cast::<PyArray1<i64>>()
                && array.len() <= MAX_LIST_LEN
            {
                // SAFETY: no Python code runs while the slice lives.
                let (entries, mut list) = (unsafe { array.as_slice() }?, Vec::new());
                list.try_reserve_exact(entries.len()).map_err(|_| PyMemoryError::new_err(()))?;
                list.extend_from_slice(entries);
                return Ok(Self(list));
            }
        }
        Iterable::extract(object).map(|Iterable(list)| Self(list))
    }
}

fn order_named(name: &str) -> PyResult<Order> {
    match name.to_ascii_lowercase().as_str() {
        "c" => Ok(Order::C),
        "f" | "fortran" => Ok(Order::Fortran),
        _ => Err(Error::new_err(format!("`{name}` is not an order; use c or fortran"))),
    }
}

/// A distribution, given by its name.
pub struct DistributionArgument(Distribution);

impl FromPyObject<'_, '_> for DistributionArgument {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let name = object.extract::<&str>()?;
        match name.to_ascii_lowercase().as_str() {
            "block" => Ok(Self(Distribution::Block)),
            "cyclic" => Ok(Self(Distribution::Cyclic)),
            "none" => Ok(Self(Distribution::None)),
            _ => Err(Error::new_err(format!("`{name}` is not a distribution; use block, cyclic or none"))),
        }
    }
}

macro_rules! constructors {
    ($($(#[$attribute:meta])* $name:ident($($argument:ident: $type:ty),*) => $datatype:expr;)*) => {$(
        #[pyfunction]
        $(#[$attribute])*
        #[allow(clippy::too_many_arguments, reason = "they are MPI's")]
        pub fn $name($($argument: $type),*) -> PyResult<Type> {
            Type::of($datatype, None)
        }
    )*};
}

constructors! {
    /// `count` consecutive items.
    contiguous(count: i64, item: TypeArgument) => Datatype::contiguous(count, item.0);
    /// `count` blocks of `blocklength` items, whose starts are `stride` items apart.
    vector(count: i64, blocklength: i64, stride: i64, item: TypeArgument) => Datatype::vector(count, blocklength, stride, item.0);
    /// As `vector`, with the stride in bytes.
    hvector(count: i64, blocklength: i64, stride: i64, item: TypeArgument) => Datatype::hvector(count, blocklength, stride, item.0);
    /// Blocks with their own lengths, at displacements counted in items.
    indexed(blocklengths: List, displacements: List, item: TypeArgument) => Datatype::indexed(blocklengths.0, displacements.0, item.0);
    /// As `indexed`, with the displacements in bytes.
    hindexed(blocklengths: List, displacements: List, item: TypeArgument) => Datatype::hindexed(blocklengths.0, displacements.0, item.0);
    /// Blocks of one length, at displacements counted in items.
    indexed_block(blocklength: i64, displacements: List, item: TypeArgument) => Datatype::indexed_block(blocklength, displacements.0, item.0);
    /// As `indexed_block`, with the displacements in bytes.
    hindexed_block(blocklength: i64, displacements: List, item: TypeArgument) => Datatype::hindexed_block(blocklength, displacements.0, item.0);
    /// Blocks with their own lengths and types, at displacements in bytes.
    #[pyo3(name = "struct")]
    structure(blocklengths: List, displacements: List, types: Sequence<TypeArgument>)
        => Datatype::structure(blocklengths.0, displacements.0, types.0.into_iter().map(|item| item.0));
    /// A box of `subsizes` items from `starts`, in an array of `sizes` whose order is "c" or "fortran".
    subarray(sizes: List, subsizes: List, starts: List, order: &str, item: TypeArgument)
        => Datatype::subarray(&sizes.0, &subsizes.0, &starts.0, order_named(order)?, item.0);
    /// The share of process `rank` of a distributed array. A distribution is "block", "cyclic" or "none".
    darray(size: i64, rank: i64, gsizes: List, distributions: Sequence<DistributionArgument>, dargs: List, psizes: List, order: &str, item: TypeArgument) => {
        let distributions = distributions.0.into_iter().map(|each| each.0).collect::<Vec<_>>();
        Datatype::darray(size, rank, &gsizes.0, &distributions, &dargs.0, &psizes.0, order_named(order)?, item.0)
    };
    /// The same data with another lower bound and extent.
    resized(lb: i64, extent: i64, item: TypeArgument) => Datatype::resized(lb, extent, item.0);
    /// A new type with the same type map.
    dup(item: TypeArgument) => Datatype::dup(item.0);
}

/// The type of all the elements of a buffer with the layout `view`, in C order. `item` is the type of one element.
#[pyfunction]
pub fn strided(view: ArrayLayout, item: TypeArgument) -> PyResult<Type> {
    if item.0.true_lb() < 0 || item.0.true_ub() > view.0 as i64 {
        return Err(Error::new_err("the item reaches outside an element of the buffer"));
    }
    Type::of(Datatype::strided(&view.1, item.0), Some(view))
}

/// A buffer's item size, and the length and stride of each axis.
#[pyfunction]
pub fn view_of(buffer: &Bound<'_, PyAny>) -> PyResult<ArrayLayout> {
    Memory::of(buffer, "buffer").map(|memory| memory.layout())
}

/// Rebuilds a pickled type. Stored pickles refer to this function, so its name and arguments must never change.
#[pyfunction]
pub fn restore(description: &[u8], view: Option<ArrayLayout>) -> PyResult<Type> {
    Type::of(Datatype::from_description(description).map(|(datatype, _)| datatype), view)
}
