use stridepack::{Pack, Records, fields};

#[derive(Pack)]
pub struct Flagged { flag: bool, value: f64 }
pub struct Named { name: String }
pub union Either { a: u8, b: u64 }

pub fn calls(values: &mut [Flagged], packed: &[u8]) -> stridepack::Result<()> {
    fields!(Flagged: value)?.unpack(packed, values)?;
    Records::<Flagged>::new()?.unpack(packed, values)?; //~ cannot unpack into `Flagged`
    fields!(Flagged: value, flag)?.at([0])?.unpack(packed, values)?; //~ cannot unpack into `bool`
    fields!(Named: name)?; //~ `String` cannot be packed
    fields!(Either: b)?; //~ `..` cannot be used in union patterns
    Ok(())
}
