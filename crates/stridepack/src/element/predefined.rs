//! The one list of predefined types.

use std::ffi::c_long;

/// What kind of value a predefined type holds.
// The numbers go into signature hashes, and must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Class {
    /// A two's complement integer.
    Signed = 1,
    /// An unsigned integer.
    Unsigned = 2,
    /// An IEEE 754 binary number.
    Float = 3,
    /// The upper half of an IEEE 754 binary32.
    BFloat = 4,
    /// C's `long double`, whose format depends on the CPU.
    LongDouble = 5,
    /// Two [`Float`](Self::Float)s.
    Complex = 6,
    /// Two [`LongDouble`](Self::LongDouble)s.
    LongDoubleComplex = 7,
    /// False where zero, true otherwise.
    Logical = 8,
    /// Text.
    Character = 9,
    /// Bytes without a meaning.
    Byte = 10,
    /// Bytes that were packed from any type.
    Packed = 11,
    /// A value and an index, for `minloc` and `maxloc`.
    Pair = 12,
}

/// The language whose type a predefined type stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// C.
    C = 1,
    /// C++.
    Cxx = 2,
    /// Fortran.
    Fortran = 3,
    /// Every language: bytes, addresses, counts and offsets.
    Any = 4,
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
const LONG_DOUBLE: usize = super::Architecture::NATIVE.long_double.size() as usize;

macro_rules! predefined {
    (
        scalars { $($scalar:ident $name:literal $mpi:literal $handle:literal $language:ident $class:ident $size:expr;)* }
        pairs { $($pair:ident $pair_name:literal $pair_mpi:literal $pair_handle:literal $value:ident $index:ident;)* }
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

        pub(super) const HANDLES: &[u16] = &[$($handle,)* $($pair_handle,)*];

        const SCALARS: &[Row] = &[$(Row::scalar($name, $mpi, Language::$language, Class::$class, $size),)*];
        const PAIRS: &[Row] = &[$(Row::pair($pair_name, $pair_mpi, Predefined::$value, Predefined::$index),)*];
    };
}

