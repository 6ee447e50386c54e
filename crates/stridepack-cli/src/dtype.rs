//! NumPy's dtypes, in each spelling that a `.npy` header or `--dtype` may have.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use stridepack::internal::{Field, Number};
use stridepack::{Architecture, ByteOrder, Class, Predefined};

use crate::python_literal::Literal;

/// NumPy's own limit.
pub const MAX_AXES: usize = 64;
const LONG_DOUBLE: u64 = Predefined::LongDouble.size() as u64;

/// The letter and the names of each type, with its kind and its size on 64-bit Linux.
const SPELLINGS: [(&[&str], char, u64); 20] = [
    (&["?", "bool", "bool_"], 'b', 1),
    (&["b", "byte", "int8"], 'i', 1),
    (&["h", "short", "int16"], 'i', 2),
    (&["i", "intc", "int32"], 'i', 4),
    (&["l", "q", "n", "p", "int", "int_", "intp", "long", "longlong", "int64"], 'i', 8),
    (&["B", "ubyte", "uint8"], 'u', 1),
    (&["H", "ushort", "uint16"], 'u', 2),
    (&["I", "uintc", "uint32"], 'u', 4),
    (&["L", "Q", "N", "P", "uint", "uintp", "ulong", "ulonglong", "uint64"], 'u', 8),
    (&["e", "half", "float16"], 'f', 2),
    (&["f", "single", "float32"], 'f', 4),
    (&["d", "double", "float", "float64"], 'f', 8),
    (&["g", "longdouble", "float128"], 'f', LONG_DOUBLE),
    (&["F", "csingle", "complex64"], 'c', 8),
    (&["D", "cdouble", "complex", "complex128"], 'c', 16),
    (&["G", "clongdouble", "complex256"], 'c', 2 * LONG_DOUBLE),
    (&["c"], 'S', 1),
    (&["S", "a", "bytes", "bytes_"], 'S', 0),
    (&["U", "str", "str_", "unicode"], 'U', 0),
    (&["V", "void"], 'V', 0),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dtype {
    /// `kind` is NumPy's letter. A date or a duration may have a `unit`, such as `[25ms]`.
    Plain {
        kind: char,
        size: u64,
        is_swapped: bool,
        unit: String,
    },
    Array(Vec<u64>, Box<Dtype>),
    /// Fields that follow one another. Padding is a field with no name.
    Record(Vec<Member>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    title: Option<String>,
    name: String,
    dtype: Dtype,
}

impl Dtype {
    /// Reads the `descr` of a header.
    pub fn of_descr(descr: &Literal) -> Result<Self> {
        let dtype = match descr {
            Literal::Text(text) => Self::of_text(text).with_context(|| format!("{text:?} is not a dtype"))?,
            Literal::List(fields) => Self::Record(fields.iter().map(member_of).collect::<Result<_>>()?),
            Literal::Tuple(parts) if let [item, shape] = &parts[..] => {
                Self::of_descr(item)?.repeated(shape_of(shape)?)
            }
            _ => bail!("a dtype is neither a code such as '<f8' nor a list of fields"),
        };
        ensure!(dtype.size().is_some(), "the size of its dtype does not fit 64 bits");
        Ok(dtype)
    }

    /// Reads one type, such as `<f8`, `float32` or `(2,3)i2`, or several with commas between.
    fn of_text(text: &str) -> Result<Self> {
        let mut depth = 0;
        let ends_item = |letter| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            letter == ',' && depth == 0
        };
        let items: Vec<_> = text.split(ends_item).map(str::trim).collect();
        let member = |(index, item): (usize, &&str)| {
            Ok(Member { title: None, name: format!("f{index}"), dtype: Self::of_item(item)? })
        };
        match &items[..] {
            [only] => Self::of_item(only),
            [items @ .., ""] | items => {
                items.iter().enumerate().map(member).collect::<Result<_>>().map(Self::Record)
            }
        }
    }

    fn of_item(text: &str) -> Result<Self> {
        let (outer, text) = split_order(text);
        let (shape, text) = text.split_at(text.find(|it: char| !"0123456789(), ".contains(it)).unwrap_or(0));
        let shape = shape.split(['(', ')', ',', ' ']).filter(|it| !it.is_empty()).map(str::parse);
        let (inner, text) = split_order(text);
        let (name, unit) = text.split_at(text.find('[').unwrap_or(text.len()));
        let by_code = || {
            let (kind, size) = (name.chars().next()?, name.get(1..)?.parse::<u64>().ok()?);
            match kind {
                'S' | 'a' => Some(('S', size)),
                'V' => Some(('V', size)),
                'U' => Some(('U', size.checked_mul(4)?)),
                'b' | 'i' | 'u' | 'f' | 'c' => {
                    Number::of_kind(kind as u8, size as usize).map(|_| (kind, size))
                }
                _ => None,
            }
        };
        let (kind, size) = match name {
            "O" | "O4" | "O8" | "object" | "object_" | "T" => {
                bail!("it holds pickled Python objects; save an array of plain numbers")
            }
            "M" | "M8" | "datetime64" => ('M', 8),
            "m" | "m8" | "timedelta64" => ('m', 8),
            _ => {
                let by_name = SPELLINGS
                    .iter()
                    .find(|(names, ..)| names.contains(&name))
                    .map(|&(_, kind, size)| (kind, size));
                by_name.or_else(by_code).filter(|_| unit.is_empty()).context("NumPy has no such type")?
            }
        };
        ensure!(unit.is_empty() || is_time_unit(unit), "NumPy has no such unit");
        let order = inner.or(outer).unwrap_or(Architecture::NATIVE.byte_order);
        let is_swapped = order != Architecture::NATIVE.byte_order && size > 1 && !matches!(kind, 'S' | 'V');
        Ok(Self::Plain { kind, size, is_swapped, unit: unit.into() }
            .repeated(shape.collect::<Result<_, _>>()?))
    }

    fn repeated(self, shape: Vec<u64>) -> Self {
        if shape.is_empty() { self } else { Self::Array(shape, self.into()) }
    }

    /// The dtype of a number, or `None` if NumPy has none. `bfloat16` becomes `V2`, which is how NumPy saves one.
    pub fn of_number(number: Number) -> Option<Self> {
        let has_kind = |&kind: &u8| {
            Number::of_kind(kind, number.size()).is_some_and(|it| it.element == number.canonical().element)
        };
        let (kind, is_swapped) = match number.element.class() {
            Class::BFloat => ('V', false),
            _ => ((*b"biufc").into_iter().find(has_kind)?.into(), number.is_swapped),
        };
        Some(Self::Plain { kind, size: number.size() as u64, is_swapped, unit: String::new() })
    }

    pub fn number(&self) -> Option<Number> {
        let &Self::Plain { kind, size, is_swapped, .. } = self else { return None };
        Some(Number { is_swapped, ..Number::of_kind(kind as u8, size as usize)? })
    }

    /// The size in bytes, or `None` if it does not fit a signed 64-bit integer.
    pub fn size(&self) -> Option<u64> {
        let size = match self {
            Self::Plain { size, .. } => Some(*size),
            Self::Array(shape, item) => {
                shape.iter().try_fold(item.size()?, |size, &length| size.checked_mul(length))
            }
            Self::Record(members) => {
                members.iter().try_fold(0_u64, |size, it| size.checked_add(it.dtype.size()?))
            }
        };
        size.filter(|&size| i64::try_from(size).is_ok())
    }

    /// Appends the leaf fields of a value of this dtype that starts at byte `start`. Stops once `fields` has `most`
    /// entries.
    pub fn list_fields(&self, start: u64, most: usize, fields: &mut Vec<Field>) {
        let end = start + self.size().unwrap_or(0);
        let mut item = self;
        while let Self::Array(_, inner) = item {
            item = inner;
        }
        match item {
            Self::Plain { kind, is_swapped, unit, .. } => {
                let (element, unit) = match kind {
                    'm' | 'M' => (Predefined::Int64, Some(format!("{kind}8{unit}"))),
                    'U' => (Predefined::Uint32, None),
                    _ => (item.number().map_or(Predefined::Byte, |number| number.element), None),
                };
                fields.push(Field {
                    bytes: start..end,
                    number: Number { element, is_swapped: *is_swapped },
                    unit,
                });
            }
            Self::Record(members) => {
                let mut at = start;
                for member in members.iter().cycle() {
                    if at >= end || fields.len() >= most {
                        return;
                    } else if !member.name.is_empty() {
                        member.dtype.list_fields(at, most, fields);
                    }
                    at += member.dtype.size().unwrap_or(0);
                }
            }
            Self::Array(..) => {}
        }
    }
}

/// Takes off a leading `<`, `>`, `=` or `|`.
fn split_order(text: &str) -> (Option<ByteOrder>, &str) {
    match text.split_at_checked(1) {
        Some(("<", rest)) => (Some(ByteOrder::Little), rest),
        Some((">", rest)) => (Some(ByteOrder::Big), rest),
        Some(("=" | "|", rest)) => (Some(Architecture::NATIVE.byte_order), rest),
        _ => (None, text),
    }
}

/// Whether it is a unit in brackets, which may be multiplied or divided, such as `[25ms]`.
fn is_time_unit(text: &str) -> bool {
    const UNITS: [&str; 15] =
        ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "μs", "ns", "ps", "fs", "as", "generic"];
    let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    inner
        .is_some_and(|inner| UNITS.contains(&inner.trim_matches(|it: char| it.is_ascii_digit() || it == '/')))
}

