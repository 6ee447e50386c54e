//! Calls that are never converted, but that the report and the profile count.

use stridepack_host::{Buffer, Code, ErrorScope, Handle, Host, SUCCESS};

use crate::buffers::TypedBuffer;
use crate::profile::{Reason, Role};
use crate::settings::SETTINGS;
use crate::state::{self, fast_path};
use crate::types;

/// Whether a call on these types can be left out of the report.
#[inline(always)]
pub fn passes<const N: usize>(datatypes: [Handle; N]) -> bool {
    !SETTINGS.counts_calls || datatypes.into_iter().all(fast_path::passes)
}

/// Counts a nonblocking call that has returned `code`.
///
/// The call has no communicator through which to report a bad type, so its types are read only after the host has
/// accepted them. The call does not block, so no other thread can yet know that it may free them.
pub fn after(code: Code, role: Role, buffers: &[Buffer]) -> Code {
    if code == SUCCESS {
        buffers.iter().for_each(|&buffer| _ = count(buffer, role, ErrorScope::Accepted));
    }
    code
}

/// Counts a blocking call on a communicator, and makes it.
pub fn before(role: Role, buffer: Buffer, comm: Handle, call: impl FnOnce() -> Code) -> Code {
    count(buffer, role, ErrorScope::Communicator(comm)).map_or_else(|code| code, |()| call())
}

fn count(buffer: Buffer, role: Role, scope: ErrorScope) -> Result<(), Code> {
    let datatype = buffer.datatype();
    let has_type = |host: &&Host| buffer.count() > 0 && host.key(datatype) != 0 && !passes([datatype]);
    if let Some(host) = state::converting().filter(has_type)
        && !matches!(scope, ErrorScope::Communicator(comm) if host.is_null_comm(comm))
    {
        let (layout, _) = types::read(host, datatype, scope, false)?;
        TypedBuffer::new(layout, buffer, role).note_passed(Reason::NeverConverted);
    }
    Ok(())
}
