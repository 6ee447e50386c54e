//! The optimiser. Each pass is the only way to make one kind of node, and its children are already canonical,
//! so one trip up the tree applies them all.
//!
//! | pass | makes | from |
//! |---|---|---|
//! | `merge_loops` | a loop | a count, a stride and a body |
//! | `fuse_runs` | a sequence | a list of nodes |
//! | `lists` | a table or a ragged list | blocks of one body |
//!
//! The last two ask `recover_strides` which stretches of their entries are really loops.

mod fuse_runs;
mod lists;
mod merge_loops;
mod recover_strides;

pub(super) use self::lists::Blocks;

/// Up to this many irregular entries are a sequence, which generated code spells out; more are a table.
const SHORT_LIST: usize = 16;

#[cfg(test)]
fn plan_of(notation: &str) -> String {
    super::Plan::of(&notation.parse().unwrap(), crate::element::Rule::Bytes).to_string()
}
