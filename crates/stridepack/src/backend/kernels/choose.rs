//! Picks the precompiled kernel for each shape.

use std::sync::Arc;
use std::sync::atomic::AtomicPtr;

use foldhash::HashMap;

use super::arch::{entry, picker};
use super::blocks::{Blocks, Either, Listed, Strided};
use super::braid::{Braid, Braided};
use super::compound::{ByField, EachTrip, InTurn};
use super::ragged::{RaggedLoops, RaggedRuns};
use super::run::{Any, Copier, Exact, Long, Memcpy, Pair, Streamed, Whole};
use super::tiling::{Tiled, Tiles};
use super::transform::{Transform, Transformed};
use super::{Child, Entry, Kernel};
use crate::backend::nest::{Loop, Nest, Ragged, Segment, Shape, Walk};
use crate::backend::tuning::{LATE_MEMCPY, RECORD_RUNS, Scale, Tuning};
use crate::element::Leaf;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strategy {
    Run(Moves),
    Blocks(Moves),
    Picked,
    Braided(Braid),
    Ragged(Moves),
    RaggedLoops,
    Transpose,
    Transformed,
    ByField,
    EachTrip,
    InTurn,
}

/// How each run is copied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moves {
    Fixed,
    VectorLoop,
    Memcpy,
    Streamed,
    ByLength,
}

struct Choice {
    strategy: Strategy,
    entry: Entry,
    children: Vec<Child>,
}

pub(super) struct Chooser<'a> {
    tuning: &'a Tuning,
    scale: Scale,
    /// Sequences that several parents share, by address and by whether they may be replaced.
    shared: HashMap<(usize, bool), Arc<Kernel>>,
}

impl<'a> Chooser<'a> {
    pub fn new(tuning: &'a Tuning, scale: Scale) -> Self {
        Self { tuning, scale, shared: HashMap::default() }
    }

    /// Generated code replaces the highest kernels that it can; those below them are never `replaceable`.
    pub fn kernel(&mut self, nest: &Arc<Nest>, open: bool, replaceable: bool) -> Kernel {
        #[cfg(all(target_arch = "x86_64", unix))]
        let tier = crate::backend::jit::Tier::new(nest, open, replaceable, self.tuning, self.scale);
        #[cfg(all(target_arch = "x86_64", unix))]
        let first_entry = tier.first_entry();
        #[cfg(not(all(target_arch = "x86_64", unix)))]
        let first_entry: Option<Entry> = None;

        let transform = transformed_leaf(nest).map(|leaf| Transform::new(leaf, self.tuning.isa));
        let Choice { strategy, entry, children } = match transform {
            Some(_) => Choice {
                strategy: Strategy::Transformed,
                entry: entry::<Transformed>(self.tuning.isa),
                children: Vec::new(),
            },
            None => self.choice(nest, open, replaceable && first_entry.is_none()),
        };
        Kernel {
            entry: AtomicPtr::new(first_entry.unwrap_or(entry) as *mut ()),
            precompiled: entry,
            trips: match &nest.shape {
                Shape::Loop(each) => each.count as usize,
                Shape::Ragged(ragged) => ragged.blocks() as usize,
                _ => 1,
            },
            nest: nest.clone(),
            strategy,
            children,
            transform,
            tiles: nest
                .as_transposes()
                .map(|(matrix, _)| Box::new(Tiles::new(&matrix, self.tuning.isa, self.scale))),
            #[cfg(all(target_arch = "x86_64", unix))]
            tier,
        }
    }

