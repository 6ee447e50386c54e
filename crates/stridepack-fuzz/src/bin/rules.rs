//! A contract is checked against two snapshots, and if its rules hold, it agrees with the snapshots that it writes. The
//! input is the contract and the two snapshots, with NULs between.
#![no_main]

use std::fs;

use stridepack_fuzz::saved;
use stridepack_layout::{Contract, Verdict};

/// Replaces every key that names a program or a path, so that nothing is run and only our own files are touched.
fn confined(contract: &[u8]) -> Option<String> {
    let mut table: toml::Table = toml::from_slice(contract).ok()?;
    table.retain(|key, _| !["source", "compilers", "flags"].contains(&key));
    table.extend(toml::toml! {
        snapshots = "stored"
        builds = { old = { file = "old.snapshot" }, new = { file = "new.snapshot" } }
    });
    toml::to_string(&table).ok()
}

fn holds(verdict: &Verdict) -> bool {
    serde_json::from_str::<serde_json::Value>(&verdict.to_json()).expect("we wrote it");
    assert!(!verdict.to_string().is_empty());
    verdict.holds()
}

fn check(bytes: &[u8]) -> Option<()> {
    let mut parts = bytes.splitn(3, |&byte| byte == 0);
    let (contract, old, new) = (parts.next()?, parts.next()?, parts.next()?);
    let path = saved("contract.toml", confined(contract)?.as_bytes());
    let contract = Contract::open(&path).ok()?;
    fs::create_dir_all(path.with_file_name("stored")).unwrap();
    // Each build starts with the other as its snapshot.
    for (name, build, stored) in [("old.snapshot", old, new), ("new.snapshot", new, old)] {
        saved(name, build);
        saved(&format!("stored/{name}"), stored);
    }
    holds(&contract.check().ok()?);
    if holds(&contract.update_snapshots().expect("it was checked")) {
        let verdict = contract.check().expect("we wrote the snapshots");
        assert!(holds(&verdict), "{verdict}");
    }
    Some(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| check(bytes).unwrap_or_default());
