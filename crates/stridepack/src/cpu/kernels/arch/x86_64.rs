//! SSE2, AVX2 and AVX-512 vectors.

use std::arch::x86_64::*;

use crate::cpu::kernels::vector::Vector;

macro_rules! vector {
    (
        $name:ident($register:ty), half $half:ident, $load:ident, $store:ident, $stream:ident,
        zip [$($size:pat => $low:ident $high:ident),*], lanes |$from:ident, $pitch:ident| $lanes:expr,
        nonzero |$bytes:ident| $nonzero:expr,
        swap |$vector:ident, $unit:ident| $swapped:expr $(, unzip $even:expr, $odd:expr, shuffle $shuffle:ident, or $or:ident)?
        $(; masked [$($width:pat => $masked:ident),*])?
    ) => {
        #[derive(Clone, Copy)]
        pub(in crate::cpu) struct $name($register);

        impl Vector for $name {
            const BYTES: usize = size_of::<$register>();
            type Half = $half;

            #[inline(always)]
            unsafe fn load(from: *const u8) -> Self {
                // SAFETY: the caller vouches for the instruction set and the bytes.
                Self(unsafe { $load(from.cast()) })
            }

            #[inline(always)]
            unsafe fn load_lanes($from: *const u8, $pitch: isize) -> Self {
                // SAFETY: `Vector` requires the CPU to have the instruction set, and the bytes to be valid.
                Self(unsafe { $lanes })
            }

            #[inline(always)]
            unsafe fn store(self, to: *mut u8) {
                // SAFETY: `Vector` requires the CPU to have the instruction set, and the bytes to be valid.
                unsafe { $store(to.cast(), self.0) }
            }

            #[inline(always)]
            unsafe fn nonzero_bytes(self) -> u64 {
                let $bytes = self.0;
                // SAFETY: `Vector` requires the CPU to have the instruction set.
                unsafe { $nonzero }
            }

            $(
                #[inline(always)]
                unsafe fn unzip_lanes(self, other: Self) -> (Self, Self) {
                    // SAFETY: the caller vouches for the instruction set.
                    unsafe { (Self($even(self.0, other.0)), Self($odd(self.0, other.0))) }
                }

                #[inline(always)]
                unsafe fn shuffle(self, control: Self) -> Self {
                    // SAFETY: `Vector` requires the CPU to have the instruction set.
                    Self(unsafe { $shuffle(self.0, control.0) })
                }

                #[inline(always)]
                unsafe fn or(self, other: Self) -> Self {
                    // SAFETY: `Vector` requires the CPU to have the instruction set.
                    Self(unsafe { $or(self.0, other.0) })
                }

                #[inline(always)]
                unsafe fn widen_halves(halves: &[u16; 16]) -> Option<[u32; 16]> {
                    // SAFETY: the instruction sets of both wide vectors include AVX2 and F16C.
                    unsafe { widen_halves(halves) }
                }

                #[inline(always)]
                unsafe fn narrow_to_halves(singles: &[u32; 16]) -> Option<[u16; 16]> {
                    // SAFETY: `Vector` requires the CPU to have the instruction set.
                    unsafe { narrow_to_halves(singles) }
                }
            )?

            $(
                #[inline(always)]
                unsafe fn store_chosen<const E: usize>(self, to: *mut u8, bits: u64) -> bool {
                    // SAFETY: the caller vouches for the instruction set and the chosen bytes.
                    unsafe {
                        match E {
                            $($width => $masked(to.cast(), bits as _, self.0),)*
                            _ => return false,
                        }
                    }
                    true
                }
            )?

            #[inline(always)]
            unsafe fn stream(self, to: *mut u8) {
                // SAFETY: as above, and for the alignment.
                unsafe { $stream(to.cast(), self.0) }
            }

            #[inline(always)]
            unsafe fn fence() {
                // SAFETY: every x86-64 CPU has SSE.
                unsafe { _mm_sfence() }
            }

            #[inline(always)]
            unsafe fn swap(self, $unit: u8) -> Self {
                let $vector = self.0;
                // SAFETY: the caller vouches for the instruction set.
                Self(unsafe { $swapped })
            }

            #[inline(always)]
            unsafe fn zip<const E: usize>(self, other: Self) -> (Self, Self) {
                // SAFETY: the caller vouches for the instruction set.
                unsafe {
                    match E {
                        $($size => (Self($low(self.0, other.0)), Self($high(self.0, other.0))),)*
                    }
                }
            }
        }
    };
}

