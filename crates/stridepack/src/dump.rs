//! `STRIDEPACK_DUMP`: shows on standard error what the engine decides.

use std::io::Write;

use once_cell::race::OnceBox;

use crate::error::Result;
use crate::sys::environment::{named, variable};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Topic {
    /// Each type's plan, when it is made.
    Plan,
    /// The solvers that were asked for each executor, and the times of each trial.
    Choice,
    /// Generated machine code and PTX.
    Code,
    /// Prints nothing, but names generated code in the file that `perf` reads.
    Perf,
}

const TOPICS: [(&str, Topic); 4] =
    [("plan", Topic::Plan), ("choice", Topic::Choice), ("code", Topic::Code), ("perf", Topic::Perf)];

/// The topics that the variable lists. It is read once in a process.
pub(crate) fn topics() -> &'static Result<Vec<Topic>> {
    static READ: OnceBox<Result<Vec<Topic>>> = OnceBox::new();
    READ.get_or_init(|| {
        let list = |text: &str| text.split(',').map(|word| named(&TOPICS, word.trim())).collect();
        let expected = "some of plan, choice, code and perf, separated by commas";
        Box::new(variable("STRIDEPACK_DUMP", expected, list).map(Option::unwrap_or_default))
    })
}

pub(crate) fn is_wanted(topic: Topic) -> bool {
    topics().as_ref().is_ok_and(|topics| topics.contains(&topic))
}

/// Prints the text if its topic is wanted: a heading, and then any further lines indented.
#[inline]
pub(crate) fn report(topic: Topic, text: impl FnOnce() -> String) {
    if is_wanted(topic) {
        let (name, text) = (TOPICS[topic as usize].0, text().trim_end().replace('\n', "\n  "));
        print_error(&format!("stridepack {name}: {text}\n"));
    }
}

/// Writes to standard error in one piece, and ignores a failure.
#[cold]
pub(crate) fn print_error(text: &str) {
    // Rust's `Stderr` has a lock, which another thread may have held when this process was forked.
    #[cfg(unix)]
    let stream = std::os::fd::AsFd::as_fd(&std::io::stderr()).try_clone_to_owned().map(std::fs::File::from);
    #[cfg(not(unix))]
    let stream = std::io::Result::Ok(std::io::stderr());
    let _ = stream.and_then(|mut stream| stream.write_all(text.as_bytes()));
}
