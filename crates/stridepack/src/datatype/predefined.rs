//! The one list of predefined types.

use std::ffi::c_long;

/// What kind of value a predefined type holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Class {
    /// A two's complement integer.
    Signed,
    /// An unsigned integer.
    Unsigned,
    /// An IEEE 754 binary number.
    Float,
    /// The upper half of an IEEE 754 binary32.
    BFloat,
    /// C's `long double`, whose format depends on the CPU.
    LongDouble,
    /// Two [`Float`](Self::Float)s.
    Complex,
    /// Two [`LongDouble`](Self::LongDouble)s.
    LongDoubleComplex,
    /// False where zero, true otherwise.
    Logical,
    /// Text.
    Character,
    /// Bytes without a meaning.
    Byte,
    /// Bytes that were packed from any type.
    Packed,
    /// A value and an index, for `minloc` and `maxloc`.
    Pair,
}

/// The language whose type a predefined type stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// C.
    C,
    /// C++.
    Cxx,
    /// Fortran.
    Fortran,
    /// Every language: bytes, addresses, counts and offsets.
    Any,
}

struct Row {
    name: &'static str,
    mpi_name: &'static str,
    language: Language,
    class: Class,
    size: usize,
    align: usize,
    members: Option<[Predefined; 2]>,
}

const LONG: usize = size_of::<c_long>();
const ADDRESS: usize = size_of::<usize>();
const LONG_DOUBLE: usize = if cfg!(all(target_vendor = "apple", target_arch = "aarch64")) { 8 } else { 16 };