fn member_of(field: &Literal) -> Result<Member> {
    let (name, dtype) = match field.entries() {
        Some([name, descr]) => (name, Dtype::of_descr(descr)?),
        Some([name, descr, shape]) => (name, Dtype::of_descr(descr)?.repeated(shape_of(shape)?)),
        _ => bail!("a field is neither (name, dtype) nor (name, dtype, shape)"),
    };
    match (name, name.entries()) {
        (Literal::Text(name), _) => Ok(Member { title: None, name: name.clone(), dtype }),
        (_, Some([Literal::Text(title), Literal::Text(name)])) => {
            Ok(Member { title: Some(title.clone()), name: name.clone(), dtype })
        }
        _ => bail!("a field's name is neither text nor (title, name)"),
    }
}

pub fn shape_of(shape: &Literal) -> Result<Vec<u64>> {
    let lengths = shape.entries().unwrap_or(std::slice::from_ref(shape));
    ensure!(lengths.len() <= MAX_AXES, "a shape has {} axes, past the limit of {MAX_AXES}", lengths.len());
    let length = |length: &Literal| match *length {
        Literal::Integer(length) => Ok(length),
        _ => bail!("a length in a shape is not a number"),
    };
    lengths.iter().map(length).collect()
}

pub fn shape_text(shape: &[u64]) -> String {
    format!("({})", shape.iter().map(|length| format!("{length}, ")).collect::<String>())
}

