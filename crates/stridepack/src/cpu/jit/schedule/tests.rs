//! Schedules for AVX-512, run by a model of each move, since the CPU may not have it.

use super::{Move, Recipe, Schedule};
use crate::config::{Isa, Options};
use crate::cpu::jit::routine::{Routine, Step};
use crate::cpu::jit::x86_64;
use crate::cpu::task::Conditions;
use crate::element::{Action, Op, Predefined};
use crate::machine::{Settings, WorkingSet};
use crate::nest::Segment;

/// For each byte of the vector, where it was read from.
fn assembled(recipe: &Recipe, byte: usize) -> Option<i64> {
    let byte = recipe.order().map_or(byte, |order| 4 * order[byte / 4] as usize + byte % 4);
    match recipe {
        Recipe::Shuffle { windows, .. } => {
            let mut taken = windows.iter().filter(|window| window.control[byte] < 16);
            let source = taken.next().map(|window| window.lanes[byte / 16] + i64::from(window.control[byte]));
            source.filter(|_| taken.next().is_none())
        }
        Recipe::Blend { loads, .. } => {
            let slot = byte / 4;
            let (start, _) = loads.iter().rfind(|(_, slots)| slots >> slot & 1 == 1)?;
            Some(start + (4 * slot + byte % 4) as i64)
        }
        Recipe::Insert { element, from } => Some(from[byte / *element as usize] + byte as i64 % element),
        Recipe::Permute { loads, control } => {
            let (start, _) = loads.iter().rfind(|(_, taken)| taken >> byte & 1 == 1)?;
            Some(start + i64::from(control[byte]))
        }
    }
}

#[test]
fn byte_masked_copies_write_exactly_their_runs_and_encode() {
    check_schedules(|_| Action::Copy);
}

#[test]
fn byte_masked_sums_write_each_byte_of_their_runs_once_and_encode() {
    let values = [Predefined::Uint8, Predefined::Int16, Predefined::Float32];
    check_schedules(|power| Action::Combine { op: Op::Sum, value: values[power] });
}

/// `action_for` is given the power of two of the elements' size.
fn check_schedules(action_for: impl Fn(usize) -> Action) {
    let settings = Settings { isa: Isa::Avx512, ..Settings::new(Options::default()) };
    let working_set = WorkingSet::Cached;
    let conditions = Conditions::new(settings, working_set);
    let mut masked = 0;
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let power = rng.usize(..3);
        let (unit, action, mut from, mut to, mut runs) = (1 << power, action_for(power), 0, 0, Vec::new());
        for _ in 0..rng.u8(2..40) {
            let len = unit * rng.i64(1..4);
            runs.push(Segment { from, to, len, action });
            (from, to) = (from + len, to + len + unit * rng.i64(0..4));
        }
        let (mut wanted, mut written) = (vec![None; to as usize], vec![None; to as usize]);
        for run in &runs {
            (0..run.len).for_each(|i| wanted[(run.to + i) as usize] = Some(run.from + i));
        }
        for each in Schedule::of(&runs, &conditions).moves {
            let mut write = |at: i64, source: Option<i64>| {
                assert!(wanted[at as usize].is_some(), "a gap is written for {runs:?}");
                let earlier = std::mem::replace(&mut written[at as usize], source);
                assert!(earlier.is_none() || action.is_repeatable(), "a byte is added twice for {runs:?}");
            };
            match each {
                Move::Copy { from, to, width, .. } => (0..width).for_each(|i| write(to + i, Some(from + i))),
                Move::Vector { recipe, to, width, mask, action: done } => {
                    assert_eq!(done, action);
                    masked += usize::from(mask.is_some());
                    let stored = (0..width).filter(|i| mask.is_none_or(|mask| mask >> i & 1 == 1));
                    stored.for_each(|i| write(to + i, assembled(&recipe, i as usize)));
                }
            }
        }
        assert_eq!(written, wanted, "{runs:?}");
        x86_64::assemble(&Routine { steps: vec![Step::Block(runs)], has_tables: false, conditions }).unwrap();
    }
    assert!(masked > 500);
}
