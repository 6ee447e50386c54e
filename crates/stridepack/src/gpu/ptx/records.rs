//! The kernel that packs narrow records with short gaps, and misaligned runs. A block loads the stretch that holds its
//! records into shared memory, gaps and all, in whole vectors. Its threads then put words together from there.
//!
//! The threads of one turn cover a whole number of records, so each finds its bytes once, and adds a constant for each turn.

use super::code::{Argument, Bits, Code, Register, SECTOR, THREADS, WORD, emit, value};
use super::locator::Locator;
use super::moves::KernelMove;
use super::operation::Operation;
use super::values::{Access, Space};
use super::variant::Variant;
use crate::plan::NodeKind;

const VECTOR: u64 = 16;
const MOST_STRETCH: u64 = 16 << 10;
/// A shorter move is over too soon to repay the barrier.
const LEAST_BYTES: u64 = 16 << 10;

pub struct Records {
    size: u64,
    stride: u64,
    /// A record's lowest byte, from the first that it packs, and the bytes from there to just past its highest.
    low: i64,
    span: u64,
    locator: Locator,
    /// How many of them the threads pack in one turn.
    per_turn: u64,
    turns: u64,
}

/// Whether it is a long pack of whole items, to a buffer that starts at a word.
pub fn may_suit(job: &KernelMove) -> bool {
    matches!(job.sides(), [Some(items), None] if items.size() as u64 == job.bytes())
        && job.operation == Operation::Replace
        && job.list.is_none()
        && job.bytes() >= LEAST_BYTES
        && job.addresses()[1].is_multiple_of(WORD)
}

impl Records {
    pub fn of(job: &KernelMove, variant: Variant) -> Option<Self> {
        let (program, unit) = (job.sides()[0]?.program, u64::from(variant.units[0]));
        let (plan, locator) = (&program.plan, job.locator(variant, 0)?);
        let root = &plan[plan.root?.node];
        let (size, stride, low, span) = match (&locator, &root.shape) {
            (Locator::Run, _) => (unit, unit as i64, 0, unit),
            _ if variant.is_repeated[0] => (root.size, program.extent, root.low, root.span()),
            (_, &NodeKind::Loop { stride, body, .. }) => {
                (plan[body].size, stride, plan[body].low, plan[body].span())
            }
            _ => return None,
        };
        // With gaps shorter than a sector, loading them costs nothing, and touches no page that holds no data.
        let stride =
            u64::try_from(stride).ok().filter(|&it| span <= it && it < size + SECTOR && it <= 4 * size)?;
        // A turn writes whole sectors.
        let fewest = SECTOR >> size.trailing_zeros().min(SECTOR.ilog2());
        let per_turn = u64::from(THREADS) * WORD / (fewest * size) * fewest;
        // A short move needs many blocks to fill the GPU.
        let most_turns = if variant.depth == 1 { 2 } else { 4 * u64::from(variant.depth) };
        let turns = MOST_STRETCH.checked_div(per_turn * stride)?.min(most_turns);
        Some(Self { size, stride, low, span, locator, per_turn, turns })
    }

    pub fn bytes_per_block(&self) -> u64 {
        self.turns * self.per_turn * self.size
    }

