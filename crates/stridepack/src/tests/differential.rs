//! Every back end against the reference: between guard pages, at odd alignments, with noise in the gaps.

use std::ops::Range;
use std::sync::OnceLock;

use fastrand::Rng;

use super::guarded::{Fit, Guarded};
use super::random_types::{case, seeds};
use super::type_map::{elements, overlaps};
use crate::machine::{CodeStyle, Machine, Settings};
use crate::{Backend, Committed, Datatype, Error, Isa, Options, Source, Target, Tuning};

/// This machine's table with thresholds so low that small types take the paths of large ones, and with the masked
/// stores that it does not usually make.
fn contrary_machine() -> &'static Machine {
    static TABLE: OnceLock<Machine> = OnceLock::new();
    TABLE.get_or_init(|| {
        let usual = Settings::new(Options::default()).machine.clone();
        Machine {
            family: "contrary",
            avx2_mask_unit: usual.avx2_mask_unit.xor(Some(4)),
            avx512_mask_unit: None,
            memcpy_from: 1000,
            plain_memcpy_from: 1000,
            spilled_from: 0,
            streamed_from: 1000,
            least_prefetched_rows: 0,
            least_streamed_cast_run: 100,
            least_multi_stream: 300,
            least_permuted: 600,
            least_permuted_for_vectors: 200,
            least_interleaved: 0,
            interleaving_turn: 100,
            block_in_place: 300,
            least_run_in_place: 40,
            least_prefetched_table: 100,
            least_streamed_run: 200,
            least_call_by_pattern: 0,
            generate_after: 0,
            thread_share: 40_000,
            exact_counts: 1,
            least_count_piece: 8,
            ..usual
        }
    })
}

/// Each back end on each instruction set that the CPU has, with its own table and with the contrary one.
pub fn all_settings(seed: u64) -> Vec<Settings> {
    let mut rng = Rng::with_seed(seed);
    let mut all = vec![Settings::new(Options { backend: Backend::Reference, ..Options::default() })];
    for (backend, isa) in
        [Backend::Kernels, Backend::Jit].into_iter().flat_map(|backend| ISAS.map(|isa| (backend, isa)))
    {
        let mut settings = Settings::new(Options { backend, isa, ..Options::default() });
        settings.style = if rng.bool() { CodeStyle::Usual } else { rng.choice(CodeStyle::ALL).unwrap() };
        if settings.isa == isa {
            all.extend([settings, Settings { machine: contrary_machine(), threads: 3, ..settings }]);
        }
    }
    all
}

pub const ISAS: [Isa; 3] = [Isa::Baseline, Isa::Avx2, Isa::Avx512];

/// Some items in guarded memory, with the right answers.
pub struct Bench {
    pub datatype: Datatype,
    pub count: usize,
    pub elements: Vec<Range<i64>>,
    pub memory: Guarded,
    pub target: Guarded,
    pub packed: Guarded,
    /// What `memory` packs to.
    pub stream: Vec<u8>,
    /// `target` as it starts, and with `stream` unpacked into it.
    pub untouched: Vec<u8>,
    pub unpacked: Vec<u8>,
    pub rng: Rng,
}

impl Bench {
    pub fn new(datatype: Datatype, count: usize, seed: u64) -> Option<Self> {
        let (elements, mut rng) = (elements(&datatype, count), Rng::with_seed(seed));
        let size = (datatype.size() * count as u64) as i64;
        elements.first()?;
        let mut guarded = |runs: &[Range<i64>]| {
            let fit = [Fit::Start(0), Fit::End, Fit::End, Fit::Start(rng.i64(1..4096))][rng.usize(..4)];
            Guarded::new(runs.iter().cloned(), fit, &mut rng)
        };
        let (memory, mut target) = (guarded(&elements).read_only(), guarded(&elements));
        let packed = guarded(std::slice::from_ref(&(0..size)));
        let stream =
            elements.iter().map(|element| memory.bytes(element.clone())).collect::<Vec<_>>().concat();
        let untouched = target.snapshot();
        elements.iter().for_each(|element| {
            target.bytes_mut(element.clone()).copy_from_slice(memory.bytes(element.clone()))
        });
        let unpacked = target.snapshot();
        Some(Self { datatype, count, elements, memory, target, packed, stream, untouched, unpacked, rng })
    }

