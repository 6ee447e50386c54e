//! Chooses how the data goes between two ranks: by an estimate, and by timing the program's own runs where that is close.
//!
//! Between any two ranks there is a route through a buffer, and perhaps one straight between their arrays.

use std::time::Duration;

use stridepack::internal::{named, variable};
use stridepack::{Options, Tuning};
use stridepack_host::Family;

use crate::arrays::LocalArrays;
use crate::error::Result;
use crate::geometry::{Flow, HAS};
use crate::pieces::Dealings;

/// Reading shorter runs from another core's array moves whole cache lines there and back, for a few elements each.
const LEAST_DIRECT_RUN: i64 = 256;
/// Runs shorter than a cache line get no trial, either of the direct route or of the MPI's datatypes.
const LEAST_TRIED_RUN: i64 = 64;
/// With less than this, waiting for the reader costs more than a second copy.
const LEAST_DIRECT_BYTES: i64 = 16 << 10;
/// With this much, one copy always beats two.
const SURELY_DIRECT_BYTES: i64 = 4 << 20;
/// Open MPI overlaps packing with the transfer, which repays its slower packing from runs of this length.
const LEAST_DATATYPE_RUN: i64 = 1 << 10;

/// A trial's first stage times each choice on this many runs. Those within a factor of the best go on to the second.
const FIRST_RUNS: usize = 2;
const CLOSE: f64 = 1.25;
/// The second stage times each choice on about this many bytes, within these numbers of runs.
const SECOND_BYTES: u64 = 8 << 20;
const SECOND_RUNS: [u64; 2] = [3, 15];
/// Another choice must take at most this share of the estimate's time.
const WORTH_CHANGING: f64 = 0.97;

/// `STRIDEPACK_ROUTE`, and `STRIDEPACK_TUNING`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Timed,
    Estimated,
    /// Each of these is used wherever it can be.
    Messages,
    Datatypes,
    Buffer,
    Direct,
}

/// Which route two ranks are expected to find faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Estimate {
    /// There is no straight route.
    Buffered,
    SurelyBuffered,
    LikelyBuffered,
    LikelyStraight,
    SurelyStraight,
}

/// What all the ranks of a plan do in one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    AsEstimated,
    /// Wherever it is close.
    Buffered,
    Straight,
    AlwaysBuffered,
    AlwaysStraight,
}

impl Setting {
    pub fn from_env() -> Result<Self> {
        use Setting::*;
        let auto = if Options::from_env()?.tuning == Tuning::Estimate { Estimated } else { Timed };
        let names = [
            ("auto", auto),
            ("messages", Messages),
            ("datatypes", Datatypes),
            ("buffer", Buffer),
            ("direct", Direct),
        ];
        Ok(variable("STRIDEPACK_ROUTE", "auto, messages, datatypes, buffer or direct", |text| {
            named(&names, text)
        })?
        .unwrap_or(auto))
    }

    pub fn allows_shared_memory(self) -> bool {
        !matches!(self, Self::Messages | Self::Datatypes)
    }
}

impl Estimate {
    /// For reading another rank's arrays through shared memory.
    pub fn of_direct(arrays: &LocalArrays, dealings: &Dealings, flow: Flow) -> Self {
        let (mut bytes, mut shortest, source) = (0_i64, i64::MAX, flow.sides()[0]);
        for (array, share) in dealings {
            let array = &arrays.0[*array];
            if flow == Flow::Backwards && array.casts() {
                return Self::Buffered;
            }
            let element = array.sides[source].element.datatype();
            bytes = bytes.saturating_add(share.elements() * element.size() as i64);
            shortest = shortest.min(share.run_bytes(source, element.extent()));
        }
        match bytes {
            0 => Self::Buffered,
            _ if shortest < LEAST_TRIED_RUN => Self::SurelyBuffered,
            _ if shortest < LEAST_DIRECT_RUN || bytes < LEAST_DIRECT_BYTES => Self::LikelyBuffered,
            ..SURELY_DIRECT_BYTES => Self::LikelyStraight,
            _ => Self::SurelyStraight,
        }
    }

    /// For the MPI's own datatypes. Both ends get the same answer.
    pub fn of_datatypes(arrays: &LocalArrays, dealings: &Dealings, flow: Flow, family: Family) -> Self {
        let mut shortest = i64::MAX;
        for (array, share) in dealings {
            let (array, size) = (&arrays.0[*array], arrays.0[*array].sides[HAS].element_size());
            // MPIs are far slower at transposes, and have mispacked types with negative strides.
            let is_plain = share.keeps_order() && share.strides.iter().flatten().all(|&stride| stride >= 0);
            let is_number = array.sides[HAS].number.is_some_and(|number| number.is_castable());
            if flow == Flow::Backwards || array.casts() || !is_number || !is_plain {
                return Self::Buffered;
            }
            shortest = shortest.min(share.run_bytes(0, size)).min(share.run_bytes(1, size));
        }
        match dealings {
            [] => Self::Buffered,
            _ if shortest < LEAST_TRIED_RUN => Self::SurelyBuffered,
            _ if family == Family::OpenMpi && shortest >= LEAST_DATATYPE_RUN => Self::LikelyStraight,
            _ => Self::LikelyBuffered,
        }
    }

