//! A borrowed list of indices, for the calls that take one.

/// Which items a call moves: a slice, vector or array of integers of 8 to 64 bits, by [`Into`].
///
/// Item `i` lies `i` extents from the origin. The list is read in place.
#[derive(Clone, Copy, Debug)]
pub struct Indices<'a> {
    pub(crate) list: List<'a>,
    pub(crate) outside: Outside,
    pub(crate) shares_one_item: bool,
}

/// How an index outside `0..count` is treated, where `count` is the number of items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outside {
    Refused,
    CountsBack,
    Clipped,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum List<'a> {
    I8(&'a [i8]),
    U8(&'a [u8]),
    I16(&'a [i16]),
    U16(&'a [u16]),
    I32(&'a [i32]),
    U32(&'a [u32]),
    I64(&'a [i64]),
    U64(&'a [u64]),
}

/// Evaluates `$body` with `$slice` as the list, whatever its type.
macro_rules! with_slice {
    ($list:expr, |$slice:ident| $body:expr) => {
        match $list {
            $crate::memory::indices::List::I8($slice) => $body,
            $crate::memory::indices::List::U8($slice) => $body,
            $crate::memory::indices::List::I16($slice) => $body,
            $crate::memory::indices::List::U16($slice) => $body,
            $crate::memory::indices::List::I32($slice) => $body,
            $crate::memory::indices::List::U32($slice) => $body,
            $crate::memory::indices::List::I64($slice) => $body,
            $crate::memory::indices::List::U64($slice) => $body,
        }
    };
}

pub(crate) use with_slice;

impl Indices<'_> {
    /// Lets a negative index count back from the end, as in Python: -1 is the last item.
    #[inline]
    #[must_use]
    pub fn allowing_negative(self) -> Self {
        Self { outside: Outside::CountsBack, ..self }
    }

    /// Clamps each index to the valid range, as NumPy's `mode="clip"` does, and so skips the pass that checks the list.
    /// It overrides [`allowing_negative`](Self::allowing_negative).
    #[inline]
    #[must_use]
    pub fn clipping(self) -> Self {
        Self { outside: Outside::Clipped, ..self }
    }

    /// Makes an unpack use one packed item for every index, as when a histogram adds 1 to each bin. A pack ignores
    /// this.
    #[inline]
    #[must_use]
    pub fn sharing_one_item(self) -> Self {
        Self { shares_one_item: true, ..self }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        with_slice!(self.list, |slice| slice.len())
    }

    /// The sublist at `positions`, with the same options.
    pub(crate) fn part(self, positions: std::ops::Range<usize>) -> Self {
        Self { list: with_slice!(self.list, |slice| Self::from(&slice[positions]).list), ..self }
    }

    /// The size of an index, and whether it has a sign.
    pub(crate) fn integer(&self) -> (usize, bool) {
        fn size<T>(_: &[T]) -> usize {
            size_of::<T>()
        }
        let is_signed = matches!(self.list, List::I8(_) | List::I16(_) | List::I32(_) | List::I64(_));
        (with_slice!(self.list, |slice| size(slice)), is_signed)
    }

    /// Reads `bytes` as a list with this one's integer type and options. They must be aligned for that type.
    pub(crate) fn with_bytes<'b>(&self, bytes: &'b [u8]) -> Indices<'b> {
        fn like<'b, T: bytemuck::Pod>(_: &[T], bytes: &'b [u8]) -> &'b [T] {
            bytemuck::cast_slice(bytes)
        }
        let list = with_slice!(self.list, |slice| Indices::from(like(slice, bytes)).list);
        Indices { list, outside: self.outside, shares_one_item: self.shares_one_item }
    }

    /// The number of items in the packed buffer of a move with `len` indices.
    #[inline]
    pub(crate) fn packed_items(&self, len: usize, unpacks: bool) -> usize {
        if unpacks && self.shares_one_item { len.min(1) } else { len }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        with_slice!(self.list, |slice| bytemuck::cast_slice(slice))
    }

    /// Which of `count` items the index at a position names, if any.
    pub(crate) fn item(&self, position: usize, count: i64) -> Option<i64> {
        let (index, count) = (self.get(position), i128::from(count));
        let item = match self.outside {
            Outside::CountsBack if index < 0 => index + count,
            Outside::Clipped => index.min(count - 1).max(0),
            _ => index,
        };
        (0..count).contains(&item).then_some(item as i64)
    }

    pub(crate) fn get(&self, position: usize) -> i128 {
        with_slice!(self.list, |slice| slice[position].into())
    }
}

macro_rules! conversions {
    ($($integer:ty => $variant:ident),*) => {$(
        conversions!($integer => $variant: [] [$integer], [] Vec<$integer>, [N] [$integer; N]);
    )*};
    ($integer:ty => $variant:ident: $([$($length:ident)?] $container:ty),*) => {$(
        impl<'a $(, const $length: usize)?> From<&'a $container> for Indices<'a> {
            #[inline]
            fn from(list: &'a $container) -> Self {
                let list = List::$variant(bytemuck::cast_slice(&list[..]));
                Self { list, outside: Outside::Refused, shares_one_item: false }
            }
        }
    )*};
}

conversions!(i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32, i64 => I64, u64 => U64, usize => U64);
