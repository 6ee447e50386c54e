//! The header of a file in NumPy's `.npy` format.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use stridepack::Order;

use crate::dtype::{Dtype, shape_of, shape_text};
use crate::python_literal::{self, Literal};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses a header of more than 10,000 bytes, unless it is told otherwise.
pub const MAX_HEADER_LEN: u64 = 64 << 10;
/// The array starts at a multiple of this.
const ALIGNMENT: usize = 64;

#[derive(Clone)]
pub struct Header {
    pub dtype: Dtype,
    pub shape: Vec<u64>,
    pub order: Order,
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// Whether it is a ZIP archive whose first member is a `.npy` file.
fn is_npz(file: &File) -> bool {
    let (mut header, mut name_end) = ([0; 30], [0; 4]);
    let is_zip = file.read_exact_at(&mut header, 0).is_ok() && header.starts_with(b"PK\x03\x04");
    // The member's name follows the 30-byte local file header, which gives the name's length.
    let name_len = u64::from(u16::from_le_bytes([header[26], header[27]]));
    is_zip && file.read_exact_at(&mut name_end, 26 + name_len).is_ok() && name_end == *b".npy"
}

pub fn refuse_npz(file: &File, name: impl std::fmt::Display) -> Result<()> {
    ensure!(!is_npz(file), "{name} is a .npz archive; unzip it, and use one of its .npy files");
    Ok(())
}

/// Refuses a `.npy` or `.npz` file, for a command that takes only raw bytes.
pub fn ensure_raw(file: &File, path: &Path) -> Result<()> {
    let is_numpys = header_len(file).is_some() || is_npz(file);
    ensure!(
        !is_numpys,
        "{} is one of NumPy's files, whose header is not data; save the array with `tofile`",
        path.display()
    );
    Ok(())
}

/// Refuses to write raw bytes to a file named `.npy` or `.npz`, which NumPy could not load.
pub fn ensure_raw_name(path: &Path) -> Result<()> {
    ensure!(
        !has_extension(path, "npy") && !has_extension(path, "npz"),
        "{} would not be a file that NumPy can load; give it another extension. Only `pack` writes a .npy header, for \
         a selection or for one kind of number",
        path.display()
    );
    Ok(())
}

/// The length of a `.npy` file's header, which is the offset of its array. `None` for any other file.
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
        Self::parse(&bytes).context("its .npy header cannot be read")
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
        Ok(Self { dtype: Dtype::of_descr(value("descr")?)?, shape: shape_of(value("shape")?)?, order })
    }

    /// The header in the earliest version of the format that can hold it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let is_fortran = if self.order == Order::C { "False" } else { "True" };
        let (descr, shape) = (&self.dtype, shape_text(&self.shape));
        let text = format!("{{'descr': {descr}, 'fortran_order': {is_fortran}, 'shape': {shape}, }}");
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
