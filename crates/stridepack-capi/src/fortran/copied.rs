//! Finds a section in its array when the compiler has passed a copy of it.
//!
//! gfortran passes a temporary copy of a component section, such as `p%id`, to any procedure that can take a
//! `type(spk_datatype)`. The address is then lost, but the values remain. So search the array for an offset and strides
//! that give those values, and accept the result only if it is unique.

/// The search gives up after this many comparisons for each byte of the array, or after the fixed number if that is more.
const COMPARISONS_PER_BYTE: usize = 8;
const LEAST_COMPARISONS: usize = 1 << 20;

struct Search<'a> {
    array: &'a [u8],
    /// The section's elements, in array element order.
    copy: &'a [u8],
    size: usize,
    lengths: &'a [i64],
    /// For each dimension, the byte offsets in `array` that match the section's second element along that dimension.
    neighbours: Vec<Vec<i64>>,
    comparisons_left: usize,
    found: Vec<(i64, Vec<i64>)>,
}

/// The offset and the strides of the only section of `array` that holds the elements of `copy`. There is at least one
/// element, and each has `size` bytes.
pub fn locate(array: &[u8], copy: &[u8], size: usize, lengths: &[i64]) -> Option<(i64, Vec<i64>)> {
    let places = |element: usize| -> Vec<i64> {
        let wanted = &copy[element * size..][..size];
        let all = array.windows(size).zip(0..).filter(|(bytes, _)| *bytes == wanted).map(|(_, place)| place);
        all.take(LEAST_COMPARISONS).collect()
    };
    let step = |dimension: usize| lengths[..dimension].iter().product::<i64>() as usize;
    let neighbours = (0..lengths.len()).map(|it| if lengths[it] > 1 { places(step(it)) } else { Vec::new() });
    let (firsts, neighbours): (_, Vec<_>) = (places(0), neighbours.collect());
    if neighbours.iter().chain([&firsts]).any(|places| places.len() == LEAST_COMPARISONS) {
        return None;
    }
    let comparisons_left = LEAST_COMPARISONS.max(COMPARISONS_PER_BYTE * array.len());
    let mut search = Search { array, copy, size, lengths, neighbours, comparisons_left, found: Vec::new() };
    firsts.into_iter().try_for_each(|first| search.extend(first, &mut Vec::new()))?;
    search.found.pop()
}

impl Search<'_> {
    /// Tries each candidate stride for the next dimension. Returns `None` if a second match is found or the comparisons
    /// run out, which ends the search without an answer.
    fn extend(&mut self, first: i64, strides: &mut Vec<i64>) -> Option<()> {
        if !self.matches(first, strides)? {
            return Some(());
        }
        let Some(&length) = self.lengths.get(strides.len()) else {
            self.found.push((first, strides.clone()));
            return (self.found.len() == 1).then_some(());
        };
        let choices = if length == 1 { 1 } else { self.neighbours[strides.len()].len() };
        for choice in 0..choices {
            let stride = self.neighbours[strides.len()].get(choice).map_or(0, |place| place - first);
            if length == 1 || stride.unsigned_abs() >= self.size as u64 {
                strides.push(stride);
                self.extend(first, strides)?;
                strides.pop();
            }
        }
        Some(())
    }

    /// Whether the array holds the copy's elements along the dimensions that have a stride so far.
    fn matches(&mut self, first: i64, strides: &[i64]) -> Option<bool> {
        let lengths = &self.lengths[..strides.len()];
        for (wanted, element) in self.copy.chunks(self.size).zip(0..lengths.iter().product()) {
            self.comparisons_left = self.comparisons_left.checked_sub(1)?;
            let step = |(rest, place): (i64, i64), (length, stride): (&i64, &i64)| {
                (rest / length, place + rest % length * stride)
            };
            let place = usize::try_from(lengths.iter().zip(strides).fold((element, first), step).1);
            if place.ok().and_then(|place| self.array.get(place..place + self.size)) != Some(wanted) {
                return Some(false);
            }
        }
        Some(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_is_found_only_if_nothing_else_has_its_values() {
        assert_eq!(locate(b"a1b2c3d4e5f6", b"2165", 1, &[2, 1, 2]), Some((3, vec![-2, 0, 8])));
        assert_eq!(locate(b"a1b2a1b2", b"12", 1, &[2]), None);
        assert_eq!(locate(b"a1b2", b"13", 1, &[2]), None);
        assert_eq!(locate(&vec![0; 3 << 20], &[0; 800], 8, &[10, 10]), None);
    }
}
