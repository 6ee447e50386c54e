//! Short vectors with the same size, alignment and offsets in Rust and in `stridepack_vector.h`.
//!
//! They follow CUDA's rule: two or four lanes are aligned to their size, up to 16 bytes; three lanes to one element.
//! None has padding. `spk_long` lanes have 64 bits everywhere.

#![allow(non_camel_case_types, reason = "the names are those of the C header")]

use std::mem::offset_of;

use crate::datatype::Datatype;
use crate::error::Result;
use crate::typed::{Pack, Unpack};

macro_rules! vectors {
    ($($lane:ty: $two:ident $two_align:literal, $three:ident $three_align:literal, $four:ident $four_align:literal;)*) => {$(
        vectors!(@one $two $lane, 2 $two_align x y);
        vectors!(@one $three $lane, 3 $three_align x y z);
        vectors!(@one $four $lane, 4 $four_align x y z w);
    )*};
    (@one $name:ident $lane:ty, $lanes:literal $align:literal $($field:ident)*) => {
        #[doc = concat!($lanes, " lanes of `", stringify!($lane), "`, aligned to ", $align, ".")]
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(C, align($align))]
        pub struct $name {
            $(#[doc = concat!("Lane `", stringify!($field), "`.")] pub $field: $lane,)*
        }

        const _: () = {
            let (size, offsets) = (size_of::<$name>(), [$(offset_of!($name, $field)),*]);
            assert!(size == $lanes * size_of::<$lane>());
            assert!(align_of::<$name>() == if $lanes == 3 { size_of::<$lane>() } else if size < 16 { size } else { 16 });
            assert!(offsets[0] == 0 && offsets[$lanes - 1] == size - size_of::<$lane>());
        };

        impl From<[$lane; $lanes]> for $name {
            fn from([$($field),*]: [$lane; $lanes]) -> Self {
                Self { $($field),* }
            }
        }

        impl From<$name> for [$lane; $lanes] {
            fn from(vector: $name) -> Self {
                [$(vector.$field),*]
            }
        }

        // SAFETY: it is its lanes and nothing else, as asserted above.
        unsafe impl Pack for $name {
            fn datatype() -> Result<Datatype> {
                <[$lane; $lanes] as Pack>::datatype()
            }
        }
        // SAFETY: as above, and every bit pattern is a number.
        unsafe impl Unpack for $name {}
        // SAFETY: as above.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl bytemuck::Pod for $name {}
    };
}

vectors! {
    i8: spk_char2 2, spk_char3 1, spk_char4 4;
    u8: spk_uchar2 2, spk_uchar3 1, spk_uchar4 4;
    i16: spk_short2 4, spk_short3 2, spk_short4 8;
    u16: spk_ushort2 4, spk_ushort3 2, spk_ushort4 8;
    i32: spk_int2 8, spk_int3 4, spk_int4 16;
    u32: spk_uint2 8, spk_uint3 4, spk_uint4 16;
    i64: spk_long2 16, spk_long3 8, spk_long4 16;
    u64: spk_ulong2 16, spk_ulong3 8, spk_ulong4 16;
    f32: spk_float2 8, spk_float3 4, spk_float4 16;
    f64: spk_double2 16, spk_double3 8, spk_double4 16;
}