    pub fn source(&self) -> Source<'static> {
        // SAFETY: the pages of the type map are open, and the bench outlives every call.
        unsafe { Source::from_raw(self.memory.origin()) }
    }

    /// What has been written through `sink`.
    pub fn written(&self) -> Source<'static> {
        // SAFETY: as above.
        unsafe { Source::from_raw(self.target.origin()) }
    }

    pub fn sink(&self) -> Target<'static> {
        // SAFETY: as above, and nothing else borrows the target during a call.
        unsafe { Target::from_raw(self.target.origin()) }
    }

    /// The stream cut at a few random places, in random order.
    pub fn pieces(&mut self) -> Vec<Range<usize>> {
        let size = self.stream.len();
        let mut cuts: Vec<_> =
            (0..self.rng.u8(1..7)).map(|_| self.rng.usize(..size)).chain([0, size]).collect();
        cuts.sort_unstable();
        let mut pieces: Vec<_> = cuts.windows(2).map(|pair| pair[0]..pair[1]).collect();
        self.rng.shuffle(&mut pieces);
        pieces
    }

    pub fn check(&mut self, settings: Settings) {
        let (committed, count, size) =
            (Committed::new(&self.datatype, settings, false), self.count, self.stream.len());
        let case = format!("{count} of {} with {settings:?}", self.datatype);
        let whole = 0..size as i64;

        self.rng.fill(self.packed.bytes_mut(whole.clone()));
        let around = self.packed.snapshot();
        assert_eq!(committed.pack(count, self.source(), self.packed.bytes_mut(whole.clone())), Ok(size));
        assert!(self.packed.bytes(whole.clone()) == self.stream, "pack of {case}");
        let after = self.packed.snapshot();
        self.packed.restore(&around);
        for piece in self.pieces() {
            let source = self.source();
            committed
                .pack_range(
                    count,
                    source,
                    piece.start,
                    self.packed.bytes_mut(piece.start as i64..piece.end as i64),
                )
                .unwrap();
        }
        assert!(self.packed.snapshot() == after, "pack_range of {case}");
        self.packed.restore(&around);
        self.packed.bytes_mut(whole.clone()).copy_from_slice(&self.stream);
        assert!(self.packed.snapshot() == after, "the bytes around the stream of {case}");

        self.target.restore(&self.untouched);
        let result = committed.unpack(count, self.packed.bytes(whole), self.sink());
        if overlaps(&self.elements) {
            assert_eq!(result, Err(Error::Overlap { count }), "{case}");
            return assert!(self.target.snapshot() == self.untouched, "refused unpack of {case}");
        }
        assert!(result == Ok(size) && self.target.snapshot() == self.unpacked, "unpack of {case}");
        self.target.restore(&self.untouched);
        for piece in self.pieces() {
            committed.unpack_range(count, piece.start, &self.stream[piece], self.sink()).unwrap();
        }
        assert!(self.target.snapshot() == self.unpacked, "unpack_range of {case}");

        self.target.restore(&self.untouched);
        let (mut reader, mut writer) = (
            committed.packer(count, self.source()).unwrap(),
            committed.unpacker(count, self.sink()).unwrap(),
        );
        let mut fragment = vec![0_u8; self.rng.usize(1..2000) + size / 50];
        // Fragments of many lengths end at every kind of place in the plan, where the next must carry on.
        let is_steady = self.rng.bool();
        for piece in self.pieces() {
            reader.seek(piece.start).and(writer.seek(piece.start)).unwrap();
            while reader.position() < piece.end {
                let most = fragment.len().min(size / 3 + 1);
                let room = if is_steady { fragment.len() } else { self.rng.usize(1..=most) };
                let len = reader.pack(&mut fragment[..room]);
                assert!(fragment[..len] == self.stream[reader.position() - len..][..len], "packer of {case}");
                assert_eq!(writer.unpack(&fragment[..len]), len);
            }
        }
        drop(writer);
        assert!(self.target.snapshot() == self.unpacked, "cursors of {case}");
    }
}

fn check_everywhere(datatype: Datatype, count: usize, seed: u64) {
    if let Some(mut bench) = Bench::new(datatype, count, seed) {
        all_settings(seed).into_iter().for_each(|settings| bench.check(settings));
    }
}

#[test]
fn random_types_move_as_the_reference_does() {
    for seed in seeds(3000) {
        let (datatype, count) = case(seed);
        check_everywhere(datatype, count, seed);
    }
}

#[test]
fn every_block_length_moves_as_the_reference_does() {
    for len in 1..=600 {
        let datatype = format!("hvector({}, {len}, {}, byte)", 5 + 700 / len, len + 1 + len % 13);
        check_everywhere(datatype.parse().unwrap(), 1 + len % 2, len as u64);
    }
}

#[test]
fn every_narrow_stride_moves_as_the_reference_does() {
    for (name, size) in [("uint8", 1), ("int16", 2), ("float32", 4), ("float64", 8), ("complex128", 16)] {
        for stride in 2..=8 {
            check_everywhere(format!("vector(333, 1, {stride}, {name})").parse().unwrap(), 1, stride);
            check_everywhere(format!("resized(0, {}, {name})", stride * size).parse().unwrap(), 203, stride);
            let fields = format!("resized(0, {size}, vector(150, 1, {stride}, {name}))");
            check_everywhere(fields.parse().unwrap(), stride as usize, stride);
        }
    }
}

