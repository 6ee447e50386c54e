//! Records that one compiler initialised become those that another did.

use stridepack_layout::{Conversion, Layout, LeaveOut};

use crate::random_structs::{Header, Shape};
use crate::workshop::{AARCH64, Workshop, fails, has};

fn converted(from: &Layout, to: &Layout, records: &[u8]) -> Vec<u8> {
    let mut result = vec![0xee; records.len() / from.size() as usize * to.size() as usize];
    let conversion =
        Conversion::new(from, to, &LeaveOut::default()).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(conversion.convert(records, &mut result).unwrap(), records.len() / from.size() as usize);
    result
}

#[test]
fn particles_go_from_328_to_352_bytes_and_back() {
    if has(&["clang"]) {
        let shop = Workshop::new();
        let [gcc, clang] =
            ["gcc", "clang"].map(|compiler| shop.object(compiler, "fixtures.c").find("particle").unwrap());
        let mut records = vec![0; 328 * 1000];
        fastrand::Rng::with_seed(1).fill(&mut records);
        records.chunks_mut(328).for_each(|record| record[212..216].fill(0));
        let wide = converted(&gcc, &clang, &records);
        assert_eq!((wide.len(), &wide[352 * 999 + 216..][..4]), (352_000, &records[328 * 999 + 208..][..4]));
        assert!(converted(&clang, &gcc, &wide) == records);
    }
}

#[test]
fn random_records_equal_those_that_the_other_compiler_initialises() {
    let (shop, header) = (Workshop::new(), Header::random(3, 120, true));
    let (mut rng, mut text) = (fastrand::Rng::with_seed(3), header.text.clone());
    for record in &header.records {
        // Small enough for any type, and exact in each floating-point one. Brace elision finds the first number.
        let value = |(name, shape): &(String, Shape)| {
            format!(
                ".{name} = {}{}",
                if *shape == Shape::Plain && rng.bool() { "" } else { "-" },
                rng.u8(1..128)
            )
        };
        let values: Vec<_> = record.members.iter().map(value).collect();
        text += &format!("const {} value_{} = {{ {} }};\n", record.spelling, record.name, values.join(", "));
    }
    shop.write("values.c", text);
    let big = "clang --target=aarch64_be-linux-gnu";
    for pair in [
        ["gcc -m32", "gcc"],
        ["gcc", big],
        [big, AARCH64],
        ["clang --target=arm-linux-gnueabihf", "clang --target=s390x-linux-gnu"],
    ] {
        if !has(&pair) {
            continue;
        }
        let [(from, sources), (to, targets)] = pair.map(|compiler| {
            shop.run(&format!("rm -f values.o; {compiler} -g -w -c values.c"));
            (shop.open("values.o").layouts().unwrap(), shop.constants("values.o").0)
        });
        assert_eq!(from.len(), header.records.len());
        for (from, to) in from.iter().zip(&to) {
            let name = format!("value_{}", from.name());
            assert_eq!(
                converted(from, to, &sources[&name].repeat(3)),
                targets[&name].repeat(3),
                "{name}, {pair:?}"
            );
        }
    }
}

#[test]
fn nothing_is_guessed() {
    let shop = Workshop::new();
    let layout = |body: &str| shop.layout("gcc", &format!("struct s {{ int kept; {body} }};"));
    for (from, to, refusal) in [
        ("int a;", "", "`a` is missing from"),
        ("", "int a;", "`a` is missing from"),
        ("long a;", "int a;", "`a` is narrowed: from `long int` of 64 bits to `int` of 32 bits"),
        ("unsigned a;", "int a;", "`a` is narrowed"),
        ("int a;", "unsigned long a;", "`a` may lose its sign"),
        ("double a[2];", "float a[2];", "`a` is narrowed"),
        ("int a : 5;", "int a : 4;", "`a` is narrowed"),
        ("int a;", "float a;", "`a` differs in kind"),
        ("int a[2];", "int a[3];", "`a` differs in length"),
        ("void *a;", "void *a;", "`a` is a pointer"),
        ("union { int i; } a;", "union { int i; } a;", "`a` is a union"),
        ("int a[];", "int a[];", "`a` is an array of no fixed length"),
    ] {
        let (from, to) = (layout(from), layout(to));
        fails(Conversion::new(&from, &to, &LeaveOut::default()), &[refusal]);
        let mut result = vec![9; to.size() as usize];
        let conversion = Conversion::new(&from, &to, &LeaveOut::default().member("a")).unwrap();
        conversion.convert(&vec![7; from.size() as usize], &mut result).unwrap();
        assert!(result[..4] == [7; 4] && result[4..].iter().all(|&byte| byte == 0));
    }
    let conversion = Conversion::new(&layout(""), &layout(""), &LeaveOut::default()).unwrap();
    fails(conversion.convert(&[0; 6], &mut [0; 8]), &["not a whole number"]);
    fails(conversion.convert(&[0; 8], &mut [0; 7]), &["do not fit"]);
}

#[test]
fn members_are_widened_and_reordered() {
    let shop = Workshop::new();
    let from = shop.layout("gcc", "struct s { float x; short n; unsigned char u; signed char b : 3; };");
    let to = shop.layout("gcc", "struct s { short b, u; int n; double x; };");
    let record = [&1.5_f32.to_le_bytes()[..], &(-2_i16).to_le_bytes(), &[200, 0b101]].concat();
    let expected =
        [&(-3_i16).to_le_bytes()[..], &[200, 0], &(-2_i32).to_le_bytes(), &1.5_f64.to_le_bytes()].concat();
    assert_eq!(converted(&from, &to, &record), expected);
}
