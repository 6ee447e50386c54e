//! Chooses the code for each move, and joins that of several into one kernel.

use std::fmt::Write;

use super::code::{self, Argument, Code, Registers, THREADS};
use super::indices::IndexCheck;
use super::moves::KernelMove;
use super::records::Records;
use super::tiling::Tiling;
use super::variant::Variant;
use super::{gather, segments, tiles};
use crate::plan::Table;

pub(crate) const KERNEL: &std::ffi::CStr = c"stridepack_move";

/// One move's part of a kernel.
pub(crate) struct Body {
    text: String,
    registers: Registers,
    extras: usize,
    shared_bytes: u64,
    /// The most registers that a thread may have, if the assembler must be told.
    register_limit: Option<u8>,
    pub tables: Vec<Table>,
    pub grid: Grid,
}

/// How many blocks of threads a move takes.
#[derive(Clone, Copy)]
pub(crate) enum Grid {
    BytesPerBlock(u64),
    Blocks(u64),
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
        let mut code = Code::with_extras(job.extras().len());
        if let Some(tiling) = variant.tiled.and_then(|_| Tiling::of(job, variant)) {
            let shared_bytes = tiles::write(&mut code, &tiling, job.operation, variant);
            // Left to itself, the assembler takes twice what is needed. With 48, five blocks fit on a multiprocessor.
            let register_limit = Some(32 + job.tuning.words);
            return Self { shared_bytes, register_limit, ..Self::new(code, Grid::Blocks(tiling.blocks())) };
        }
        if let Some(records) = variant.is_narrow_pack.then(|| Records::of(job, variant)).flatten() {
            let shared_bytes = records.write(&mut code, variant);
            return Self { shared_bytes, ..Self::new(code, Grid::BytesPerBlock(records.bytes_per_block())) };
        }
        let has_segments = job.list.is_some_and(|list| list.segments.is_some());
        let bytes = if has_segments { segments::write } else { gather::write }(&mut code, job, variant);
        Self::new(code, Grid::BytesPerBlock(bytes))
    }

    pub fn of_check(check: IndexCheck) -> Self {
        let mut code = Code::with_extras(2);
        check.write(&mut code);
        Self::new(code, Grid::BytesPerBlock(THREADS.into()))
    }

    fn new(Code { text, registers, tables, extras, .. }: Code, grid: Grid) -> Self {
        Self { text, registers, extras, shared_bytes: 0, register_limit: None, tables, grid }
    }

    pub fn argument_words(&self) -> usize {
        Argument::Extras as usize + self.extras + self.tables.len()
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
    // The limit that suits tiles would make the other kernels spill.
    let occupancy = match bodies.iter().filter_map(|body| body.register_limit).collect::<Vec<_>>()[..] {
        [] => ".minnctapersm 4".into(),
        ref limits if limits.len() == bodies.len() => format!(".maxnreg {}", limits[0]),
        _ => ".minnctapersm 2".into(),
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
