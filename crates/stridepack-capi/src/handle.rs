//! Type handles: a small constant for a predefined type, and a counted pointer for any other.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicI32, AtomicUsize};

use engine::{Committed, Converter, Datatype, Options, Predefined, Source, Target};

use crate::arguments::{boxed, free_boxed};
use crate::attributes::Attributes;
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, guard};
use crate::{checked, fortran};

/// No object lies in the first page, so smaller handles are constants.
pub(crate) const FIRST_POINTER: usize = 4096;

/// A datatype. The predefined ones are the `SPK_` constants above, which need no freeing.
pub struct spk_type {
    ready: OnceLock<Ready>,
    pub(crate) datatype: Datatype,
    references: AtomicUsize,
    /// Its integer handle, or 0 until one is asked for.
    pub(crate) fortran: AtomicI32,
    pub(crate) attributes: Attributes,
}

/// A committed type, as the calls that move data need it.
#[derive(Clone)]
pub(crate) struct Ready {
    pub committed: Committed,
    checked: bool,
    external32: OnceLock<Converter>,
}

static PREDEFINED: [OnceLock<spk_type>; Predefined::ALL.len()] =
    [const { OnceLock::new() }; Predefined::ALL.len()];

impl spk_type {
    fn new(datatype: Datatype) -> Self {
        Self {
            ready: OnceLock::new(),
            datatype,
            references: AtomicUsize::new(1),
            fortran: AtomicI32::new(0),
            attributes: Attributes::default(),
        }
    }

    /// A handle that the caller owns.
    pub(crate) fn handle_for(datatype: Datatype) -> *mut Self {
        datatype.as_predefined().map_or_else(|| boxed(Self::new(datatype)), Self::constant)
    }

    pub(crate) fn constant(predefined: Predefined) -> *mut Self {
        std::ptr::without_provenance_mut(predefined.handle())
    }

    #[inline(always)]
    pub(crate) unsafe fn resolve<'a>(handle: *const Self) -> Outcome<&'a Self> {
        if handle.addr() >= FIRST_POINTER {
            // SAFETY: the caller passes a constant or a live handle.
            Ok(unsafe { &*handle })
        } else {
            Self::resolve_constant(handle.addr())
        }
    }

    #[inline(never)]
    fn resolve_constant(handle: usize) -> Outcome<&'static Self> {
        match Predefined::from_handle(handle) {
            Some(predefined) => {
                Ok(PREDEFINED[predefined as usize].get_or_init(|| Self::new(predefined.into())))
            }
            None => {
                let given = if handle == 0 { "null".into() } else { handle.to_string() };
                let fix = "pass a constant such as SPK_DOUBLE, or a type that a constructor made";
                Err(Failure::new(SPK_ERR_ARGUMENT, &format!("{given} is not a type; {fix}")))
            }
        }
    }

    /// Commits the type, if that has not been done.
    #[inline(always)]
    pub(crate) unsafe fn ready<'a>(handle: *const Self) -> Outcome<&'a Ready> {
        // SAFETY: the caller's duty is the same.
        let object = unsafe { Self::resolve(handle) }?;
        object.ready.get().map_or_else(|| object.commit(), Ok)
    }

    /// The committed type, where nothing is left to do or to check before it is used.
    #[inline(always)]
    pub(crate) unsafe fn warm<'a>(handle: *const Self) -> Option<&'a Committed> {
        // SAFETY: the caller passes a constant or a live handle.
        let ready = (handle.addr() >= FIRST_POINTER).then(|| unsafe { (*handle).ready.get() })??;
        (!ready.checked).then_some(&ready.committed)
    }

    #[cold]
    fn commit(&self) -> Outcome<&Ready> {
        let options = Options::from_env()?;
        Ok(self.ready.get_or_init(|| Ready {
            committed: self.datatype.commit_with(options),
            checked: options.checked,
            external32: OnceLock::new(),
        }))
    }
}

impl Ready {
    #[inline]
    pub fn external32(&self) -> Outcome<&Converter> {
        match self.external32.get() {
            Some(converter) => Ok(converter),
            None => {
                Ok(self.committed.external32().map(|converter| self.external32.get_or_init(|| converter))?)
            }
        }
    }

    /// In checked mode, holds the items to the buffers that the program has declared.
    #[inline(always)]
    pub fn check(&self, count: usize, base: *const c_void) -> Outcome {
        if self.checked { checked::check(&self.committed, count, base.addr()) } else { Ok(()) }
    }

    #[inline(always)]
    pub unsafe fn source<'a>(&self, count: usize, base: *const c_void) -> Outcome<Source<'a>> {
        self.check(count, base)?;
        // SAFETY: the caller vouches for the items.
        Ok(unsafe { Source::from_raw(base.cast()) })
    }

    #[inline(always)]
    pub unsafe fn target<'a>(&self, count: usize, base: *mut c_void) -> Outcome<Target<'a>> {
        self.check(count, base)?;
        // SAFETY: the caller vouches for the items.
        Ok(unsafe { Target::from_raw(base.cast()) })
    }
}

/// Optimises a type now. Without this, that happens when it first moves data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_commit(r#type: *const spk_type) -> c_int {
    // SAFETY: the caller vouches for the handle.
    guard(|| unsafe { spk_type::ready(r#type) }.map(drop))
}

/// Adds a reference to a type, which takes one more `spk_type_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_retain(r#type: *const spk_type) -> c_int {
    // SAFETY: the caller vouches for the handle.
    guard(|| unsafe { spk_type::resolve(r#type) }.map(|object| _ = object.references.fetch_add(1, Relaxed)))
}

/// Releases a reference. The last deletes the type's attributes and frees it; types and cursors made from it live
/// on. Null and predefined types are ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_free(r#type: *mut spk_type) {
    // SAFETY: the caller gives up one reference to a live handle, and only the last of them frees it.
    guard(|| unsafe {
        if r#type.addr() >= FIRST_POINTER && (*r#type).references.fetch_sub(1, AcqRel) == 1 {
            // A delete callback may retain and free the handle that it is given.
            (*r#type).references.store(usize::MAX / 2, Relaxed);
            (*r#type).attributes.clear(r#type);
            fortran::release(&*r#type);
            free_boxed(r#type);
        }
        Ok(())
    });
}
