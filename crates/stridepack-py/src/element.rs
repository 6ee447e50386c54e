//! Says what the elements of a Python array hold, in the engine's terms.

use std::ffi::c_int;
use std::num::NonZero;
use std::sync::Arc;

use foldhash::fast::FixedState;
use lru::LruCache;
use numpy::npyffi::NPY_TYPES;
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::prelude::*;
use stridepack::internal::{Element, Field, ForkSafeMutex, Number, Record};
use stridepack::{Architecture, ByteOrder, Predefined};

use crate::datatype::Type;

/// Our `kind` code for `bfloat16`, which has none in NumPy. It must equal `BFLOAT` in `stridepack._foreign`.
pub const BFLOAT: u8 = b'E';

const MAX_CACHED_RECORDS: NonZero<usize> = NonZero::new(256).unwrap();

/// Records by the hash of their dtype. Each entry keeps its dtype, to detect collisions.
type Records = LruCache<isize, Arc<(Py<PyArrayDescr>, Record)>, FixedState>;

static RECORDS: ForkSafeMutex<Option<Records>> = ForkSafeMutex::new(None);

/// An [`Element`] that owns its record.
#[derive(Clone)]
pub enum Held {
    Plain(Element<'static>),
    Record(Arc<(Py<PyArrayDescr>, Record)>),
}

impl Held {
    #[inline(always)]
    pub fn element(&self) -> Element<'_> {
        match self {
            Self::Plain(element) => *element,
            Self::Record(record) => Element::Record(&record.1),
        }
    }

    /// The element for a NumPy `kind` code and item size. A kind that is not numeric becomes plain bytes.
    #[inline(always)]
    pub fn of_kind(kind: u8, size: usize, is_native: bool) -> Self {
        let number =
            Number::of_kind(kind, size).map(|number| Number { is_swapped: !is_native && size > 1, ..number });
        Self::Plain(number.map_or(Element::Bytes(size), Element::Number))
    }

    /// The element for a buffer-protocol format string. Exporters describe records unreliably, so those become plain
    /// bytes.
    pub fn of_format(format: &[u8], size: usize) -> Self {
        let (order, code) = match format {
            [b'<', code @ ..] => (ByteOrder::Little, code),
            [b'>' | b'!', code @ ..] => (ByteOrder::Big, code),
            [b'=' | b'@', code @ ..] | code => (Architecture::NATIVE.byte_order, code),
        };
        let kind = match code {
            [b'h' | b'i' | b'l' | b'q' | b'n'] => b'i',
            [b'H' | b'I' | b'L' | b'Q' | b'N'] => b'u',
            [b'e' | b'f' | b'd' | b'g'] => b'f',
            [b'Z', _] => b'c',
            [b'?'] => b'b',
            _ => b'V',
        };
        Self::of_kind(kind, size, order == Architecture::NATIVE.byte_order)
    }

    #[inline(always)]
    pub fn of_dtype(dtype: &Bound<PyArrayDescr>) -> PyResult<Self> {
        match number_of(dtype) {
            Some(number) => Ok(Self::Plain(Element::Number(number))),
            None if is_record(dtype) || matches!(dtype.kind(), b'm' | b'M' | b'U') => Self::record(dtype),
            None => Ok(Self::Plain(Element::Bytes(dtype.itemsize()))),
        }
    }

    /// The element for a copy between arrays of this dtype. A record is not copied as plain bytes, since in a view its
    /// gaps may hold other fields of the base array.
    #[inline(always)]
    pub fn copied(dtype: &Bound<PyArrayDescr>) -> PyResult<Self> {
        if is_record(dtype) { Self::record(dtype) } else { Ok(Self::Plain(Element::Bytes(dtype.itemsize()))) }
    }

    /// Whether it has dates or durations, which may be NaT.
    #[inline(always)]
    pub fn has_times(&self) -> bool {
        matches!(self, Self::Record(record) if record.1.fields().iter().any(|field| field.unit.is_some()))
    }

