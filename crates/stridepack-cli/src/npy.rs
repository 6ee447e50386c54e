//! The header of a file in NumPy's `.npy` format.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Field};
use stridepack::Order;

use crate::python_literal::{self, Literal};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses a header of more than 10,000 bytes, unless it is told otherwise.
pub const MAX_HEADER_LEN: u64 = 64 << 10;
/// NumPy's own limit. Each axis of a field adds a level to its `DType`, whose methods recurse.
const MAX_FIELD_AXES: usize = 64;
/// The array starts at a multiple of this.
const ALIGNMENT: usize = 64;

#[derive(Clone)]
pub struct Header {
    pub dtype: DType,
    pub shape: Vec<u64>,
    pub order: Order,
}

pub fn has_npy_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

/// The bytes before the array of a file in this format, or `None` for any other file.
pub fn header_len(file: &File) -> Option<u64> {
    let mut start = [0; 12];
    file.read_exact_at(&mut start, 0).ok()?;
    match *start.strip_prefix(MAGIC)? {
        [1, _, a, b, ..] => Some(10 + u64::from(u16::from_le_bytes([a, b]))),
        [_, _, a, b, c, d] => Some(12 + u64::from(u32::from_le_bytes([a, b, c, d]))),
        _ => None,
    }
}

impl Header {
    /// `len` is the file's [`header_len`].
    pub fn read(file: &File, len: u64) -> Result<Self> {
        ensure!(len <= MAX_HEADER_LEN, "its .npy header has {len} bytes, past the limit of {MAX_HEADER_LEN}");
        let mut bytes = vec![0; len as usize];
        file.read_exact_at(&mut bytes, 0).context("it ends inside its .npy header")?;
        let header = Self::parse(&bytes).context("its .npy header cannot be read")?;
        ensure!(
            !header.dtype.uses_pickled_array(),
            "it holds pickled Python objects; save an array of plain numbers"
        );
        ensure!(header.dtype.num_bytes().is_some(), "the size of its dtype does not fit 64 bits");
        Ok(header)
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let text = match bytes.strip_prefix(MAGIC) {
            // Versions 1 and 2 are in Latin-1.
            Some([1, 0, _, _, text @ ..] | [2, 0, _, _, _, _, text @ ..]) => {
                text.iter().copied().map(char::from).collect()
            }
            Some([3, 0, _, _, _, _, text @ ..]) => String::from_utf8(text.into())?,
            _ => bail!("its version is not 1.0, 2.0 or 3.0"),
        };
        let Literal::Dictionary(entries) = python_literal::parse(&text)? else {
            bail!("it is not a dictionary")
        };
        // As in Python, the last of a repeated key counts.
        let value = |key: &str| {
            let entry = entries.iter().rfind(|(name, _)| name == key);
            entry.map(|(_, value)| value).with_context(|| format!("it has no '{key}'"))
        };
        let order = match value("fortran_order")? {
            Literal::Bool(false) => Order::C,
            Literal::Bool(true) => Order::Fortran,
            _ => bail!("its 'fortran_order' is neither True nor False"),
        };
        Ok(Self { dtype: dtype_of(value("descr")?)?, shape: shape_of(value("shape")?)?, order })
    }

    /// The header in the earliest version of the format that can hold it.
    pub fn to_bytes(&self) -> Vec<u8> {
        // A field's name may hold a NUL, which Python reads only as an escape.
        let descr = self.dtype.descr().replace('\0', "\\x00");
        let is_fortran = if self.order == Order::C { "False" } else { "True" };
        let shape: String = self.shape.iter().map(|length| format!("{length}, ")).collect();
        let text = format!("{{'descr': {descr}, 'fortran_order': {is_fortran}, 'shape': ({shape}), }}");
        let padded_len = |width: usize| {
            let start = MAGIC.len() + 2 + width;
            (start + text.len() + 1).next_multiple_of(ALIGNMENT) - start
        };
        // The version, and the bytes in which it stores the text's length.
        let (version, width) = match text.is_ascii() {
            true if padded_len(2) <= u16::MAX.into() => (1, 2),
            true => (2, 4),
            false => (3, 4),
        };
        let len = padded_len(width);
        let padding = vec![b' '; len - text.len() - 1];
        [MAGIC, &[version, 0], &len.to_le_bytes()[..width], text.as_bytes(), &padding, b"\n"].concat()
    }
}

fn dtype_of(descr: &Literal) -> Result<DType> {
    Ok(match descr {
        Literal::Text(code) => {
            DType::Plain(code.parse().with_context(|| format!("{code:?} is not a dtype"))?)
        }
        Literal::Sequence(fields) => DType::Record(fields.iter().map(field_of).collect::<Result<_>>()?),
        _ => bail!("a dtype is neither a code such as '<f8' nor a list of fields"),
    })
}

fn field_of(field: &Literal) -> Result<Field> {
    let parts = if let Literal::Sequence(parts) = field { &parts[..] } else { &[] };
    let (name, descr, shape) = match parts {
        [Literal::Text(name), descr] => (name, descr, Vec::new()),
        [Literal::Text(name), descr, shape] => (name, descr, shape_of(shape)?),
        _ => bail!("a field is neither (name, dtype) nor (name, dtype, shape)"),
    };
    ensure!(
        shape.len() <= MAX_FIELD_AXES,
        "a field has {} axes, past the limit of {MAX_FIELD_AXES}",
        shape.len()
    );
    let dtype = shape.iter().rfold(dtype_of(descr)?, |inner, &length| DType::Array(length, inner.into()));
    Ok(Field { name: name.clone(), dtype })
}

fn shape_of(shape: &Literal) -> Result<Vec<u64>> {
    let Literal::Sequence(lengths) = shape else { bail!("a shape is not a tuple") };
    let length = |length: &Literal| match *length {
        Literal::Integer(length) => Ok(length),
        _ => bail!("a length in a shape is not a number"),
    };
    lengths.iter().map(length).collect()
}

/// For a call that goes on, since the raw bytes may be what is wanted.
pub fn warn(message: std::fmt::Arguments) {
    // If standard error is closed, there is nobody to tell.
    let _ = writeln!(io::stderr(), "stridepack: warning: {message}");
}
