//! Which cases a random test runs.

/// `STRIDEPACK_TEST_CASES` is a number of cases, or a range such as `500..900` for one share of a long run.
pub fn seeds(default: u64) -> std::ops::Range<u64> {
    let Ok(cases) = std::env::var("STRIDEPACK_TEST_CASES") else { return 0..default };
    let (first, end) = cases.split_once("..").unwrap_or(("0", &cases));
    first.parse().unwrap()..end.parse().unwrap()
}
