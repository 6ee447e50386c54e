//! The deepest types, in a thread with 64 KiB of stack.

use stridepack_layout::{Build, CacheLine, Contract, Conversion, Format, LeaveOut, Listing};

use crate::workshop::Workshop;

/// Makes every call on `struct s` of two builds of a header, and drops all that they return.
fn use_on_a_small_stack(extension: &str, text: &str) {
    let shop = Workshop::new();
    let [narrow, wide] = [("narrow", "short"), ("wide", "int")].map(|(name, number)| {
        shop.write(&format!("{name}.{extension}"), format!("#define T {number}\n{text}"))
    });
    let contract =
        format!("version = 1\nsource = 'wide.{extension}'\nsnapshots = 'kept'\ntypes.s.no_padding = true");
    let contract = shop.write("layout.toml", contract);
    let work = || {
        let builds = [narrow, wide].map(|path| Build::open(path).unwrap());
        let [from, to] = builds.each_ref().map(|build| build.find("s").unwrap());
        let (line, leave_out) = (CacheLine::default(), LeaveOut::default());
        let _ = (
            from.fields(),
            from.to_text(line),
            from.to_json(line),
            from.to_svg(line),
            from.datatype(&leave_out),
        );
        let _ = Listing::new(vec![from.clone()]).to_string();
        for format in [Format::Notation, Format::Mpi, Format::Numpy, Format::Assertions] {
            // Some are refused: a datatype cannot nest as deeply as a struct.
            let _ = from.emit(format, &leave_out);
        }
        let snapshot = shop.write("s.snapshot", from.emit(Format::Snapshot, &leave_out).unwrap());
        assert!(Build::open(snapshot).unwrap().find("s").unwrap().diff(&from).is_none());
        assert!(from.diff(&to).unwrap().to_string().contains("cause"));
        let mut converted = vec![0; to.size() as usize];
        let conversion = Conversion::new(&from, &to, &leave_out).unwrap();
        conversion.convert(&vec![0xff; from.size() as usize], &mut converted).unwrap();
        assert!(converted.iter().all(|&byte| byte == 0xff));
        let contract = Contract::open(contract).unwrap();
        assert!(contract.update_snapshots().unwrap().holds() && contract.check().unwrap().holds());
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(64 << 10).spawn_scoped(scope, work).unwrap().join().unwrap();
    });
}

#[test]
fn a_chain_of_pointers_may_be_longer_than_types_may_nest() {
    let shop = Workshop::new();
    let chain: String =
        (1..3000).map(|at| format!("struct s{at} {{ struct s{} *next; }};", at - 1)).collect();
    let work = || {
        let [old, new] = ["int", "float"].map(|number| {
            shop.layout(
                "gcc",
                &format!("struct s0 {{ {number} x; }}; {chain} struct s {{ struct s2999 *last; }};"),
            )
        });
        let snapshot = shop.write("s.snapshot", old.emit(Format::Snapshot, &LeaveOut::default()).unwrap());
        let stored = Build::open(snapshot).unwrap().find("s").unwrap();
        assert!(stored.diff(&old).is_none() && stored.diff(&new).is_some());
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(64 << 10).spawn_scoped(scope, work).unwrap().join().unwrap();
    });
}

fn nested(levels: usize, level: impl Fn(usize) -> String) -> String {
    let middle: String = (1..levels).map(level).collect();
    format!("struct s0 {{ T x; }};\n{middle}struct s {{ struct s{} last; }};", levels - 1)
}

#[test]
fn nested_members() {
    use_on_a_small_stack("h", &nested(500, |n| format!("struct s{n} {{ struct s{} a; }};\n", n - 1)));
}

#[test]
fn nested_arrays_of_structs() {
    use_on_a_small_stack("h", &nested(120, |n| format!("struct s{n} {{ struct s{} a[1]; }};\n", n - 1)));
}

#[test]
fn nested_anonymous_members() {
    use_on_a_small_stack(
        "h",
        &format!("struct s {{ {} T x; {} }};", "struct {".repeat(250), "};".repeat(250)),
    );
}
