//! Derived datatypes, and selections from slices of records.

use std::marker::PhantomData;

use stridepack::{Error, Grid, Neighbour, Pack, Records, Unpack, fields};

macro_rules! bytes {
    ($($value:expr),*) => { [$(&$value.to_ne_bytes()[..]),*].concat() };
}

#[derive(Pack, Unpack, Clone, Debug, Default, PartialEq)]
struct Reordered {
    kind: u8,
    weight: f64,
    #[stridepack(skip)]
    name: String,
    id: u16,
}

fn reordered(i: u8) -> Reordered {
    Reordered { kind: i, weight: f64::from(i) / 2.0, name: format!("number {i}"), id: u16::from(i) * 100 }
}

#[test]
fn fields_pack_in_source_order_and_a_skipped_one_is_left_alone() {
    let (records, values) = (Records::new().unwrap(), [reordered(1), reordered(2)]);
    let packed = records.pack_to_vec(&values).unwrap();
    assert_eq!(packed, bytes!(1u8, 0.5f64, 100u16, 2u8, 1f64, 200u16));
    let mut other = [reordered(8), reordered(9)];
    records.unpack(&packed, &mut other).unwrap();
    assert_eq!(other[1], Reordered { name: "number 9".into(), ..reordered(2) });
}

#[test]
fn each_representation_has_the_compilers_offsets_and_size() {
    #[derive(Pack, Unpack)]
    #[repr(C)]
    struct Plain(u8, u32, u16);
    #[derive(Pack, Unpack)]
    #[repr(C, packed)]
    struct Packed(u8, u32, u16);
    #[derive(Pack, Unpack)]
    #[repr(C, align(64))]
    struct Aligned(u8, u32, u16);
    #[derive(Pack, Unpack)]
    struct Nothing;

    let notation =
        |size, offsets| format!("resized(0, {size}, struct([1, 1, 1], {offsets}, [uint8, uint32, uint16]))");
    assert_eq!(Plain::datatype().unwrap().to_string(), notation(12, "[0, 4, 8]"));
    assert_eq!(Packed::datatype().unwrap().to_string(), notation(7, "[0, 1, 5]"));
    assert_eq!(Aligned::datatype().unwrap().to_string(), notation(64, "[0, 4, 8]"));
    let packed = Records::new().unwrap().pack_to_vec(&[Packed(1, 2, 3), Packed(4, 5, 6)]).unwrap();
    assert_eq!(packed, bytes!(1u8, 2u32, 3u16, 4u8, 5u32, 6u16));
    assert_eq!(Records::new().unwrap().pack_to_vec(&[Nothing, Nothing]).unwrap(), []);
}

#[test]
fn structs_arrays_tuples_and_generics_nest() {
    #[derive(Pack, Unpack)]
    struct Nested<'a, T, const N: usize>
    where
        T: Copy,
    {
        pairs: [(u8, T); N],
        inner: Reordered,
        #[stridepack(skip)]
        _borrowed: &'a str,
        marker: PhantomData<String>,
    }
    let value =
        Nested { pairs: [(1, 2i64), (3, 4)], inner: reordered(1), _borrowed: "", marker: PhantomData };
    let packed = Records::new().unwrap().pack_to_vec(&[value]).unwrap();
    assert_eq!(packed, bytes!(1u8, 2i64, 3u8, 4i64, 1u8, 0.5f64, 100u16));
}

#[test]
fn a_stand_in_describes_another_crates_struct() {
    #[derive(Pack, Unpack)]
    #[stridepack(remote = std::ops::Range<T>)]
    struct Bounds<T> {
        end: T,
        start: T,
    }
    #[derive(Pack, Unpack, Debug, PartialEq)]
    struct Spans {
        #[stridepack(with = [Bounds<u16>; 2])]
        spans: [std::ops::Range<u16>; 2],
    }
    let alone = Records::<_, Bounds<u8>>::described().unwrap();
    assert_eq!(alone.pack_to_vec(&[1..2, 3..4]).unwrap(), [2, 1, 4, 3]);
    let mut spans = [Spans { spans: [0..0, 0..0] }];
    Records::new().unwrap().unpack(&[2u16, 1, 4, 3], &mut spans).unwrap();
    assert_eq!(spans, [Spans { spans: [1..2, 3..4] }]);
    assert_eq!(fields!(std::ops::Range<u8>: end).unwrap().pack_to_vec(&[1..2, 3..4]).unwrap(), [2, 4]);
}

#[test]
fn a_macro_can_declare_a_stand_in() {
    macro_rules! stand_in {
        ($field:ident: $type:ident) => {
            #[derive(Pack)]
            #[stridepack(remote = std::ops::Range<$type>)]
            struct End {
                $field: $type,
            }
        };
    }
    stand_in!(end: u8);
    assert_eq!(Records::<_, End>::described().unwrap().pack_to_vec(&[1..2, 3..4]).unwrap(), [2, 4]);
}

#[test]
fn chosen_fields_can_be_unpacked_beside_one_that_cannot() {
    #[derive(Debug, PartialEq)]
    struct Flagged(bool, u16, u8);
    let mut values = [Flagged(true, 1, 2)];
    assert_eq!(fields!(Flagged: 2, 0).unwrap().pack_to_vec(&values).unwrap(), [2, 1]);
    fields!(Flagged: 2, 1).unwrap().unpack(&bytes!(7u8, 8u16), &mut values).unwrap();
    assert_eq!(values, [Flagged(true, 8, 7)]);
}

