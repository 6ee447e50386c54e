//! Rebuilds a type in the MPI that the caller was compiled against, by calling back into it.

use std::ffi::{c_char, c_int};

use engine::internal::{MpiArgument, MpiLibrary, build_mpi_datatype};
use engine::{Combiner, Predefined};

use crate::arguments::{object, out};
use crate::handle::spk_type;
use crate::status::{Failure, Outcome, SPK_ERR_CALLBACK, SPK_ERR_LIMIT, guard};

/// The callbacks and constants through which `spk_type_export` uses an MPI. Datatypes are passed as Fortran integer
/// handles (`MPI_Type_c2f`), and a callback that returns `int` returns 0 on success.
#[repr(C)]
pub struct spk_mpi_library {
    /// Finds the predefined type whose name, such as "MPI_INT", has `len` characters. It fails if there is none.
    pub predefined: Option<unsafe extern "C" fn(name: *const c_char, len: usize, out: *mut i32) -> c_int>,
    /// Calls the constructor for an `SPK_COMBINER_`, with its arguments as `MPI_Type_get_contents` lists them.
    pub construct: Option<
        unsafe extern "C" fn(
            combiner: c_int,
            integers: *const c_int,
            addresses: *const isize,
            types: *const i32,
            out: *mut i32,
        ) -> c_int,
    >,
    /// Stores a type's lower bound, extent and size.
    pub measure: Option<unsafe extern "C" fn(handle: i32, out: *mut i64) -> c_int>,
    pub release: Option<unsafe extern "C" fn(handle: i32)>,
    /// The values of `MPI_ORDER_C` and `_FORTRAN`.
    pub orders: [c_int; 2],
    /// The values of `MPI_DISTRIBUTE_BLOCK`, `_CYCLIC`, `_NONE` and `_DFLT_DARG`.
    pub distributions: [c_int; 4],
}

/// Builds MPI datatypes through the callbacks. Dropping it frees every handle that is still in `made`.
struct Exporter<'a> {
    library: &'a spk_mpi_library,
    made: Vec<i32>,
}

fn callback<F>(function: Option<F>) -> Outcome<F> {
    function.ok_or_else(|| Failure::null("a function of `library`"))
}

fn succeeded(code: c_int, purpose: std::fmt::Arguments) -> Outcome {
    match code {
        0 => Ok(()),
        _ => Err(Failure::new(
            SPK_ERR_CALLBACK,
            &format!("the MPI could not {purpose}: its error code is {code}"),
        )),
    }
}

impl Exporter<'_> {
    fn measure(&self, handle: i32) -> Outcome<[i64; 3]> {
        let mut measures = [0; 3];
        // SAFETY: the caller of `spk_type_export` supplies valid callbacks, and `measures` has room for the three
        // numbers that this one stores.
        let code = unsafe { callback(self.library.measure)?(handle, measures.as_mut_ptr()) };
        succeeded(code, format_args!("measure a type")).map(|()| measures)
    }

    /// Flattens an argument to integers, translating orders and distributions to this MPI's constants.
    fn numbers(&self, argument: &MpiArgument) -> Vec<i64> {
        let spk_mpi_library { orders, distributions, .. } = self.library;
        match argument {
            MpiArgument::Integer(integer) => vec![*integer],
            MpiArgument::List(list) => list.to_vec(),
            MpiArgument::Order(order) => vec![orders[*order as usize].into()],
            MpiArgument::Distributions(list) => {
                list.iter().map(|&each| distributions[each as usize].into()).collect()
            }
            MpiArgument::BlockSizes(list) => {
                list.iter().map(|&size| if size < 0 { distributions[3].into() } else { size }).collect()
            }
        }
    }
}

