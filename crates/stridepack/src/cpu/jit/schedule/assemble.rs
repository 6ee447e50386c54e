//! Ways to bring scattered bytes together in one vector.

use super::{LOAD, Readable};

pub(in crate::cpu::jit) const VECTOR: usize = 32;
pub(in crate::cpu::jit) const WIDE: usize = 64;
const LANE: usize = 16;
const WORD: usize = 4;
const WORDS: usize = VECTOR / WORD;

/// For each word of a vector, the place that it is taken from.
type Order = [u32; WORDS];

/// For each byte of a vector, the byte that it comes from, if it is to be written.
pub(super) type Sources = [Option<i64>];

/// In a shuffle's control, this makes a zero.
const ZERO: u8 = 0x80;

#[derive(Clone, Debug)]
pub(in crate::cpu::jit) enum Recipe {
    /// Windows of one lane each, shuffled by bytes and joined by `or`, then perhaps put in order across lanes.
    Shuffle { windows: Vec<Window>, order: Option<Order> },
    /// Whole vectors blended by words, each word in a place of its own, then put in order across lanes.
    Blend { loads: Vec<(i64, u8)>, order: Option<Order> },
    /// Elements of 4 or 8 bytes, loaded one at a time into their places in one lane.
    Insert { element: i64, from: Vec<i64> },
    /// Wide vectors, each permuted by bytes under the one control, and merged into the bytes that its bits name.
    Permute { loads: Vec<(i64, u64)>, control: [u8; WIDE] },
}

#[derive(Clone, Debug)]
pub(in crate::cpu::jit) struct Window {
    /// Where the low and the high lane are loaded from.
    pub lanes: [i64; 2],
    pub control: [u8; VECTOR],
}

impl Recipe {
    pub(super) fn cheapest(sources: &Sources, width: i64, readable: &Readable) -> Option<Self> {
        let across_lanes = (width == VECTOR as i64).then(|| {
            Self::blend(sources, readable, false).or_else(|| Self::shuffle_in_place(sources, readable))
        });
        let within_lanes = windows(sources, readable).map(|windows| Self::Shuffle { windows, order: None });
        within_lanes.into_iter().chain(across_lanes.flatten()).min_by_key(Self::cost)
    }

    pub(in crate::cpu::jit) fn order(&self) -> Option<Order> {
        match self {
            Self::Shuffle { order, .. } | Self::Blend { order, .. } => *order,
            Self::Insert { .. } | Self::Permute { .. } => None,
        }
    }

    pub(super) fn cost(&self) -> u32 {
        let assembling = match self {
            Self::Shuffle { windows, .. } => {
                let loads = |window: &Window| {
                    if [0, LANE as i64].contains(&(window.lanes[1] - window.lanes[0])) { 1 } else { 2 }
                };
                windows.iter().map(|window| loads(window) * (LOAD + 1) + 1).sum::<u32>() - 1
            }
            Self::Blend { loads, .. } => loads.len() as u32 * (LOAD + 2),
            Self::Insert { from, .. } => from.len() as u32 * (LOAD + 1) - 1,
            Self::Permute { loads, .. } => loads.len() as u32 * (2 * LOAD + 2) - 1,
        };
        assembling + if self.order().is_some() { 2 } else { 0 }
    }

    /// Loads whole vectors and leaves each word in the lane that it came in, which suits strides that divide one.
    fn shuffle_in_place(sources: &Sources, readable: &Readable) -> Option<Self> {
        let (mut placed, mut order, mut next) = ([None; VECTOR], [0; WORDS], [0, WORDS / 2]);
        for (bytes, from_slot) in sources.chunks(WORD).zip(&mut order) {
            let lane = bytes[0]?.div_euclid(LANE as i64).rem_euclid(2) as usize;
            let slot = next[lane];
            if slot == (lane + 1) * WORDS / 2 {
                return None;
            }
            placed[slot * WORD..][..WORD].copy_from_slice(bytes);
            (*from_slot, next[lane]) = (slot as u32, slot + 1);
        }
        Some(Self::Shuffle { windows: windows(&placed, readable)?, order: Some(order) })
    }

    pub(super) fn insert(sources: &Sources) -> Option<Self> {
        [8, 4].into_iter().find_map(|element| {
            let from =
                sources[..LANE].chunks(element).map(|bytes| consecutive(bytes)?).collect::<Option<_>>()?;
            Some(Self::Insert { element: element as i64, from })
        })
    }

