//! What `pack` and `unpack` move: a type and its place in a file, from the command line or from a `.npy` header.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use stridepack::internal::{
    Action, Buffer, Element, Move, Number, Operand, Packed, Record, Side, View, default_count, is_selection,
    parse_with_shape, select_from_array,
};
use stridepack::{Committed, Converter, Datatype, Options, Order, Predefined};

use crate::caster::Caster;
use crate::dtype::{Dtype, MAX_AXES, parse_number};
use crate::npy::{self, Header};
use crate::type_argument;

pub const TYPE_HELP: &str = "Notation such as 'float64[4, 3][:, 0]'; for a .npy file, only a selection such as \
                             '[:, 0]' or '.T'; or @FILE holding either";

/// A record with more fields than this, counting each entry of an array of records, is not checked against a type.
const MAX_FIELDS: usize = 1 << 20;

/// Where the items lie in the file, and the form of the packed data.
#[derive(clap::Args)]
pub struct Placement {
    /// How many items, each an extent after the last [default: 1]
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Where the type's origin lies in the file [default: 0, or the array of a .npy file]
    #[arg(long, value_name = "BYTES", allow_negative_numbers = true)]
    offset: Option<i64>,
    /// The packed bytes are in MPI's portable, big-endian representation
    #[arg(long)]
    external32: bool,
    /// The packed numbers have this type, and are cast: float32, int16, '>f4' and so on
    #[arg(long, value_name = "NUMBER", conflicts_with = "external32", value_parser = parse_number)]
    dtype: Option<Number>,
    /// A value that a cast cannot keep becomes the nearest that fits, where it would be an error
    #[arg(long, requires = "dtype")]
    clip: bool,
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
    /// The number of contiguous segments that the items occupy.
    pub segments: u64,
    /// The one kind of number in the file, and the kind that `--dtype` asks for in the packed data.
    pub number: Option<Number>,
    pub packed_number: Option<Number>,
    clips: bool,
    /// The packed stream as an array, before any cast, if a `.npy` header can describe it.
    pub array: Option<Header>,
    /// Whether the items are a selection, such as `[:, 0]`, from the array of a `.npy` file.
    pub is_selection: bool,
}

impl Items {
    /// `file` opens the file at `path`, which holds the items. `then` is notation to append to a selection, such as
    /// `.T`.
    pub fn new(
        argument: &str,
        then: &str,
        placement: &Placement,
        path: &Path,
        file: impl FnOnce() -> Result<File>,
    ) -> Result<Self> {
        let text = type_argument::text(argument)?;
        let is_selection = is_selection(&text);
        let mut options = Options::from_env()?;
        if std::env::var_os("STRIDEPACK_THREADS").is_none_or(|threads| threads.is_empty()) {
            options.threads = usize::MAX;
        }
        let (committed, count, array, origin) = match is_selection {
            true => {
                let (datatype, array, origin) =
                    select(&format!("{text}\n{then}"), placement, path, &file()?)?;
                (datatype.commit_with(options), 1, Some(array), origin)
            }
            false => {
                let (datatype, shape) = type_argument::explained(argument, parse_with_shape(&text))?;
                let committed = datatype.commit_with(options);
                let (count, origin) = place(&committed, shape.is_some(), placement, path, &file()?)?;
                (
                    committed,
                    count,
                    as_array(&datatype, count, shape).filter(|_| !placement.external32),
                    origin,
                )
            }
        };
        let number = match &array {
            Some(array) if is_selection => array.dtype.number(),
            _ => native_number(committed.datatype()),
        };
        let number = number.filter(|number| number.is_castable());
        ensure!(
            placement.dtype.is_none() || number.is_some(),
            "--dtype casts numbers, but the items are not all of one kind that can be cast; select some that are"
        );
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
            clips: placement.clip,
            array,
            is_selection,
        })
    }

    /// Returns `None` if no cast is needed: either type is absent, or the two are the same.
    pub fn caster(&self, from: Option<Number>, to: Option<Number>) -> Option<Caster> {
        Caster::new(from?, to?, self.clips, self.options)
    }

    /// Converts an offset in the packed stream to the offset after the `--dtype` cast. It must not fall inside a
    /// number.
    pub fn cast_offset(&self, offset: usize) -> u64 {
        match self.number.zip(self.packed_number) {
            Some((ours, packed)) => ((offset / ours.size()) as u64).saturating_mul(packed.size() as u64),
            None => offset as u64,
        }
    }
}

fn native_number(datatype: &Datatype) -> Option<Number> {
    datatype.underlying().map(|element| Number::native(element).canonical())
}

