//! Every wait, test and status query: finds which requests a call has finished, and unpacks them.

use std::ffi::c_int;

use smallvec::SmallVec;

use super::Taken;
use crate::arguments::{Address, Code, Numbers, SUCCESS, address_of};
use crate::host::StatusRoom;

/// Where a call says what has finished. A wait has no flag.
#[derive(Clone, Copy)]
pub enum Outcome {
    One { flag: Option<Address> },
    Any { index: Address, flag: Option<Address> },
    All { flag: Option<Address> },
    Some { count: Address, indices: Address },
}

/// `call` takes the statuses to use.
pub fn complete(
    requests: Address,
    count: c_int,
    statuses: Address,
    outcome: Outcome,
    call: &dyn Fn(Address) -> Code,
) -> Code {
    let Some(mut taken) = Taken::from(requests, count) else { return call(statuses) };
    let (host, many) = (taken.host, matches!(outcome, Outcome::All { .. } | Outcome::Some { .. }));
    let mut room = SmallVec::<[StatusRoom; 8]>::new();
    let statuses = if host.is_ignored(statuses) {
        room.resize(if many { count as usize } else { 1 }, StatusRoom::default());
        address_of(&mut room[..])
    } else {
        statuses
    };
    let code = call(statuses);

    // After any other error the call's results mean nothing. A request that it freed is dropped with `taken`.
    let errors_in_statuses = many && code != SUCCESS && host.class_of(code) == host.abi.err_in_status;
    if !errors_in_statuses && !host.has_delivered(code) {
        return code;
    }
    let int = |pointer: Address, i: usize| Numbers::of::<c_int>(pointer).get(i);
    let is_set = |flag: Option<Address>| flag.is_none_or(|flag| int(flag, 0) != 0);
    let mut finish = |position: i64, status: usize| {
        let status = host.status_at(statuses, status);
        if let Ok(found) = taken.entries.binary_search_by_key(&position, |&(position, _)| position as i64)
            && let code = if errors_in_statuses { host.error_in(status) } else { code }
            && host.has_delivered(code)
        {
            let entry = &mut taken.entries[found].1;
            *entry = entry.take().and_then(|pending| pending.finish(host, status, code));
        }
    };
    match outcome {
        Outcome::One { flag } if is_set(flag) => finish(0, 0),
        Outcome::Any { index, flag } if is_set(flag) => finish(int(index, 0), 0),
        Outcome::All { flag } if errors_in_statuses || is_set(flag) => {
            (0..count as usize).for_each(|i| finish(i as i64, i))
        }
        Outcome::Some { count, indices } => {
            (0..int(count, 0).max(0) as usize).for_each(|i| finish(int(indices, i), i))
        }
        Outcome::One { .. } | Outcome::Any { .. } | Outcome::All { .. } => {}
    }
    code
}
