//! A `.npy` header is refused or survives being written, and what is selected from its array lies within that array.
//! The input is the format's version, and then the header's text, a selection and a `--dtype`, with NULs between.
#![no_main]

use std::fs::File;
use std::path::Path;
use std::sync::LazyLock;

use clap::Parser;
use stridepack::Options;
use stridepack::internal::is_selection;
use stridepack_cli::caster::Caster;
use stridepack_cli::dtype::{Dtype, parse_number};
use stridepack_cli::items::{Items, Placement};
use stridepack_cli::npy::{self, Header};
use stridepack_fuzz::saved;

#[derive(Parser)]
struct Defaults {
    #[command(flatten)]
    placement: Placement,
}

static DEFAULTS: LazyLock<Defaults> = LazyLock::new(|| Defaults::parse_from(["pack"]));

fn read(path: &Path) -> Option<Header> {
    let file = File::open(path).unwrap();
    Header::read(&file, npy::header_len(&file)?).ok()
}

fn check_written(header: &Header) {
    let bytes = header.to_bytes();
    if bytes.len() as u64 <= npy::MAX_HEADER_LEN {
        let again = read(&saved("written.npy", &bytes)).expect("we wrote it");
        assert_eq!((&again.dtype, &again.shape, again.order), (&header.dtype, &header.shape, header.order));
    }
}

fn array_bytes(Header { dtype, shape, .. }: &Header) -> u64 {
    let size = dtype.size().unwrap_or(u64::MAX);
    shape.iter().fold(size, |product, &length| product.saturating_mul(length))
}

fn check_selection(text: &str, path: &Path, header: &Header) {
    let Ok(items) = Items::new(text, "", &DEFAULTS.placement, path, || Ok(File::open(path)?)) else { return };
    let selected = items.array.expect("a selection is an array");
    assert_eq!(items.size as u64, array_bytes(&selected));
    assert!(items.size == 0 || (items.reach.start >= 0 && items.reach.end as u64 <= array_bytes(header)));
    check_written(&selected);
}

fn check_cast(text: &str, header: &Header) {
    let Ok(to) = parse_number(text) else { return };
    assert!(parse_number(to.element.name()).is_ok_and(|named| named.element == to.element));
    assert!(Dtype::of_number(to).expect("it can be saved").number().is_none_or(|coded| coded == to));
    let Some(from) = header.dtype.number().filter(|number| number.is_castable()) else { return };
    if let Some(mut caster) = Caster::new(from, to, true, Options::default()) {
        let cast = caster.cast(&vec![0x81; 3 * from.element.size()]);
        assert!(cast.ok().is_none_or(|bytes| bytes.len() == 3 * to.element.size()));
    }
}

fn check(bytes: &[u8]) -> Option<()> {
    let (&version, rest) = bytes.split_first()?;
    let mut parts = rest.split(|&byte| byte == 0);
    let text = parts.next()?;
    // With the length left to chance, few headers would be whole.
    let len = &(text.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    let path = saved("input.npy", &[b"\x93NUMPY", &[version, 0][..], len, text].concat());
    let header = read(&path)?;
    check_written(&header);
    let mut arguments = parts.map(String::from_utf8_lossy);
    // Any other argument could name a file.
    check_selection(&arguments.next().filter(|text| is_selection(text))?, &path, &header);
    check_cast(&arguments.next()?, &header);
    Some(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| check(bytes).unwrap_or_default());
