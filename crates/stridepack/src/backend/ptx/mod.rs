//! From plans to PTX. Nothing here needs a GPU.
//!
//! A move's stream is cut into units of up to 16 bytes, and neighbouring threads take neighbouring units. Each works
//! out its unit's address on both sides from its position alone, so one kernel shape serves packs, unpacks, ranges and
//! copies. Only a transpose, where that would scatter one side, takes the other shape: tiles.
//!
//! The text holds strides and sizes, but no table's contents, so an index list that changes keeps its kernel.

mod code;
mod gather;
mod locator;
mod tiles;
mod traits;
mod values;

use std::fmt::Write;

use self::code::{Code, Registers};
use self::tiles::Tiles;
pub(crate) use self::traits::Traits;
use self::values::Combine;
use crate::backend::Program;
use crate::plan::Table;

pub(crate) const THREADS: u32 = 256;
pub(crate) const KERNEL: &std::ffi::CStr = c"stridepack_move";
const WIDEST: u64 = 16;

/// The words that each move is launched with. The addresses of its tables follow.
#[derive(Clone, Copy)]
pub(crate) enum Argument {
    /// Of its part of the grid.
    FirstBlock,
    /// The first byte packed of items, or the start of the window in packed bytes.
    From,
    To,
    /// The window, in units.
    Start,
    Len,
    Tables,
}

/// Items, or `None` for packed bytes.
pub(crate) type Side<'a> = Option<Items<'a>>;

#[derive(Clone, Copy)]
pub(crate) struct Items<'a> {
    pub program: &'a Program,
    pub count: usize,
}

/// What one call moves.
#[derive(Clone)]
pub(crate) struct Move<'a> {
    pub sides: [Side<'a>; 2],
    pub addresses: [u64; 2],
    pub window: std::ops::Range<u64>,
    /// It adds to the target, whose plan keeps its elements.
    pub sums: bool,
}

/// All that a move's code depends on but its plans.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    /// The bytes that are found with one address.
    unit: u8,
    /// The bytes of each access.
    width: u8,
    /// How many units share one access to packed bytes.
    group: u8,
    /// Positions need 64 bits.
    is_wide: bool,
    is_repeated: [bool; 2],
    /// The counts, for a move that goes by tiles.
    tiled: Option<[usize; 2]>,
}

/// One move's part of a kernel.
pub(crate) struct Body {
    text: String,
    registers: Registers,
    shared_bytes: u64,
    pub tables: Vec<Table>,
    pub grid: Grid,
}

#[derive(Clone, Copy)]
pub(crate) enum Grid {
    BytesPerBlock(u64),
    Blocks(u64),
}

