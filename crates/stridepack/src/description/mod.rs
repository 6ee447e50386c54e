//! A type as portable bytes, to ship to another process. `docs/description.md` gives the format.

mod read;
mod write;

const MAGIC: &[u8; 4] = b"SPKD";
const VERSION: u8 = 1;
const CHECKSUM_LEN: usize = 4;