    fn choice(&mut self, nest: &Nest, open: bool, replaceable: bool) -> Choice {
        let isa = self.tuning.isa;
        let (strategy, entry, children) = match &nest.shape {
            Shape::Run(_) => {
                let (moves, entry) = match self.moves(nest.size) {
                    _ if open && self.scale == Scale::Streamed => {
                        (Moves::Streamed, entry::<Whole<Streamed>>(isa))
                    }
                    Moves::Streamed => (Moves::Streamed, entry::<Whole<Streamed>>(isa)),
                    Moves::VectorLoop if !open => (Moves::VectorLoop, entry::<Whole<Long>>(isa)),
                    _ if self.tuning.memcpy_from >= LATE_MEMCPY => {
                        (Moves::ByLength, entry::<Whole<Any<{ LATE_MEMCPY as usize }>>>(isa))
                    }
                    _ => (Moves::ByLength, entry::<Whole<Any>>(isa)),
                };
                (Strategy::Run(moves), entry, Vec::new())
            }
            Shape::Loop(each) if let Some(braid) = Braid::of(each, open, self.tuning, self.scale) => {
                return self.braided(each, braid, replaceable);
            }
            Shape::Loop(each) if let Some(entry) = picked(each) => (Strategy::Picked, entry, Vec::new()),
            Shape::Loop(each) if each.body.leaf().is_some() => {
                (Strategy::Blocks(self.moves(each.body.size)), self.blocks(each), Vec::new())
            }
            Shape::Loop(_) if nest.as_transposes().is_some() => {
                (Strategy::Transpose, entry::<Tiled>(isa), Vec::new())
            }
            Shape::Loop(each) if self.goes_by_field(each, open) => {
                (Strategy::ByField, entry::<ByField>(isa), self.fields(each))
            }
            Shape::Loop(each) => {
                (Strategy::EachTrip, entry::<EachTrip>(isa), vec![self.child(0, 0, &each.body, replaceable)])
            }
            Shape::Ragged(ragged) => return self.ragged(ragged, nest.size / nest.runs, replaceable),
            Shape::Transpose(_) => (Strategy::Transpose, entry::<Tiled>(isa), Vec::new()),
            Shape::Sequence(parts) => {
                let children =
                    parts.iter().map(|part| self.child(part.from, part.to, &part.nest, replaceable));
                (Strategy::InTurn, entry::<InTurn>(isa), children.collect())
            }
        };
        Choice { strategy, entry, children }
    }

    fn child(&mut self, from: i64, to: i64, nest: &Arc<Nest>, replaceable: bool) -> Child {
        let key = (Arc::as_ptr(nest).addr(), replaceable);
        let kernel = match nest.shape {
            Shape::Run(Leaf::Copy) if self.moves(nest.size) != Moves::Streamed => None,
            Shape::Sequence(_) => self.shared.get(&key).cloned().or_else(|| {
                let kernel = Arc::new(self.kernel(nest, false, replaceable));
                self.shared.insert(key, kernel.clone());
                Some(kernel)
            }),
            _ => Some(Arc::new(self.kernel(nest, false, replaceable))),
        };
        Child { from, to, len: nest.size as usize, kernel }
    }

    fn open_child(&mut self, from: i64, to: i64, each: Loop, replaceable: bool) -> Child {
        Child {
            from,
            to,
            len: 0,
            kernel: Some(Arc::new(self.kernel(&Nest::plain_loop(each), true, replaceable))),
        }
    }

    fn braided(&self, each: &Loop, braid: Braid, replaceable: bool) -> Choice {
        let entry = match braid {
            Braid::Direct => entry::<Braided<false>>(self.tuning.isa),
            Braid::Streamed => entry::<Braided<true>>(self.tuning.isa),
        };
        // Turns are too short to time, and counting their heat in wait for a trial would slow every one.
        let tuning = Tuning { tries_styles: false, ..*self.tuning };
        let inner = Chooser::new(&tuning, Scale::Spilled).open_child(0, 0, each.clone(), replaceable);
        let children = vec![Child { len: self.tuning.least_braided as usize, ..inner }];
        Choice { strategy: Strategy::Braided(braid), entry, children }
    }

    fn goes_by_field(&self, each: &Loop, open: bool) -> bool {
        let Nest { runs, size, .. } = *each.body;
        runs <= RECORD_RUNS && size / runs < self.tuning.least_streamed_run && (open || each.count >= runs)
    }

    fn fields(&mut self, each: &Loop) -> Vec<Child> {
        let field = |run: &Segment| Loop { body: Nest::run(run.len as u64, run.leaf), ..each.clone() };
        each.body.segments().iter().map(|run| self.open_child(run.from, run.to, field(run), false)).collect()
    }