impl Move<'_> {
    pub fn bytes(&self) -> u64 {
        self.window.end - self.window.start
    }

    /// The window is not empty.
    pub fn variant(&self) -> Variant {
        let items = || self.sides.iter().flatten();
        let lowest_bit = |bits: u64| 1 << (bits | WIDEST).trailing_zeros();
        let len = self.bytes();
        let of_layouts = items().fold(0, |bits, Items { program, count }| {
            bits | program.gpu_traits().offsets | if *count > 1 { program.extent as u64 } else { 0 }
        });
        let mut width =
            lowest_bit(of_layouts | self.addresses[0] | self.addresses[1] | self.window.start | len);
        let (mut unit, mut group) = (width, 1);
        if self.sums {
            unit = self.combine().unit(width);
            width = width.min(unit);
        } else if let Some(packed) = self.sides.iter().position(Option::is_none) {
            group = (lowest_bit(self.addresses[packed] | len).min(gather::LEAST_PACKED_ACCESS) / unit).max(1);
        }
        let longest = items().map(|items| (items.program.size * items.count) as u64).max().unwrap_or(0);
        let is_tiled = items().any(|items| items.program.gpu_traits().may_transpose || items.count > 1)
            && Tiles::of(self, unit).is_some();
        Variant {
            unit: unit as u8,
            width: width as u8,
            group: if is_tiled { 1 } else { group as u8 },
            is_wide: longest / unit >= code::NARROW - gather::MOST_UNITS_PER_BLOCK,
            is_repeated: self.sides.map(|side| side.is_some_and(|items| items.count > 1)),
            tiled: is_tiled.then(|| self.sides.map(|side| side.map_or(0, |items| items.count))),
        }
    }

    fn combine(&self) -> Combine {
        match self.sides[1] {
            Some(target) if self.sums => Combine::Sum(target.program.gpu_traits().scalars),
            _ => Combine::Replace,
        }
    }

    pub fn body(&self, variant: Variant) -> Body {
        let mut code = Code::default();
        let (grid, shared_bytes) = match variant.tiled.and_then(|_| Tiles::of(self, variant.unit.into())) {
            Some(tiles) => (Grid::Blocks(tiles.blocks()), tiles.write(&mut code, self.combine(), variant)),
            None => (Grid::BytesPerBlock(gather::write(&mut code, self, variant)), 0),
        };
        Body { text: code.text, registers: code.registers, tables: code.tables, shared_bytes, grid }
    }

    /// Its arguments, up to the tables.
    pub fn arguments(&self, variant: Variant, first_block: u64) -> [u64; Argument::Tables as usize] {
        let ([from, to], shift) = (self.addresses, variant.unit.trailing_zeros());
        [first_block, from, to, self.window.start >> shift, self.bytes() >> shift]
    }
}

impl Grid {
    pub fn blocks(self, bytes: u64) -> u64 {
        match self {
            Self::BytesPerBlock(each) => bytes.div_ceil(each),
            Self::Blocks(blocks) => blocks,
        }
    }
}

impl Body {
    pub fn argument_words(&self) -> usize {
        Argument::Tables as usize + self.tables.len()
    }
}

/// One kernel for some moves. Each has an array of arguments, and a stretch of the grid.
pub(crate) fn module(bodies: &[Body]) -> String {
    let parameter = |(number, body): (usize, &Body)| {
        format!("\t.param .align 8 .b8 move{number}[{}]", 8 * body.argument_words())
    };
    let parameters: Vec<_> = bodies.iter().enumerate().map(parameter).collect();
    let registers = bodies.iter().fold(Registers::default(), |most, body| most.max(body.registers));
    let shared_bytes = bodies.iter().map(|body| body.shared_bytes).max().unwrap_or(0);
    // Left to itself, the assembler spills a register or two to fit more blocks on a multiprocessor.
    let least_blocks = if shared_bytes > 0 { 2 } else { 4 };
    let mut text = format!(
        ".version 7.0\n.target sm_70\n.address_size 64\n\n.visible .entry {}(\n{}\n)\n.maxntid {THREADS}, 1, 1\n\
         .minnctapersm {least_blocks}\n{{\n{registers}",
        KERNEL.to_string_lossy(),
        parameters.join(",\n")
    );
    let mut add = |line: std::fmt::Arguments| text.write_fmt(line).expect("a string takes any text");
    if shared_bytes > 0 {
        add(format_args!("\t.shared .align 16 .b8 tile[{shared_bytes}];\n"));
    }
    add(format_args!("\tmov.u32 %r0, %ctaid.x;\n\tcvt.u64.u32 %d0, %r0;\n"));
    for number in (1..bodies.len()).rev() {
        add(format_args!(
            "\tld.param.u64 %d1, [move{number}];\n\tsetp.ge.u64 %p0, %d0, %d1;\n\t@%p0 bra $move{number};\n"
        ));
    }
    for (number, body) in bodies.iter().enumerate() {
        add(format_args!(
            "$move{number}:\n{}\tret;\n",
            body.text.replace(code::OWN, &format!("move{number}"))
        ));
    }
    text + "}\n"
}
