//! The table of right and wrong calls that every language runs, and the rest of the rule on typed slices.

use stridepack::{Datatype, Error, Op, Predefined, Records, Source, Target};

const TABLE: &str = include_str!("../../../corpus/calls.txt");

/// An array of one of the table's elements.
trait Array {
    fn source(&self) -> Source<'_>;
    fn target(&mut self) -> Target<'_>;
    fn values(&self) -> Vec<f64>;
}

impl<T: bytemuck::Pod + Into<f64>> Array for Vec<T> {
    fn source(&self) -> Source<'_> {
        self.into()
    }

    fn target(&mut self) -> Target<'_> {
        self.into()
    }

    fn values(&self) -> Vec<f64> {
        self.iter().map(|&value| value.into()).collect()
    }
}

fn array(element: &str, len: usize, is_source: bool) -> (Box<dyn Array>, Predefined) {
    let values = (1..=len as u8).map(|value| value * u8::from(is_source));
    match element {
        "f8" => (Box::new(Vec::from_iter(values.map(f64::from))), Predefined::Float64),
        "f4" => (Box::new(Vec::from_iter(values.map(f32::from))), Predefined::Float32),
        "i4" => (Box::new(Vec::from_iter(values.map(i32::from))), Predefined::Int32),
        _ => (Box::new(Vec::from_iter(values)), Predefined::Uint8),
    }
}

#[test]
fn each_call_of_the_table_has_its_outcome() {
    let mut rows_run = 0;
    for row in TABLE.lines().filter(|row| !row.starts_with('#')) {
        let words: Vec<_> = row.split(' ').collect();
        let [call, notation, count, a, rows, columns, _, b, len, wanted, ref values @ ..] = words[..] else {
            panic!("{row}")
        };
        // A slice has one axis, a count cannot be left out, and the borrow checker refuses views that overlap.
        let (Ok(count), "1", false) = (count.parse(), rows, matches!(call, "shift" | "add")) else {
            continue;
        };
        let (columns, len) = (columns.parse().unwrap(), len.parse().unwrap());
        let (a, b) = (array(a, columns, call != "unpack"), array(b, len, call == "unpack"));
        let ((from, read), (mut to, written)) = if call == "unpack" { (b, a) } else { (a, b) };
        let datatype = Datatype::parse(notation.trim_matches('"')).unwrap().commit().unwrap();
        let [read, written] = [read, written].map(|element| Datatype::from(element).commit().unwrap());
        let outcome = match call {
            "pack" => datatype.pack(count, from.source(), to.target()),
            "unpack" => datatype.unpack(count, from.source(), to.target()),
            "copy" => read.copy(columns, from.source(), &written, len, to.target()),
            _ => read.cast(columns, from.source(), &written, len, to.target()),
        };
        let outcome = match outcome {
            Ok(_) => "ok",
            Err(Error::ElementMismatch { .. } | Error::SignatureMismatch { .. }) => "elements",
            Err(Error::BufferTooSmall { .. }) => "buffer",
            Err(other) => panic!("{row}: {other}"),
        };
        let mut values: Vec<f64> = values.iter().map(|value| value.parse().unwrap()).collect();
        values.resize(to.values().len(), 0.0);
        assert_eq!((outcome, to.values()), (wanted, values), "{row}");
        rows_run += 1;
    }
    assert!(rows_run >= 20);
}

#[test]
fn every_call_refuses_a_slice_of_other_numbers_even_after_a_right_one() -> stridepack::Result<()> {
    let (pair, chosen) = (Datatype::parse("float64[2]")?.commit()?, Records::<f64>::new()?.at([1, 0])?);
    let (right, mut wrong, mut room) = ([1.0_f64, 2.0], [[0_f32; 2]; 2], [0_f64; 2]);
    pair.pack(1, &right, &mut room)?;
    let outcomes = [
        pair.pack(1, &right, &mut wrong).err(),
        pair.pack(1, Source::new(&[1.0_f64; 3]).with_origin(4), &mut room).err(),
        pair.pack_range(1, &right, 0, &mut wrong).err(),
        pair.accumulate(Op::Sum, 1, &right, &mut wrong).err(),
        pair.pack_at(1, &right, &[0], &mut wrong).err(),
        pair.copy(1, &right, &pair, 1, &mut wrong).err(),
        pair.cast(1, &right, &pair, 1, &mut wrong).err(),
        pair.unpacker(1, &mut wrong).err(),
        pair.external32()?.pack(1, &right, &mut room).err(),
        chosen.pack(&right, &mut wrong).err(),
    ];
    assert!(outcomes.iter().all(|it| matches!(it, Some(Error::ElementMismatch { .. }))), "{outcomes:#?}");
    assert_eq!((wrong, room), ([[0.0; 2]; 2], right));
    Ok(())
}

#[test]
#[should_panic = "the target holds float32 where the type has float64"]
fn a_cursor_panics_on_a_fragment_of_other_numbers() {
    let number = Datatype::from(Predefined::Float64).commit().unwrap();
    number.packer(1, &[1.0_f64]).unwrap().pack(&mut [0_f32; 2]);
}
