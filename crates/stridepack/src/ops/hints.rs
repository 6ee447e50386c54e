//! What one call has been told about its memory, and the kernels that make use of it.

use crate::backend::tuning::CACHE_LINE;
use crate::committed::Committed;

/// They choose between kernels that are all correct for any memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Hints {
    pub prefetch: bool,
    pub streaming: bool,
    /// The packed stream that is written starts on a cache line.
    pub on_a_line: bool,
}

impl Hints {
    pub const COUNT: usize = 8;

    fn index(self) -> usize {
        usize::from(self.prefetch) | usize::from(self.streaming) << 1 | usize::from(self.on_a_line) << 2
    }
}

impl Committed {
    /// The same type, tuned for a call on `count` items with these hints.
    #[inline(always)]
    pub(crate) fn hinted(&self, mut hints: Hints, count: usize) -> &Self {
        let bytes = &self.0.bytes;
        hints.on_a_line &=
            hints.streaming || bytes.size.saturating_mul(count) as u64 >= bytes.tuning.streamed_from;
        if hints == Hints::default() { self } else { self.retuned(hints) }
    }

    fn retuned(&self, hints: Hints) -> &Self {
        self.later().hinted[hints.index()].get_or_init(|| {
            let mut tuning = self.0.bytes.tuning;
            if hints.prefetch {
                tuning.spilled_from = 0;
            }
            if hints.streaming {
                tuning.streamed_from = 0;
            }
            // Then every run is whole, aligned lines, however short it is.
            if hints.on_a_line && self.0.bytes.plan.runs_are_multiples_of(CACHE_LINE) {
                tuning.least_streamed_run = CACHE_LINE;
            }
            Box::new(Self::new(self.datatype(), tuning, self.0.checked))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Datatype, Options};

    #[test]
    fn short_runs_are_streamed_only_where_they_are_known_to_be_whole_lines() {
        let streams = |notation: &str, streaming, on_a_line| {
            let committed = Datatype::parse(notation).unwrap().commit_with(Options::default());
            let hints = Hints { prefetch: false, streaming, on_a_line };
            committed.hinted(hints, 1).explain(1).unwrap().contains("non-temporal")
        };
        assert!(streams("vector(9, 600, 700, byte)", true, false));
        assert!(!streams("vector(9, 600, 700, byte)", false, true));
        assert!(streams("vector(9, 128, 700, byte)", true, true));
        assert!(!streams("vector(9, 128, 700, byte)", true, false));
        assert!(!streams("vector(9, 130, 700, byte)", true, true));
        assert!(streams("vector(100000000, 128, 700, byte)", false, true));
    }
}
