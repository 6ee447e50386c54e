//! `stridepack report`, on a profile of version 1 and on damaged copies of it.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/profile-v1");

fn report(folder: &Path, flags: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_stridepack")).arg("report").arg(folder).args(flags).output().unwrap()
}

fn stored(name: &str) -> Value {
    serde_json::from_slice(&fs::read(Path::new(STORED).join(name)).unwrap()).unwrap()
}

fn report_on(files: impl IntoIterator<Item = String>) -> Output {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("notes.txt"), "not a profile").unwrap();
    for (i, text) in files.into_iter().enumerate() {
        fs::write(folder.path().join(format!("rank-{i}.json")), text).unwrap();
    }
    report(folder.path(), &[])
}

#[test]
fn version_1_is_summarised() {
    assert_eq!(
        String::from_utf8(report(Path::new(STORED), &[]).stdout).unwrap(),
        "\
solver: 2 ranks on MPICH 5.0.2
Run time            10.00 s
In derived types     3.00 s  30.0% of the run, as a mean over the ranks
Time saved           2.00 s  for each rank
Uneven ranks         1.50 x  the mean for rank 1 (4.50 s); rank 0 spent least (1.50 s)

Kind of call                     converted                passed through
file write                               -             1 calls    2.00 s
send                   200 calls  750.0 ms             2 calls  250.0 ms

     Time     Saved  Costliest types, 2 of 2
   2.00 s      0 us  contiguous(8, int32)
                     1 of 1 passed: the data is contiguous
   1.00 s    2.00 s  vector(64, 1, 66, float64)
                     2 of 202 passed: the type is new
"
    );
    let summary: Value = serde_json::from_slice(&report(Path::new(STORED), &["--json"]).stdout).unwrap();
    let totals = ["ranks", "seconds", "seconds_saved"].map(|key| summary[key].as_f64().unwrap());
    assert_eq!(totals, [2.0, 10.0, 2.0]);
    assert_eq!(summary["types"][1]["converted"], json!({"calls": 200, "bytes": 102400, "seconds": 0.75}));
}

#[test]
fn a_thousand_ranks_and_types_fit_one_screen() {
    let mut profile = stored("rank-0-00000000000000aa.json");
    let output = report_on((0..1000).map(|rank| {
        (profile["rank"], profile["ranks"]) = (rank.into(), 1000.into());
        profile["run"]["types"][0]["notation"] = format!("\u{1b}[2J{rank} {}", "long ".repeat(100)).into();
        profile.to_string()
    }));
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.contains("10 of 1000") && !text.contains('\u{1b}'), "{text}");
    assert!(text.lines().count() == 30 && text.lines().all(|line| line.len() < 110), "{text}");
}

#[test]
fn a_folder_that_is_not_one_whole_job_is_refused_with_the_cause() {
    let [first, second] = ["rank-0-00000000000000aa.json", "rank-1-00000000000000bb.json"].map(stored);
    let second_with = |key: &str, value: Value| {
        let mut changed = second.clone();
        changed[key] = value;
        vec![first.to_string(), changed.to_string()]
    };
    for (files, cause) in [
        (vec![], "holds no profile"),
        (vec![first.to_string()], "missing from"),
        (second_with("run", Value::Null), "died before MPI_Finalize, or are still running: rank 1 on n02"),
        (second_with("rank", 0.into()), "more than one job"),
        (second_with("ranks", 4.into()), "more than one job (`solver` on 2 ranks, `solver` on 4 ranks)"),
        (second_with("rank", 7.into()), "it names rank 7 of 2"),
        (second_with("run", serde_json::json!({"seconds": 1e300, "types": []})), "it has an absurd time"),
        (second_with("version", 2.into()), "it is of version 2, and this release reads 1"),
        (vec![first.to_string(), second.to_string()[..90].into()], "rank-1.json: it is damaged"),
        (second_with("ranks", u32::MAX.into()).split_off(1), "rank 0, rank 2, rank 3"),
    ] {
        let Output { status, stdout, stderr } = report_on(files);
        let message = String::from_utf8(stderr).unwrap();
        assert!(
            status.code() == Some(2) && stdout.is_empty() && message.contains(cause),
            "{cause}: {message}"
        );
    }
}
