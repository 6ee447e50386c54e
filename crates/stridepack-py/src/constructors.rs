//! MPI's constructors, with the arguments of the notation.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use stridepack::{Datatype, Distribution, Order};

use crate::buffer::{Memory, View};
use crate::datatype::Type;
use crate::error::{Error, OrRaise};

/// A `Datatype`, or notation for one.
pub struct Item(Datatype);

impl FromPyObject<'_, '_> for Item {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match (object.cast::<Type>(), object.extract::<String>()) {
            (Ok(given), _) => Ok(Self(given.get().datatype.clone())),
            (_, Ok(notation)) => Datatype::parse(&notation).map(Self).or_raise(),
            _ => Err(PyTypeError::new_err(
                "a type is a Datatype or its notation; convert a dtype with `from_dtype`",
            )),
        }
    }
}

/// Any iterable of integers.
pub struct List(Vec<i64>);

impl FromPyObject<'_, '_> for List {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        object.try_iter()?.map(|entry| entry?.extract()).collect::<PyResult<_>>().map(Self)
    }
}

fn order_named(name: &str) -> PyResult<Order> {
    match name.to_ascii_lowercase().as_str() {
        "c" => Ok(Order::C),
        "f" | "fortran" => Ok(Order::Fortran),
        _ => Err(Error::new_err(format!("`{name}` is not an order; use c or fortran"))),
    }
}

fn distribution_named(name: &str) -> PyResult<Distribution> {
    match name.to_ascii_lowercase().as_str() {
        "block" => Ok(Distribution::Block),
        "cyclic" => Ok(Distribution::Cyclic),
        "none" => Ok(Distribution::None),
        _ => Err(Error::new_err(format!("`{name}` is not a distribution; use block, cyclic or none"))),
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
    contiguous(count: i64, item: Item) => Datatype::contiguous(count, item.0);
    /// `count` blocks of `blocklength` items, whose starts are `stride` items apart.
    vector(count: i64, blocklength: i64, stride: i64, item: Item) => Datatype::vector(count, blocklength, stride, item.0);
    /// As `vector`, with the stride in bytes.
    hvector(count: i64, blocklength: i64, stride: i64, item: Item) => Datatype::hvector(count, blocklength, stride, item.0);
    /// Blocks with their own lengths, at displacements counted in items.
    indexed(blocklengths: List, displacements: List, item: Item) => Datatype::indexed(blocklengths.0, displacements.0, item.0);
    /// As `indexed`, with the displacements in bytes.
    hindexed(blocklengths: List, displacements: List, item: Item) => Datatype::hindexed(blocklengths.0, displacements.0, item.0);
    /// Blocks of one length, at displacements counted in items.
    indexed_block(blocklength: i64, displacements: List, item: Item) => Datatype::indexed_block(blocklength, displacements.0, item.0);
    /// As `indexed_block`, with the displacements in bytes.
    hindexed_block(blocklength: i64, displacements: List, item: Item) => Datatype::hindexed_block(blocklength, displacements.0, item.0);
    /// Blocks with their own lengths and types, at displacements in bytes.
    #[pyo3(name = "struct")]
    structure(blocklengths: List, displacements: List, types: Vec<Item>)
        => Datatype::structure(blocklengths.0, displacements.0, types.into_iter().map(|item| item.0));
    /// A box of `subsizes` items from `starts`, in an array of `sizes` whose order is "c" or "fortran".
    subarray(sizes: List, subsizes: List, starts: List, order: &str, item: Item)
        => Datatype::subarray(&sizes.0, &subsizes.0, &starts.0, order_named(order)?, item.0);
    /// The share of process `rank` of a distributed array. A distribution is "block", "cyclic" or "none".
    darray(size: i64, rank: i64, gsizes: List, distributions: Vec<String>, dargs: List, psizes: List, order: &str, item: Item) => {
        let distributions = distributions.iter().map(|name| distribution_named(name)).collect::<PyResult<Vec<_>>>()?;
        Datatype::darray(size, rank, &gsizes.0, &distributions, &dargs.0, &psizes.0, order_named(order)?, item.0)
    };
    /// The same data with another lower bound and extent.
    resized(lb: i64, extent: i64, item: Item) => Datatype::resized(lb, extent, item.0);
    /// A new type with the same type map.
    dup(item: Item) => Datatype::dup(item.0);
}

/// The type of a buffer's elements in C order, given that of one. It may then be used on buffers with these strides.
#[pyfunction]
pub fn strided(view: View, item: Item) -> PyResult<Type> {
    if item.0.true_lb() < 0 || item.0.true_ub() > view.0 as i64 {
        return Err(Error::new_err("the item reaches outside an element of the buffer"));
    }
    Type::of(Datatype::strided(&view.1, item.0), Some(view))
}

/// A buffer's item size, and the length and stride of each axis.
#[pyfunction]
pub fn view_of(buffer: &Bound<'_, PyAny>) -> PyResult<View> {
    Memory::of(buffer, "buffer").map(|memory| memory.view())
}

/// What a pickle calls. Its name and arguments never change.
#[pyfunction]
pub fn restore(description: &[u8], view: Option<View>) -> PyResult<Type> {
    Type::of(Datatype::from_description(description).map(|(datatype, _)| datatype), view)
}
