//! Any small type moves the same bytes on every back end and instruction set as on the reference.
#![no_main]

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use stridepack::{Backend, Committed, Datatype, Isa, Op, Options, Predefined, Source, Target};

const MOST_BYTES: u64 = 1 << 16;

/// Mostly small, sometimes negative, sometimes some hundreds.
fn number(input: &mut Unstructured) -> Result<i64> {
    Ok(match input.arbitrary::<u8>()? {
        small @ ..200 => i64::from(small % 40),
        negative @ ..224 => 199 - i64::from(negative),
        large => i64::from(large - 223) * i64::from(input.arbitrary::<u8>()?),
    })
}

fn datatype(input: &mut Unstructured, depth: u32) -> Result<Datatype> {
    let kind = input.int_in_range(0..=8)?;
    if kind == 0 || depth == 0 {
        return Ok((*input.choose(Predefined::ALL)?).into());
    }
    let (item, len) = (datatype(input, depth - 1)?, input.int_in_range(1..=40)?);
    let mut list = |len: usize| (0..len).map(|_| number(input)).collect::<Result<Vec<_>>>();
    let ascending = |gaps: Vec<i64>| {
        gaps.into_iter().scan(0, |at, gap| Some(std::mem::replace(at, *at + gap))).collect::<Vec<_>>()
    };
    let made = match (kind, &list(3)?[..]) {
        (1, &[count, ..]) => Datatype::contiguous(count, &item),
        (2, &[count, length, stride]) => Datatype::vector(count, length, stride, &item),
        (3, &[count, length, stride]) => Datatype::hvector(count, length, stride, &item),
        (4, &[lb, extent, _]) => Datatype::resized(lb, extent, &item),
        (5, &[length, ..]) => Datatype::indexed_block(length, ascending(list(len)?), &item),
        (6, _) => Datatype::indexed(list(len)?, ascending(list(len)?), &item),
        (7, _) => Datatype::hindexed(list(len)?, list(len)?, &item),
        (_, lengths) => {
            let offsets = ascending(list(3)?);
            Datatype::structure(lengths, offsets, [&item, &datatype(input, depth / 2)?, &item])
        }
    };
    Ok(made.unwrap_or(item))
}

/// What each operation leaves, or its error.
fn outcomes(committed: &Committed, count: usize, cut: [u16; 2]) -> Vec<stridepack::Result<Vec<u8>>> {
    let (reach, size) = (committed.reach(count).unwrap(), committed.packed_size(count).unwrap());
    // No number is a NaN, whose payload may differ.
    let noise = |len: usize, salt: usize| {
        (0..len).map(|at| (((at + salt) * 0x9e37_79b9) >> 13) as u8 & !0x10).collect::<Vec<_>>()
    };
    let (memory, stream) = (noise((reach.end - reach.start) as usize, 1), noise(size, 2));
    let source = Source::new(&memory).with_origin(-reach.start);
    let start = usize::from(cut[0]) % (size + 1);
    let part = start..start + usize::from(cut[1]) % (size - start + 1);
    let written = |write: &dyn Fn(Target) -> stridepack::Result<()>| {
        let mut target = noise(memory.len(), 3);
        write(Target::new(&mut target).with_origin(-reach.start)).map(|()| target)
    };
    let (mut piece, portable) = (vec![0; part.len()], committed.external32().unwrap());
    let mut converted = vec![0; portable.packed_size(count).unwrap()];
    vec![
        committed.pack_to_vec(count, source),
        committed.pack_range(count, source, start, &mut piece).map(|()| piece),
        portable.pack(count, source, &mut converted).map(|_| converted),
        written(&|target| committed.unpack(count, &stream, target).map(drop)),
        written(&|target| committed.unpack_range(count, start, &stream[part.clone()], target)),
        written(&|target| committed.accumulate(Op::Sum, count, &stream, target).map(drop)),
        written(&|target| committed.copy(count, source, committed, count, target).map(drop)),
    ]
}

fn check(input: &mut Unstructured) -> Result<()> {
    let (count, cut, datatype) =
        (number(input)?.unsigned_abs() as usize + 1, input.arbitrary()?, datatype(input, 4)?);
    let commit = |backend, isa| {
        let mut options = Options::default();
        (options.backend, options.isa) = (backend, isa);
        datatype.commit_with(options)
    };
    let reference = commit(Backend::Reference, Isa::Baseline);
    let (Ok(size), Ok(reach)) = (reference.packed_size(count), reference.reach(count)) else { return Ok(()) };
    if reach.end.abs_diff(reach.start).max(size as u64) <= MOST_BYTES {
        let wanted = outcomes(&reference, count, cut);
        for backend in [Backend::Kernels, Backend::Jit] {
            for isa in [Isa::Baseline, Isa::Avx2, Isa::Avx512] {
                let committed = commit(backend, isa);
                assert!(
                    committed.isa() != isa || outcomes(&committed, count, cut) == wanted,
                    "{count} of {datatype}, {backend} {isa}"
                );
            }
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| check(&mut Unstructured::new(bytes)).unwrap_or_default());
