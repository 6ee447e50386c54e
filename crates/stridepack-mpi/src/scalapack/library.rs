//! The program's ScaLAPACK: the width of its integers, and its process grids.

use std::ffi::CStr;
use std::ptr::with_exposed_provenance;

use once_cell::race::OnceBox;
use stridepack_host::Handle;
use stridepack_host::dynamic::{self, Library};

use crate::loader;

/// `BLACS_GET`'s code for the system context of a grid.
const SYSTEM_CONTEXT: i64 = 10;

/// Integers are passed by value in a whole word, and by reference as the start of one, so these signatures work for
/// both 32-bit and 64-bit libraries.
type GridInfo = unsafe extern "C" fn(i64, &mut i64, &mut i64, &mut i64, &mut i64);
type Get = unsafe extern "C" fn(i64, i64, &mut i64);
type ToCommunicator = unsafe extern "C" fn(i64) -> Handle;
type Numroc = unsafe extern "C" fn(&i64, &i64, &i64, &i64, &i64) -> u32;

pub struct Scalapack {
    grid_info: GridInfo,
    get: Get,
    to_communicator: ToCommunicator,
    /// Its integers have 8 bytes, and not 4.
    pub is_wide: bool,
    _library: Library,
}

/// Along the rows and the columns: how many ranks a grid has, and this one's place among them.
#[derive(Clone, Copy)]
pub struct Grid {
    pub ranks: [i64; 2],
    pub place: [i64; 2],
}

impl Grid {
    pub fn size(&self) -> i64 {
        self.ranks[0] * self.ranks[1]
    }
}

impl Scalapack {
    /// `None` if anything about it is in doubt.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        static FOUND: OnceBox<Option<Scalapack>> = OnceBox::new();
        FOUND.get_or_init(|| Box::new(Self::find())).as_ref()
    }

    #[cold]
    fn find() -> Option<Self> {
        let library = Library::hold(&loader::scalapack_path()?)?;
        // MKL's ScaLAPACK does not list its BLACS as a dependency. If two are loaded, we cannot tell which is in use.
        let address = |name: &CStr| match (library.symbol(name), dynamic::first(name)) {
            (Some(own), Some(global)) if own != global => None,
            (own, global) => own.or(global),
        };
        // SAFETY: these are the functions' signatures, and the library is held.
        unsafe {
            let grid_info = std::mem::transmute::<usize, GridInfo>(address(c"Cblacs_gridinfo")?);
            let get = std::mem::transmute::<usize, Get>(address(c"Cblacs_get")?);
            let to_communicator =
                std::mem::transmute::<usize, ToCommunicator>(address(c"Cblacs2sys_handle")?);
            let is_wide = are_integers_wide(grid_info, library.function(loader::SCALAPACK_MARKER)?)?;
            Some(Self { grid_info, get, to_communicator, is_wide, _library: library })
        }
    }

    /// The integer that a word holds.
    #[inline]
    pub fn value(&self, word: i64) -> i64 {
        if self.is_wide { word } else { (word as i32).into() }
    }

    /// # Safety
    /// `array` is the address of more than `index` of the library's integers.
    #[inline]
    pub unsafe fn read(&self, array: usize, index: usize) -> i64 {
        // SAFETY: the caller passes more than `index` integers, and `is_wide` gives their width.
        unsafe {
            match self.is_wide {
                true => with_exposed_provenance::<i64>(array).add(index).read_unaligned(),
                false => with_exposed_provenance::<i32>(array).add(index).read_unaligned().into(),
            }
        }
    }

    /// `None` if this rank is not in the context, or there is no such context.
    #[inline]
    pub fn grid(&self, context: i64) -> Option<Grid> {
        let [mut rows, mut columns, mut row, mut column] = [-1; 4];
        if context >= 0 {
            // SAFETY: BLACS answers for any number.
            unsafe { (self.grid_info)(context, &mut rows, &mut columns, &mut row, &mut column) };
        }
        let [ranks, place] = [[rows, columns], [row, column]].map(|words| words.map(|word| self.value(word)));
        (0..2).all(|axis| (0..ranks[axis]).contains(&place[axis])).then_some(Grid { ranks, place })
    }

    /// The communicator of all a grid's ranks. BLACS makes no collective call on it, and frees it with the grid.
    ///
    /// # Safety
    /// This rank is in the context.
    pub unsafe fn communicator(&self, context: i64) -> Handle {
        let mut handle = 0;
        // SAFETY: BLACS requires this rank to be in the context, which the caller guarantees.
        unsafe {
            (self.get)(context, SYSTEM_CONTEXT, &mut handle);
            (self.to_communicator)(self.value(handle))
        }
    }
}

/// Builds with 4-byte and with 8-byte integers have the same names, so this asks one function of BLACS and one of ScaLAPACK
/// a question whose answer shows the width. `None` unless both show the same.
///
/// # Safety
/// Each is the function that its type names.
unsafe fn are_integers_wide(grid_info: GridInfo, numroc: Numroc) -> Option<bool> {
    let (mut rows, length) = (0, (1 << 32) + 4);
    // SAFETY: each takes any context, and any length.
    let share = unsafe {
        // There is no such context, so it writes -1.
        grid_info(-1, &mut rows, &mut 0, &mut 0, &mut 0);
        // `numroc` gives the first of two ranks half of the length, so its result shows how many bits of the length it
        // read.
        numroc(&length, &1, &0, &0, &2)
    };
    match (rows, share) {
        (0xffff_ffff, 2) => Some(false),
        (-1, 0x8000_0002) => Some(true),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    unsafe extern "C" fn grid_info<I: From<i8>>(
        _: i64,
        rows: &mut i64,
        _: &mut i64,
        _: &mut i64,
        _: &mut i64,
    ) {
        // SAFETY: the word has room for either integer.
        unsafe { std::ptr::from_mut(rows).cast::<I>().write((-1).into()) }
    }

    unsafe extern "C" fn numroc<I: Into<i64>>(length: &i64, _: &i64, _: &i64, _: &i64, ranks: &i64) -> u32 {
        // SAFETY: as above.
        (unsafe { std::ptr::from_ref(length).cast::<I>().read() }.into() / ranks) as u32
    }

    #[test]
    fn both_libraries_must_show_one_width() {
        // SAFETY: the fakes have the signatures of the BLACS and ScaLAPACK functions that they replace.
        let found = |grid_info, numroc| unsafe { are_integers_wide(grid_info, numroc) };
        assert_eq!(
            [found(grid_info::<i32>, numroc::<i32>), found(grid_info::<i64>, numroc::<i64>)],
            [Some(false), Some(true)]
        );
        assert_eq!(
            [found(grid_info::<i32>, numroc::<i64>), found(grid_info::<i64>, numroc::<i32>)],
            [None; 2]
        );
    }
}
