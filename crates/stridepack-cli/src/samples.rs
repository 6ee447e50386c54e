//! The layouts that `stridepack bench` times by default.

pub struct Layout {
    pub what: &'static str,
    pub notation: String,
    pub count: usize,
}

pub fn built_in() -> Vec<Layout> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut chosen =
        |one_in: u32, among: i64| (0..among).filter(|_| rng.u32(..one_in) == 0).collect::<Vec<_>>();
    let (boundary, migrants) = (chosen(28, 90_000), chosen(13, 20_000));
    let (lengths, starts): (Vec<i64>, Vec<i64>) = (0..200).map(|row| (row + 1, row * 200)).unzip();
    let migrant = "resized(0, 352, struct([3, 3, 1], [0, 32, 216], [float64, float64, uint32]))";
    let layouts = [
        ("x face of a 3-D grid", "float64[130, 130, 130][1:-1, 1:-1, 1]".into(), 1),
        ("y face of a 3-D grid", "float64[130, 130, 130][1:-1, 1, 1:-1]".into(), 1),
        ("halo three cells wide", "float32[66, 35, 70][3:-3, :, 3:6]".into(), 1),
        ("grid without its ghosts", "float64[258, 258, 258][1:-1, 1:-1, 1:-1]".into(), 1),
        ("matrix transpose", "resized(0, 4, vector(1000, 1, 1000, float32))".into(), 1000),
        ("FFT columns", "resized(0, 16, vector(512, 1, 512, complex128))".into(), 512),
        (
            "block-cyclic share",
            "darray(6, 0, [512, 384], [cyclic, cyclic], [8, 8], [2, 3], c, float64)".into(),
            1,
        ),
        ("lower triangle", format!("indexed({lengths:?}, {starts:?}, float64)"), 1),
        ("mesh boundary points", format!("indexed_block(1, {boundary:?}, float32[3])"), 1),
        ("fields of some particles", format!("indexed_block(1, {migrants:?}, {migrant})"), 1),
        ("padded records", "struct([1, 1, 1], [0, 8, 16], [int32, float64, char])".into(), 8000),
        ("one channel of RGB", "uint8[240, 320, 3][..., 0]".into(), 1),
        ("xyz to three arrays", "resized(0, 4, vector(12000, 1, 3, float32))".into(), 3),
        ("real parts", "vector(8192, 1, 2, float64)".into(), 1),
        ("tiny column", "vector(16, 1, 18, float64)".into(), 1),
    ];
    layouts.into_iter().map(|(what, notation, count)| Layout { what, notation, count }).collect()
}
