//! Records converted to other records, against the rule for one number.

use fastrand::Rng;

use super::differential::all_settings;
use super::random_types::seeds;
use crate::Error;
use crate::Predefined::*;
use crate::element::{Cast, Number};
use crate::planner::{FieldPair, RecordCast};

/// Fields in one order in the source and in another in the target, with gaps. Also gives both sizes.
fn fields(rng: &mut Rng) -> (Vec<FieldPair>, [i64; 2]) {
    let number = |rng: &mut Rng| {
        let element =
            rng.choice([Uint8, Int16, Int32, Int32, Int64, Float16, Float32, Float64, Complex64]).unwrap();
        Number { element, is_swapped: element.size() > 1 && rng.u8(..3) == 0 }
    };
    let field = |rng: &mut Rng| {
        let (from, to) = (number(rng), number(rng));
        let to = if rng.bool() { to } else { Number { is_swapped: from.size() > 1 && rng.bool(), ..from } };
        FieldPair { offsets: [0; 2], numbers: [from, to], count: rng.choice([1, 1, 1, 3, 50]).unwrap() }
    };
    let most = rng.choice([3, 8, 30]).unwrap();
    let mut fields: Vec<_> = (0..rng.usize(1..=most)).map(|_| field(rng)).collect();
    let sizes = [0, 1].map(|side| {
        if rng.bool() {
            rng.shuffle(&mut fields);
        }
        fields.iter_mut().fold(0, |end, field| {
            field.offsets[side] = end + rng.choice([0, 0, 0, 3]).unwrap();
            field.offsets[side] + (field.count * field.numbers[side].size()) as i64
        })
    });
    (fields, sizes)
}

#[test]
fn each_field_is_copied_swapped_or_cast_and_gaps_are_kept() {
    for seed in seeds(200) {
        let mut rng = Rng::with_seed(seed);
        let ((fields, sizes), count) = (fields(&mut rng), rng.usize(..40) + rng.usize(..2) * 300);
        let [mut from, mut before] = sizes.map(|size| vec![0; count * size as usize]);
        rng.fill(&mut from);
        rng.fill(&mut before);
        let (mut wanted, mut is_out_of_range) = (before.clone(), false);
        for (record, field) in (0..count).flat_map(|record| fields.iter().map(move |field| (record, field))) {
            for index in 0..field.count {
                let [read, written] = [0, 1].map(|side| {
                    let size = field.numbers[side].size();
                    let start = record * sizes[side] as usize + field.offsets[side] as usize + index * size;
                    start..start + size
                });
                is_out_of_range |= Cast { from: field.numbers[0], to: field.numbers[1] }
                    .one(&from[read], &mut wanted[written]);
            }
        }
        for settings in all_settings(seed) {
            let (cast, mut to) =
                (RecordCast::with_settings(&fields, sizes, settings).unwrap(), before.clone());
            // SAFETY: both buffers hold that many records.
            assert_eq!(unsafe { cast.run(from.as_ptr(), to.as_mut_ptr(), count) }, Ok(is_out_of_range));
            assert!(to == wanted, "{fields:?} with {settings:?}");
        }
    }
}

#[test]
fn fields_that_overlap_in_the_target_are_refused() {
    let at = |offset| FieldPair { offsets: [0, offset], numbers: [Number::native(Int32); 2], count: 1 };
    assert!(RecordCast::new(&[at(0), at(4)], [4, 8]).is_ok());
    assert!(matches!(RecordCast::new(&[at(0), at(3)], [4, 8]), Err(Error::Overlap { .. })));
    assert!(matches!(RecordCast::new(&[at(0), at(4)], [4, 7]), Err(Error::Overlap { .. })));
}