/// With few blocks, the passes of generated code are short enough to be scheduled together.
#[test]
fn short_ragged_lists_move_as_the_reference_does() {
    for seed in seeds(60) {
        let (mut rng, mut end) = (Rng::with_seed(seed), 0);
        let (shortest, longest, blocks) = (rng.i64(1..6), rng.i64(6..60), rng.usize(17..60));
        let block = |_| {
            let (length, start) = (rng.i64(shortest..=longest), end + rng.i64(1..30));
            end = start + length;
            (length, start)
        };
        let (lengths, starts): (Vec<_>, Vec<_>) = (0..blocks).map(block).unzip();
        check_everywhere(Datatype::indexed(lengths, starts, crate::Predefined::Uint8).unwrap(), 1, seed);
    }
}

#[test]
fn one_transposing_type_serves_many_counts() {
    let datatype: Datatype = "resized(0, 4, vector(50, 1, 70, uint32))".parse().unwrap();
    let matrix: Vec<u32> = (0..50 * 70).collect();
    for settings in all_settings(0) {
        let committed = Committed::new(&datatype, settings, false);
        for count in (1..=70).rev() {
            let mut packed = vec![0_u32; 50 * count];
            committed.pack(count, &matrix, &mut packed).unwrap();
            assert!(
                packed.iter().zip(0..).all(|(&value, i)| value == i % 50 * 70 + i / 50),
                "{count} with {settings:?}"
            );
        }
    }
}

#[test]
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
fn neon_takes_narrow_strides() {
    for notation in ["uint8[999, 3][:, 0]", "float64[999, 2][:, 1]", "resized(0, 8, int16)"] {
        let explained =
            Datatype::parse(notation).unwrap().commit_with(Options::default()).explain(100).unwrap();
        assert!(explained.contains("narrow stride"), "{notation}: {explained}");
    }
}

/// Packs and unpacks often enough for any trial to end, checks every call, and gives the explanation of each direction.
fn kernels_after_many_calls(notation: &str, count: usize, settings: Settings) -> [String; 2] {
    let mut bench = Bench::new(notation.parse().unwrap(), count, 0).unwrap();
    let committed = Committed::new(&bench.datatype, settings, false);
    for call in 0..500 {
        assert!(committed.pack_to_vec(count, bench.source()).unwrap() == bench.stream, "{notation}: {call}");
        bench.target.restore(&bench.untouched);
        committed.unpack(count, &bench.stream, bench.sink()).unwrap();
        assert!(bench.target.snapshot() == bench.unpacked, "{notation}: {call}");
    }
    [committed.explain(count).unwrap(), committed.explain_unpack(count).unwrap()]
}

fn tuned_by(tuning: Tuning) -> Settings {
    Settings::new(Options { tuning, ..Options::default() })
}

/// A transpose, whose rivals are tilings, and where code is generated, a loop whose rivals are styles.
const TYPES_WITH_RIVALS: &[&str] = &[
    "contiguous(120, resized(0, 8, vector(100, 1, 120, float64)))",
    #[cfg(all(target_arch = "x86_64", unix))]
    "float32[150, 160][:, ::3]",
];

#[test]
fn a_trial_of_several_kernels_runs_and_every_call_in_it_is_right() {
    for explained in
        TYPES_WITH_RIVALS.iter().flat_map(|it| kernels_after_many_calls(it, 1, tuned_by(Tuning::Measure)))
    {
        let timed = explained.split_once("chosen by timing ").and_then(|(_, rest)| rest.split(' ').next());
        assert!(timed.is_some_and(|kernels| kernels.parse::<usize>().unwrap() >= 3), "{explained}");
    }
}

#[test]
fn a_loop_in_several_streams_is_timed_against_one_stream() {
    let settings = Settings { machine: contrary_machine(), ..tuned_by(Tuning::Measure) };
    // The second is a loop whose count each call gives. Without generated code, its rival is an executor.
    for (notation, count) in [("vector(9001, 3, 5, float64)", 1), ("resized(0, 40, float64[3])", 9001)] {
        for backend in [Backend::Auto, Backend::Kernels] {
            let settings = Settings { backend, ..settings };
            let unused = Committed::new(&notation.parse().unwrap(), settings, false);
            let estimated = [unused.explain(count).unwrap(), unused.explain_unpack(count).unwrap()];
            assert!(estimated.iter().all(|text| text.contains("multi-stream")), "{estimated:?}");
            let measured = kernels_after_many_calls(notation, count, settings);
            assert!(measured.iter().all(|text| text.contains("chosen by timing")), "{measured:?}");
        }
    }
}

#[test]
fn an_estimate_times_nothing_and_always_comes_to_the_same_kernels() {
    for notation in TYPES_WITH_RIVALS {
        let explained = kernels_after_many_calls(notation, 1, tuned_by(Tuning::Estimate));
        assert!(
            explained.iter().all(|text| !text.contains("timing") && !text.contains("once hot")),
            "{explained:?}"
        );
        assert_eq!(explained, kernels_after_many_calls(notation, 1, tuned_by(Tuning::Estimate)));
    }
}
