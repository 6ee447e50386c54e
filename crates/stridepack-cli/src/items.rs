//! What `pack` and `unpack` move: a type and its place in a file, from the command line or from a `.npy` header.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::DType;
use stridepack::internal::{is_selection, parse_with_shape, select_from_array};
use stridepack::{Architecture, Committed, Converter, Datatype, Options, Order, Predefined};

use crate::npy::{self, Header};
use crate::number::Number;
use crate::type_argument;

pub const TYPE_HELP: &str = "Notation such as 'float64[4, 3][:, 0]'; for a .npy file, only a selection such as \
                             '[:, 0]' or '.T'; or @FILE holding either";

/// Where the items lie in the file, and the form of the packed data.
#[derive(clap::Args)]
pub struct Placement {
    /// How many items, each an extent after the last
    #[arg(long, value_name = "N", default_value_t = 1)]
    count: usize,
    /// Where the type's origin lies in the file
    #[arg(long, value_name = "BYTES", default_value_t = 0, allow_negative_numbers = true)]
    offset: i64,
    /// The packed bytes are in MPI's portable, big-endian representation
    #[arg(long)]
    external32: bool,
    /// The packed numbers have this type, and are cast: float32, int16, '>f4' and so on
    #[arg(long, value_name = "NUMBER", conflicts_with = "external32")]
    dtype: Option<Number>,
}

pub struct Items {
    pub committed: Committed,
    pub options: Options,
    pub converter: Option<Converter>,
    pub count: usize,
    /// The bytes of the packed stream, before any cast.
    pub size: usize,
    /// The bytes that the items span, relative to the origin.
    pub reach: Range<i64>,
    pub origin: i64,
    /// How many contiguous pieces they lie in.
    pub segments: u64,
    /// The one kind of number in the file, and the kind that `--dtype` asks for in the packed data.
    pub number: Option<Number>,
    pub packed_number: Option<Number>,
    /// The packed stream as an array, before any cast, if a `.npy` header can describe it.
    pub array: Option<Header>,
    /// They were selected from the array of a `.npy` file.
    pub is_selection: bool,
}

impl Items {
    /// `file` is the one at `path`, which holds the items. `then` is more notation, to follow a selection.
    pub fn new(
        argument: &str,
        then: &str,
        placement: &Placement,
        path: &Path,
        file: impl FnOnce() -> Result<File>,
    ) -> Result<Self> {
        let text = type_argument::text(argument)?;
        let is_selection = is_selection(&text);
        let (datatype, array, origin) = match is_selection {
            true => select(&format!("{text}\n{then}"), placement, path, &file()?)?,
            false => {
                let (datatype, shape) = type_argument::explained(argument, parse_with_shape(&text))?;
                let array = as_array(&datatype, shape, placement);
                (datatype, array, placement.offset)
            }
        };
        let number = match &array {
            Some(array) if is_selection => Number::of_dtype(&array.dtype),
            _ => native_number(&datatype),
        };
        ensure!(
            placement.dtype.is_none() || number.is_some(),
            "--dtype casts numbers, but the items are not all of one kind that can be cast; select some that are"
        );
        let mut options = Options::from_env()?;
        if std::env::var_os("STRIDEPACK_THREADS").is_none_or(|threads| threads.is_empty()) {
            options.threads = usize::MAX;
        }
        let (committed, count) = (datatype.commit_with(options), placement.count);
        let converter = placement.external32.then(|| committed.external32()).transpose()?;
        let size =
            converter.as_ref().map_or_else(|| committed.packed_size(count), |it| it.packed_size(count))?;
        let (reach, packed_number) = (committed.reach(count)?, placement.dtype);
        Ok(Self {
            segments: committed.segment_count(count)?,
            committed,
            options,
            converter,
            count,
            size,
            reach,
            origin,
            number,
            packed_number,
            array,
            is_selection,
        })
    }

    /// Where a byte of the stream lies once it has been cast. It is between two numbers.
    pub fn cast_offset(&self, offset: usize) -> u64 {
        match self.number.zip(self.packed_number) {
            Some((ours, packed)) => {
                ((offset / ours.element.size()) as u64).saturating_mul(packed.element.size() as u64)
            }
            None => offset as u64,
        }
    }
}

fn native_number(datatype: &Datatype) -> Option<Number> {
    Number::new(datatype.underlying()?, Architecture::NATIVE.byte_order)
}

/// The type, the array that it packs to, and its origin.
fn select(
    selection: &str,
    placement: &Placement,
    path: &Path,
    file: &File,
) -> Result<(Datatype, Option<Header>, i64)> {
    let name = path.display();
    let Some(len) = npy::header_len(file) else {
        bail!(
            "{name} is not a .npy file, so its type and shape are not known; put them before the selection, as in \
             'float32[100, 200][:, 0]'"
        );
    };
    ensure!(
        (placement.count, placement.offset, placement.external32) == (1, 0, false),
        "a selection from a .npy file takes no --count, --offset or --external32; for big-endian numbers use --dtype"
    );
    let Header { dtype, shape, order } =
        Header::read(file, len).with_context(|| format!("cannot read {name}"))?;
    let shape: Vec<_> = shape.iter().map(|&length| length.try_into().unwrap_or(i64::MAX)).collect();
    let (datatype, shape) = select_from_array(&shape, order, element_of(&dtype)?, selection)
        .with_context(|| format!("{name} has the shape {shape:?}"))?;
    let shape = shape.into_iter().map(|length| length as u64).collect();
    Ok((datatype, Some(Header { dtype, shape, order: Order::C }), len as i64))
}

/// Records, text and times are moved as plain bytes.
fn element_of(dtype: &DType) -> Result<Datatype> {
    let size = dtype.num_bytes().and_then(|size| size.try_into().ok()).unwrap_or(i64::MAX);
    Ok(Number::of_dtype(dtype)
        .map_or_else(|| Datatype::contiguous(size, Predefined::Byte), |it| Ok(it.element.into()))?)
}

/// The array that some items of one kind of number pack to. `shape` is the notation's, if the type is an array.
fn as_array(datatype: &Datatype, shape: Option<(Vec<i64>, Order)>, placement: &Placement) -> Option<Header> {
    let dtype = native_number(datatype).filter(|_| !placement.external32)?.dtype();
    let (shape, order) = shape.unwrap_or((Vec::new(), Order::C));
    let mut shape: Vec<_> = shape.into_iter().map(|length| length as u64).collect();
    let entries = shape.iter().fold(1_u64, |product, &length| product.saturating_mul(length));
    // The count is the slowest axis, and the numbers within one entry are the fastest.
    let mut ends = [placement.count as u64, datatype.elements().checked_div(entries).unwrap_or(1)];
    if order == Order::Fortran {
        ends.reverse();
    }
    shape.splice(..0, Some(ends[0]).filter(|&length| length != 1));
    shape.extend(Some(ends[1]).filter(|&length| length != 1));
    Some(Header { dtype, shape, order })
}
