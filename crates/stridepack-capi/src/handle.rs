//! Type handles: a small constant for a predefined type, and a reference-counted pointer for any other.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};

use engine::internal::{Element, Number, Record};
use engine::{Class, Committed, Converter, Datatype, Options, Predefined, Source, Target};
use once_cell::race::OnceBox;

use crate::arguments::boxed;
use crate::attribute_list::Attributes;
use crate::checked;
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, guard};

/// Nothing is allocated in the first page of memory, so a handle below this is a predefined constant, not a pointer.
pub(crate) const FIRST_POINTER: usize = 4096;

/// A datatype. The predefined ones are the `SPK_` constants above, which need no freeing.
pub struct spk_type {
    /// A copy of the committed type for `spk_pack` and `spk_unpack`, stored inline to save them a load. It stays empty
    /// in checked mode. Only the thread that sets `is_fast_path_claimed` writes it, so nobody ever waits on it.
    fast_path: OnceLock<Committed>,
    is_fast_path_claimed: AtomicBool,
    /// Threads that race to commit each do the work and one result is kept. Waiting could hang a child of `fork`.
    committed: OnceBox<CommittedType>,
    pub(crate) datatype: Datatype,
    /// The type as the element of a view.
    record: OnceBox<Record>,
    pub(crate) references: AtomicUsize,
    /// The Fortran handle, or 0 until `spk_type_c2f` assigns one.
    pub(crate) fortran: AtomicI32,
    pub(crate) attributes: Attributes<Self>,
}

/// A committed type, with its checked-mode flag and its cached external32 converter.
pub(crate) struct CommittedType {
    pub inner: Committed,
    checked: bool,
    external32: OnceBox<Converter>,
}

static PREDEFINED: [OnceBox<spk_type>; Predefined::ALL.len()] =
    [const { OnceBox::new() }; Predefined::ALL.len()];

impl spk_type {
    fn new(datatype: Datatype) -> Self {
        Self {
            fast_path: OnceLock::new(),
            is_fast_path_claimed: AtomicBool::new(false),
            committed: OnceBox::new(),
            datatype,
            record: OnceBox::new(),
            references: AtomicUsize::new(1),
            fortran: AtomicI32::new(0),
            attributes: Attributes::new(),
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
                Ok(PREDEFINED[predefined as usize].get_or_init(|| Box::new(Self::new(predefined.into()))))
            }
            None => {
                let given = if handle == 0 { "null".into() } else { handle.to_string() };
                let fix = "pass a constant such as SPK_DOUBLE, or a type that a constructor made";
                Err(Failure::new(SPK_ERR_ARGUMENT, &format!("{given} is not a type; {fix}")))
            }
        }
    }

    /// The type as the element of a view.
    #[inline(always)]
    pub(crate) unsafe fn element<'a>(handle: *const Self) -> Outcome<Element<'a>> {
        if let Some(number) = Predefined::from_handle(handle.addr()).filter(|it| it.class() != Class::Pair) {
            return Ok(Element::Number(Number::native(number)));
        }
        // SAFETY: the caller passes a constant or a live handle.
        let object = unsafe { Self::resolve(handle) }?;
        Ok(object.record.get_or_init(|| Box::new(Record::of(object.datatype.clone()))).element())
    }

    /// Returns the committed type, committing it at first use.
    #[inline(always)]
    pub(crate) unsafe fn committed<'a>(handle: *const Self) -> Outcome<&'a CommittedType> {
        // SAFETY: the caller passes a constant or a live handle.
        let object = unsafe { Self::resolve(handle) }?;
        object.committed.get().map_or_else(|| object.commit(), Ok)
    }

    /// Returns the committed type if the fast path applies: a derived type, already committed, outside checked mode.
    #[inline(always)]
    pub(crate) unsafe fn fast_path<'a>(handle: *const Self) -> Option<&'a Committed> {
        // SAFETY: the caller passes a constant or a live handle.
        (handle.addr() >= FIRST_POINTER).then(|| unsafe { (*handle).fast_path.get() })?
    }

    #[cold]
    fn commit(&self) -> Outcome<&CommittedType> {
        let committed = self.committed.get_or_try_init(|| -> Outcome<_> {
            let (inner, checked) = (self.datatype.commit()?, Options::from_env()?.checked);
            Ok(Box::new(CommittedType { inner, checked, external32: OnceBox::new() }))
        })?;
        if !committed.checked && !self.is_fast_path_claimed.swap(true, Relaxed) {
            self.fast_path.get_or_init(|| committed.inner.clone());
        }
        Ok(committed)
    }
}

impl Clone for CommittedType {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), checked: self.checked, external32: OnceBox::new() }
    }
}

impl CommittedType {
    #[inline]
    pub fn external32(&self) -> Outcome<&Converter> {
        Ok(self.external32.get_or_try_init(|| self.inner.external32().map(Box::new))?)
    }

    /// In checked mode, checks that the items stay within the buffers that the program has declared.
    #[inline(always)]
    pub fn check(&self, count: usize, base: *const c_void) -> Outcome {
        if self.checked { checked::check(&self.inner, count, base.addr()) } else { Ok(()) }
    }

    #[inline(always)]
    pub unsafe fn source<'a>(&self, count: usize, base: *const c_void) -> Outcome<Source<'a>> {
        self.check(count, base)?;
        // SAFETY: the header requires the bytes that the items name from `base` to be readable.
        Ok(unsafe { Source::from_raw(base.cast()) })
    }

    #[inline(always)]
    pub unsafe fn target<'a>(&self, count: usize, base: *mut c_void) -> Outcome<Target<'a>> {
        self.check(count, base)?;
        // SAFETY: the header requires the bytes that the items name from `base` to be writable.
        Ok(unsafe { Target::from_raw(base.cast()) })
    }
}

/// Optimises a type now, like `MPI_Type_commit`. This is optional: a type is otherwise committed at its first use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_commit(r#type: *const spk_type) -> c_int {
    // SAFETY: the caller passes a constant or a live handle.
    guard(|| unsafe { spk_type::committed(r#type) }.map(drop))
}
