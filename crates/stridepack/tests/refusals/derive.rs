use stridepack::{Pack, Unpack};

#[derive(Pack, Unpack)]
pub struct InvalidBitPatterns {
    fine: f64,
    flag: bool, //~ cannot unpack into `bool`
    letters: [char; 2], //~ cannot unpack into `char`
    count: (u8, std::num::NonZeroU32), //~ cannot unpack into `NonZero<u32>`
    inner: OnlyPacked, //~ cannot unpack into `OnlyPacked`
}

#[derive(Pack)]
pub struct OnlyPacked(bool);

#[derive(Pack)]
pub struct Pointers {
    owned: Vec<u8>, //~ `Vec<u8>` cannot be packed
    borrowed: &'static u8, //~ `&'static u8` cannot be packed
    raw: *const u8, //~ `*const u8` cannot be packed
    shared: std::cell::Cell<u8>, //~ `Cell<u8>` cannot be packed
    unset: std::mem::MaybeUninit<u8>, //~ `MaybeUninit<u8>` cannot be packed
    #[stridepack(skip)]
    skipped: String,
}

#[derive(Pack)]
pub enum Variants { A(u8), B } //~ only a struct has a datatype

#[derive(Pack)]
pub union Either { a: u8, b: u64 } //~ only a struct has a datatype

#[derive(Pack)]
pub struct Misspelt {
    #[stridepack(skipp)] //~ a field takes one of
    a: u8,
}

#[derive(Pack)]
#[stridepack(remote = std::ops::Range<u8>)]
pub struct WrongType {
    start: u64, //~ mismatched types
}

#[derive(Pack)]
#[stridepack(remote = std::time::Duration)]
pub struct Private {
    secs: u64, //~ is private
}

#[derive(Pack)]
#[stridepack(remote = Either)] //~ `..` cannot be used in union patterns
pub struct ForAUnion {
    b: u64,
}
