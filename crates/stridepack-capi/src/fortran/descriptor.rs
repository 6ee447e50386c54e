//! Reads the array descriptors of gfortran and flang.
//!
//! The standard fixes only the first three members of `CFI_cdesc_t`. The next four bytes, and the codes of the types, are
//! from each compiler's `ISO_Fortran_binding.h`; the version tells the two apart.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};

use engine::Datatype;
use engine::Predefined::{self, *};

use crate::checked::print_error;
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT};
use crate::strided::Array;

#[repr(C)]
pub struct Descriptor {
    base: *mut u8,
    element_size: usize,
    version: c_int,
    rank: u8,
    /// For gfortran: the attribute, the type and its kind. For flang: the type, the attribute and some flags.
    codes: [u8; 3],
    dimensions: [Dimension; 0],
}

#[repr(C)]
struct Dimension {
    lower_bound: i64,
    extent: i64,
    /// In bytes.
    stride: i64,
}

const GFORTRAN: c_int = 1;
/// gfortran's attribute for an argument that is neither a pointer nor allocatable. Intel's compilers have the same
/// version, but a wider field for it, and so zero here.
const GFORTRAN_OTHER: u8 = 2;
/// flang's versions are dates.
const FLANG: std::ops::Range<c_int> = 20_180_515..30_000_000;
/// The last extent of an array that is declared as `a(n, *)`.
const ASSUMED_SIZE: i64 = -1;

/// gfortran describes the empty section `a(i:i-2)` exactly as it does an assumed-size array. A right program must not
/// stop, so both are taken to be empty.
#[cold]
fn warn_of_assumed_size(name: &str) {
    static WARNED: AtomicBool = AtomicBool::new(false);
    if !WARNED.swap(true, Ordering::Relaxed) {
        print_error(&format!(
            "stridepack: warning: `{name}` is taken to be empty. If it is an assumed-size array, which gfortran passes \
             alike, give a section of it with both bounds\n"
        ));
    }
}

/// An assumed-rank argument, from a compiler whose descriptors we can read.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    header: &'a Descriptor,
    dimensions: &'a [Dimension],
}

impl<'a> Argument<'a> {
    /// # Safety
    /// It is the descriptor of an assumed-rank argument, which is present.
    #[inline(always)]
    pub unsafe fn of(descriptor: *const Descriptor) -> Outcome<Self> {
        // SAFETY: the caller's duty.
        let header = unsafe { &*descriptor };
        if !((header.version == GFORTRAN && header.codes[0] == GFORTRAN_OTHER)
            || FLANG.contains(&header.version))
        {
            let message = "this compiler's array descriptors are not known; use gfortran or flang";
            return Err(Failure::new(SPK_ERR_ARGUMENT, message));
        }
        // SAFETY: both compilers put one dimension for each rank after the header.
        let dimensions = unsafe { std::slice::from_raw_parts(descriptor.add(1).cast(), header.rank.into()) };
        Ok(Self { header, dimensions })
    }

    /// Its first element.
    #[inline(always)]
    pub fn data(self) -> *mut u8 {
        self.header.base
    }

    /// All that it says but its address, for a key of the cache.
    #[inline(always)]
    pub fn each_word(self, visit: &mut impl FnMut(i64)) {
        let &Descriptor { element_size, version, rank, codes: [first, second, third], .. } = self.header;
        let type_code =
            if version == GFORTRAN { i64::from(second) << 8 | i64::from(third) } else { -i64::from(first) };
        visit(type_code << 8 | i64::from(rank));
        visit(element_size as i64);
        for dimension in self.dimensions {
            visit(dimension.extent);
            visit(dimension.stride);
        }
    }

    /// `name` is the argument's, for errors.
    #[inline]
    pub fn section(self, name: &str) -> Outcome<Section<'a>> {
        let (&Descriptor { base, element_size, version, codes, .. }, dimensions) =
            (self.header, self.dimensions);
        let predefined = match (version, codes) {
            (GFORTRAN, [_, code, kind]) => gfortran_type(code, kind, element_size),
            (_, [code, ..]) => flang_type(code, element_size),
        };
        if dimensions.last().is_some_and(|last| last.extent == ASSUMED_SIZE) {
            if version != GFORTRAN {
                return Err(bad(name, "is an assumed-size array; pass a section of it with both bounds"));
            }
            warn_of_assumed_size(name);
        }
        let count = if matches!(predefined, Byte | Character) { element_size as i64 } else { 1 };
        let section = Section {
            data: base,
            element: (predefined, count),
            element_size: element_size as i64,
            dimensions,
        };
        if base.is_null() && section.len() > 0 {
            return Err(bad(name, "is not allocated or associated"));
        }
        Ok(section)
    }
}

