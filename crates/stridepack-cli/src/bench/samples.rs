//! The layouts that `stridepack bench` times by default.

pub struct Sample {
    pub what: &'static str,
    pub notation: String,
    pub count: usize,
}

/// Matrix dimensions grow with `scale`, and the lengths of index lists with its square.
pub fn built_in(scale: usize) -> Vec<Sample> {
    let (mut rng, area) = (fastrand::Rng::with_seed(1), scale * scale);
    let mut chosen =
        |one_in: u32, among: usize| (0..among).filter(|_| rng.u32(..one_in) == 0).collect::<Vec<_>>();
    let (boundary, migrants) = (chosen(28, 90_000 * area), chosen(13, 20_000 * area));
    let (lengths, starts): (Vec<_>, Vec<_>) =
        (0..200 * scale).map(|row| (row + 1, row * 200 * scale)).unzip();
    let migrant = "resized(0, 352, struct([3, 3, 1], [0, 32, 216], [float64, float64, uint32]))";
    let (cube, [matrix, fft]) = (128 * scale.min(4) + 2, [1000, 512].map(|side| side * scale.min(8)));
    let layouts = [
        ("x face of a 3-D grid", format!("float64[{cube}, {cube}, {cube}][1:-1, 1:-1, 1]"), 1),
        ("y face of a 3-D grid", format!("float64[{cube}, {cube}, {cube}][1:-1, 1, 1:-1]"), 1),
        ("halo three cells wide", format!("float32[{}, {}, 70][3:-3, :, 3:6]", 66 * scale, 35 * scale), 1),
        ("grid without its ghosts", "float64[258, 258, 258][1:-1, 1:-1, 1:-1]".into(), 1),
        ("matrix transpose", format!("resized(0, 4, vector({matrix}, 1, {matrix}, float32))"), matrix),
        ("FFT columns", format!("resized(0, 16, vector({fft}, 1, {fft}, complex128))"), fft),
        (
            "block-cyclic share",
            format!(
                "darray(6, 0, [{}, {}], [cyclic, cyclic], [8, 8], [2, 3], c, float64)",
                512 * scale,
                384 * scale
            ),
            1,
        ),
        ("lower triangle", format!("indexed({lengths:?}, {starts:?}, float64)"), 1),
        ("mesh boundary points", format!("indexed_block(1, {boundary:?}, float32[3])"), 1),
        ("fields of some particles", format!("indexed_block(1, {migrants:?}, {migrant})"), 1),
        ("padded records", "struct([1, 1, 1], [0, 8, 16], [int32, float64, char])".into(), 8000 * area),
        ("one channel of RGB", format!("uint8[{}, {}, 3][..., 0]", 240 * scale, 320 * scale), 1),
        ("xyz to three arrays", format!("resized(0, 4, vector({}, 1, 3, float32))", 12000 * area), 3),
        ("real parts", format!("vector({}, 1, 2, float64)", 8192 * area), 1),
        ("tiny column", "vector(16, 1, 18, float64)".into(), 1),
    ];
    layouts.into_iter().map(|(what, notation, count)| Sample { what, notation, count }).collect()
}
