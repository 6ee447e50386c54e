//! One level of a host's datatype, with its arguments in the engine's form.

use std::ffi::c_int;

use stridepack::{Combiner, Distribution};
use stridepack_host::abi::COMBINERS;
use stridepack_host::{Handle, Handles, Host, SUCCESS, address_of};

pub struct Envelope {
    integers: i64,
    addresses: i64,
    counts: i64,
    types: i64,
    /// `Named` also for the Fortran kinds, and `None` for a constructor that we do not know.
    pub combiner: Option<Combiner>,
}

impl Envelope {
    pub fn of(host: &Host, handle: Handle) -> Option<Self> {
        let (code, [integers, addresses, counts, types]) = host.envelope(handle)?;
        let combiner = match host.abi.combiners.iter().position(|&each| each == code) {
            Some(i) => Some(COMBINERS[i]),
            None => host.abi.f90_combiners.contains(&code).then_some(Combiner::Named),
        };
        Some(Self { integers, addresses, counts, types, combiner })
    }

    pub fn entries(&self) -> u64 {
        [self.integers, self.addresses, self.counts, self.types]
            .iter()
            .map(|&n| n as u64)
            .fold(0, u64::saturating_add)
    }
}

/// A type that `MPI_Type_get_contents` gave us, and that we must free if it is derived.
pub struct ChildType<'a> {
    host: &'a Host,
    pub handle: Handle,
}

impl Drop for ChildType<'_> {
    fn drop(&mut self) {
        self.host.release(self.handle);
    }
}

pub struct Contents<'a> {
    /// As `Datatype::from_contents` takes them.
    pub integers: Vec<i64>,
    pub parts: Vec<ChildType<'a>>,
}

impl<'a> Contents<'a> {
    pub fn of(host: &'a Host, handle: Handle, envelope: &Envelope) -> Option<Self> {
        let &Envelope { integers, addresses, counts, types, combiner } = envelope;
        let (mut narrow, mut handles) = (zeros::<c_int>(integers)?, zeros::<u64>(types)?);
        // The integers, addresses and large counts, in that order. That is the engine's order too, except for subarray
        // and darray, which are fixed below.
        let mut all = zeros::<i64>(integers + addresses + counts)?;
        let (widened, wide) = all.split_at_mut(narrow.len());
        let [i, a, t] = [address_of(&mut narrow[..]), address_of(wide), address_of(&mut handles[..])];
        // SAFETY: each list is as long as the envelope says.
        let result = unsafe {
            match &host.large {
                Some(large) => (large.type_contents)(
                    handle,
                    integers,
                    addresses,
                    counts,
                    types,
                    i,
                    a,
                    a.offset(8 * addresses),
                    t,
                ),
                None => (host.mpi.type_contents)(
                    handle,
                    integers as c_int,
                    addresses as c_int,
                    types as c_int,
                    i,
                    a,
                    t,
                ),
            }
        };
        if result != SUCCESS {
            return None;
        }
        // SAFETY: the list has a word for each handle.
        let given = host.handles(unsafe { Handles::new(t, types.try_into().ok()?) });
        let parts = given.iter().map(|handle| ChildType { host, handle: Handle(handle as usize) }).collect();
        widened.iter_mut().zip(&narrow).for_each(|(to, &from)| *to = from.into());
        match combiner? {
            Combiner::Subarray => translate_array(host, &mut all, 1, counts as usize)?,
            Combiner::Darray => {
                translate_array(host, &mut all, 3, counts as usize)?;
                translate_distributions(host, &mut all)?;
            }
            _ => {}
        }
        Some(Self { integers: all, parts })
    }
}

fn zeros<T: Clone + Default>(len: i64) -> Option<Vec<T>> {
    let (mut list, len) = (Vec::new(), usize::try_from(len).ok()?);
    list.try_reserve_exact(len).ok()?;
    list.resize(len, T::default());
    Some(list)
}

fn position(codes: &[c_int], code: i64) -> Option<i64> {
    codes.iter().position(|&each| i64::from(each) == code).map(|i| i as i64)
}

/// Puts a subarray's or darray's arguments in the engine's form. Its sizes, if given as large counts, move to follow
/// the first `head` arguments, and its storage order is translated.
fn translate_array(host: &Host, arguments: &mut [i64], head: usize, large_counts: usize) -> Option<()> {
    arguments.get_mut(head..).filter(|rest| rest.len() >= large_counts)?.rotate_right(large_counts);
    let order = arguments.last_mut()?;
    *order = position(&host.abi.orders, *order)?;
    Some(())
}

fn translate_distributions(host: &Host, arguments: &mut [i64]) -> Option<()> {
    let dimensions = usize::try_from(arguments[2]).ok()?;
    let (kinds, dargs) = arguments.get_mut(3 + dimensions..3 + 3 * dimensions)?.split_at_mut(dimensions);
    for (kind, darg) in kinds.iter_mut().zip(dargs) {
        let undistributed = *kind == i64::from(host.abi.distributions[2]);
        if undistributed || *darg == i64::from(host.abi.default_darg) {
            *darg = Distribution::DEFAULT_ARG;
        }
        *kind = position(&host.abi.distributions, *kind)?;
    }
    Some(())
}