    fn ragged(&mut self, ragged: &Ragged, mean_run: u64, replaceable: bool) -> Choice {
        let isa = self.tuning.isa;
        if ragged.fused().is_none() {
            let (from, to) = (Walk::Stride(ragged.from.stride), Walk::Stride(ragged.to.stride));
            let inner =
                self.open_child(0, 0, Loop { count: 1, from, to, body: ragged.body.clone() }, replaceable);
            return Choice {
                strategy: Strategy::RaggedLoops,
                entry: entry::<RaggedLoops>(isa),
                children: vec![inner],
            };
        }
        let (moves, entry) = match self.moves(mean_run) {
            Moves::Streamed => (Moves::Streamed, entry::<RaggedRuns<Streamed>>(isa)),
            _ => (Moves::ByLength, entry::<RaggedRuns<Any>>(isa)),
        };
        let element = Child { from: 0, to: 0, len: ragged.body.size as usize, kernel: None };
        Choice { strategy: Strategy::Ragged(moves), entry, children: vec![element] }
    }

    fn moves(&self, len: u64) -> Moves {
        match len {
            _ if self.scale == Scale::Streamed && len >= self.tuning.least_streamed_run => Moves::Streamed,
            ..=128 => Moves::Fixed,
            _ if len >= self.tuning.memcpy_from => Moves::Memcpy,
            _ => Moves::VectorLoop,
        }
    }

    fn blocks(&self, each: &Loop) -> Entry {
        let with = match (self.moves(each.body.size), each.body.size) {
            (Moves::Fixed, 1) => Self::blocks_with::<Exact<1>>,
            (Moves::Fixed, 2) => Self::blocks_with::<Exact<2>>,
            (Moves::Fixed, 3) => Self::blocks_with::<Pair<2>>,
            (Moves::Fixed, 4) => Self::blocks_with::<Exact<4>>,
            (Moves::Fixed, 5..8) => Self::blocks_with::<Pair<4>>,
            (Moves::Fixed, 8) => Self::blocks_with::<Exact<8>>,
            (Moves::Fixed, 9..16) => Self::blocks_with::<Pair<8>>,
            (Moves::Fixed, 16) => Self::blocks_with::<Exact<16>>,
            (Moves::Fixed, 17..32) => Self::blocks_with::<Pair<16>>,
            (Moves::Fixed, 32) => Self::blocks_with::<Exact<32>>,
            (Moves::Fixed, 33..=64) => Self::blocks_with::<Pair<32>>,
            (Moves::Fixed, _) => Self::blocks_with::<Pair<64>>,
            (Moves::VectorLoop, _) => Self::blocks_with::<Long>,
            (Moves::Streamed, _) => Self::blocks_with::<Streamed>,
            (Moves::Memcpy | Moves::ByLength, _) => Self::blocks_with::<Memcpy>,
        };
        with(self, each)
    }

    fn blocks_with<C: Copier>(&self, each: &Loop) -> Entry {
        let width = |walk: &Walk| if let Walk::Table(table) = walk { table.width() } else { 0 };
        let entry = match (width(&each.from), width(&each.to)) {
            (0, 0) => entry::<Blocks<C, Strided, Strided>>,
            (2, 0) => entry::<Blocks<C, Listed<i16>, Strided>>,
            (4, 0) => entry::<Blocks<C, Listed<i32>, Strided>>,
            (0, 2) => entry::<Blocks<C, Strided, Listed<i16>>>,
            (0, 4) => entry::<Blocks<C, Strided, Listed<i32>>>,
            _ => entry::<Blocks<C, Either, Either>>,
        };
        entry(self.tuning.isa)
    }
}

/// The kernel for a gather of small elements that lie close together.
fn picked(each: &Loop) -> Option<Entry> {
    let is_gather = each.body.leaf().is_some() && each.to == Walk::Stride(each.body.size as i64);
    picker(each.body.size, each.from.stride().filter(|_| is_gather)?)
}

/// The leaf of a nest that is nothing but runs of one kind, unless they are plain copies.
fn transformed_leaf(nest: &Nest) -> Option<Leaf> {
    match &nest.shape {
        _ if nest.is_plain => None,
        Shape::Loop(each) => each.body.leaf(),
        Shape::Ragged(ragged) => ragged.fused(),
        _ => nest.leaf(),
    }
}
