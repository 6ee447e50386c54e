//! The header of a file in NumPy's `.npy` format.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use npyz::{DType, NpyHeader, WriteOptions, WriterBuilder};
use stridepack::Order;

/// NumPy itself refuses a header of more than 10,000 bytes, unless it is told otherwise.
pub const MAX_HEADER_LEN: u64 = 64 << 10;
/// The parser's time doubles with each level of brackets.
const MAX_NESTING: usize = 12;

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
    match *start.strip_prefix(b"\x93NUMPY")? {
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
        let depths = bytes.iter().skip(12).scan(1_usize, |depth, byte| {
            *depth =
                (*depth + usize::from(b"([{".contains(byte))).saturating_sub(b")]}".contains(byte).into());
            Some(*depth)
        });
        ensure!(
            depths.max().is_none_or(|depth| depth <= MAX_NESTING),
            "its .npy header nests more than {MAX_NESTING} brackets, which is the limit"
        );
        let header = NpyHeader::from_reader(&bytes[..]).context("its .npy header cannot be read")?;
        ensure!(
            !header.uses_pickled_array(),
            "it holds pickled Python objects; save an array of plain numbers"
        );
        let order = if header.order() == npyz::Order::C { Order::C } else { Order::Fortran };
        Ok(Self { dtype: header.dtype(), shape: header.shape().to_vec(), order })
    }

    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let order = if self.order == Order::C { npyz::Order::C } else { npyz::Order::Fortran };
        let options =
            WriteOptions::new_header_only().dtype(self.dtype.clone()).shape(&self.shape).order(order);
        options.writer(Vec::new()).write_header_only()
    }
}

/// For a call that goes on, since the raw bytes may be what is wanted.
pub fn warn(message: std::fmt::Arguments) {
    // If standard error is closed, there is nobody to tell.
    let _ = writeln!(io::stderr(), "stridepack: warning: {message}");
}
