//! The calls in which a host would treat a dense twin otherwise than the type that it stands for.
//! `tests/programs/algorithms.c` looks for more.

use std::sync::LazyLock;

use crate::buffers::Items;

#[derive(Clone, Copy)]
pub enum Hazard {
    /// MPICH's ring for `MPI_Allgatherv` cuts blocks into pieces by the *extent* of the receiving type. A rank that has
    /// a twin must cut where one that has not does, or messages are truncated and data is lost.
    PiecesByExtent,
    /// Intel MPI 2021.17's `MPI_Allgather` crashes, or leaves wrong bytes, if the receiving type is contiguous and the
    /// two counts differ.
    UnlikeCounts,
}

/// How a stage can be described to the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// As usual: the program's counts of the twin.
    SameCounts,
    /// Each block as a single item, which cannot be cut. All have this count.
    OneItemOf(usize),
    /// In no way that is safe.
    Pass,
}

/// The bytes of extent in one of MPICH's pieces. Zero turns the cutting off.
static PIECE: LazyLock<i64> = LazyLock::new(|| {
    let variable = |prefix| std::env::var(format!("{prefix}_ALLGATHERV_PIPELINE_MSG_SIZE")).ok();
    // What cannot be read is taken at its worst.
    ["MPIR_CVAR", "MPIR_PARAM", "MPICH"]
        .into_iter()
        .find_map(variable)
        .map_or(32768, |text| text.parse().unwrap_or(1))
});

impl Hazard {
    /// For a buffer of so many `blocks`, of which `items` are those that hold data.
    pub fn remedy(self, items: &[Items], blocks: usize) -> Remedy {
        match self {
            Self::UnlikeCounts => Remedy::Pass,
            Self::PiecesByExtent => {
                let (measures, most) =
                    (items[0].layout.measures, items.iter().map(|items| items.count).max());
                let are_equal = items.len() == blocks && items.iter().all(|items| Some(items.count) == most);
                keep_pieces(*PIECE, measures.extent, measures.size, most.unwrap_or(0) as i64, are_equal)
            }
        }
    }
}

/// `most` is the largest count of any block.
fn keep_pieces(piece: i64, extent: i64, size: i64, most: i64, are_counts_equal: bool) -> Remedy {
    let items_in_piece =
        |extent: i64| if piece > 0 && extent > 0 { (piece / extent).clamp(1, most) } else { most };
    if items_in_piece(extent) == items_in_piece(size) {
        Remedy::SameCounts
    } else if items_in_piece(extent) == most && are_counts_equal {
        Remedy::OneItemOf(most as usize)
    } else {
        Remedy::Pass
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_twin_is_used_only_where_it_is_cut_as_the_programs_type_is() {
        for (piece, extent, size, most, are_equal, remedy) in [
            (32768, 16, 8, 2048, false, Remedy::SameCounts),
            (32768, 16, 8, 2049, true, Remedy::Pass),
            (32768, 1 << 20, 8, 1, false, Remedy::SameCounts),
            (32768, 1 << 20, 1 << 19, 9, false, Remedy::SameCounts),
            (32768, 4, 4096, 512, true, Remedy::OneItemOf(512)),
            (32768, 4, 4096, 512, false, Remedy::Pass),
            (32768, 4, 4096, 8193, true, Remedy::Pass),
            (0, 16, 8, 1 << 20, false, Remedy::SameCounts),
        ] {
            assert_eq!(keep_pieces(piece, extent, size, most, are_equal), remedy, "{extent} {size} {most}");
        }
    }
}
