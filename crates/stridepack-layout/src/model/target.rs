//! Each ABI's rules for the alignment and format of numbers and vectors, which DWARF does not record.

use serde::{Deserialize, Serialize};

use super::Float;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    C,
    Cxx,
    Rust,
    Fortran,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Machine {
    #[serde(rename = "x86_64")]
    X86_64,
    I386,
    Aarch64,
    Arm,
    Power,
    S390,
    /// Any other machine. Each number is assumed to be aligned to its size.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Platform {
    pub machine: Machine,
    pub big_endian: bool,
}

impl Machine {
    /// The alignment of a number within a struct. `producer` is the compiler's name with the flags that it recorded.
    pub fn number_align(self, size: u64, producer: &str) -> u64 {
        let most = match self {
            Self::I386 if size == 8 && producer.contains("-malign-double") => 8,
            Self::I386 if size < 16 => 4,
            Self::Arm | Self::S390 => 8,
            _ => 16,
        };
        largest_power_of_two_in(size).min(most)
    }

    pub fn vector_align(self, size: u64) -> u64 {
        let most = match self {
            Self::Aarch64 => 16,
            Self::Arm => 8,
            _ => u64::MAX,
        };
        largest_power_of_two_in(size).min(most)
    }

    /// The largest atomic that is aligned to its size.
    pub fn widest_atomic(self, is_clang: bool) -> u64 {
        if self == Self::Arm || self == Self::I386 && is_clang { 8 } else { 16 }
    }

    /// The format of a floating-point type. DWARF does not state it, so it is deduced from the size, the name and the
    /// compiler's flags.
    pub fn float(self, size: u64, name: &str, producer: &str) -> Float {
        let named = |words: &[&str]| words.iter().any(|word| name.contains(word));
        match self {
            _ if size == 2 && named(&["bf16"]) => Float::Bfloat,
            _ if size <= 8 => Float::Ieee,
            _ if named(&["ibm128"]) => Float::DoubleDouble,
            _ if named(&["128"]) || producer.contains("-mabi=ieeelongdouble") => Float::Ieee,
            Self::X86_64 | Self::I386 if named(&["kind=16"]) || producer.contains("-mlong-double-128") => {
                Float::Ieee
            }
            Self::X86_64 | Self::I386 => Float::X87,
            Self::Power => Float::DoubleDouble,
            _ => Float::Ieee,
        }
    }
}

impl Platform {
    pub fn byte_order(self) -> &'static str {
        super::byte_order(self.big_endian)
    }
}

fn largest_power_of_two_in(size: u64) -> u64 {
    1 << size.max(1).trailing_zeros()
}