vector! {
    Sse2(__m128i), half Sse2, _mm_loadu_si128, _mm_storeu_si128, _mm_stream_si128,
    zip [
        1 => _mm_unpacklo_epi8 _mm_unpackhi_epi8, 2 => _mm_unpacklo_epi16 _mm_unpackhi_epi16,
        4 => _mm_unpacklo_epi32 _mm_unpackhi_epi32, _ => _mm_unpacklo_epi64 _mm_unpackhi_epi64
    ],
    lanes |from, _pitch| _mm_loadu_si128(from.cast()),
    nonzero |bytes| u64::from(!(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128())) as u16)),
    // SSE2 has no shuffle of bytes, so the halves of ever wider words change places.
    swap |vector, unit| {
        let mut vector = _mm_or_si128(_mm_slli_epi16::<8>(vector), _mm_srli_epi16::<8>(vector));
        if unit > 2 {
            vector = _mm_shufflehi_epi16::<0b10_11_00_01>(_mm_shufflelo_epi16::<0b10_11_00_01>(vector));
        }
        if unit > 4 {
            vector = _mm_shuffle_epi32::<0b10_11_00_01>(vector);
        }
        if unit > 8 { _mm_shuffle_epi32::<0b01_00_11_10>(vector) } else { vector }
    }
}

vector! {
    Avx2(__m256i), half Sse2, _mm256_loadu_si256, _mm256_storeu_si256, _mm256_stream_si256,
    zip [
        1 => _mm256_unpacklo_epi8 _mm256_unpackhi_epi8, 2 => _mm256_unpacklo_epi16 _mm256_unpackhi_epi16,
        4 => _mm256_unpacklo_epi32 _mm256_unpackhi_epi32, _ => _mm256_unpacklo_epi64 _mm256_unpackhi_epi64
    ],
    lanes |from, pitch| _mm256_loadu2_m128i(from.wrapping_offset(pitch).cast(), from.cast()),
    nonzero |bytes| u64::from(!(_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_setzero_si256())) as u32)),
    swap |vector, unit| _mm256_shuffle_epi8(vector, _mm256_broadcastsi128_si256(swap_control(unit))),
    unzip _mm256_permute2x128_si256::<0x20>, _mm256_permute2x128_si256::<0x31>, shuffle _mm256_shuffle_epi8, or _mm256_or_si256
}

vector! {
    Avx512(__m512i), half Avx2, _mm512_loadu_si512, _mm512_storeu_si512, _mm512_stream_si512,
    zip [
        1 => _mm512_unpacklo_epi8 _mm512_unpackhi_epi8, 2 => _mm512_unpacklo_epi16 _mm512_unpackhi_epi16,
        4 => _mm512_unpacklo_epi32 _mm512_unpackhi_epi32, _ => _mm512_unpacklo_epi64 _mm512_unpackhi_epi64
    ],
    lanes |from, pitch| {
        let (low, high) = (Avx2::load_lanes(from, pitch), Avx2::load_lanes(from.wrapping_offset(2 * pitch), pitch));
        _mm512_inserti64x4::<1>(_mm512_castsi256_si512(low.0), high.0)
    },
    nonzero |bytes| _mm512_test_epi8_mask(bytes, bytes),
    swap |vector, unit| _mm512_shuffle_epi8(vector, _mm512_broadcast_i32x4(swap_control(unit))),
    unzip _mm512_shuffle_i64x2::<0x88>, _mm512_shuffle_i64x2::<0xdd>, shuffle _mm512_shuffle_epi8, or _mm512_or_si512;
    masked [
        1 => _mm512_mask_storeu_epi8, 2 => _mm512_mask_storeu_epi16, 4 => _mm512_mask_storeu_epi32,
        8 => _mm512_mask_storeu_epi64
    ]
}

#[inline]
#[target_feature(enable = "sse2")]
fn swap_control(unit: u8) -> __m128i {
    _mm_xor_si128(
        _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
        _mm_set1_epi8(unit as i8 - 1),
    )
}

/// Whether any of 16 halves has a greater magnitude than `bits`.
#[inline]
#[target_feature(enable = "avx2")]
fn any_half_exceeds(halves: __m256i, bits: i16) -> bool {
    let magnitudes = _mm256_and_si256(halves, _mm256_set1_epi16(i16::MAX));
    _mm256_movemask_epi8(_mm256_cmpgt_epi16(magnitudes, _mm256_set1_epi16(bits))) != 0
}

const HALF_INFINITY: i16 = 0x7c00;

#[inline]
#[target_feature(enable = "avx2,f16c")]
fn widen_halves(halves: &[u16; 16]) -> Option<[u32; 16]> {
    let [low, high]: [__m128i; 2] = bytemuck::cast(*halves);
    let has_nan = any_half_exceeds(bytemuck::cast(*halves), HALF_INFINITY);
    if has_nan { None } else { Some(bytemuck::cast([_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)])) }
}

#[inline]
#[target_feature(enable = "avx2,f16c")]
fn narrow_to_halves(singles: &[u32; 16]) -> Option<[u16; 16]> {
    let [low, high]: [__m256; 2] = bytemuck::cast(*singles);
    let halves = _mm256_set_m128i(
        _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(high),
        _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(low),
    );
    if any_half_exceeds(halves, HALF_INFINITY - 1) { None } else { Some(bytemuck::cast(halves)) }
}
