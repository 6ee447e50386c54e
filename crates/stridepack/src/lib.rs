//! A datatype engine for HPC: describe a layout once, and pack or unpack it faster than a hand loop.
//!
//! ```
//! use stridepack::{Datatype, Predefined};
//!
//! // A column of a 4 × 3 matrix, which the notation also spells `float64[4, 3][:, 0]`.
//! let column = Datatype::vector(4, 1, 3, Predefined::Float64)?.commit()?;
//! let matrix: Vec<f64> = (0..12).map(f64::from).collect();
//!
//! let mut packed = [0.0; 4];
//! column.pack(1, &matrix[1..], &mut packed)?;
//! assert_eq!(packed, [1.0, 4.0, 7.0, 10.0]);
//!
//! let mut other = vec![0.0; 12];
//! column.unpack(1, &packed, &mut other)?;
//! assert_eq!(other[..4], [1.0, 0.0, 0.0, 4.0]);
//! # Ok::<(), stridepack::Error>(())
//! ```
//!
//! A [`Datatype`] says where the data lies, a [`Committed`] type moves it, and a [`Source`] or [`Target`] is
//! the memory that it moves between. [`Records`] does all that for a slice of structs that derive [`Pack`](trait@Pack).

#![cfg_attr(
    not(all(target_arch = "x86_64", unix)),
    allow(dead_code, unused_imports, reason = "used only to generate code")
)]

#[cfg(not(target_pointer_width = "64"))]
compile_error!("stridepack needs a 64-bit target");

mod aligned;
mod committed;
mod config;
mod cpu;
mod datatype;
mod description;
mod dump;
mod element;
mod error;
pub mod gpu;
#[doc(hidden)]
pub mod internal;
pub mod limits;
mod machine;
mod memory;
mod nest;
mod notation;
mod ops;
mod plan;
mod planner;
mod sys;
#[cfg(test)]
mod tests;
mod typed;
pub mod vector;
mod view;

#[cfg(feature = "derive")]
pub use stridepack_derive::{Pack, Unpack};

pub use crate::aligned::{
    Align, AlignedBuffer, Alignment, AnnotatedPtr, AnnotatedSlice, AnnotatedSliceMut, Device,
    DeviceAccessible, Host, HostAccessible, Managed, Packet, Pinned, Pool, Space,
};
pub use crate::committed::Committed;
pub use crate::config::{Backend, Isa, Options, Tuning, set_threads};
pub use crate::datatype::{
    AttributeKey, Builder, Combiner, Contents, Datatype, Distribution, Order, Signatures,
};
pub use crate::element::{Architecture, ByteOrder, Class, Language, LongDouble, Op, Predefined, Scaling};
pub use crate::error::{Error, NotationError, Result};
pub use crate::memory::{Indices, Source, Target};
pub use crate::ops::{Converter, Packer, Segment, Segments, Unpacker};
#[cfg(feature = "ndarray")]
pub use crate::typed::Strided;
#[doc(hidden)]
pub use crate::typed::expansion;
pub use crate::typed::{Grid, Neighbour, Pack, Part, Records, Selection, Unpack};
#[cfg(feature = "mpi")]
pub use crate::typed::{MpiBuffer, MpiBufferMut, MpiSelection};

/// Runs the examples of the manual's page on Rust.
#[cfg(all(doctest, feature = "derive", feature = "mpi", feature = "ndarray"))]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;
