//! Calls that are never converted, but that the report and the profile count: reductions and one-sided calls.

use crate::arguments::{Buffer, Code, Handle, SUCCESS};
use crate::buffers::Items;
use crate::host::{Host, Scope, gate};
use crate::profile::{Reason, Role};
use crate::settings::SETTINGS;
use crate::types;

/// Whether a call on these types has nothing to be counted.
#[inline(always)]
pub fn passes<const N: usize>(datatypes: [Handle; N]) -> bool {
    !SETTINGS.counts_calls || datatypes.into_iter().all(gate::passes)
}

/// Counts a call that has ended with `code`. It has no error handler of ours to hear of a bad type, so its types are
/// read only once the host has accepted them. A nonblocking call cannot have let another thread free them by then.
pub fn after(code: Code, role: Role, buffers: &[Buffer]) -> Code {
    if code == SUCCESS {
        buffers.iter().for_each(|&buffer| _ = count(buffer, role, Scope::Accepted));
    }
    code
}

/// Counts a blocking call on a communicator, and makes it.
pub fn before(role: Role, buffer: Buffer, comm: Handle, call: impl FnOnce() -> Code) -> Code {
    count(buffer, role, Scope::Communicator(comm)).map_or_else(|code| code, |()| call())
}

fn count(buffer: Buffer, role: Role, scope: Scope) -> Result<(), Code> {
    let has_type =
        |host: &&Host| buffer.count > 0 && host.key(buffer.datatype) != 0 && !passes([buffer.datatype]);
    let Some(host) = Host::get().filter(has_type) else { return Ok(()) };
    if !matches!(scope, Scope::Communicator(comm) if host.is_null_comm(comm))
        && let Some((layout, _)) = types::read(host, buffer.datatype, scope, false)?
    {
        Items::new(layout, buffer, role).note_passed(Reason::NeverConverted);
    }
    Ok(())
}