/// A number for `--dtype`: a name of the notation or one of NumPy's spellings, with an optional byte order in front.
pub fn parse_number(text: &str) -> Result<Number> {
    let (order, name) = split_order(text);
    let named = Predefined::from_name(name)
        .map(|it| Number::new(it, order.unwrap_or(Architecture::NATIVE.byte_order)));
    let number = named.or_else(|| Dtype::of_text(text).ok()?.number()).map(Number::canonical);
    number.filter(|&number| number.is_castable() && Dtype::of_number(number).is_some()).ok_or_else(|| {
        anyhow!("it is not a number that can be cast; use one such as float32, int16 or '>f4'")
    })
}

/// As a Python literal, in the form that NumPy itself writes.
impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| {
            let escaped = |letter: char| match letter {
                '\'' | '\\' => format!("\\{letter}"),
                _ if letter.is_control() => format!("\\x{:02x}", letter as u32),
                _ => letter.into(),
            };
            format!("'{}'", text.chars().map(escaped).collect::<String>())
        };
        match self {
            Self::Plain { kind, size, is_swapped, unit } => {
                let is_big = *is_swapped == cfg!(target_endian = "little");
                let order = if *size == 1 || matches!(kind, 'S' | 'V') {
                    '|'
                } else if is_big {
                    '>'
                } else {
                    '<'
                };
                write!(f, "'{order}{kind}{}{unit}'", if *kind == 'U' { size / 4 } else { *size })
            }
            Self::Array(shape, item) => write!(f, "({item}, {})", shape_text(shape)),
            Self::Record(members) => {
                f.write_str("[")?;
                for Member { title, name, dtype } in members {
                    let name = title
                        .as_ref()
                        .map_or(quoted(name), |title| format!("({}, {})", quoted(title), quoted(name)));
                    match dtype {
                        Self::Array(shape, item) => write!(f, "({name}, {item}, {}), ", shape_text(shape))?,
                        _ => write!(f, "({name}, {dtype}), ")?,
                    }
                }
                f.write_str("]")
            }
        }
    }
}
