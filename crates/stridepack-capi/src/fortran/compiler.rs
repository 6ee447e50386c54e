//! Infers the layout of a compiler's array descriptors, from sample arrays that the Fortran module passes in.
//!
//! The standard fixes only the first three members of `CFI_cdesc_t`, and that its dimensions come last. The offsets of
//! the extents, the strides and the type code, and the meaning of each code, differ between compilers and releases.

use std::ffi::c_int;

use engine::internal::Number;
use engine::{Class, Predefined};

use crate::arguments::boxed;
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, guard};

/// The members that the standard fixes.
#[repr(C)]
pub struct Descriptor {
    pub base: *mut u8,
    pub element_size: usize,
    version: c_int,
}

const FIXED_BYTES: usize = std::mem::offset_of!(Descriptor, version) + size_of::<c_int>();
const WORD: usize = size_of::<i64>();
/// The first extent and the byte strides of `sample(::3, :)`, which the module passes to `spk_fortran_meet`.
const SAMPLE_EXTENT: i64 = 53;
const SAMPLE_STRIDES: [i64; 2] = [24, 1272];
const MAX_WORDS_SEARCHED: usize = 64;

/// What an array's elements are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Number(Number),
    Text,
    /// One of several kinds of number that have the same code and size, as gfortran's `real(10)` and `real(16)` do.
    UnknownKind,
    /// Any type code that matches no sample, which is taken for a derived type.
    Derived,
}

/// The code of one intrinsic type and kind.
struct TypeCode {
    /// For each byte after the fixed members, its value if the type's two samples agree on it.
    bytes: Vec<Option<u8>>,
    /// The word that holds the code, and which of its bits are significant.
    code: u64,
    mask: u64,
    /// `None` for text, which has any length.
    element_size: Option<usize>,
    content: Content,
}

pub struct Compiler {
    /// The offsets of the first dimension's extent and stride, and the bytes from one dimension to the next.
    extent_at: usize,
    stride_at: usize,
    dimension_size: usize,
    /// The offset of the word that holds all the bytes that tell types apart.
    code_at: usize,
    types: Vec<TypeCode>,
}

/// # Safety
/// The descriptor has a `T` at this offset.
#[inline(always)]
unsafe fn read<T>(descriptor: *const Descriptor, offset: usize) -> T {
    // SAFETY: the caller guarantees that the descriptor has a `T` at this offset, and the read needs no alignment.
    unsafe { descriptor.byte_add(offset).cast::<T>().read_unaligned() }
}

impl Compiler {
    /// A dimension's extent and its stride in bytes.
    ///
    /// # Safety
    /// The descriptor is this compiler's, and has more than `dimension` dimensions.
    #[inline(always)]
    pub unsafe fn axis(&self, descriptor: *const Descriptor, dimension: usize) -> (i64, i64) {
        // SAFETY: `spk_fortran_meet` found these offsets in a descriptor of this compiler's, and the caller guarantees
        // that the dimension exists.
        [self.extent_at, self.stride_at]
            .map(|at| unsafe { read(descriptor, at + dimension * self.dimension_size) })
            .into()
    }

    /// # Safety
    /// The descriptor is this compiler's.
    #[inline(always)]
    pub unsafe fn content(&self, descriptor: *const Descriptor) -> Content {
        // SAFETY: these bytes come before the dimensions, so even a scalar's descriptor has them.
        let (code, size) = unsafe { (read::<u64>(descriptor, self.code_at), (*descriptor).element_size) };
        let is_match =
            |it: &&TypeCode| code & it.mask == it.code && it.element_size.is_none_or(|own| own == size);
        self.types.iter().find(is_match).map_or(Content::Derived, |it| it.content)
    }
}

/// The first step: finds the offsets of the extents and strides, by searching a sample's descriptor for their known
/// values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_meet(sample: *const Descriptor, out: *mut *mut Compiler) -> c_int {
    guard(|| {
        let mut found = [None; 2];
        for at in (FIXED_BYTES.next_multiple_of(WORD)..).step_by(WORD).take(MAX_WORDS_SEARCHED) {
            // SAFETY: the standard requires the second stride to be there, and the search ends at it.
            match (unsafe { read::<i64>(sample, at) }, found) {
                (SAMPLE_EXTENT, _) => found[0] = Some(at),
                (word, _) if word == SAMPLE_STRIDES[0] => found[1] = Some(at),
                (word, [Some(extent_at), Some(stride_at)]) if word == SAMPLE_STRIDES[1] => {
                    let (dimension_size, code_at, types) = (at - stride_at, 0, Vec::new());
                    // SAFETY: the module passes a place for the result.
                    unsafe {
                        out.write(boxed(Compiler { extent_at, stride_at, dimension_size, code_at, types }))
                    };
                    return Ok(());
                }
                _ => {}
            }
        }
        Err(not_understood())
    })
}

fn not_understood() -> Failure {
    Failure::new(
        SPK_ERR_ARGUMENT,
        "this compiler's array descriptors are not understood; please report its name",
    )
}

