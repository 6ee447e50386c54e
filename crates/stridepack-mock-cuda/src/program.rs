//! Parses the subset of PTX that stridepack writes. Anything else is an error.

use foldhash::HashMap;

use crate::numbers::{Arithmetic, Type};

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    /// The register's index among all registers, and its width in bits.
    Register(usize, u32),
    Constant(u64),
    Block,
    Thread,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Parameter,
    Global,
    /// Global memory, through a cache that does not see writes.
    ReadOnly,
    Shared,
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Move,
    Join,
    Split,
    Convert {
        from: Type,
        to: Type,
    },
    Add,
    Float(Arithmetic),
    Subtract,
    MultiplyLow,
    MultiplyHigh,
    MultiplyAdd,
    MultiplyAddWide,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Min,
    Max,
    Permute,
    Insert,
    Select,
    Compare(fn(std::cmp::Ordering) -> bool),
    IsNan,
    Load(Space),
    Store(Space),
    /// An atomic `or` in global memory, with or without the old value.
    SetBits {
        returns_old: bool,
    },
    Branch,
    Barrier,
    Return,
}

#[derive(Debug)]
pub struct Instruction {
    /// A predicate, and the value that it must have.
    pub guard: Option<(usize, bool)>,
    pub op: Op,
    /// The width of the instruction's last type suffix.
    pub bits: u32,
    pub is_signed: bool,
    /// An address takes two operands, a base and an offset. A vector takes one for each element.
    pub operands: Vec<Operand>,
    pub text: String,
}

impl Instruction {
    /// The memory that it accesses, if it moves data. The only signed loads are those from index tables.
    pub fn data_space(&self) -> Option<Space> {
        match self.op {
            Op::Load(space) | Op::Store(space) if space != Space::Parameter && !self.is_signed => Some(space),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Program {
    pub name: String,
    pub text: std::ffi::CString,
    pub instructions: Vec<Instruction>,
    /// The size of each parameter, in bytes.
    pub parameters: Vec<usize>,
    pub registers: usize,
    pub shared_bytes: usize,
    pub max_threads: u32,
}

fn between(text: &str, open: char, close: char) -> Option<(&str, usize)> {
    let (before, rest) = text.split_once(open)?;
    Some((before.rsplit(' ').next()?, rest.split_once(close)?.0.parse().ok()?))
}

impl Program {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut program, mut names, mut code) = (Self::default(), HashMap::default(), Vec::new());
        names.extend([("%ctaid.x".to_string(), Operand::Block), ("%tid.x".into(), Operand::Thread)]);
        for line in text.lines().map(str::trim) {
            program.declare(line, &mut names, &mut code).ok_or_else(|| format!("cannot read `{line}`"))?;
        }
        if program.parameters.iter().sum::<usize>() > 4096 || program.shared_bytes > 48 << 10 {
            return Err("too many arguments, or too much shared memory".into());
        }
        let instruction =
            |line: &str| instruction(line, &names).ok_or_else(|| format!("cannot read `{line}`"));
        program.instructions = code.into_iter().map(instruction).collect::<Result<_, _>>()?;
        Ok(program)
    }

    fn declare<'a>(
        &mut self,
        line: &'a str,
        names: &mut HashMap<String, Operand>,
        code: &mut Vec<&'a str>,
    ) -> Option<()> {
        let mut define = |name: String, operand| names.insert(name, operand).is_none().then_some(());
        let words: Vec<_> = line.split([' ', ',']).collect();
        match words[0] {
            "" | ")" | "{" | "}" | ".version" | ".target" | ".address_size" | ".minnctapersm"
            | ".maxnreg" => {}
            ".visible" => self.name = words.get(2)?.strip_suffix('(')?.into(),
            ".maxntid" => self.max_threads = words.get(1)?.parse().ok()?,
            ".param" => {
                let (name, len) = between(line, '[', ']')?;
                define(name.into(), Operand::Constant(self.parameters.iter().sum::<usize>() as u64))?;
                self.parameters.push(len);
            }
            ".shared" => {
                let (name, len) = between(line, '[', ']')?;
                self.shared_bytes = len;
                define(name.into(), Operand::Constant(0))?;
            }
            ".reg" => {
                let ((prefix, count), bits) = (between(line, '<', '>')?, words[1][2..].parse().unwrap_or(1));
                (0..count).try_for_each(|at| {
                    define(format!("{prefix}{at}"), Operand::Register(self.registers + at, bits))
                })?;
                self.registers += count;
            }
            label if label.ends_with(':') => {
                define(label.trim_end_matches(':').into(), Operand::Constant(code.len() as u64))?
            }
            _ => code.push(line.strip_suffix(';')?),
        }
        Some(())
    }
}