    /// If the loads `are_aligned` there are more of them, but none straddles a cache line if the layout starts on one.
    pub(super) fn permute(sources: &Sources, readable: &Readable, are_aligned: bool) -> Option<Self> {
        let (mut left, mut loads, mut control) = (sources.to_vec(), Vec::new(), [0; WIDE]);
        while let Some(&lowest) = left.iter().flatten().min() {
            let range = readable.around(lowest);
            let lead = if are_aligned { (lowest - range.start) % WIDE as i64 } else { 0 };
            let start =
                Some((lowest - lead).min(range.end - WIDE as i64)).filter(|&start| start >= range.start)?;
            let mut taken = 0;
            for (i, source) in left.iter_mut().enumerate() {
                if let Some(byte) = source.take_if(|byte| *byte < start + WIDE as i64) {
                    (control[i], taken) = ((byte - start) as u8, taken | 1 << i);
                }
            }
            loads.push((start, taken));
        }
        Some(Self::Permute { loads, control })
    }

    /// If the loads `are_aligned` to whole vectors, neighbouring blends can share them.
    pub(super) fn blend(sources: &Sources, readable: &Readable, are_aligned: bool) -> Option<Self> {
        let mut left = [None; WORDS];
        for (word, bytes) in left.iter_mut().zip(sources.chunks(WORD)) {
            *word = consecutive(bytes)?;
        }
        let (mut loads, mut occupied, mut order) = (Vec::new(), 0_u8, std::array::from_fn(|i| i as u32));
        while let Some(&lowest) = left.iter().flatten().min() {
            let place = |start: i64, word: i64| {
                let slot = (word - start) / WORD as i64;
                ((word - start) % WORD as i64 == 0
                    && (0..WORDS as i64).contains(&slot)
                    && occupied >> slot & 1 == 0)
                    .then_some(slot as u32)
            };
            let range = readable.around(lowest);
            let starts = (0..WORDS as i64).map(|shift| lowest - shift * WORD as i64);
            let allowed = starts.filter(|&start| {
                start >= range.start && start + VECTOR as i64 <= range.end && place(start, lowest).is_some()
            });
            let gain = |start: &i64| {
                (
                    are_aligned && (start - range.start) % VECTOR as i64 == 0,
                    left.iter().flatten().filter(|&&word| place(*start, word).is_some()).count(),
                    start % VECTOR as i64 == 0,
                    *start,
                )
            };
            let (start, mut slots) = (allowed.max_by_key(gain)?, 0);
            for (word, from_slot) in left.iter_mut().zip(&mut order) {
                if let Some(slot) = word.and_then(|word| place(start, word)) {
                    (*word, *from_slot, slots) = (None, slot, slots | 1 << slot);
                }
            }
            occupied |= slots;
            loads.push((start, slots));
        }
        Some(Self::Blend { loads, order: order.iter().zip(0..).any(|(&slot, i)| slot != i).then_some(order) })
    }
}

/// The first source offset, if the bytes are consecutive. `Some(None)` means that no byte is wanted.
fn consecutive(bytes: &[Option<i64>]) -> Option<Option<i64>> {
    bytes.iter().zip(0..).all(|(byte, i)| *byte == bytes[0].map(|first| first + i)).then_some(bytes[0])
}

/// The fewest windows from which a shuffle within lanes can take the sources.
fn windows(sources: &Sources, readable: &Readable) -> Option<Vec<Window>> {
    let mut left = [None; VECTOR];
    left[..sources.len()].copy_from_slice(sources);
    let mut windows = Vec::new();
    loop {
        let lowest = |lane: usize| left[lane * LANE..][..LANE].iter().flatten().min().copied();
        let start = |byte: i64| {
            let range = readable.around(byte);
            Some(byte.min(range.end - LANE as i64)).filter(|&start| start >= range.start)
        };
        let mut lanes = match (lowest(0), lowest(1)) {
            (None, None) => return Some(windows),
            (Some(byte), None) | (None, Some(byte)) => [start(byte)?; 2],
            (Some(low), Some(high)) => [start(low)?, start(high)?],
        };
        // One load, of a lane twice or of a whole vector, is better than two if it takes the same bytes.
        let taken = |lane: usize, start: i64| {
            left[lane * LANE..][..LANE]
                .iter()
                .map(|byte| byte.is_some_and(|byte| (start..start + LANE as i64).contains(&byte)))
                .fold(0, |bits, hit| bits << 1 | u32::from(hit))
        };
        let (range, aligned) = (readable.around(lanes[0]), lanes[0] & -(LANE as i64));
        let single = [aligned, lanes[0]]
            .into_iter()
            .flat_map(|low| [[low, low], [low, low + LANE as i64]])
            .find(|starts| {
                range.start <= starts[0]
                    && starts[1] + LANE as i64 <= range.end
                    && [0, 1]
                        .into_iter()
                        .all(|lane| taken(lane, lanes[lane]) & !taken(lane, starts[lane]) == 0)
            });
        lanes = single.unwrap_or(lanes);
        let control = std::array::from_fn(|i| {
            let start = lanes[i / LANE];
            left[i]
                .take_if(|byte| (start..start + LANE as i64).contains(byte))
                .map_or(ZERO, |byte| (byte - start) as u8)
        });
        windows.push(Window { lanes, control });
    }
}