// Variant, name, MPI's name, handle; then a scalar's language, class and size, or a pair's members.
predefined! {
    scalars {
        Byte                 "byte"                    "MPI_BYTE"                    583  Any     Byte       1;
        Packed               "packed"                  "MPI_PACKED"                  519  Any     Packed     1;
        Aint                 "aint"                    "MPI_AINT"                    513  Any     Signed     ADDRESS;
        Count                "count"                   "MPI_COUNT"                   514  Any     Signed     8;
        Offset               "offset"                  "MPI_OFFSET"                  515  Any     Signed     8;
        Int8                 "int8"                    "MPI_INT8_T"                  576  C       Signed     1;
        Int16                "int16"                   "MPI_INT16_T"                 584  C       Signed     2;
        Int32                "int32"                   "MPI_INT32_T"                 592  C       Signed     4;
        Int64                "int64"                   "MPI_INT64_T"                 600  C       Signed     8;
        Uint8                "uint8"                   "MPI_UINT8_T"                 577  C       Unsigned   1;
        Uint16               "uint16"                  "MPI_UINT16_T"                585  C       Unsigned   2;
        Uint32               "uint32"                  "MPI_UINT32_T"                593  C       Unsigned   4;
        Uint64               "uint64"                  "MPI_UINT64_T"                601  C       Unsigned   8;
        Float16              "float16"                 "MPIX_C_FLOAT16"              1024 C       Float      2;
        Bfloat16             "bfloat16"                "MPIX_BFLOAT16"               1025 C       BFloat     2;
        Float32              "float32"                 "MPI_FLOAT"                   528  C       Float      4;
        Float64              "float64"                 "MPI_DOUBLE"                  532  C       Float      8;
        LongDouble           "long_double"             "MPI_LONG_DOUBLE"             544  C       LongDouble LONG_DOUBLE;
        Complex64            "complex64"               "MPI_C_FLOAT_COMPLEX"         530  C       Complex    8;
        Complex128           "complex128"              "MPI_C_DOUBLE_COMPLEX"        534  C       Complex    16;
        LongDoubleComplex    "long_double_complex"     "MPI_C_LONG_DOUBLE_COMPLEX"   548  C       LongDoubleComplex 2 * LONG_DOUBLE;
        ShortFloat           "short_float"             "MPIX_SHORT_FLOAT"            1026 C       Float      2;
        ShortFloatComplex    "short_float_complex"     "MPIX_C_SHORT_FLOAT_COMPLEX"  1027 C       Complex    4;
        Bool                 "bool"                    "MPI_C_BOOL"                  568  C       Logical    1;
        Char                 "char"                    "MPI_CHAR"                    579  C       Character  1;
        Wchar                "wchar"                   "MPI_WCHAR"                   572  C       Character  4;
        SignedChar           "signed_char"             "MPI_SIGNED_CHAR"             580  C       Signed     1;
        Short                "short"                   "MPI_SHORT"                   520  C       Signed     2;
        Int                  "int"                     "MPI_INT"                     521  C       Signed     4;
        Long                 "long"                    "MPI_LONG"                    522  C       Signed     LONG;
        LongLong             "long_long"               "MPI_LONG_LONG"               523  C       Signed     8;
        UnsignedChar         "unsigned_char"           "MPI_UNSIGNED_CHAR"           581  C       Unsigned   1;
        UnsignedShort        "unsigned_short"          "MPI_UNSIGNED_SHORT"          524  C       Unsigned   2;
        Unsigned             "unsigned"                "MPI_UNSIGNED"                525  C       Unsigned   4;
        UnsignedLong         "unsigned_long"           "MPI_UNSIGNED_LONG"           526  C       Unsigned   LONG;
        UnsignedLongLong     "unsigned_long_long"      "MPI_UNSIGNED_LONG_LONG"      527  C       Unsigned   8;
        CxxBool              "cxx_bool"                "MPI_CXX_BOOL"                569  Cxx     Logical    1;
        CxxFloatComplex      "cxx_float_complex"       "MPI_CXX_FLOAT_COMPLEX"       531  Cxx     Complex    8;
        CxxDoubleComplex     "cxx_double_complex"      "MPI_CXX_DOUBLE_COMPLEX"      535  Cxx     Complex    16;
        CxxLongDoubleComplex "cxx_long_double_complex" "MPI_CXX_LONG_DOUBLE_COMPLEX" 549  Cxx     LongDoubleComplex 2 * LONG_DOUBLE;
        Character            "character"               "MPI_CHARACTER"               542  Fortran Character  1;
        Logical              "logical"                 "MPI_LOGICAL"                 536  Fortran Logical    4;
        Logical1             "logical1"                "MPI_LOGICAL1"                704  Fortran Logical    1;
        Logical2             "logical2"                "MPI_LOGICAL2"                712  Fortran Logical    2;
        Logical4             "logical4"                "MPI_LOGICAL4"                720  Fortran Logical    4;
        Logical8             "logical8"                "MPI_LOGICAL8"                728  Fortran Logical    8;
        Logical16            "logical16"               "MPI_LOGICAL16"               736  Fortran Logical    16;
        Integer              "integer"                 "MPI_INTEGER"                 537  Fortran Signed     4;
        Integer1             "integer1"                "MPI_INTEGER1"                705  Fortran Signed     1;
        Integer2             "integer2"                "MPI_INTEGER2"                713  Fortran Signed     2;
        Integer4             "integer4"                "MPI_INTEGER4"                721  Fortran Signed     4;
        Integer8             "integer8"                "MPI_INTEGER8"                729  Fortran Signed     8;
        Integer16            "integer16"               "MPI_INTEGER16"               737  Fortran Signed     16;
        Real                 "real"                    "MPI_REAL"                    538  Fortran Float      4;
        DoublePrecision      "double_precision"        "MPI_DOUBLE_PRECISION"        540  Fortran Float      8;
        Real2                "real2"                   "MPI_REAL2"                   714  Fortran Float      2;
        Real4                "real4"                   "MPI_REAL4"                   722  Fortran Float      4;
        Real8                "real8"                   "MPI_REAL8"                   730  Fortran Float      8;
        Real16               "real16"                  "MPI_REAL16"                  738  Fortran Float      16;
        FortranComplex       "fortran_complex"         "MPI_COMPLEX"                 539  Fortran Complex    8;
        FortranDoubleComplex "fortran_double_complex"  "MPI_DOUBLE_COMPLEX"          541  Fortran Complex    16;
        FortranComplex4      "fortran_complex4"        "MPI_COMPLEX4"                723  Fortran Complex    4;
        FortranComplex8      "fortran_complex8"        "MPI_COMPLEX8"                731  Fortran Complex    8;
        FortranComplex16     "fortran_complex16"       "MPI_COMPLEX16"               739  Fortran Complex    16;
        FortranComplex32     "fortran_complex32"       "MPI_COMPLEX32"               747  Fortran Complex    32;
    }
    pairs {
        FloatInt             "float_int"               "MPI_FLOAT_INT"               552  Float32              Int;
        DoubleInt            "double_int"              "MPI_DOUBLE_INT"              553  Float64              Int;
        LongInt              "long_int"                "MPI_LONG_INT"                554  Long                 Int;
        TwoInt               "two_int"                 "MPI_2INT"                    555  Int                  Int;
        ShortInt             "short_int"               "MPI_SHORT_INT"               556  Short                Int;
        LongDoubleInt        "long_double_int"         "MPI_LONG_DOUBLE_INT"         557  LongDouble           Int;
        TwoReal              "two_real"                "MPI_2REAL"                   560  Real                 Real;
        TwoDoublePrecision   "two_double_precision"    "MPI_2DOUBLE_PRECISION"       561  DoublePrecision      DoublePrecision;
        TwoInteger           "two_integer"             "MPI_2INTEGER"                562  Integer              Integer;
        TwoComplex           "two_complex"             "MPI_2COMPLEX"                1028 FortranComplex       FortranComplex;
        TwoDoubleComplex     "two_double_complex"      "MPI_2DOUBLE_COMPLEX"         1029 FortranDoubleComplex FortranDoubleComplex;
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

    /// The type of a class with this many bytes, as `MPI_Type_match_size` finds it: of fixed width where there is one.
    pub const fn matching(class: Class, size: usize) -> Option<Self> {
        let mut i = 0;
        while i < SCALARS.len() {
            let each = Self::ALL[(Self::Int8 as usize + i) % SCALARS.len()];
            if each.class() as u8 == class as u8 && each.size() == size {
                return Some(each);
            }
            i += 1;
        }
        None
    }

    /// The representative of all types with this class and size, such as `int32` for `int` and `integer`.
    #[inline]
    pub(crate) fn canonical(self) -> Self {
        const CANONICAL: [Predefined; Predefined::ALL.len()] = {
            let (mut table, mut i) = ([Predefined::Byte; Predefined::ALL.len()], 0);
            while i < table.len() {
                let own = Predefined::ALL[i];
                table[i] =
                    if let Some(found) = Predefined::matching(own.class(), own.size()) { found } else { own };
                i += 1;
            }
            table
        };
        CANONICAL[self as usize]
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
