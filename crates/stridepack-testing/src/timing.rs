//! The timing loop of the benchmarks in Rust. It works as that of `bench/common/timing.h` does.

use std::hint::black_box;
use std::time::Instant;

/// Contenders take turns, so a machine whose speed drifts slows them alike.
#[derive(Clone, Copy)]
pub struct Race {
    /// How many samples each contender has.
    pub rounds: usize,
    /// A sample repeats its call for at least this long, after one untimed call. With 0, it is a single call.
    pub least_seconds: f64,
}

/// Seconds a call.
#[derive(Clone, Copy)]
pub struct Times {
    /// That of the fastest sample.
    pub best: f64,
    /// That of the middle one.
    pub median: f64,
}

fn seconds(calls: u32, mut call: impl FnMut()) -> f64 {
    let start = Instant::now();
    (0..calls).for_each(|_| call());
    start.elapsed().as_secs_f64()
}

/// Runs a call until stridepack's tuner has generated and chosen its code.
pub fn settle(mut call: impl FnMut()) {
    let mut spent = 0.0;
    while spent < 0.02 {
        spent += seconds(20, &mut call);
    }
}

impl Race {
    /// `run` makes one call, as the contender with that number.
    pub fn run<const N: usize>(self, mut run: impl FnMut(usize)) -> [Times; N] {
        let is_repeated = self.least_seconds > 0.0;
        let mut sample = |who: usize, calls: u32| {
            if is_repeated {
                run(who);
            }
            seconds(calls, || run(black_box(who)))
        };
        let mut calls = [1; N];
        for (who, calls) in calls.iter_mut().enumerate() {
            while is_repeated && sample(who, *calls) < self.least_seconds {
                *calls *= 2;
            }
        }
        let mut samples = [const { Vec::new() }; N];
        for who in (0..N).cycle().take(N * self.rounds) {
            samples[who].push(sample(who, calls[who]) / f64::from(calls[who]));
        }
        samples.map(|mut own| {
            own.sort_by(f64::total_cmp);
            Times { best: own[0], median: own[own.len() / 2] }
        })
    }
}

/// The median seconds of `work`, with one call on each input. The inputs are made, and the results dropped, untimed.
pub fn median_of<T, R>(inputs: impl Iterator<Item = T>, mut work: impl FnMut(T) -> R) -> f64 {
    let (mut inputs, mut results): (Vec<_>, Vec<_>) = (inputs.collect(), Vec::new());
    results.reserve(inputs.len());
    let race = Race { rounds: inputs.len(), least_seconds: 0.0 };
    let [times] = race.run(|_| results.extend(inputs.pop().map(&mut work)));
    times.median
}