    /// Returns the bytes of shared memory.
    pub fn write(&self, code: &mut Code, variant: Variant) -> u64 {
        let unit = u64::from(variant.units[0]);
        let [block, thread] = code.block_and_thread();
        let [from, to] = [Argument::From, Argument::To].map(|it| code.address(it));
        let units = code.argument(Argument::Len, Bits::B64);
        let (len, wide_block) = (code.integer("mul.lo", units, unit), code.resized(block, Bits::B64));
        let before = code.integer("mul.lo", wide_block, self.bytes_per_block());
        let left = code.integer("sub", len, before);
        let own = code.integer("min", left, self.bytes_per_block());
        let (own, to) = (code.resized(own, Bits::B32), code.integer("add", to, before));

        let first = code.advance(from, block, (self.turns * self.per_turn * self.stride) as i64);
        let first_in_tile = self.load_stretch(code, first, own, thread);
        emit!(code, "bar.sync 0");

        let shared = |code: &mut Code, position: Register| {
            let address = self.locator.write(code, unit, first_in_tile, position).address;
            code.resized(address, Bits::B32)
        };
        let move_units = |code: &mut Code, guard, sources: &[Register], at: Register| {
            let load =
                |&address| code.load(Access { guard, space: Space::Shared, address, len: unit, width: unit });
            let (pieces, len) = (sources.iter().map(load).collect(), unit * sources.len() as u64);
            let (value, address) = (code.join(pieces, unit), code.advance(to, at, 1));
            code.store(Access { guard, space: Space::Target, address, len, width: len }, &value);
        };
        let (row, whole_words) = (self.per_turn * self.size, code.bitwise("and", own, !(WORD as u32 - 1)));
        let (is_active, at) = (code.test("lt", thread, row / WORD), code.integer("mul.lo", thread, WORD));
        let first_unit = code.integer("mul.lo", thread, WORD / unit);
        let sources = (0..WORD / unit).map(|next| {
            let position = code.integer("add", first_unit, next);
            shared(code, position)
        });
        let sources: Vec<_> = sources.collect();
        for turn in 0..self.turns {
            let at = code.integer("add", at, turn * row);
            let is_inside = code.test("lt", at, whole_words);
            let guard = code.both(is_active, is_inside);
            let step = turn * self.per_turn * self.stride;
            let sources: Vec<_> = sources.iter().map(|&source| code.integer("add", source, step)).collect();
            move_units(code, guard, &sources, at);
        }
        // The move may end within a word.
        let at = value!(code, Bits::B32, "mad.lo.u32", "{thread}, {unit}, {whole_words}");
        let (guard, position) = (code.test("lt", at, own), code.integer("shr", at, unit.ilog2()));
        let source = shared(code, position);
        move_units(code, guard, &[source], at);
        self.stretch_bytes() + VECTOR
    }

    fn stretch_bytes(&self) -> u64 {
        self.turns * self.per_turn * self.stride
    }

    /// Loads the records that pack to `own` bytes, and no byte beyond them. Returns where `first` then lies in the tile.
    fn load_stretch(&self, code: &mut Code, first: Register, own: Register, thread: Register) -> Register {
        let lowest = value!(code, Bits::B64, "add.s64", "{first}, {}", self.low);
        let (base, skew) = (code.bitwise("and", lowest, !(VECTOR - 1)), code.divide(lowest, VECTOR).1);
        // These places count from `base`. Vectors lie between the head and the tail, and single bytes outside them.
        let (records, _) = code.divide(own, self.size);
        let past = value!(code, Bits::B32, "mad.lo.u32", "{records}, {}, {skew}", self.stride);
        let end = code.integer("sub", past, self.stride - self.span);
        let raised = code.integer("add", skew, VECTOR - 1);
        let [head, tail] = [raised, end].map(|place| code.bitwise("and", place, !(VECTOR as u32 - 1)));
        let head = code.integer("min", head, end);
        let tail = code.integer("max", tail, head);

        let vectors = (0..self.stretch_bytes().div_ceil(VECTOR * u64::from(THREADS))).map(|turn| {
            let number = code.integer("add", thread, turn * u64::from(THREADS));
            (value!(code, Bits::B32, "mad.lo.u32", "{number}, {VECTOR}, {head}"), tail, VECTOR)
        });
        let mut places: Vec<_> = vectors.collect();
        places.extend(
            [(skew, head), (tail, end)].map(|(start, end)| (code.integer("add", start, thread), end, 1)),
        );
        let tile = value!(code, Bits::B32, "mov.u32", "tile");
        let load = |(place, end, len): (Register, Register, u64)| {
            let (guard, address) = (code.test("lt", place, end), code.advance(base, place, 1));
            let global = Access { guard, space: Space::Source, address, len, width: len };
            (
                Access { space: Space::Shared, address: code.integer("add", tile, place), ..global },
                code.load(global),
            )
        };
        let loaded = places.into_iter().map(load).collect();
        code.put(loaded, Operation::Replace);
        let lowest_in_tile = code.integer("add", tile, skew);
        let first_in_tile = code.integer("add", lowest_in_tile, -self.low);
        code.resized(first_in_tile, Bits::B64)
    }
}