fn instruction(text: &str, names: &HashMap<String, Operand>) -> Option<Instruction> {
    let (mut rest, mut guard) = (text, None);
    if let Some((predicate, after)) = text.strip_prefix('@').and_then(|text| text.split_once(' ')) {
        let Operand::Register(register, 1) = *names.get(predicate.trim_start_matches('!'))? else {
            return None;
        };
        (rest, guard) = (after, Some((register, !predicate.starts_with('!'))));
    }
    let (opcode, list) = rest.split_once(' ').unwrap_or((rest, ""));
    let operand = |word: &str| match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(Operand::Constant),
        None => {
            names.get(word).copied().or_else(|| Some(Operand::Constant(word.parse::<i128>().ok()? as u64)))
        }
    };
    let words =
        list.split(", ").filter(|word| !word.is_empty()).flat_map(|word| match word.strip_prefix('[') {
            Some(address) => <[_; 2]>::from(
                address.trim_end_matches(']').split_once('+').unwrap_or((address.trim_end_matches(']'), "0")),
            )
            .to_vec(),
            None => vec![word.trim_matches(['{', '}'])],
        });
    let operands: Vec<_> = words.map(operand).collect::<Option<_>>()?;
    let parts: Vec<_> = opcode.split('.').collect();
    let (ty, head) = parts.split_last()?;
    let space = |qualifiers: &[&str]| {
        let (elements, qualifiers) = match qualifiers.split_last()? {
            (&"v2", others) => (2, others),
            (&"v4", others) => (4, others),
            _ => (1, qualifiers),
        };
        if operands.len() != elements + 2 {
            return None;
        }
        Some(match qualifiers {
            ["param"] => Space::Parameter,
            ["global"] => Space::Global,
            ["global", "nc"] => Space::ReadOnly,
            ["shared"] => Space::Shared,
            _ => return None,
        })
    };
    let is_unsigned = ty.starts_with('u');
    let op = match (head, *ty) {
        ([], "bra") => Op::Branch,
        ([], "ret") => Op::Return,
        (["bar"], "sync") => Op::Barrier,
        (["mov"], "b64") if list.starts_with('{') => Op::Split,
        (["mov"], "b64") => Op::Join,
        (["mov"] | ["cvta", "to", "global"], _) => Op::Move,
        (["cvt", rounding @ .., to], from) => {
            let (from, to) = (Type::named(from)?, Type::named(to)?);
            (rounding == from.rounding_to(to)).then_some(Op::Convert { from, to })?
        }
        (["add", "rn"], "f16" | "f32" | "f64") => Op::Float(Arithmetic::Add),
        (["sub", "rn"], "f32" | "f64") => Op::Float(Arithmetic::Subtract),
        (["mul", "rn"], "f32" | "f64") => Op::Float(Arithmetic::Multiply),
        (["add"], _) if !ty.starts_with('f') => Op::Add,
        (["sub"], _) if is_unsigned => Op::Subtract,
        (["mul", "lo"], _) => Op::MultiplyLow,
        (["mul", "hi"], _) if is_unsigned => Op::MultiplyHigh,
        (["mad", "lo"], _) => Op::MultiplyAdd,
        (["mad", "wide"], "s32") => Op::MultiplyAddWide,
        (["shl"], _) => Op::ShiftLeft,
        (["shr"], _) if is_unsigned => Op::ShiftRight,
        (["and"], _) => Op::And,
        (["or"], _) => Op::Or,
        (["xor"], _) => Op::Xor,
        (["min"], _) if !ty.starts_with('f') => Op::Min,
        (["max"], _) if !ty.starts_with('f') => Op::Max,
        (["prmt"], "b32") => Op::Permute,
        ([kind @ ("atom" | "red"), "global", "or"], "b32") => Op::SetBits { returns_old: *kind == "atom" },
        (["bfi"], "b32") => Op::Insert,
        (["selp"], _) => Op::Select,
        (["setp", "nan"], "f32" | "f64") => Op::IsNan,
        (["setp", "lt"], _) => Op::Compare(std::cmp::Ordering::is_lt),
        (["setp", "le"], _) => Op::Compare(std::cmp::Ordering::is_le),
        (["setp", "eq"], _) => Op::Compare(std::cmp::Ordering::is_eq),
        (["setp", "ge"], _) => Op::Compare(std::cmp::Ordering::is_ge),
        (["ld", qualifiers @ ..], _) => Op::Load(space(qualifiers)?),
        (["st", qualifiers @ ..], _) => {
            Op::Store(space(qualifiers).filter(|it| matches!(it, Space::Global | Space::Shared))?)
        }
        _ => return None,
    };
    let bits = ty[1..].parse().unwrap_or(1);
    Some(Instruction { guard, op, bits, is_signed: ty.starts_with('s'), operands, text: text.into() })
}
