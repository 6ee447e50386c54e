//! Checks at compile time that the header's constants equal the engine's enum values, since the two are converted by
//! casts.

use engine::{Class, Combiner, Distribution, Language, LongDouble, Order};

use crate::constructors::*;
use crate::convert::*;
use crate::describe::*;
use crate::query::*;

macro_rules! assert_equal {
    ($($kind:ident: $($constant:ident $variant:ident),*;)*) => {
        $($(const _: () = assert!($constant as i64 == $kind::$variant as i64);)*)*
    };
}

assert_equal! {
    Order: SPK_ORDER_C C, SPK_ORDER_FORTRAN Fortran;
    Distribution: SPK_DISTRIBUTE_BLOCK Block, SPK_DISTRIBUTE_CYCLIC Cyclic, SPK_DISTRIBUTE_NONE None,
        SPK_DISTRIBUTE_DFLT_DARG DEFAULT_ARG;
    LongDouble: SPK_LONG_DOUBLE_IS_BINARY64 Binary64, SPK_LONG_DOUBLE_IS_X87_IN_12 X87In12,
        SPK_LONG_DOUBLE_IS_X87_IN_16 X87In16, SPK_LONG_DOUBLE_IS_BINARY128 Binary128;
    Combiner: SPK_COMBINER_NAMED Named, SPK_COMBINER_DUP Dup, SPK_COMBINER_CONTIGUOUS Contiguous,
        SPK_COMBINER_VECTOR Vector, SPK_COMBINER_HVECTOR Hvector, SPK_COMBINER_INDEXED Indexed,
        SPK_COMBINER_HINDEXED Hindexed, SPK_COMBINER_INDEXED_BLOCK IndexedBlock,
        SPK_COMBINER_HINDEXED_BLOCK HindexedBlock, SPK_COMBINER_STRUCT Struct, SPK_COMBINER_SUBARRAY Subarray,
        SPK_COMBINER_DARRAY Darray, SPK_COMBINER_RESIZED Resized;
    Class: SPK_CLASS_SIGNED Signed, SPK_CLASS_UNSIGNED Unsigned, SPK_CLASS_FLOAT Float, SPK_CLASS_BFLOAT BFloat,
        SPK_CLASS_LONG_DOUBLE LongDouble, SPK_CLASS_COMPLEX Complex, SPK_CLASS_LONG_DOUBLE_COMPLEX LongDoubleComplex,
        SPK_CLASS_LOGICAL Logical, SPK_CLASS_CHARACTER Character, SPK_CLASS_BYTE Byte, SPK_CLASS_PACKED Packed,
        SPK_CLASS_PAIR Pair;
    Language: SPK_LANGUAGE_C C, SPK_LANGUAGE_CXX Cxx, SPK_LANGUAGE_FORTRAN Fortran, SPK_LANGUAGE_ANY Any;
}