    #[inline]
    pub fn is_straight_under(self, choice: Choice) -> bool {
        match (self, choice) {
            (Self::Buffered, _) | (_, Choice::AlwaysBuffered) => false,
            (Self::SurelyStraight, _) | (_, Choice::AlwaysStraight) => true,
            (Self::SurelyBuffered, _) | (_, Choice::Buffered) => false,
            (_, Choice::Straight) => true,
            (_, Choice::AsEstimated) => self == Self::LikelyStraight,
        }
    }
}

/// Times the choices in turn on a plan's first runs of one flow. Every rank counts the same runs, so all make the same
/// choice for each.
pub struct Trial {
    /// One is left once the trial is over.
    choices: Vec<Choice>,
    /// The length of a choice's turn in each stage that is left, the present one last. A turn's first run only warms up.
    turns: Vec<usize>,
    times: Vec<Duration>,
}

impl Trial {
    /// `has_estimate` says whether any two ranks have that one, and `bytes` is the most that any rank sends.
    pub fn new(setting: Setting, has_estimate: impl Fn(Estimate) -> bool, bytes: u64) -> Self {
        let choices =
            match (setting, has_estimate(Estimate::LikelyBuffered), has_estimate(Estimate::LikelyStraight)) {
                (Setting::Messages | Setting::Buffer, ..) => vec![Choice::AlwaysBuffered],
                (Setting::Datatypes | Setting::Direct, ..) => vec![Choice::AlwaysStraight],
                (Setting::Estimated, ..) => vec![Choice::AsEstimated],
                (Setting::Timed, may_gain_straight, may_gain_buffered) => {
                    let rivals = [
                        may_gain_straight.then_some(Choice::Straight),
                        may_gain_buffered.then_some(Choice::Buffered),
                    ];
                    [Choice::AsEstimated].into_iter().chain(rivals.into_iter().flatten()).collect()
                }
            };
        let runs = (SECOND_BYTES / bytes.max(1)).clamp(SECOND_RUNS[0], SECOND_RUNS[1]) as usize;
        Self { choices, turns: vec![1 + runs, 1 + FIRST_RUNS], times: Vec::new() }
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.choices.len() > 1
    }

    /// That of the next run.
    #[inline]
    pub fn choice(&self) -> Choice {
        self.choices[self.turns.last().map_or(0, |turn| self.times.len() / turn)]
    }

    /// Notes the time of a run. At the end of a stage the ranks compare theirs, which `gather` lists rank by rank.
    pub fn record(&mut self, time: Duration, gather: impl FnOnce(&[f64]) -> Result<Vec<f64>>) -> Result<()> {
        self.times.push(time);
        let count = self.choices.len();
        let Some(turn) = self.turns.pop_if(|turn| self.times.len() == *turn * count) else { return Ok(()) };
        let median = |times: &mut [Duration]| times[1..].select_nth_unstable(turn / 2 - 1).1.as_secs_f64();
        let medians = gather(&self.times.chunks_mut(turn).map(median).collect::<Vec<_>>())?;
        let with_cost = |(index, &choice): (usize, &Choice)| {
            let weight = if choice == Choice::AsEstimated { WORTH_CHANGING } else { 1.0 };
            (choice, weight * medians[index..].iter().step_by(count).sum::<f64>())
        };
        let mut ranked: Vec<_> = self.choices.iter().enumerate().map(with_cost).collect();
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
        let close = ranked.iter().take_while(|(_, cost)| *cost <= CLOSE * ranked[0].1);
        self.choices =
            close.take(if self.turns.is_empty() { 1 } else { count }).map(|&(choice, _)| choice).collect();
        self.times.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The runs that a trial takes, and its result, if the straight route takes this share of the estimate's time.
    fn outcome(share: f64) -> (usize, Choice) {
        let (mut trial, mut runs) =
            (Trial::new(Setting::Timed, |it| it == Estimate::LikelyBuffered, 1000), 0);
        while trial.is_open() {
            let seconds = if trial.choice() == Choice::Straight { share } else { 1.0 };
            trial.record(Duration::from_secs_f64(seconds), |medians| Ok(medians.repeat(3))).unwrap();
            runs += 1;
        }
        (runs, trial.choice())
    }

    #[test]
    fn a_trial_goes_on_only_while_it_is_close() {
        assert_eq!([outcome(2.0), outcome(0.5)], [(6, Choice::AsEstimated), (6, Choice::Straight)]);
        assert_eq!([outcome(0.99), outcome(0.9)], [(38, Choice::AsEstimated), (38, Choice::Straight)]);
    }
}
