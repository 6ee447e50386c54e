//! A job's summary on one screen, however many ranks it had.

use super::summary::{Balance, Calls, Summary, Type};

const TYPES_SHOWN: usize = 10;
const MAX_NOTATION_SHOWN: usize = 80;

pub fn of(summary: &Summary) -> String {
    let Summary {
        program, mpi, ranks, seconds, seconds_in_calls, seconds_saved, kinds, balance, types, ..
    } = summary;
    let mut lines = vec![
        format!("{program}: {ranks} ranks on {mpi}"),
        format!("Run time          {:>9}", time(*seconds)),
    ];
    if types.is_empty() {
        lines.push("The job made no call with a derived datatype, so there was nothing to speed up.".into());
    } else {
        let share = 100.0 * seconds_in_calls / seconds.max(f64::MIN_POSITIVE);
        lines.extend([
            format!(
                "In derived types  {:>9}  {share:.1}% of the run, as a mean over the ranks",
                time(*seconds_in_calls)
            ),
            format!("Time saved        {:>9}  for each rank", time(*seconds_saved)),
        ]);
        let missed = summary.seconds_all_ranks_would_save;
        lines.extend((missed > 0.0).then(|| {
            format!(
                "Still to gain     {:>9}  an estimate of what `run --all-ranks` would save besides",
                time(missed)
            )
        }));
        lines.extend([
            imbalance_line(balance, *seconds_in_calls),
            String::new(),
            format!("{:18}{:>24}{:>30}", "Kind of call", "converted", "passed through"),
        ]);
        let cell = |calls: Calls| match calls.calls {
            0 => "-".into(),
            count => format!("{count} calls {:>9}", time(calls.seconds)),
        };
        lines.extend(
            kinds
                .iter()
                .map(|each| format!("{:18}{:>24}{:>30}", each.kind, cell(each.converted), cell(each.passed))),
        );
        let shown = types.len().min(TYPES_SHOWN);
        lines.extend([
            String::new(),
            format!("{:>9} {:>9}  Costliest types, {shown} of {}", "Time", "Saved", types.len()),
        ]);
        lines.extend(types[..shown].iter().flat_map(type_lines));
    }
    // The names come from files, so replace control characters, which could be terminal escapes.
    lines.iter().map(|line| line.replace(char::is_control, "?")).collect::<Vec<_>>().join("\n")
}

fn imbalance_line(Balance { least, most, .. }: &Balance, mean: f64) -> String {
    format!(
        "Uneven ranks      {:>7.2} x  the mean for rank {} ({}); rank {} spent least ({})",
        most.seconds / mean.max(f64::MIN_POSITIVE),
        most.rank,
        time(most.seconds),
        least.rank,
        time(least.seconds)
    )
}

/// A line for the type, one for where it was committed, and one for the costliest reason to pass its calls through.
fn type_lines(used: &Type) -> impl Iterator<Item = String> {
    let mut notation = used.notation.clone();
    if notation.len() > MAX_NOTATION_SHOWN {
        notation.replace_range(notation.floor_char_boundary(MAX_NOTATION_SHOWN - 3).., "...");
    }
    let calls = used
        .passed
        .iter()
        .fold(used.converted.calls, |calls, passed| calls.saturating_add(passed.calls.calls));
    let reason = used
        .passed
        .first()
        .map(|passed| format!("{:21}{} of {calls} passed: {}", "", passed.calls.calls, passed.reason));
    let place = used.places.first().map(|place| match used.places.len() - 1 {
        0 => format!("{:21}committed in {place}", ""),
        others => format!("{:21}committed in {place}, and {others} more", ""),
    });
    std::iter::once(format!("{:>9} {:>9}  {notation}", time(used.seconds), time(used.seconds_saved)))
        .chain(place)
        .chain(reason)
}

fn time(seconds: f64) -> String {
    match seconds.abs() {
        1.0.. => format!("{seconds:.2} s"),
        1e-3.. => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{} us", (seconds * 1e6).round() as i64),
    }
}