macro_rules! predefined {
    (
        scalars { $($scalar:ident $name:literal $mpi:literal $language:ident $class:ident $size:expr;)* }
        pairs { $($pair:ident $pair_name:literal $pair_mpi:literal $value:ident $index:ident;)* }
    ) => {
        /// A predefined type of C, C++ or Fortran, with this machine's size and alignment.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Predefined {
            $(#[doc = concat!("`", $name, "`, or `", $mpi, "`.")] $scalar,)*
            $(#[doc = concat!("`", $pair_name, "`, or `", $pair_mpi, "`.")] $pair,)*
        }

        impl Predefined {
            /// Every predefined type.
            pub const ALL: &[Self] = &[$(Self::$scalar,)* $(Self::$pair,)*];
        }

        const SCALARS: &[Row] = &[$(Row::scalar($name, $mpi, Language::$language, Class::$class, $size),)*];
        const PAIRS: &[Row] = &[$(Row::pair($pair_name, $pair_mpi, Predefined::$value, Predefined::$index),)*];
    };
}

predefined! {
    scalars {
        Byte                 "byte"                    "MPI_BYTE"                    Any     Byte       1;
        Packed               "packed"                  "MPI_PACKED"                  Any     Packed     1;
        Aint                 "aint"                    "MPI_AINT"                    Any     Signed     ADDRESS;
        Count                "count"                   "MPI_COUNT"                   Any     Signed     8;
        Offset               "offset"                  "MPI_OFFSET"                  Any     Signed     8;
        Int8                 "int8"                    "MPI_INT8_T"                  C       Signed     1;
        Int16                "int16"                   "MPI_INT16_T"                 C       Signed     2;
        Int32                "int32"                   "MPI_INT32_T"                 C       Signed     4;
        Int64                "int64"                   "MPI_INT64_T"                 C       Signed     8;
        Uint8                "uint8"                   "MPI_UINT8_T"                 C       Unsigned   1;
        Uint16               "uint16"                  "MPI_UINT16_T"                C       Unsigned   2;
        Uint32               "uint32"                  "MPI_UINT32_T"                C       Unsigned   4;
        Uint64               "uint64"                  "MPI_UINT64_T"                C       Unsigned   8;
        Float16              "float16"                 "MPIX_C_FLOAT16"              C       Float      2;
        Bfloat16             "bfloat16"                "MPIX_BFLOAT16"               C       BFloat     2;
        Float32              "float32"                 "MPI_FLOAT"                   C       Float      4;
        Float64              "float64"                 "MPI_DOUBLE"                  C       Float      8;
        LongDouble           "long_double"             "MPI_LONG_DOUBLE"             C       LongDouble LONG_DOUBLE;
        Complex64            "complex64"               "MPI_C_FLOAT_COMPLEX"         C       Complex    8;
        Complex128           "complex128"              "MPI_C_DOUBLE_COMPLEX"        C       Complex    16;
        LongDoubleComplex    "long_double_complex"     "MPI_C_LONG_DOUBLE_COMPLEX"   C       LongDoubleComplex 2 * LONG_DOUBLE;
        ShortFloat           "short_float"             "MPIX_SHORT_FLOAT"            C       Float      2;
        ShortFloatComplex    "short_float_complex"     "MPIX_C_SHORT_FLOAT_COMPLEX"  C       Complex    4;
        Bool                 "bool"                    "MPI_C_BOOL"                  C       Logical    1;
        Char                 "char"                    "MPI_CHAR"                    C       Character  1;
        Wchar                "wchar"                   "MPI_WCHAR"                   C       Character  4;
        SignedChar           "signed_char"             "MPI_SIGNED_CHAR"             C       Signed     1;
        Short                "short"                   "MPI_SHORT"                   C       Signed     2;
        Int                  "int"                     "MPI_INT"                     C       Signed     4;
        Long                 "long"                    "MPI_LONG"                    C       Signed     LONG;
        LongLong             "long_long"               "MPI_LONG_LONG"               C       Signed     8;
        UnsignedChar         "unsigned_char"           "MPI_UNSIGNED_CHAR"           C       Unsigned   1;
        UnsignedShort        "unsigned_short"          "MPI_UNSIGNED_SHORT"          C       Unsigned   2;
        Unsigned             "unsigned"                "MPI_UNSIGNED"                C       Unsigned   4;
        UnsignedLong         "unsigned_long"           "MPI_UNSIGNED_LONG"           C       Unsigned   LONG;
        UnsignedLongLong     "unsigned_long_long"      "MPI_UNSIGNED_LONG_LONG"      C       Unsigned   8;
        CxxBool              "cxx_bool"                "MPI_CXX_BOOL"                Cxx     Logical    1;
        CxxFloatComplex      "cxx_float_complex"       "MPI_CXX_FLOAT_COMPLEX"       Cxx     Complex    8;
        CxxDoubleComplex     "cxx_double_complex"      "MPI_CXX_DOUBLE_COMPLEX"      Cxx     Complex    16;
        CxxLongDoubleComplex "cxx_long_double_complex" "MPI_CXX_LONG_DOUBLE_COMPLEX" Cxx     LongDoubleComplex 2 * LONG_DOUBLE;
        Character            "character"               "MPI_CHARACTER"               Fortran Character  1;
        Logical              "logical"                 "MPI_LOGICAL"                 Fortran Logical    4;
        Logical1             "logical1"                "MPI_LOGICAL1"                Fortran Logical    1;
        Logical2             "logical2"                "MPI_LOGICAL2"                Fortran Logical    2;
        Logical4             "logical4"                "MPI_LOGICAL4"                Fortran Logical    4;
        Logical8             "logical8"                "MPI_LOGICAL8"                Fortran Logical    8;
        Logical16            "logical16"               "MPI_LOGICAL16"               Fortran Logical    16;
        Integer              "integer"                 "MPI_INTEGER"                 Fortran Signed     4;
        Integer1             "integer1"                "MPI_INTEGER1"                Fortran Signed     1;
        Integer2             "integer2"                "MPI_INTEGER2"                Fortran Signed     2;
        Integer4             "integer4"                "MPI_INTEGER4"                Fortran Signed     4;
        Integer8             "integer8"                "MPI_INTEGER8"                Fortran Signed     8;
        Integer16            "integer16"               "MPI_INTEGER16"               Fortran Signed     16;
        Real                 "real"                    "MPI_REAL"                    Fortran Float      4;
        DoublePrecision      "double_precision"        "MPI_DOUBLE_PRECISION"        Fortran Float      8;
        Real2                "real2"                   "MPI_REAL2"                   Fortran Float      2;
        Real4                "real4"                   "MPI_REAL4"                   Fortran Float      4;
        Real8                "real8"                   "MPI_REAL8"                   Fortran Float      8;
        Real16               "real16"                  "MPI_REAL16"                  Fortran Float      16;
        FortranComplex       "fortran_complex"         "MPI_COMPLEX"                 Fortran Complex    8;
        FortranDoubleComplex "fortran_double_complex"  "MPI_DOUBLE_COMPLEX"          Fortran Complex    16;
        FortranComplex4      "fortran_complex4"        "MPI_COMPLEX4"                Fortran Complex    4;
        FortranComplex8      "fortran_complex8"        "MPI_COMPLEX8"                Fortran Complex    8;
        FortranComplex16     "fortran_complex16"       "MPI_COMPLEX16"               Fortran Complex    16;
        FortranComplex32     "fortran_complex32"       "MPI_COMPLEX32"               Fortran Complex    32;
    }
    pairs {
        FloatInt             "float_int"               "MPI_FLOAT_INT"               Float32              Int;
        DoubleInt            "double_int"              "MPI_DOUBLE_INT"              Float64              Int;
        LongInt              "long_int"                "MPI_LONG_INT"                Long                 Int;
        TwoInt               "two_int"                 "MPI_2INT"                    Int                  Int;
        ShortInt             "short_int"               "MPI_SHORT_INT"               Short                Int;
        LongDoubleInt        "long_double_int"         "MPI_LONG_DOUBLE_INT"         LongDouble           Int;
        TwoReal              "two_real"                "MPI_2REAL"                   Real                 Real;
        TwoDoublePrecision   "two_double_precision"    "MPI_2DOUBLE_PRECISION"       DoublePrecision      DoublePrecision;
        TwoInteger           "two_integer"             "MPI_2INTEGER"                Integer              Integer;
        TwoComplex           "two_complex"             "MPI_2COMPLEX"                FortranComplex       FortranComplex;
        TwoDoubleComplex     "two_double_complex"      "MPI_2DOUBLE_COMPLEX"         FortranDoubleComplex FortranDoubleComplex;
    }
}

const SYNONYMS: [(&str, Predefined); 4] = [
    ("MPI_LONG_LONG_INT", Predefined::LongLong),
    ("MPI_C_COMPLEX", Predefined::Complex64),
    ("double", Predefined::Float64),
    ("half", Predefined::Float16),
];

impl Row {
    const fn scalar(
        name: &'static str,
        mpi_name: &'static str,
        language: Language,
        class: Class,
        size: usize,
    ) -> Self {
        let align = if matches!(class, Class::Complex | Class::LongDoubleComplex) { size / 2 } else { size };
        Self { name, mpi_name, language, class, size, align, members: None }
    }

    const fn pair(name: &'static str, mpi_name: &'static str, value: Predefined, index: Predefined) -> Self {
        let (first, second) = (&SCALARS[value as usize], &SCALARS[index as usize]);
        Self {
            name,
            mpi_name,
            language: first.language,
            class: Class::Pair,
            size: first.size + second.size,
            align: if first.align > second.align { first.align } else { second.align },
            members: Some([value, index]),
        }
    }
}

impl Predefined {
    const fn row(self) -> &'static Row {
        let position = self as usize;
        if position < SCALARS.len() { &SCALARS[position] } else { &PAIRS[position - SCALARS.len()] }
    }

    /// The type with this name in the notation or in MPI, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::spellings().find(|(spelling, _)| spelling.eq_ignore_ascii_case(name)).map(|(_, found)| found)
    }

    pub(crate) fn spellings() -> impl Iterator<Item = (&'static str, Self)> {
        let own = Self::ALL.iter().map(|&each| (each.name(), each));
        own.chain(Self::ALL.iter().map(|&each| (each.mpi_name(), each))).chain(SYNONYMS)
    }

    /// Its name in the notation.
    pub const fn name(self) -> &'static str {
        self.row().name
    }

    /// Its name in MPI.
    pub const fn mpi_name(self) -> &'static str {
        self.row().mpi_name
    }

    /// The language it comes from.
    pub const fn language(self) -> Language {
        self.row().language
    }

    /// The kind of value it holds.
    pub const fn class(self) -> Class {
        self.row().class
    }

    /// Its bytes of data, without a pair's padding.
    pub const fn size(self) -> usize {
        self.row().size
    }

    pub(crate) const fn align(self) -> usize {
        self.row().align
    }

    /// A pair's value and index, each with its displacement.
    pub(crate) const fn members(self) -> Option<[(Self, i64); 2]> {
        match self.row().members {
            Some([value, index]) => {
                Some([(value, 0), (index, value.size().next_multiple_of(index.align()) as i64)])
            }
            None => None,
        }
    }
}
