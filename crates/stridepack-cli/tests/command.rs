//! The command, run as a user runs it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

/// A folder holding `grid`, the bytes 0 to 99.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("grid", (0..100).collect::<Vec<u8>>());
        folder
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stridepack"));
        command.current_dir(self.0.path()).args(arguments);
        command
    }

    fn shell(&self, words: &[&str]) -> Output {
        Command::new(words[0]).current_dir(self.0.path()).args(&words[1..]).output().unwrap()
    }

    fn succeeds(&self, arguments: &[&str]) -> Vec<u8> {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert!(status.success() && stderr.is_empty(), "{}", String::from_utf8_lossy(&stderr));
        stdout
    }

    /// Checks the status and the message, and that no file was made or changed.
    fn refuses(&self, arguments: &[&str], cause: &str) {
        let contents = || {
            let files = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
            files.map(|path| (fs::read(&path).unwrap(), path)).collect::<std::collections::BTreeSet<_>>()
        };
        let (before, output) = (contents(), self.command(arguments).output().unwrap());
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && message.contains(cause) && output.stdout.is_empty(),
            "{message}"
        );
        assert_eq!(contents(), before);
    }
}

#[test]
fn info_gives_the_contract_s_json() {
    let json = Folder::new().succeeds(&["info", "vector(3, 1, -2, int32)", "--json"]);
    let wanted = serde_json::json!({
        "size": 12, "lb": -16, "extent": 20, "true_lb": -16, "true_extent": 20, "elements": 3,
        "contiguous": false, "monotonic": false, "overlapping": false, "plan": "loop 3 stride -8 { run 4 }",
    });
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&json).unwrap(), wanted);
}

