//! Allocates buffers whose size comes from the input.

use anyhow::{Context, Result};

/// Resizes a buffer to `len` bytes. Running out of memory is an error, not an abort.
pub fn resize_buffer(buffer: &mut Vec<u8>, len: usize) -> Result<()> {
    buffer.try_reserve_exact(len.saturating_sub(buffer.len())).with_context(|| {
        format!("cannot allocate a buffer of {len} bytes; free some memory, or raise `ulimit -v`")
    })?;
    buffer.resize(len, 0);
    Ok(())
}