/// The second step: records one type's descriptor bytes. The two samples differ in rank and, for text, in length, so
/// the bytes that they share include the type code. `class` is the first letter of the type's name, or `t` for text.
/// `digits` is the precision of a real or complex number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_show(
    compiler: *mut Compiler,
    class: c_int,
    digits: c_int,
    first: *const Descriptor,
    second: *const Descriptor,
) {
    // SAFETY: the module passes the `Compiler` from `spk_fortran_meet` and two valid descriptors. Only the bytes before
    // their first extent or stride are read.
    let (compiler, size, bytes) = unsafe {
        let header = FIXED_BYTES..(*compiler).extent_at.min((*compiler).stride_at);
        let common = |at| Some(read::<u8>(first, at)).filter(|&byte| byte == read::<u8>(second, at));
        (&mut *compiler, (*first).element_size, header.map(common).collect())
    };
    let element_size = (class as u8 != b't').then_some(size);
    let number = |element| Content::Number(Number::native(element));
    let content = element_size.map_or(Content::Text, |size| {
        intrinsic(class as u8, digits, size).map_or(Content::UnknownKind, number)
    });
    compiler.types.push(TypeCode { bytes, code: 0, mask: 0, element_size, content });
}

fn intrinsic(class: u8, digits: c_int, size: usize) -> Option<Predefined> {
    let class = match (class, digits) {
        (b'i', _) => Class::Signed,
        (b'l', _) => Class::Logical,
        (b'r', 8) => Class::BFloat,
        (b'r', 64) => Class::LongDouble,
        (b'c', 64) => Class::LongDoubleComplex,
        (b'r', 11 | 24 | 53 | 113) => Class::Float,
        (b'c', 11 | 24 | 53 | 113) => Class::Complex,
        _ => return None,
    };
    // Search from the end of the table, to get Fortran's sized name, such as `real8`, and not C's.
    Predefined::ALL.iter().copied().rfind(|each| (each.class(), each.size()) == (class, size))
}

/// The last step: locates the type code, as the bytes that are the same for both samples of a type but differ between
/// types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_conclude(compiler: *mut Compiler) -> c_int {
    // SAFETY: the module passes what `spk_fortran_meet` made, which no other thread has yet.
    guard(|| conclude(unsafe { &mut *compiler }))
}

fn conclude(Compiler { code_at, types, .. }: &mut Compiler) -> Outcome {
    let varies = |&index: &usize| {
        let mut values = types.iter().filter_map(|it| it.bytes[index]);
        values.next().is_some_and(|first| values.any(|other| other != first))
    };
    let indices: Vec<_> = (0..types.first().map_or(0, |it| it.bytes.len())).filter(varies).collect();
    let (Some(&first), Some(&last)) = (indices.first(), indices.last()) else { return Err(not_understood()) };
    // Read the word that ends at the code's last byte. One that started at the code could overrun a scalar's
    // descriptor.
    *code_at = FIXED_BYTES + last + 1 - WORD;
    if last - first >= WORD {
        return Err(not_understood());
    }
    for it in &mut *types {
        let [mut code, mut mask] = [[0; WORD]; 2];
        for (index, byte) in indices.iter().filter_map(|&index| Some((index, it.bytes[index]?))) {
            let place = FIXED_BYTES + index - *code_at;
            (code[place], mask[place]) = (byte, 0xff);
        }
        (it.code, it.mask) = (u64::from_ne_bytes(code), u64::from_ne_bytes(mask));
    }
    if types.iter().any(|it| it.mask == 0) {
        return Err(not_understood());
    }
    let contents: Vec<_> = types.iter().map(|it| (it.code, it.element_size, it.content)).collect();
    for it in types {
        if contents
            .iter()
            .any(|&(code, size, other)| (code, size) == (it.code, it.element_size) && other != it.content)
        {
            it.content = Content::UnknownKind;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A descriptor in a made-up format: wide fields, unset padding, and each stride before its extent.
    fn descriptor(size: i64, code: i64, padding: i64, axes: &[(i64, i64)]) -> Vec<i64> {
        let header = [0, size, padding << 32 | 1, axes.len() as i64, 4, code << 16];
        header.into_iter().chain(axes.iter().flat_map(|&(extent, stride)| [stride, extent, 0, 0])).collect()
    }

    #[test]
    fn a_format_that_no_known_compiler_has_is_learnt() {
        let mut compiler = std::ptr::null_mut();
        let [integer, real] =
            [Predefined::Integer4, Predefined::Real4].map(|it| Content::Number(Number::native(it)));
        // SAFETY: each descriptor outlives its call, and the compiler is freed at the end.
        unsafe {
            let sample = descriptor(8, 9, 7, &[(SAMPLE_EXTENT, SAMPLE_STRIDES[0]), (2, SAMPLE_STRIDES[1])]);
            assert_eq!(spk_fortran_meet(sample.as_ptr().cast(), &mut compiler), 0);
            for (class, digits, size, code) in
                [(b'i', 0, 4, 300), (b'r', 24, 4, 9), (b'r', 64, 16, 5), (b'r', 113, 16, 5)]
            {
                let (one, two) =
                    (descriptor(size, code, code, &[(1, size)]), descriptor(size, code, -7, &[(1, size); 2]));
                spk_fortran_show(compiler, class.into(), digits, one.as_ptr().cast(), two.as_ptr().cast());
            }
            assert_eq!(spk_fortran_conclude(compiler), 0);
            let compiler = Box::from_raw(compiler);
            let content = |size, code| compiler.content(descriptor(size, code, 99, &[]).as_ptr().cast());
            assert!(
                [content(4, 300), content(4, 9), content(16, 5)] == [integer, real, Content::UnknownKind]
            );
            assert!([content(8, 9), content(4, 10)] == [Content::Derived; 2]);
            assert_eq!(compiler.axis(descriptor(4, 9, 0, &[(2, 4), (3, -80)]).as_ptr().cast(), 1), (3, -80));
        }
    }
}
