//! Says which kernels were chosen, and why.

use super::choose::{Moves, Strategy};
use super::{Braid, Kernel};
use crate::backend::nest::{Shape, Walk};

const MOST_LINES: usize = 12;

impl Kernel {
    /// A line for each kernel, indented under the one that runs it.
    pub(in crate::backend) fn explain(&self) -> String {
        let mut lines = Vec::new();
        self.push_lines(0, &mut lines);
        if lines.len() > MOST_LINES {
            lines.truncate(MOST_LINES);
            lines.push("...".into());
        }
        lines.join("\n")
    }

    fn push_lines(&self, depth: usize, lines: &mut Vec<String>) {
        if lines.len() > MOST_LINES {
            return;
        }
        lines.push(format!("{:1$}{2}", "", 2 * depth, self.reason()));
        if self.strategy != Strategy::ByField {
            self.children
                .iter()
                .filter_map(|child| child.kernel.as_ref())
                .for_each(|child| child.push_lines(depth + 1, lines));
        }
        #[cfg(all(target_arch = "x86_64", unix))]
        if let Some(generated) = self.tier.explain(&self.nest) {
            lines.push(format!("{:1$}{generated}", "", 2 * depth));
        }
    }

    fn reason(&self) -> String {
        match (self.strategy, &self.nest.shape) {
            (Strategy::Run(moves), _) => format!("copy: the bytes are one run; {}", moves.describe()),
            (Strategy::Blocks(moves), Shape::Loop(each)) => {
                let listed = matches!(each.from, Walk::Table(_)) || matches!(each.to, Walk::Table(_));
                let name = if listed { "indexed blocks" } else { "strided blocks" };
                format!("{name}: every run has {} bytes; {}", each.body.size, moves.describe())
            }
            (Strategy::Ragged(moves), _) => {
                format!("ragged blocks: the runs differ in length; {}", moves.describe())
            }
            (Strategy::Picked, _) => {
                "narrow stride: the elements lie close together; picked out of whole vectors".into()
            }
            (Strategy::Braided(braid), _) => {
                let stores = if braid == Braid::Streamed { ", and stored round the caches" } else { "" };
                format!("braid: the loop is too long for any cache; worked at four places at once{stores}")
            }
            (Strategy::Transformed, _) => "elements: each is converted or combined".into(),
            (Strategy::RaggedLoops, _) => {
                "ragged loops: the blocks differ in length, and each is a loop".into()
            }
            (Strategy::Transpose, _) if let Some((matrix, _)) = self.nest.as_transposes() => format!(
                "transpose: {} x {} elements of {} bytes change places; turned in registers, tile by tile",
                matrix.rows, matrix.columns, matrix.element
            ),
            (Strategy::ByField, _) => {
                format!(
                    "fields: each trip has {} short runs; one pass over memory, in batches",
                    self.children.len()
                )
            }
            (Strategy::InTurn, _) => {
                format!("sequence: {} parts with no pattern among them", self.children.len())
            }
            _ => "outer loop: each trip is a kernel of its own".into(),
        }
    }
}

impl Moves {
    fn describe(self) -> &'static str {
        match self {
            Self::Fixed => "moves of a fixed width, with no test of length",
            Self::VectorLoop => "a vector loop with aligned stores",
            Self::Memcpy => "long enough for memcpy",
            Self::Streamed => "non-temporal stores, which go round the caches",
            Self::ByLength => "vector moves or memcpy, by length",
        }
    }
}