impl MpiLibrary for Exporter<'_> {
    type Handle = i32;
    type Error = Failure;

    fn predefined(&mut self, element: Predefined) -> Outcome<Option<i32>> {
        let (name, mut handle) = (element.mpi_name(), 0);
        // SAFETY: the caller of `spk_type_export` supplies valid callbacks. The name is passed with its length, and
        // `handle` is a local.
        let is_found =
            unsafe { callback(self.library.predefined)?(name.as_ptr().cast(), name.len(), &mut handle) } == 0;
        Ok((is_found && self.measure(handle)?[2] == element.size() as i64).then_some(handle))
    }

    fn construct(&mut self, combiner: Combiner, arguments: &[MpiArgument], types: &[i32]) -> Outcome<i32> {
        use Combiner::{Darray, Hindexed, HindexedBlock, Hvector, Resized, Struct};
        let in_bytes = match combiner {
            Resized => 2,
            Hvector | Hindexed | HindexedBlock | Struct => 1,
            _ => 0,
        };
        let (integers, addresses) = arguments.split_at(arguments.len() - in_bytes);
        let [mut integers, addresses] = [integers, addresses]
            .map(|some| some.iter().flat_map(|each| self.numbers(each)).collect::<Vec<_>>());
        if let Some(MpiArgument::List(list)) =
            arguments.iter().find(|each| matches!(each, MpiArgument::List(_)))
        {
            integers.insert(if combiner == Darray { 2 } else { 0 }, list.len() as i64);
        }
        let narrow = |&integer: &i64| {
            let message =
                || format!("{integer} is too large for MPI's `int`; use a shorter count, in a nested type");
            c_int::try_from(integer).map_err(|_| Failure::new(SPK_ERR_LIMIT, &message()))
        };
        let (integers, mut handle) = (integers.iter().map(narrow).collect::<Outcome<Vec<_>>>()?, 0);
        // SAFETY: the caller of `spk_type_export` supplies valid callbacks. The lists are those that `combiner` takes,
        // and `isize` has the layout of `i64` on every supported target.
        let code = unsafe {
            let construct = callback(self.library.construct)?;
            construct(
                combiner as c_int,
                integers.as_ptr(),
                addresses.as_ptr().cast(),
                types.as_ptr(),
                &mut handle,
            )
        };
        succeeded(code, format_args!("build a type by {combiner:?}"))?;
        self.made.push(handle);
        Ok(handle)
    }

    fn bounds(&mut self, &handle: &i32) -> Outcome<(i64, i64)> {
        self.measure(handle).map(|[lb, extent, _]| (lb, extent))
    }
}

impl Drop for Exporter<'_> {
    fn drop(&mut self) {
        if let Some(release) = self.library.release {
            // SAFETY: the caller of `spk_type_export` supplies valid callbacks, and each handle came from `construct`.
            self.made.iter().for_each(|&handle| unsafe { release(handle) });
        }
    }
}

/// Builds a new MPI datatype with the same type map and bounds, which is not yet committed. `stridepack_mpi.h` and the
/// Fortran module `stridepack_mpi` call this for you.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_export(
    r#type: *const spk_type,
    library: *const spk_mpi_library,
    out: *mut i32,
) -> c_int {
    // SAFETY: the C caller passes a live type, a library whose functions are valid, and a place for the result.
    guard(|| unsafe {
        let (place, datatype) = (self::out(out, "out")?, &spk_type::resolve(r#type)?.datatype);
        let mut exporter = Exporter { library: object(library, "library")?, made: Vec::new() };
        let built = build_mpi_datatype(datatype, &mut exporter)?;
        // The caller will free the result, so duplicate it if it is not a type that we made, such as a predefined one.
        if exporter.made.last() != Some(&built) {
            exporter.construct(Combiner::Dup, &[], &[built])?;
        }
        place.write(exporter.made.pop().expect("a type was just made"));
        Ok(())
    })
}

/// Turns what `MPI_Type_commit` returned for the result of `spk_type_export` into `SPK_OK` or an error with a message.
#[unsafe(no_mangle)]
pub extern "C" fn spk_type_export_committed(mpi_code: c_int) -> c_int {
    guard(|| succeeded(mpi_code, format_args!("commit a type")))
}