#[test]
fn chosen_records_are_checked_against_the_slice() {
    let (ids, mut values) = (fields!(Reordered: id).unwrap(), [0, 1, 2, 3].map(reordered));
    assert_eq!(ids.at([3, 1, 3]).unwrap().pack_to_vec(&values).unwrap(), bytes!(300u16, 100u16, 300u16));
    assert!(matches!(ids.at([4]).unwrap().pack_to_vec(&values), Err(Error::OutOfBounds { .. })));
    assert!(matches!(ids.at([1, 1]).unwrap().unpack(&[0u16; 2], &mut values), Err(Error::Overlap { .. })));
    assert!(ids.at([usize::MAX]).is_err());
    assert!(matches!(ids.unpack(&[0u16; 3], &mut values), Err(Error::BufferTooSmall { .. })));
    assert_eq!(values, [0, 1, 2, 3].map(reordered));
}

#[test]
fn columns_turn_records_into_arrays_and_back() {
    let (columns, values) = (Records::new().unwrap().columns(2).unwrap(), [reordered(1), reordered(2)]);
    let packed = columns.pack_to_vec(&values).unwrap();
    assert_eq!(packed, bytes!(1u8, 2u8, 0.5f64, 1f64, 100u16, 200u16));
    let mut other = [Reordered::default(), Reordered::default()];
    columns.unpack(&packed, &mut other).unwrap();
    assert_eq!(other, values.map(|each| Reordered { name: String::new(), ..each }));

    let mut planes = [0f32; 6];
    Records::new()
        .unwrap()
        .columns(2)
        .unwrap()
        .pack(&[[1f32, 2.0, 3.0], [4.0, 5.0, 6.0]], &mut planes)
        .unwrap();
    assert_eq!(planes, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
}

#[test]
fn the_26_neighbours_fill_every_ghost_of_a_periodic_grid() {
    let (interior, layers) = ([4, 3, 5], [2, 0, 1]);
    let (grid, cells) = (Grid::with_layers(interior, layers).unwrap(), Records::<u32>::new().unwrap());
    let count = |axes| grid.neighbours().filter(|neighbour: &Neighbour<3>| neighbour.axes() == axes).count();
    assert_eq!([grid.faces().count(), count(2), count(3)], [6, 12, 8]);

    let mut values = vec![u32::MAX; grid.cells()];
    cells.part(grid.interior()).unwrap().unpack(&(0..60).collect::<Vec<u32>>(), &mut values).unwrap();
    for neighbour in grid.neighbours() {
        let (boundary, ghosts) = (grid.boundary(neighbour), grid.ghosts(neighbour.opposite()));
        cells.part(boundary).unwrap().copy_within(&cells.part(ghosts).unwrap(), &mut values).unwrap();
    }
    let [_, rows, columns] = grid.shape();
    let wrap = |at: usize, axis: usize| (at + interior[axis] - layers[axis]) % interior[axis];
    let expected =
        |i| (wrap(i / (rows * columns), 0) * 3 + wrap(i / columns % rows, 1)) * 5 + wrap(i % columns, 2);
    assert_eq!(values, (0..grid.cells()).map(|i| expected(i) as u32).collect::<Vec<_>>());
    assert!(Grid::new([4, 1], 2).unwrap_err().to_string().contains("layers[1]"));
    assert!(Grid::new([usize::MAX / 2, 4], 1).is_err());
}

#[test]
#[cfg(all(feature = "ndarray", feature = "half", feature = "num-complex"))]
fn any_view_packs_in_the_order_of_its_iterator() {
    use ndarray::{Array, s};
    use stridepack::Strided;

    let number = |i: usize| (num_complex::Complex32::new(i as f32, 1.0), half::f16::from_f32(i as f32));
    let mut array = Array::from_shape_fn((4, 5, 6), |(k, j, i)| number(k * 30 + j * 6 + i));
    let view = array.slice(s![1..;2, ..;-1, 2..5]).permuted_axes([2, 0, 1]);
    let (strided, in_order) = (Strided::of(&view).unwrap(), view.iter().copied().collect::<Vec<_>>());
    let mut packed = vec![0u8; in_order.len() * 10];
    strided.pack(&view, &mut packed).unwrap();
    assert_eq!(packed, Records::new().unwrap().pack_to_vec(&in_order).unwrap());
    assert!(strided.pack(&array, &mut packed).unwrap_err().to_string().contains("has shape [4, 5, 6]"));

    let mut expected = Array::from_elem((4, 5, 6), number(0));
    expected.slice_mut(s![1..;2, .., 2..5]).assign(&array.slice(s![1..;2, .., 2..5]));
    array.fill(number(0));
    strided.unpack(&packed, &mut array.slice_mut(s![1..;2, ..;-1, 2..5]).permuted_axes([2, 0, 1])).unwrap();
    assert_eq!(array, expected);
}

#[test]
fn an_iterator_of_indices_that_memory_cannot_hold_is_an_error() {
    let records = Records::<u8>::new().unwrap();
    assert!(matches!(records.at(0..1 << 60), Err(stridepack::Error::LimitExceeded { .. })));
}

#[test]
#[cfg(feature = "ndarray")]
fn a_packed_slice_of_other_numbers_is_refused() {
    let mut array = ndarray::array![1.0_f64, 2.0];
    let strided = stridepack::Strided::of(&array).unwrap();
    assert!(
        strided.pack(&array, &mut [0_i64; 2]).is_err() && strided.unpack(&[0_f32; 4], &mut array).is_err()
    );
    assert_eq!(
        [strided.pack(&array, &mut [0_u8; 16]), strided.pack(&array, &mut [0.0_f64; 2])],
        [Ok(16), Ok(16)]
    );
}
