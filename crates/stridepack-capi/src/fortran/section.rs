//! A Fortran argument, as a view.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use engine::internal::{Element, Number, View};
use engine::{Order, Predefined};

use super::compiler::{Compiler, Content, Descriptor};
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT};

/// The highest rank accepted. The standard requires 15, and a compiler may allow more.
const MAX_RANK: usize = 32;
/// The last extent of an array that is declared as `a(n, *)`.
const ASSUMED_SIZE: i64 = -1;

/// Room for a section's lengths and strides.
pub struct Axes([[MaybeUninit<i64>; MAX_RANK]; 2]);

#[derive(Clone, Copy)]
pub struct Section<'a> {
    pub view: View<'a>,
    pub content: Content,
}

impl Axes {
    #[inline(always)]
    pub fn new() -> Self {
        Self([[const { MaybeUninit::uninit() }; MAX_RANK]; 2])
    }

    /// Reads a descriptor as a view, whose lengths and strides are stored in `self`. `name` names the argument in
    /// errors.
    ///
    /// # Safety
    /// `compiler` has passed `spk_fortran_conclude`, and that compiler made the descriptor. `rank` is the result of the
    /// module's `rank_of`: the array's rank, negated if its last dimension is empty.
    #[inline(always)]
    pub unsafe fn read(
        &mut self,
        compiler: *const Compiler,
        (descriptor, rank): (*const Descriptor, c_int),
        name: &str,
    ) -> Outcome<Section<'_>> {
        let [lengths, strides] = self.0.each_mut().map(|list| &mut list[..rank.unsigned_abs() as usize]);
        let mut last_extent = 0;
        // SAFETY: the descriptor has `rank` dimensions, and each fills one entry of both lists.
        let (base, size, content, lengths, strides) = unsafe {
            for dimension in 0..lengths.len() {
                let (extent, stride) = (*compiler).axis(descriptor, dimension);
                lengths[dimension].write(extent.max(0));
                strides[dimension].write(stride);
                last_extent = extent;
            }
            let (lengths, strides) = (lengths.assume_init_ref(), strides.assume_init_ref());
            (
                (*descriptor).base,
                (*descriptor).element_size,
                (*compiler).content(descriptor),
                lengths,
                strides,
            )
        };
        if last_extent == ASSUMED_SIZE && rank > 0 {
            let fault = "is a whole assumed-size array, or an empty section such as `a(i:i-2)`, which gfortran passes \
                         alike; give the array's last bound, or write the empty section as `a(i:i-1)`";
            return Err(bad(name, fault));
        }
        let element = match content {
            Content::Number(number) => Element::Number(number),
            Content::Text if size == 1 => Element::Number(Number::native(Predefined::Character)),
            _ => Element::Bytes(size),
        };
        let view = View { indexing: Order::Fortran, ..View::new(base, element, lengths, strides) };
        if base.is_null() && size > 0 && view.elements() > 0 {
            return Err(bad(name, "is not allocated or associated"));
        }
        Ok(Section { view, content })
    }
}

#[cold]
pub fn bad(name: &str, fault: &str) -> Failure {
    Failure::new(SPK_ERR_ARGUMENT, &format!("`{name}` {fault}"))
}
