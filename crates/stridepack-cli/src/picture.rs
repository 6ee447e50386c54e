//! A few lines of text that show which bytes a type covers.

use anyhow::Result;
use stridepack::Committed;

use crate::plural::counted;

const COLUMNS: usize = 64;
const ROWS: usize = 4;

/// A type with more segments than this is shown by its first few, where the pattern can still be seen.
const MAX_SEGMENTS: u64 = 4096;
const FIRST_SEGMENTS: usize = 16;

pub fn draw(committed: &Committed) -> Result<String> {
    let whole = committed.segment_count(1)? <= MAX_SEGMENTS;
    let segments = committed.segments(1, 0)?.take(if whole { usize::MAX } else { FIRST_SEGMENTS });
    let mut runs: Vec<_> = segments
        .map(|run| (i128::from(run.displacement), i128::from(run.displacement) + run.len as i128))
        .collect();
    runs.sort_unstable();
    let (Some(&(low, _)), Some(high)) = (runs.first(), runs.iter().map(|run| run.1).max()) else {
        return Ok("none".into());
    };

    let cell = ((high - low) as u64).div_ceil((COLUMNS * ROWS) as u64).next_power_of_two();
    let (width, mut reached) = (i128::from(cell), low);
    let mut covered = vec![0; ((high - low) as u64).div_ceil(cell) as usize];
    for (start, end) in runs {
        reached = reached.max(start);
        while reached < end {
            let index = (reached - low) / width;
            let next = end.min(low + (index + 1) * width);
            covered[index as usize] += next - std::mem::replace(&mut reached, next);
        }
    }

    let symbol = |(index, &bytes): (usize, &i128)| match bytes {
        0 => '.',
        _ if bytes == width.min(high - low - index as i128 * width) => '#',
        _ => '+',
    };
    let symbols: Vec<char> = covered.iter().enumerate().map(symbol).collect();
    let margin = low.to_string().len().max(high.to_string().len());
    let row = |(number, row): (usize, &[char])| {
        format!("{:>margin$} {}\n", low + (number * COLUMNS) as i128 * width, String::from_iter(row))
    };
    let rows: String = symbols.chunks(COLUMNS).enumerate().map(row).collect();
    let scope = if whole { String::new() } else { format!("the first {FIRST_SEGMENTS} segments; ") };
    Ok(format!("{rows}({scope}a character is {}: # all data, + some, . none)", counted(cell, "byte")))
}
