//! A selection such as `[1:, ::2].T` takes the same entries from an array in C order and in Fortran order, each at most
//! once. The input is the rank, a byte for each axis's length, and then the text.
#![no_main]

use stridepack::internal::select_from_array;
use stridepack::{Datatype, Options, Order, Predefined};

const MAX_RANK: u8 = 4;
const MAX_LENGTH: u8 = 9;

/// An array in which each entry holds its own position in C order.
fn numbered(shape: &[i64], order: Order) -> Vec<u8> {
    let in_c_order = |mut position: i64| {
        shape.iter().fold(0, |number, length| {
            let index = position % length;
            position /= length;
            number * length + index
        })
    };
    (0..shape.iter().product())
        .map(|position| if order == Order::C { position } else { in_c_order(position) })
        .flat_map(|number| (number as u16).to_ne_bytes())
        .collect()
}

fn pack(datatype: &Datatype, array: &[u8]) -> Vec<u8> {
    datatype.commit_with(Options::default()).pack_to_vec(1, array).expect("it lies within the array")
}

fn check(bytes: &[u8]) -> Option<()> {
    let (rank, rest) = bytes.split_first()?;
    let (lengths, text) = rest.split_at_checked((rank % (MAX_RANK + 1)).into())?;
    let shape: Vec<_> = lengths.iter().map(|length| i64::from(length % (MAX_LENGTH + 1))).collect();
    let text = str::from_utf8(text).ok()?;
    let [c, fortran] = [Order::C, Order::Fortran].map(|order| {
        select_from_array(&shape, order, Predefined::Uint16.into(), text)
            .map(|(datatype, selected)| (pack(&datatype, &numbered(&shape, order)), selected))
            .map_err(|error| error.to_string())
    });
    assert_eq!(c, fortran);
    let (packed, selected) = c.ok()?;
    let distinct: std::collections::BTreeSet<_> = packed.chunks(2).collect();
    assert_eq!([distinct.len(), packed.len() / 2], [selected.iter().product::<i64>() as usize; 2]);
    // The notation reads a selection too, but there a second list of subscripts in a row is the shape of a new array.
    let words: String = text.lines().flat_map(|line| line.split('#').take(1)).collect();
    if !shape.is_empty() && !words.replace(char::is_whitespace, "").contains("][") {
        let datatype = Datatype::parse(&format!("uint16{shape:?}{text}")).expect("the selection was read");
        assert_eq!(pack(&datatype, &numbered(&shape, Order::C)), packed);
    }
    Some(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| check(bytes).unwrap_or_default());
