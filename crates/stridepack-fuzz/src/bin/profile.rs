//! A folder of profiles is refused, or gives a report that adds up and is safe to print. Each line of the input is a
//! rank's file.
#![no_main]

use std::fs::{self, File};
use std::io::Write;
use std::sync::LazyLock;

use clap::Parser;
use serde_json::Value;
use stridepack_cli::report;
use stridepack_fuzz::saved;
use stridepack_profile::{FILE_PREFIX, FILE_SUFFIX};
use tempfile::TempDir;

const MAX_RANKS: usize = 12;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    arguments: report::Arguments,
}

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().expect("there is a place"));
static TEXT_AND_JSON: LazyLock<[Command; 2]> = LazyLock::new(|| {
    let folder = FOLDER.path().to_str().unwrap();
    [Command::parse_from(["report", folder]), Command::parse_from(["report", folder, "--json"])]
});

/// What the command prints, unless it refuses the folder.
fn printed(command: &Command) -> Option<String> {
    let path = saved("output", &[]);
    rustix::stdio::dup2_stdout(File::create(&path).unwrap()).unwrap();
    report::run(&command.arguments).ok()?;
    std::io::stdout().flush().unwrap();
    Some(fs::read_to_string(path).unwrap())
}

/// The sum of one count over the converted and the passed calls of some kinds or types.
fn total(list: &Value, count: &str) -> u64 {
    let tallies = list.as_array().unwrap().iter().flat_map(|each| {
        let passed = each["passed"].as_array().map_or(std::slice::from_ref(&each["passed"]), Vec::as_slice);
        passed.iter().chain([&each["converted"]])
    });
    tallies.map(|tally| tally[count].as_u64().unwrap()).fold(0, u64::saturating_add)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    fs::read_dir(FOLDER.path()).unwrap().for_each(|entry| fs::remove_file(entry.unwrap().path()).unwrap());
    let files: Vec<_> = bytes.trim_ascii_end().splitn(MAX_RANKS, |&byte| byte == b'\n').collect();
    for (number, file) in files.iter().enumerate() {
        fs::write(FOLDER.path().join(format!("{FILE_PREFIX}{number}{FILE_SUFFIX}")), file).unwrap();
    }
    let Some(text) = printed(&TEXT_AND_JSON[0]) else { return };
    assert!(!text.contains(|letter: char| letter.is_control() && letter != '\n'));
    let json: Value = serde_json::from_str(&printed(&TEXT_AND_JSON[1]).expect("it was accepted")).unwrap();
    assert_eq!(json["ranks"], files.len());
    for count in ["calls", "bytes"] {
        assert_eq!(total(&json["kinds"], count), total(&json["types"], count));
    }
});
