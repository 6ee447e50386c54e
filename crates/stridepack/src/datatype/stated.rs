//! What a type's description says about the buffer that it is meant for.

use super::{Constructor, Datatype, Order};
use crate::error::{Error, Result};

/// The array that a type selects from.
pub struct StatedArray {
    /// The lengths of its axes.
    pub shape: Vec<i64>,
    /// How they lie in memory.
    pub order: Order,
    /// The extent of one entry.
    pub entry_extent: i64,
    /// How many entries are selected along each axis.
    pub selected: Vec<i64>,
}

/// Records the array that a new type was made from, where its constructors do not say.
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
        // Most types are settled at their root, with nothing allocated.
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

/// The count for a call that has left it out, and whose buffer has `bytes` from the origin on.
///
/// That is 1, unless the buffer is so plainly an array of such items that moving only the first would be a mistake.
#[inline]
pub fn default_count(datatype: &Datatype, bytes: u64) -> Result<usize> {
    match u64::try_from(datatype.extent()) {
        Ok(extent @ 1..) if bytes / 2 >= extent && bytes.is_multiple_of(extent) && datatype.is_whole() => {
            Err(Error::CountNeeded { items: bytes / extent })
        }
        _ => Ok(1),
    }
}
