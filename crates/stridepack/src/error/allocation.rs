//! Allocations whose size a caller chooses. They fail, where Rust's own would abort.

use std::fmt::{self, Write};

use super::{Error, Result};

/// An empty vector with room for `len` entries.
pub(crate) fn reserve<T>(len: usize, purpose: &'static str) -> Result<Vec<T>> {
    let (mut entries, bytes) = (Vec::new(), len.saturating_mul(size_of::<T>()));
    entries.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { bytes, purpose })?;
    Ok(entries)
}

/// As `to_string`. The error has the bytes that were needed.
pub fn try_to_string(value: impl fmt::Display) -> std::result::Result<String, usize> {
    struct Writer {
        text: String,
        needed: usize,
    }

    impl Write for Writer {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            self.needed += piece.len();
            self.text.try_reserve(piece.len()).map_err(|_| fmt::Error)?;
            self.text.write_str(piece)
        }
    }

    let mut writer = Writer { text: String::new(), needed: 0 };
    write!(writer, "{value}").map_err(|_| writer.needed)?;
    Ok(writer.text)
}