    #[inline(never)]
    fn record(dtype: &Bound<PyArrayDescr>) -> PyResult<Self> {
        let (py, hash) = (dtype.py(), dtype.hash()?);
        let known = RECORDS.lock().as_mut().and_then(|records| records.get(&hash).cloned());
        if let Some(known) = known.filter(|known| known.0.bind(py).is_equiv_to(dtype)) {
            return Ok(Self::Record(known));
        }
        let described = py.import("stridepack._numpy")?.call_method1("from_dtype", (dtype,))?;
        let record = Record::with_fields(described.cast::<Type>()?.get().datatype.clone(), fields_of(dtype)?);
        let entry = Arc::new((dtype.clone().unbind(), record));
        let new = || LruCache::with_hasher(MAX_CACHED_RECORDS, FixedState::default());
        // Dropping a dtype may run Python code, so drop the evicted one only after the lock is released.
        let _evicted = RECORDS.lock().get_or_insert_with(new).push(hash, entry.clone());
        Ok(Self::Record(entry))
    }
}

/// Whether the dtype is structured. A numeric dtype may have fields too, but they are only views of its bytes.
#[inline]
pub fn is_record(dtype: &Bound<PyArrayDescr>) -> bool {
    dtype.kind() == b'V' && dtype.has_fields()
}

/// The number that a dtype is, if it is one.
#[inline(always)]
pub fn number_of(dtype: &Bound<PyArrayDescr>) -> Option<Number> {
    /// NumPy has no `bfloat16`. The dtypes of `ml_dtypes` and of `stridepack._tensors` are both recognised by name.
    #[cold]
    fn is_bfloat16(dtype: &Bound<PyArrayDescr>) -> bool {
        dtype.typeobj().name().is_ok_and(|name| name == "bfloat16")
    }
    // Higher type numbers belong to other libraries' dtypes, whose `kind` cannot be trusted.
    let kind = if dtype.num() <= NPY_TYPES::NPY_HALF as c_int { dtype.kind() } else { b'V' };
    let size = dtype.itemsize();
    let number =
        Number::of_kind(if (kind, size) == (b'V', 2) && is_bfloat16(dtype) { BFLOAT } else { kind }, size)?;
    Some(Number { is_swapped: dtype.is_native_byteorder() == Some(false) && size > 1, ..number })
}

/// Lists the innermost fields. It does not recurse, since records may be nested deeply.
fn fields_of(dtype: &Bound<PyArrayDescr>) -> PyResult<Vec<Field>> {
    let (mut fields, mut pending) = (Vec::new(), vec![(dtype.clone(), 0)]);
    while let Some((whole, start)) = pending.pop() {
        let (item, end) = (whole.base(), start + whole.itemsize());
        if is_record(&item) || item.has_subarray() {
            for at in (start..end).step_by(item.itemsize().max(1)) {
                for name in item.names().unwrap_or_default() {
                    let (field, offset) = item.get_field(&name)?;
                    pending.push((field, at + offset));
                }
                pending.extend(item.has_subarray().then(|| (item.clone(), at)));
            }
            continue;
        }
        let is_swapped = item.is_native_byteorder() == Some(false);
        let (number, unit) = match item.kind() {
            b'm' | b'M' => {
                (Number { element: Predefined::Int64, is_swapped }, Some(item.getattr("name")?.extract()?))
            }
            b'U' => (Number { element: Predefined::Uint32, is_swapped }, None),
            _ => (number_of(&item).unwrap_or(Number::native(Predefined::Byte)), None),
        };
        fields.push(Field { bytes: start as u64..end as u64, number, unit });
    }
    Ok(fields)
}

/// The type of a number with NumPy's `kind` code and `size` bytes. An unknown kind, or a number in non-native byte order,
/// becomes plain bytes, so that no arithmetic is done on it.
#[pyfunction]
#[pyo3(signature = (kind, size, *, native))]
pub fn element(kind: char, size: usize, native: bool) -> PyResult<Type> {
    match Held::of_kind(kind as u8, size, native).element() {
        Element::Number(number) if number.is_swapped => Type::of(Element::Bytes(size).datatype(), None),
        element => Type::of(element.datatype(), None),
    }
}