/// An array or a scalar that has been checked.
#[derive(Clone, Copy)]
pub struct Section<'a> {
    pub data: *mut u8,
    /// The type of its elements, as so many of a predefined type. A derived type is bytes.
    pub element: (Predefined, i64),
    pub element_size: i64,
    dimensions: &'a [Dimension],
}

impl Section<'_> {
    pub fn rank(&self) -> usize {
        self.dimensions.len()
    }

    /// The length and the stride of a dimension, counted from 0.
    #[inline(always)]
    pub fn axis(&self, dimension: usize) -> (i64, i64) {
        (self.dimensions[dimension].extent.max(0), self.dimensions[dimension].stride)
    }

    pub fn shape(&self) -> Vec<i64> {
        (0..self.rank()).map(|dimension| self.axis(dimension).0).collect()
    }

    /// Its elements.
    #[inline(always)]
    pub fn len(&self) -> i64 {
        self.dimensions.iter().fold(1, |product, dimension| product.saturating_mul(dimension.extent.max(0)))
    }

    /// Its bytes, unless there are gaps between them or they are out of order.
    #[inline(always)]
    pub fn contiguous_bytes(&self) -> Option<i64> {
        let next = |dense: i64, dimension: &Dimension| {
            (dimension.extent == 1 || dimension.stride == dense)
                .then(|| dense.saturating_mul(dimension.extent))
        };
        if self.len() == 0 { Some(0) } else { self.dimensions.iter().try_fold(self.element_size, next) }
    }

    /// In array element order, which has the first dimension fastest.
    pub fn array(&self) -> Outcome<Array> {
        self.with_axes((0..self.rank()).rev().map(|dimension| self.axis(dimension)).collect())
    }

    pub fn with_axes(&self, axes: Vec<(i64, i64)>) -> Outcome<Array> {
        let element = match self.element {
            (predefined, 1) => predefined.into(),
            (predefined, count) => Datatype::contiguous(count, predefined)?,
        };
        Ok(Array { element, axes })
    }

    /// Whether it is one-byte integers or characters, which may hold the packed bytes of any type.
    #[inline(always)]
    pub fn is_bytes(&self) -> bool {
        matches!(self.element, (Integer1 | Character, 1))
    }
}

#[cold]
pub fn bad(name: &str, fault: &str) -> Failure {
    Failure::new(SPK_ERR_ARGUMENT, &format!("`{name}` {fault}"))
}

const INTEGERS: [Predefined; 5] = [Integer1, Integer2, Integer4, Integer8, Integer16];
const LOGICALS: [Predefined; 5] = [Logical1, Logical2, Logical4, Logical8, Logical16];
const REALS: [Predefined; 5] = [Byte, Real2, Real4, Real8, Real16];
const COMPLEXES: [Predefined; 5] =
    [Byte, FortranComplex4, FortranComplex8, FortranComplex16, FortranComplex32];

/// The one of a family whose numbers have `size` bytes.
#[inline(always)]
fn sized(family: &[Predefined; 5], size: usize) -> Predefined {
    family.get(size.trailing_zeros() as usize).copied().filter(|_| size.is_power_of_two()).unwrap_or(Byte)
}

#[inline(always)]
fn gfortran_type(code: u8, kind: u8, size: usize) -> Predefined {
    match (code, kind) {
        (1, _) => sized(&INTEGERS, size),
        (2, _) => sized(&LOGICALS, size),
        (3, 10) => LongDouble,
        (3, _) => sized(&REALS, size),
        (4, 10) => LongDoubleComplex,
        (4, _) => sized(&COMPLEXES, size / 2),
        (5, _) => Character,
        _ => Byte,
    }
}

#[inline(always)]
fn flang_type(code: u8, size: usize) -> Predefined {
    match code {
        // flang gives its wider logicals the codes of `int_least16_t` and so on.
        12..=15 | 39 => sized(&LOGICALS, size),
        1..=24 => sized(&INTEGERS, size),
        26 => Bfloat16,
        25 | 27 | 28 | 31 => sized(&REALS, size),
        29 | 30 => LongDouble,
        32 | 34 | 35 | 38 => sized(&COMPLEXES, size / 2),
        36 | 37 => LongDoubleComplex,
        40 | 43 | 44 => Character,
        _ => Byte,
    }
}
