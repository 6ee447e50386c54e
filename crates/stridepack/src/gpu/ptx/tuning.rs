//! The shapes of the kernels, which `STRIDEPACK_GPU_SHAPE` changes so that they can be swept with no rebuild.

use once_cell::race::OnceBox;

use crate::error::Result;
use crate::sys::environment::variable;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tuning {
    /// The registers of data that a thread holds of a tile.
    pub(super) words: u8,
    /// How many times a square tile's edge along the source is doubled, at the other's cost.
    pub(super) aspect: i8,
    /// The independent loads of each thread, without tiles. On a full multiprocessor they cover the latency of memory.
    pub(super) depth: u8,
}

impl Tuning {
    const DEFAULT: Self = Self { words: 16, aspect: 0, depth: 4 };
    pub(super) const MOST_DEPTH: u8 = 16;

    #[inline]
    pub fn from_env() -> Result<Self> {
        static READ: OnceBox<Tuning> = OnceBox::new();
        let expected = "a list such as words=16,aspect=0,depth=4, with 4, 8, 16 or 32 words, an aspect from -2 to 2, \
                        and a depth from 1 to 16";
        let read = || variable("STRIDEPACK_GPU_SHAPE", expected, Self::parse);
        READ.get_or_try_init(|| read().map(|found| Box::new(found.unwrap_or(Self::DEFAULT)))).copied()
    }

    fn parse(text: &str) -> Option<Self> {
        let mut tuning = Self::DEFAULT;
        for setting in text.split(',') {
            let (name, value) = setting.split_once('=')?;
            match (name.trim(), value.trim().parse::<i8>().ok()?) {
                ("words", words @ (4 | 8 | 16 | 32)) => tuning.words = words as u8,
                ("aspect", aspect @ -2..=2) => tuning.aspect = aspect,
                ("depth", depth @ 1..) if depth as u8 <= Self::MOST_DEPTH => tuning.depth = depth as u8,
                _ => return None,
            }
        }
        Some(tuning)
    }
}

#[test]
fn a_shape_is_some_settings_in_range() {
    assert_eq!(Tuning::parse("depth=8, aspect=-1"), Some(Tuning { words: 16, aspect: -1, depth: 8 }));
    assert_eq!(["words=12", "depth=0", "depth=17", "tile=4", "words"].map(Tuning::parse), [None; 5]);
}
