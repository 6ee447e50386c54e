//! Types that reach each way of finding an address, and each kind of tile.

use stridepack::{Backend, Committed, Datatype, Options};

/// The CPU's side of each test is then the plain reference.
pub fn commit(datatype: &Datatype) -> Committed {
    let mut options = Options::default();
    options.backend = Backend::Reference;
    datatype.commit_with(options)
}

pub fn parsed(notation: &str) -> Committed {
    commit(&Datatype::parse(notation).unwrap())
}

pub fn all() -> Vec<(Datatype, usize)> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut ascending = |len: usize, least: i64| -> Vec<i64> {
        (0..len).scan(0, |at, _| Some(std::mem::replace(at, *at + least + rng.i64(1..9)))).collect()
    };
    let (points, starts, wide) = (ascending(700, 1), ascending(300, 9), ascending(40, 2000));
    let lengths: Vec<_> = (0..300).map(|block| if block % 50 == 7 { 9 } else { 1 + block % 3 }).collect();
    let lopsided: Vec<_> = (0..40).map(|block| if block == 20 { 2000 } else { 1 + block % 2 }).collect();
    let fields: Vec<_> = (0..40).map(|field| format!("vector({}, 1, 2, int16)", 400 + field)).collect();
    let deep = (0..30).fold("int16".to_string(), |inner, level| {
        format!("struct([1, 1], [0, {}], [int16, {inner}])", 4 + level % 3 * 2)
    });
    let doubled: String = (1..16)
        .map(|level| {
            format!(
                "t{level} = struct([1, 1, 1], [0, {}, {}], [t{}, byte, t{}]);",
                2 << level,
                (2 << level) + 1,
                level - 1,
                level - 1
            )
        })
        .collect();
    let mut types = vec![
        ("contiguous(1000, float64)".to_string(), 3),
        ("float64[12, 12, 12][1:-1, 1:-1, 1]".into(), 2),
        ("float32[9, 20, 64][::-1, 1:, 16:48]".into(), 1),
        ("uint8[40, 32, 3][..., 0]".into(), 1),
        ("vector(500, 1, 3, bfloat16)".into(), 1),
        ("vector(500, 3, 4, float16)".into(), 1),
        ("hvector(100, 2, 19, complex128)".into(), 1),
        ("struct([1, 1, 1], [0, 8, 16], [int32, float64, int8])".into(), 400),
        ("struct([1, 2, 1, 1], [0, 4, 16, 24], [float16, float32, int64, bfloat16])".into(), 100),
        (format!("indexed_block(1, {points:?}, float32[3])"), 1),
        (
            format!(
                "indexed_block(1, {:?}, resized(0, 352, struct([3, 3, 1], [0, 32, 216], [float64, float64, uint32])))",
                &points[..90]
            ),
            2,
        ),
        (format!("indexed({lengths:?}, {starts:?}, float64)"), 2),
        (format!("indexed({lengths:?}, {starts:?}, resized(0, 24, vector(2, 1, 2, int32)))"), 1),
        (format!("indexed({lopsided:?}, {wide:?}, int32)"), 1),
        ("struct([1, 1], [0, 2], [vector(9000, 1, 2, int16), vector(8000, 1, 4, int16)])".into(), 1),
        (format!("struct({:?}, {wide:?}, [{}])", [1; 40], fields.join(", ")), 2),
        (format!("struct([1, 1], [0, 400], [{deep}, vector(17000, 1, 2, int16)])"), 1),
        (format!("t0 = byte; {doubled} t15"), 1),
        ("resized(0, 4, vector(1500, 1, 3, float32))".into(), 3),
        ("resized(0, 4, vector(3, 1, 1500, float32))".into(), 1500),
        ("resized(0, 4, vector(40, 1, 90, int16[2]))".into(), 33),
        ("resized(0, -8, vector(40, 1, -50, float64))".into(), 45),
        ("hvector(3, 1, 20000, hvector(37, 1, 8, vector(41, 1, 80, float32)))".into(), 2),
    ];
    let permutations = [
        "float32[5, 7, 6, 9].T",
        "float64[3, 5, 3, 4, 3, 5].T",
        "float32[30, 12, 13].transpose(0, 2, 1)",
        "int16[3, 22, 5, 26][:, ::-1].transpose(2, 3, 0, 1)",
        "uint8[132, 140].T",
        "uint8[3, 44, 52][:, :, 4:].transpose(0, 2, 1)",
        "uint8[61, 136].T",
        "int16[130, 37].T",
        "uint8[3, 1000].T",
    ];
    types.extend(permutations.map(|notation| (notation.into(), 1)));
    for (element, size) in [
        ("uint8", 1),
        ("int16", 2),
        ("uint8[3]", 3),
        ("float32", 4),
        ("float64", 8),
        ("float32[3]", 12),
        ("complex128", 16),
        ("float64[4]", 32),
    ] {
        types.push((format!("resized(0, {size}, vector(70, 1, 80, {element}))"), 67));
    }
    types.into_iter().map(|(notation, count)| (Datatype::parse(&notation).unwrap(), count)).collect()
}
