//! Chooses the code for each move, and joins that of several into one kernel.

use std::fmt::Write;

use super::code::{self, Argument, Code, Registers, THREADS};
use super::gather;
use super::moves::{KernelMove, Variant};
use super::tiles;
use super::tiling::{Tiling, WORD};
use super::values::Combine;
use crate::plan::Table;
use crate::planner::Items;

pub(crate) const KERNEL: &std::ffi::CStr = c"stridepack_move";

/// One move's part of a kernel.
pub(crate) struct Body {
    text: String,
    registers: Registers,
    shared_bytes: u64,
    pub tables: Vec<Table>,
    pub grid: Grid,
}

/// How many blocks of threads a move takes.
#[derive(Clone, Copy)]
pub(crate) enum Grid {
    BytesPerBlock(u64),
    Blocks(u64),
}

impl Variant {
    /// The one for a move whose window is not empty.
    pub fn of(job: &KernelMove) -> Self {
        const WIDEST: u64 = 16;
        let (window, [from, to]) = (&job.problem.window, job.addresses());
        let (sides, len) = (job.sides(), job.bytes());
        let items = || sides.iter().flatten();
        let lowest_bit = |bits: u64| 1 << (bits | WIDEST).trailing_zeros();
        let of_layouts = items().fold(0, |bits, Items { program, count }| {
            bits | program.alignment() | if *count > 1 { program.extent as u64 } else { 0 }
        });
        let mut width = lowest_bit(of_layouts | from | to | window.start as u64 | len);
        let (mut unit, mut group) = (width, 1);
        if let sum @ Combine::Sum(_) = job.combine() {
            unit = sum.unit(width);
            width = width.min(unit);
        } else if let Some(packed) = sides.iter().position(Option::is_none) {
            group = (lowest_bit([from, to][packed] | len).min(gather::LEAST_PACKED_ACCESS) / unit).max(1);
        }
        let longest = items().map(|items| items.size() as u64).max().unwrap_or(0);
        let are_words_aligned =
            unit < WORD && matches!(job.combine(), Combine::Replace) && (from | to).is_multiple_of(WORD);
        // One whole item always has the same tiles or none, so they are sought only once, when its code is written.
        let is_one_item = items().all(|items| items.count == 1 && items.size() as u64 == len);
        let may_be_tiled = is_one_item || Tiling::of(job, unit, are_words_aligned).is_some();
        Self {
            unit: unit as u8,
            width: width as u8,
            group: group as u8,
            depth: gather::depth(len / (unit * group)) as u8,
            is_wide: longest / unit >= code::NARROW - gather::MOST_UNITS_PER_BLOCK,
            is_repeated: sides.map(|side| side.is_some_and(|items| items.count > 1)),
            are_words_aligned,
            tiled: may_be_tiled.then(|| sides.map(|side| side.map_or(0, |items| items.count))),
        }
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
    pub fn of(job: &KernelMove, variant: Variant) -> Self {
        let mut code = Code::default();
        let tiling =
            variant.tiled.and_then(|_| Tiling::of(job, variant.unit.into(), variant.are_words_aligned));
        let (grid, shared_bytes) = match tiling {
            Some(tiling) => {
                (Grid::Blocks(tiling.blocks()), tiles::write(&mut code, &tiling, job.combine(), variant))
            }
            None => (Grid::BytesPerBlock(gather::write(&mut code, job, variant)), 0),
        };
        Self { text: code.text, registers: code.registers, tables: code.tables, shared_bytes, grid }
    }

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
    // Left to itself, the assembler gives tiles twice the registers that they need, and spills the other kernel's. With
    // 48, five blocks fit on a multiprocessor.
    let occupancy = match bodies.iter().filter(|body| body.shared_bytes > 0).count() {
        0 => ".minnctapersm 4",
        tiled if tiled == bodies.len() => ".maxnreg 48",
        _ => ".minnctapersm 2",
    };
    let mut text = format!(
        ".version 7.0\n.target sm_70\n.address_size 64\n\n.visible .entry {}(\n{}\n)\n.maxntid {THREADS}, 1, 1\n\
         {occupancy}\n{{\n{registers}",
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