/// The count and the origin for a full type, as opposed to a selection. `states_shape` is true if the type's notation
/// ends with an array shape.
fn place(
    committed: &Committed,
    states_shape: bool,
    placement: &Placement,
    path: &Path,
    file: &File,
) -> Result<(usize, i64)> {
    let (name, datatype) = (path.display(), committed.datatype());
    let header_len = npy::header_len(file).map(|len| len as i64);
    let origin = match (placement.offset, header_len) {
        (Some(offset), _) => offset,
        (None, Some(len)) => {
            // If the type's first byte lies beyond the header's length, its displacements may count either from the
            // array or from the start of the file, so the user must say which.
            ensure!(
                states_shape || datatype.true_lb() < len,
                "{name} is a .npy file; add --offset {len} if displacements count from its array, or --offset 0 if from its start"
            );
            len
        }
        (None, None) => {
            npy::refuse_npz(file, &name)?;
            0
        }
    };
    let after_origin = i128::from(file.metadata()?.len()) - i128::from(origin);
    let count = match placement.count {
        Some(count) => count,
        None => default_count(datatype, after_origin.try_into().unwrap_or(0))
            .with_context(|| format!("{name} needs --count"))?,
    };
    let Some(len) = header_len.filter(|&len| origin >= len) else { return Ok((count, origin)) };
    let is_raw = datatype.underlying() == Some(Predefined::Byte) && placement.offset.is_some();
    if !is_raw {
        ensure!(
            placement.offset.is_some() || committed.reach(count)?.start >= 0,
            "the type reaches back into the header of {name}; move its origin forward, with --offset"
        );
        let header = Header::read(file, len as u64).with_context(|| format!("cannot read {name}"))?;
        check_against(&header, committed, count, origin - len).with_context(|| {
            format!(
                "{name} holds {} in the shape {:?}; a selection such as '[:, 0]' needs no type",
                header.dtype, header.shape
            )
        })?;
    }
    Ok((count, origin))
}

/// Checks that the items agree with the dtype and shape of a `.npy` file. `origin` counts from the start of its array.
fn check_against(header: &Header, committed: &Committed, count: usize, origin: i64) -> Result<()> {
    let (mut fields, size) = (Vec::new(), element_size(&header.dtype));
    header.dtype.list_fields(0, MAX_FIELDS, &mut fields);
    ensure!(fields.len() < MAX_FIELDS, "its dtype has more than {MAX_FIELDS} fields, which is the limit");
    let record = Record::with_fields(Element::Bytes(size).datatype()?, fields);
    let element = header.dtype.number().map_or(Element::Record(&record), Element::Number);
    let (lengths, mut strides, mut pitch) = (lengths_of(header), vec![0; header.shape.len()], size as i64);
    for index in 0..lengths.len() {
        let axis = if header.order == Order::C { lengths.len() - 1 - index } else { index };
        (strides[axis], pitch) = (pitch, pitch.saturating_mul(lengths[axis]));
    }
    let buffer = View::new(std::ptr::null_mut(), element, &lengths, &strides)
        .contiguous()
        .context("its size overflows 64 bits")?;
    let items = Side::Items(Operand::new(committed, count, buffer.with_origin(origin)));
    let nothing = Packed { offset: Some(0), ..Packed::whole(Buffer::bytes(std::ptr::null_mut(), 0)) };
    // SAFETY: `check` reads memory only for a move with a converter. This has none, so the null pointers are not read.
    Ok(unsafe { Move::new(items, Action::COPY, Side::Packed(nothing)).check() }.map(drop)?)
}

fn lengths_of(header: &Header) -> Vec<i64> {
    header.shape.iter().map(|&length| length.try_into().unwrap_or(i64::MAX)).collect()
}

fn element_size(dtype: &Dtype) -> usize {
    dtype.size().expect("a header with a larger one is refused") as usize
}

/// Applies a selection to a `.npy` file. Returns its datatype, the header of the packed array, and its origin in the
/// file.
fn select(
    selection: &str,
    placement: &Placement,
    path: &Path,
    file: &File,
) -> Result<(Datatype, Header, i64)> {
    let name = path.display();
    npy::refuse_npz(file, &name)?;
    let Some(len) = npy::header_len(file) else {
        bail!(
            "{name} is not a .npy file, so its type and shape are not known; put them before the selection, as in \
             'float32[100, 200][:, 0]'"
        );
    };
    ensure!(
        (placement.count.unwrap_or(1), placement.offset.unwrap_or(0), placement.external32) == (1, 0, false),
        "a selection from a .npy file takes no --count, --offset or --external32; for big-endian numbers use --dtype"
    );
    let header = Header::read(file, len).with_context(|| format!("cannot read {name}"))?;
    // Records, text and times are moved as plain bytes.
    let element = header.dtype.number().map_or(Element::Bytes(element_size(&header.dtype)), Element::Number);
    let (datatype, shape) =
        select_from_array(&lengths_of(&header), header.order, element.datatype()?, selection)
            .with_context(|| format!("{name} has the shape {:?}", header.shape))?;
    let shape = shape.into_iter().map(|length| length as u64).collect();
    Ok((datatype, Header { shape, order: Order::C, ..header }, len as i64))
}

/// The `.npy` header for the packed items, if they hold only one kind of number. `shape` is the one that the notation
/// states, if it describes an array.
fn as_array(datatype: &Datatype, count: usize, shape: Option<(Vec<i64>, Order)>) -> Option<Header> {
    let dtype = Dtype::of_number(native_number(datatype)?)?;
    let (shape, order) = shape.unwrap_or((Vec::new(), Order::C));
    let mut shape: Vec<_> = shape.into_iter().map(|length| length as u64).collect();
    let entries = shape.iter().fold(1_u64, |product, &length| product.saturating_mul(length));
    // The count is the slowest axis, and the numbers within one entry are the fastest.
    let mut ends = [count as u64, datatype.elements().checked_div(entries).unwrap_or(1)];
    if order == Order::Fortran {
        ends.reverse();
    }
    shape.splice(..0, Some(ends[0]).filter(|&length| length != 1));
    shape.extend(Some(ends[1]).filter(|&length| length != 1));
    (shape.len() <= MAX_AXES).then_some(Header { dtype, shape, order })
}