#[test]
fn info_shows_people_the_tree_the_kernel_and_the_bytes() {
    let text = String::from_utf8(Folder::new().succeeds(&["info", "dup(vector(3, 1, 2, int16))"])).unwrap();
    for part in
        ["dup(\n          vector(3, 1, 2, int16))", "6 bytes in 3 elements", "back end", "0 ##..##..##\n"]
    {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn pack_and_unpack_move_only_the_type_s_bytes() {
    let folder = Folder::new();
    folder.write("column.type", "\u{feff}# saved on Windows\r\nuint8[5, 4][:3, 1]\r\n");
    folder.succeeds(&["pack", "@column.type", "grid", "packed", "--count", "2", "--offset", "-1"]);
    assert_eq!(folder.read("packed"), [0, 4, 8, 20, 24, 28]);
    folder.write("target", [255; 12]);
    folder.succeeds(&["unpack", "vector(6, 1, -2, byte)", "packed", "target", "--offset", "10"]);
    assert_eq!(folder.read("target"), [28, 255, 24, 255, 20, 255, 8, 255, 4, 255, 0, 255]);
}

#[test]
fn external32_is_big_endian_and_a_long_that_does_not_fit_is_refused() {
    let folder = Folder::new();
    folder.write("longs", [-2_i64, 1 << 40].map(i64::to_ne_bytes).concat());
    folder.succeeds(&["pack", "long", "longs", "packed", "--external32", "--count", "1"]);
    assert_eq!(folder.read("packed"), [255, 255, 255, 254]);
    folder.refuses(
        &["pack", "long[2]", "longs", "packed", "--external32"],
        "displacement 8 does not fit in 4 bytes",
    );
    folder.succeeds(&["unpack", "long", "packed", "longs", "--external32", "--offset", "8"]);
    assert_eq!(folder.read("longs"), [-2_i64; 2].map(i64::to_ne_bytes).concat());
}

#[test]
fn unpack_reads_a_pipe_to_its_end_before_it_writes() {
    let folder = Folder::new();
    for (bytes, status, first) in [(&[7_u8; 3][..], 2, 0), (&[7; 4], 0, 7)] {
        let mut child = folder
            .command(&["unpack", "int32", "-", "grid", "--count", "1"])
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(bytes).unwrap();
        assert_eq!((child.wait().unwrap().code(), folder.read("grid")[0]), (Some(status), first));
    }
}

#[test]
fn bad_input_is_refused_with_nothing_written() {
    let folder = Folder::new();
    folder.write("four", [1; 4]);
    folder.write("utf16", b"\xff\xfeb\0y\0t\0e\0");
    folder.refuses(&["pack", "byte[101]", "grid", "four"], "grid has 100 bytes but the items need 101");
    folder.refuses(&["pack", "vector(2, 1, -3, byte)", "grid", "new"], "--offset 3");
    folder.refuses(&["pack", "byte", "missing", "new"], "cannot open missing");
    folder.refuses(&["pack", "byte[100]", "grid", "no/folder"], "cannot write no/folder");
    folder.refuses(&["pack", "byte[100]", "grid", "./grid"], "the same file");
    folder.refuses(&["pack", "int64", "grid", "new", "--count", "4611686018427387904"], "overflows");
    folder.refuses(
        &["unpack", "byte[5]", "four", "grid", "--count", "1"],
        "four has 4 bytes but the items need 5",
    );
    folder.refuses(&["unpack", "byte[3]", "four", "grid"], "more than the 3 bytes");
    folder.refuses(&["unpack", "hvector(2, 2, 1, byte)", "four", "grid"], "overlap");
    folder.refuses(&["unpack", "int32", "four", "missing"], "cannot open missing");
    folder.refuses(&["info", "@utf16"], "UTF-8");
    folder.refuses(&["info", "four"], "write @four");
    folder.refuses(&["bench", "vector(1099511627776, 1, 2, byte)"], "bench takes at most");
}

#[test]
fn a_bad_environment_variable_is_named() {
    let output = Folder::new().command(&["info", "byte"]).env("STRIDEPACK_ISA", "avx3").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("STRIDEPACK_ISA is `avx3`; set it to baseline"));
}

#[test]
fn pack_replaces_the_file_behind_a_link_and_keeps_its_mode() {
    let folder = Folder::new();
    folder.write("old", "text");
    fs::set_permissions(folder.path("old"), fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("old", folder.path("link")).unwrap();
    folder.succeeds(&["pack", "byte[100][:2]", "grid", "link"]);
    assert!(folder.path("link").is_symlink());
    assert_eq!(
        (folder.read("old"), folder.path("old").metadata().unwrap().permissions().mode() & 0o777),
        (vec![0, 1], 0o640)
    );
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let folder = Folder::new();
    File::create(folder.path("zeros")).unwrap().set_len(50 << 20).unwrap();
    let mut command = folder.command(&["pack", "vector(20000000, 1, 2, byte)", "zeros", "-"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn a_slab_is_cut_from_a_sparse_volume_of_100_gigabytes() {
    let folder = Folder::new();
    let volume = File::create(folder.path("volume")).unwrap();
    volume.set_len(2500 * 2500 * 4000 * 4).unwrap();
    volume.write_all_at(b"mark", ((2499 * 2500 + 7) * 4000 + 3999) * 4).unwrap();
    let slab = folder.succeeds(&["pack", "float32[2500, 2500, 4000][:, 7, :]", "volume", "-"]);
    assert_eq!((slab.len(), &slab[slab.len() - 4..]), (40_000_000, &b"mark"[..]));
}

#[test]
fn bench_times_a_type_beside_memcpy() {
    let text = String::from_utf8(Folder::new().succeeds(&["bench", "hvector(9, 2, 1, byte)"])).unwrap();
    let row: Vec<_> = text.lines().last().unwrap().split_whitespace().collect();
    assert!(
        text.contains("memcpy") && row[2] == "18" && row[4].parse::<f64>().is_ok() && row[5] == "overlaps",
        "{text}"
    );
}

#[test]
fn info_prints_ptx_and_nothing_else() {
    let text =
        String::from_utf8(Folder::new().succeeds(&["info", "vector(9, 2, 4, float64)", "--ptx"])).unwrap();
    assert!(text.starts_with(".version") && text.ends_with("}\n") && text.contains("st.global.v4"), "{text}");
}

/// A matrix's columns, whose tilings are rivals on every CPU.
const COLUMNS: &str = "contiguous(120, resized(0, 8, vector(100, 1, 120, float64)))";

/// The standard output and standard error of `stridepack bench`, with some variables set.
fn bench_with(notation: &str, variables: &[(&str, &str)]) -> [String; 2] {
    let output =
        Folder::new().command(&["bench", notation]).envs(variables.iter().copied()).output().unwrap();
    [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn bench_names_the_winner_of_the_trial_that_the_dump_shows() {
    let [text, dump] = bench_with(COLUMNS, &[("STRIDEPACK_DUMP", "plan, choice")]);
    assert!(dump.contains("stridepack plan:") && dump.contains("loop 120 stride 8 { loop 100"), "{dump}");
    let declined = dump.lines().find_map(|line| line.trim().strip_prefix("solvers that declined: ")).unwrap();
    assert!(declined.contains("permute") && !declined.contains("transpose"), "{dump}");
    assert!(!dump.contains("stridepack code:"), "{dump}");
    assert!(dump.lines().filter(|line| line.contains(" ns  ")).count() >= 2 * 7, "{dump}");
    let winners: Vec<_> = dump.lines().filter_map(|line| line.trim().strip_prefix("winner: ")).collect();
    assert!(winners.len() == 2 && winners.iter().all(|winner| text.contains(winner)), "{text}\n{dump}");
    assert!(text.starts_with("pack    transpose: ") && text.contains("\nunpack  transpose: "), "{text}");
}

#[test]
fn an_estimate_holds_no_trial_and_dumps_the_same_choices_each_time() {
    let variables = [("STRIDEPACK_DUMP", "choice"), ("STRIDEPACK_TUNING", "estimate")];
    let [text, dump] = bench_with(COLUMNS, &variables);
    assert!(
        dump.contains("transpose: ") && !dump.contains("trial") && !text.contains("timing"),
        "{text}\n{dump}"
    );
    assert_eq!(dump, bench_with(COLUMNS, &variables)[1]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn generated_code_is_listed_and_named_for_perf_on_request() {
    let folder = Folder::new();
    let mut command = folder.command(&["bench", "vector(100, 1, 3, float64)"]);
    let child = command.env("STRIDEPACK_DUMP", "code,perf").stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = child.spawn().unwrap();
    let map = format!("/tmp/perf-{}.map", child.id());
    let (output, symbols) = (child.wait_with_output().unwrap(), fs::read_to_string(&map).unwrap());
    fs::remove_file(map).unwrap();
    let [text, dump] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(dump.contains("  endbr64\n") && dump.contains("  ret\n"), "{dump}");
    for line in symbols.lines() {
        let [address, len, name] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let len = usize::from_str_radix(len, 16).unwrap();
        let heading = |it: &str| it.contains(&format!("{name} ({len} bytes)")) && it.ends_with(address);
        assert!(dump.lines().any(heading), "{line} is not in {dump}");
    }
    assert!(symbols.lines().any(|line| text.contains(line.rsplit(' ').next().unwrap())), "{text}\n{symbols}");
}

#[test]
fn a_bad_value_for_tuning_or_the_dump_is_refused_with_the_right_ones() {
    for (variable, advice) in
        [("STRIDEPACK_TUNING", "measure or estimate"), ("STRIDEPACK_DUMP", "plan, choice")]
    {
        let [text, message] = bench_with("int32", &[(variable, "plan,patient")]);
        assert!(text.is_empty() && message.contains(variable) && message.contains(advice), "{message}");
    }
}

#[test]
fn completions_and_manual_pages_cover_every_subcommand() {
    let folder = Folder::new();
    folder.write("script", folder.succeeds(&["completions", "bash"]));
    let complete = "source ./script; COMP_WORDS=(stridepack layout di); COMP_CWORD=2; _stridepack stridepack di layout; echo $COMPREPLY";
    assert_eq!(folder.shell(&["bash", "-c", complete]).stdout, b"diff\n");
    folder.succeeds(&["man", "pages"]);
    assert!(folder.read("pages/stridepack.1").starts_with(b"."));
    assert!(
        String::from_utf8(folder.read("pages/stridepack-layout-diff.1")).unwrap().contains("other\\-name")
    );
}

#[test]
fn a_full_disk_loses_nothing() {
    let folder = Folder::new();
    folder.write("packed", vec![1; 1 << 20]);
    let script = "mkdir small && mount -t tmpfs -o size=64k none small && echo mounted || exit
        echo old > small/out; $0 pack 'byte[1048576]' packed small/out; echo $? $(cat small/out)
        truncate -s 2M small/sparse; $0 unpack 'vector(1024, 1024, 2048, byte)' packed small/sparse
        echo $? $(tr -d '\\0' < small/sparse | wc -c) $(ls -A small)";
    let output = folder.shell(&["unshare", "-rm", "sh", "-c", script, env!("CARGO_BIN_EXE_stridepack")]);
    if !output.stdout.starts_with(b"mounted") {
        let _ = writeln!(std::io::stderr(), "skipped: a small file system cannot be mounted here");
        return;
    }
    assert_eq!(String::from_utf8_lossy(&output.stdout), "mounted\n2 old\n2 0 out sparse\n");
    assert_eq!(String::from_utf8_lossy(&output.stderr).matches("No space left").count(), 2);
}

#[test]
fn a_kill_in_the_middle_of_pack_leaves_the_old_file() {
    let folder = Folder::new();
    folder.write("out", "old");
    // It repeats its input for longer than any test could wait.
    let mut child = folder
        .command(&["pack", "resized(0, 0, byte[100])", "grid", "out", "--count", "1000000000"])
        .spawn()
        .unwrap();
    let has_written =
        |counts: String| counts.lines().any(|line| line.starts_with("wchar") && line != "wchar: 0");
    while !fs::read_to_string(format!("/proc/{}/io", child.id())).map_or(true, has_written) {}
    child.kill().unwrap();
    assert!(child.wait().unwrap().code().is_none());
    assert_eq!((folder.read("out"), fs::read_dir(folder.path("")).unwrap().count()), (b"old".to_vec(), 2));
}

#[test]
fn input_past_a_limit_is_refused_under_a_cap_on_memory() {
    let folder = Folder::new();
    folder.write("deep", "dup(".repeat(2_000_000));
    folder.write("axes", format!("byte[{}]", "1,".repeat(1_000_000)));
    for name in ["long", "long.toml", "long.snapshot"] {
        File::create(folder.path(name)).unwrap().set_len(1 << 30).unwrap();
    }
    for (words, cause) in [
        ("info @deep", "more than 256"),
        ("info @axes", "at most 64"),
        ("info @long", "past the limit"),
        ("layout check long.toml", "larger than 64 MiB"),
        ("layout check /dev/zero", "larger than 64 MiB"),
        ("layout list long.snapshot", "larger than 64 MiB"),
    ] {
        let script = format!("ulimit -v 200000; exec $0 {words}");
        let output = folder.shell(&["sh", "-c", &script, env!("CARGO_BIN_EXE_stridepack")]);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(cause), "{words}: {message:.300}");
    }
}

mod layout {
    use super::Folder;

    const BOTH: [&str; 4] = ["--cc", "cc", "--cc", "cc -DWIDE"];

    fn folder() -> Folder {
        let folder = Folder::new();
        let header = "#ifdef WIDE\ntypedef int id;\n#else\ntypedef short id;\n#endif\n\
                      struct item { char tag; id number; }; struct same { int a; void *p; };";
        folder.write("item.h", header);
        folder.write("item.c", "#include \"item.h\"\nstruct item item; struct same same;");
        for (flags, object) in [("-g", "narrow.o"), ("-g -DWIDE", "wide.o"), ("-g0", "bare.o")] {
            let mut compiler = std::process::Command::new("cc");
            compiler.current_dir(folder.path("")).args(flags.split(' ')).args(["-c", "item.c", "-o", object]);
            assert!(compiler.status().unwrap().success());
        }
        folder
    }

    fn words<'a>(line: &'a str, more: &[&'a str]) -> Vec<&'a str> {
        ["layout"].into_iter().chain(line.split(' ')).chain(more.iter().copied()).collect()
    }

    fn status(folder: &Folder, line: &str, more: &[&str]) -> (i32, String) {
        let output = folder.command(&words(line, more)).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    }

    #[test]
    fn show_gives_the_contract_s_json() {
        let folder = folder();
        for line in ["show wide.o item --json", "show item.h item --json -- -DWIDE"] {
            let json: serde_json::Value =
                serde_json::from_slice(&folder.succeeds(&words(line, &[]))).unwrap();
            let number = &json["fields"][1];
            assert_eq!([&json["size"], &json["align"], &number["offset"], &number["size"]], [8, 4, 4, 4]);
            assert_eq!(number["name"], "number");
        }
        folder.refuses(&words("show wide.o itme", &[]), "did you mean `item`");
        folder.refuses(&words("show wide.o item --cc gcc", &[]), "are for a source");
        folder.refuses(&words("show grid item", &[]), "not an ELF");
    }

    #[test]
    fn diff_exits_with_1_only_for_a_difference() {
        let folder = folder();
        folder.write("old.snapshot", folder.succeeds(&words("emit narrow.o item --as snapshot", &[])));
        folder.write("item.rs", "#[repr(C)] struct Item { tag: u8, number: i32 }");
        for (line, more, expected) in [
            ("diff narrow.o wide.o", &[][..], 1),
            ("diff narrow.o wide.o item --svg both.svg", &[], 1),
            ("diff narrow.o wide.o same", &[], 0),
            ("diff narrow.o item.h", &[], 0),
            ("diff old.snapshot wide.o", &[], 1),
            ("diff item.h", &BOTH, 1),
            ("diff item.h same", &BOTH, 0),
            ("diff item.h item.rs item", &[], 1),
            ("diff item.h item.rs Item --cc gcc -- -DWIDE", &[], 0),
            ("diff narrow.o", &[], 0),
        ] {
            let (code, report) = status(&folder, line, more);
            assert_eq!((code, report.starts_with("cause: ")), (expected, expected == 1), "{line}\n{report}");
        }
        assert!(folder.read("both.svg").starts_with(b"<svg"));
        folder.refuses(&words("diff bare.o bare.o", &[]), "build it with -g");
        folder.refuses(&words("diff narrow.o missing.o", &[]), "missing.o");
        folder.refuses(&words("diff item.h", &[]), "nothing to differ from");
        folder.refuses(&words("diff narrow.o wide.o --svg wide.o", &[]), "same file");
    }

    #[test]
    fn diff_may_accept_compatible_changes_and_refuse_unpaired_types() {
        let folder = folder();
        folder.write("old.h", "enum e { A }; struct in { char a; int b; }; struct s { struct in in; };");
        folder.write("new.h", "enum e { A, B }; struct in { char a; int b; };");
        for (line, expected) in [
            ("diff old.h new.h", 1),
            ("diff old.h new.h --accept compatible", 1),
            ("diff new.h old.h --accept compatible", 1),
            ("diff old.h new.h --accept compatible --all-paired", 1),
            ("diff old.h new.h i* --all-paired", 0),
            ("diff old.h new.h --accept compatible --except s", 0),
            ("diff new.h old.h --except e", 1),
            ("diff new.h old.h --except e --accept compatible", 0),
            ("diff new.h old.h --except e --accept compatible --all-paired", 1),
            ("diff new.h old.h --except e --except s", 0),
        ] {
            let (code, report) = status(&folder, line, &["--json"]);
            let json: serde_json::Value = serde_json::from_str(&report).unwrap();
            assert_eq!((code, json["compared"].as_u64().is_some()), (expected, true), "{line}\n{report}");
        }
        assert!(status(&folder, "diff old.h new.h", &[]).1.contains("leave it out with --except"));
        folder.write("layout.toml", "version = 1\nsource = 'old.h'\ntypes.'*'.no_holes = true");
        let (code, report) = status(&folder, "check --json", &[]);
        assert!(code == 1 && report.contains("\"rule\": \"no_holes\""), "{report}");
        assert!(status(&folder, "show old.h s --expand", &[]).1.contains("(hole)"));
    }

    #[test]
    fn check_exits_with_1_and_the_broken_rule() {
        let folder = folder();
        for (size, expected) in [(4, 0), (8, 1)] {
            folder.write("layout.toml", format!("version = 1\nsource = 'item.h'\ntypes.item.size = {size}"));
            let (code, report) = status(&folder, "check", &[]);
            assert_eq!((code, report.contains("breaks `size = 8`")), (expected, expected == 1));
        }
    }

    #[test]
    fn convert_writes_the_whole_file_or_none() {
        let folder = folder();
        folder.write("in", [7, 0, 0xfe, 0xff].repeat(300_000));
        folder.succeeds(&words("convert item in out --from item.h", &BOTH));
        assert!(folder.read("out") == [7, 0, 0, 0, 0xfe, 0xff, 0xff, 0xff].repeat(300_000));
        folder
            .refuses(&words("convert item out in --from wide.o --to narrow.o", &[]), "`number` is narrowed");
        folder.refuses(&words("convert item grid out --from wide.o --to wide.o", &[]), "not a whole number");
        folder.refuses(&words("convert item in in --from narrow.o --to wide.o", &[]), "same file");
        folder.refuses(&words("convert item in wide.o --from narrow.o --to wide.o", &[]), "same file");
        folder.refuses(&words("convert same in out --from narrow.o --to wide.o", &[]), "`p` is a pointer");
    }

    #[test]
    fn convert_reads_a_named_pipe_whose_writer_is_quick() {
        let folder = folder();
        folder.write("out", "old");
        let script = "mkfifo pipe; timeout 20 sh -c 'printf abcd > pipe' &
            timeout 20 $0 layout convert item pipe out --from narrow.o --to wide.o";
        assert!(folder.shell(&["sh", "-c", script, env!("CARGO_BIN_EXE_stridepack")]).status.success());
        assert_eq!(folder.read("out"), b"a\0\0\0cd\0\0");
    }
}

#[test]
fn the_header_of_a_npy_file_is_data_only_by_offset() {
    let folder = Folder::new();
    folder.write("one.npy", [&b"\x93NUMPY\x01\0\x76\0"[..], &[b' '; 118], b"data"].concat());
    folder.write("two.npy", [&b"\x93NUMPY\x02\0\x74\0\0\0"[..], &[b' '; 116], b"data"].concat());
    for name in ["one.npy", "two.npy"] {
        folder.refuses(&["pack", "byte[4]", name, "-"], "header cannot be read");
        assert_eq!(folder.succeeds(&["pack", "byte[4]", name, "-", "--offset", "128"]), b"data");
    }
}

#[test]
fn an_interrupted_unpack_says_that_its_target_is_partly_written() {
    use std::os::unix::process::ExitStatusExt;

    let (folder, len) = (Folder::new(), 64 << 20);
    folder.write("packed", vec![1; len]);
    folder.write("target", vec![0; 2 * len]);
    let mut command = folder.command(&["unpack", &format!("vector({len}, 1, 2, byte)"), "packed", "target"]);
    // The reference back end is slow enough to be caught half way.
    let child = command.env("STRIDEPACK_BACKEND", "reference").stderr(Stdio::piped()).spawn().unwrap();
    let (target, mut first) = (File::open(folder.path("target")).unwrap(), [0]);
    for _ in 0..60_000 {
        target.read_exact_at(&mut first, 0).unwrap();
        if first == [1] {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(folder.shell(&["sh", "-c", "kill -TERM $0", &child.id().to_string()]).status.success());
    let Output { status, stderr, .. } = child.wait_with_output().unwrap();
    assert_eq!(status.signal(), Some(15));
    assert!(
        String::from_utf8_lossy(&stderr).contains("target is partly written; running the same command again")
    );
}

/// A `.npy` file whose array has the bytes `data`.
fn npy(version: u8, descr: impl AsRef<[u8]>, shape: &str) -> Vec<u8> {
    let rest = format!(",'fortran_order':False,'shape':{shape}}}\n");
    let text = [b"{'descr':", descr.as_ref(), rest.as_bytes()].concat();
    let len = &text.len().to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], len, &text, b"data"].concat()
}

#[test]
fn a_damaged_npy_header_is_refused() {
    let hidden_depth = format!("[{}{}", "')]',[".repeat(5000), "]".repeat(5001));
    let many_axes = format!("[('a','|u1',({}))]", "1,".repeat(30_000));
    for (descr, shape, cause) in [
        (&*hidden_depth, "(4,)", "nests more than 12 brackets"),
        (&many_axes, "(4,)", "30000 axes"),
        ("'|u1'", "(4294967296,4294967296,2)", "has the shape"),
        ("'|u1'", "(18446744073709551616,)", "fits 64 bits"),
        ("'|u1'", "(-4,)", "-4"),
        ("[('a','<f8',(4294967296,4294967296))]", "(4,)", "does not fit"),
        (r"[('\ud800','|u1')]", "(4,)", "hexadecimal"),
        ("'|u1", "(4,)", "expected"),
    ] {
        let folder = Folder::new();
        folder.write("in.npy", npy(1, descr, shape));
        folder.refuses(&["pack", "[...]", "in.npy", "out.npy"], cause);
    }
}

#[test]
fn unusual_npy_headers_are_written_as_they_were_read() {
    let brackets = format!("[('{}', '<i4'), ]", "(".repeat(20));
    for (input, version, written) in [
        (npy(1, &brackets, "(1,)"), 1, &*brackets),
        (npy(1, b"[('\xe9','<i4')]", "(1,)"), 3, "[('é', '<i4'), ]"),
        (npy(1, r#"[(u"\x00'\n",'<i4')]"#, "(1L,)"), 1, r"[('\x00\'\x0a', '<i4'), ]"),
        (npy(2, "'|V0'", "(4294967296,4294967296,2)"), 1, "(4294967296, 4294967296, 2, )"),
    ] {
        let folder = Folder::new();
        folder.write("in.npy", input);
        folder.succeeds(&["pack", "[...]", "in.npy", "out.npy"]);
        folder.succeeds(&["pack", "[...]", "out.npy", "again.npy"]);
        let output = folder.read("out.npy");
        assert!(output[6] == version && String::from_utf8_lossy(&output).contains(written), "{written}");
        assert_eq!(folder.read("again.npy"), output);
    }
}

#[test]
fn a_npy_header_that_outgrows_version_1_is_written_in_version_2() {
    let folder = Folder::new();
    folder.write("in.npy", npy(1, format!("[{}('a','<i4')]", "('','|V0'),".repeat(5500)), "(1,)"));
    folder.succeeds(&["pack", "[...]", "in.npy", "out.npy"]);
    let output = folder.read("out.npy");
    let start = 12 + u32::from_le_bytes(output[8..12].try_into().unwrap()) as usize;
    assert_eq!((output[6], start % 64, &output[start..]), (2, 0, &b"data"[..]));
}

#[test]
fn an_error_does_not_pass_a_file_s_terminal_escapes_on() {
    let folder = Folder::new();
    folder.write("records.npy", npy(1, r"[('\x1b[2J','<i4')]", "(1,)"));
    folder.write("numbers.npy", npy(1, "'<i4'", "(1,)"));
    folder.refuses(&["unpack", "[...]", "records.npy", "numbers.npy"], r"holds [('\x1b[2J'");
}

#[test]
fn an_input_that_is_cut_short_meanwhile_is_named() {
    const LEN: u64 = 64 << 20;
    for shorter in [1 << 20, LEN - 100] {
        let folder = Folder::new();
        let input = File::create(folder.path("volume")).unwrap();
        input.set_len(LEN).unwrap();
        let mut command = folder.command(&["pack", "float32[256, 65536][:, ::2]", "volume", "-"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // The full pipe holds the command in its first piece.
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        input.set_len(shorter).unwrap();
        let Output { status, stderr, .. } = child.wait_with_output().unwrap();
        assert_eq!(status.code(), Some(2));
        assert!(String::from_utf8_lossy(&stderr).contains("volume was cut short"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_description_that_memory_cannot_hold_is_an_error() {
    let folder = Folder::new();
    folder.write("list", format!("indexed_block(1, [{}], byte)", "0,".repeat(20_000_000)));
    let script = "ulimit -c 0 && ulimit -v 200000 && exec \"$0\" info @list";
    let output = folder.shell(&["sh", "-c", script, env!("CARGO_BIN_EXE_stridepack")]);
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("out of memory"), "{output:?}");
}
