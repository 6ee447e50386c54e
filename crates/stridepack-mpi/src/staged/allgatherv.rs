//! MPICH's ring algorithm for `MPI_Allgatherv` cuts blocks into pieces by the *extent* of the receiving type. A rank that
//! stages must cut at the same places as one that does not, or messages are truncated and data is lost.
//! `tests/programs/algorithms.c` searches for such cases.

use crate::buffers::TypedBuffer;

/// How to describe a staging buffer to a host that has a quirk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workaround {
    /// As usual: the program's counts, with the dense type.
    SameCounts,
    /// Each block as a single item, which the host cannot cut. The item holds this many of the dense type.
    OneItemOf(usize),
    /// No description is safe, so the buffer is passed through.
    Pass,
}

/// Chooses the workaround for a buffer of `blocks` blocks, of which `items` are those that hold data.
pub fn workaround(piece: i64, items: &[TypedBuffer], blocks: usize) -> Workaround {
    let (sizes, most) = (items[0].layout.sizes, items.iter().map(TypedBuffer::count).max());
    let are_equal = items.len() == blocks && items.iter().all(|items| Some(items.count()) == most);
    keep_pieces(piece, sizes.extent, sizes.size, most.unwrap_or(0) as i64, are_equal)
}

/// Chooses a description that MPICH cuts at the same places as the program's type. `most` is the largest count of any
/// block.
fn keep_pieces(piece: i64, extent: i64, size: i64, most: i64, are_counts_equal: bool) -> Workaround {
    let items_in_piece = |extent: i64| if extent > 0 { (piece / extent).clamp(1, most) } else { most };
    if items_in_piece(extent) == items_in_piece(size) {
        Workaround::SameCounts
    } else if items_in_piece(extent) == most && are_counts_equal {
        Workaround::OneItemOf(most as usize)
    } else {
        Workaround::Pass
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dense_type_is_used_only_where_it_is_cut_as_the_programs_type_is() {
        for (piece, extent, size, most, are_equal, workaround) in [
            (32768, 16, 8, 2048, false, Workaround::SameCounts),
            (32768, 16, 8, 2049, true, Workaround::Pass),
            (32768, 1 << 20, 8, 1, false, Workaround::SameCounts),
            (32768, 1 << 20, 1 << 19, 9, false, Workaround::SameCounts),
            (32768, 4, 4096, 512, true, Workaround::OneItemOf(512)),
            (32768, 4, 4096, 512, false, Workaround::Pass),
            (32768, 4, 4096, 8193, true, Workaround::Pass),
        ] {
            assert_eq!(
                keep_pieces(piece, extent, size, most, are_equal),
                workaround,
                "{extent} {size} {most}"
            );
        }
    }
}
