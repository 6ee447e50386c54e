//! The shape of the array that a type was made for, which calls check their buffers against; and the default count.

use super::{Constructor, Datatype, Order};
use crate::error::{Error, Result};

/// The array that a type selects from.
pub struct StatedArray {
    /// The lengths of its axes.
    pub shape: Vec<i64>,
    /// The storage order of its axes.
    pub order: Order,
    /// The extent of one entry.
    pub entry_extent: i64,
    /// How many entries are selected along each axis.
    pub selected: Vec<i64>,
}

/// Records the array that a new type selects from, for a type that was not built by `subarray` or `darray`.
pub fn state_array(datatype: Datatype, array: StatedArray) -> Datatype {
    datatype.extras().array.get_or_init(|| Box::new(Some(array)));
    datatype
}

impl Datatype {
    pub(crate) fn stated_array(&self) -> Option<&StatedArray> {
        let mut datatype = self;
        loop {
            let derived = datatype.derived()?;
            let of = |shape: &[i64], selected: Vec<i64>, order| {
                Some(StatedArray {
                    shape: shape.into(),
                    order,
                    entry_extent: derived.items[0].extent(),
                    selected,
                })
            };
            let array = datatype.extras().array.get_or_init(|| {
                Box::new(match &derived.constructor {
                    Constructor::Subarray(it) => of(&it.sizes, it.subsizes.clone(), it.order),
                    Constructor::Darray(it) => of(&it.gsizes, it.chosen_lengths(), it.order),
                    _ => None,
                })
            });
            if array.is_some()
                || !matches!(derived.constructor, Constructor::Dup | Constructor::Resized { .. })
            {
                return array.as_ref();
            }
            datatype = &derived.items[0];
        }
    }

    /// Whether it is a number, a record or a whole array, and not a selection from something larger.
    pub(crate) fn is_whole(&self) -> bool {
        // Most types are decided at the root, before `pending` or `seen` allocates.
        let (mut next, mut pending, mut seen) = (Some(self), Vec::new(), foldhash::HashSet::default());
        while let Some(datatype) = next {
            match datatype
                .derived()
                .map(|derived| (datatype.stated_array(), &derived.constructor, &derived.items))
            {
                None => {}
                Some((Some(array), ..)) if array.selected == array.shape => {}
                Some((
                    None,
                    Constructor::Contiguous { .. }
                    | Constructor::Struct { .. }
                    | Constructor::Dup
                    | Constructor::Resized { .. },
                    items,
                )) => pending.extend(items.iter().filter(|item| seen.insert(item.identity()))),
                _ => return false,
            }
            next = pending.pop();
        }
        true
    }
}

/// The count to use when a call omits it. The buffer has `bytes` from the origin on.
///
/// That is 1. But if the buffer holds exactly several numbers, records or whole arrays of the type, moving only the
/// first is probably a mistake, so this returns `CountNeeded`.
#[inline]
pub fn default_count(datatype: &Datatype, bytes: u64) -> Result<usize> {
    match u64::try_from(datatype.extent()) {
        Ok(extent @ 1..) if bytes / 2 >= extent && bytes.is_multiple_of(extent) && datatype.is_whole() => {
            Err(Error::CountNeeded { items: bytes / extent })
        }
        _ => Ok(1),
    }
}
