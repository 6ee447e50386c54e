//! Makes a probe that finds a notice report the length of its payload.
//!
//! The length alone usually shows that a message is a notice; see `sharing/lengths.rs`. If the program has since sent a
//! message of that length too, order decides. Every such notice was sent before every such message, so the probe has
//! found a notice exactly if one of them has not been matched yet.

use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::arguments::{Address, Code, Handle, Numbers, SUCCESS};
use crate::host::StatusStorage;
use crate::requests;
use crate::sharing::{self, Communicator, CommunicatorId, Node, PostedNotice};
use crate::sync::lock;

/// All that a probe can see of a message.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Envelope {
    comm: CommunicatorId,
    source: c_int,
    tag: c_int,
    len: usize,
}

impl Envelope {
    fn of(&PostedNotice { comm, source, tag, len, .. }: &PostedNotice) -> Self {
        Self { comm, source, tag, len }
    }
}

/// The notices that matched probes have taken and that the program has yet to receive, by their message handles.
static MATCHED: Mutex<Vec<(usize, Envelope)>> = Mutex::new(Vec::new());
static ANY_MATCHED: AtomicBool = AtomicBool::new(false);

/// Runs a probe. A nonblocking one has a `flag`, and a matched one has a `message`. `call` takes the status to use.
///
/// # Safety
/// The arguments are those of the probe, as MPI requires them.
#[inline(always)]
pub unsafe fn run(
    comm: Handle,
    flag: Option<Address>,
    message: Option<Address>,
    status: Address,
    call: impl FnOnce(Address) -> Code,
) -> Code {
    let Some(node) = Node::get() else { return call(status) };
    let mut storage = StatusStorage::default();
    let status = node.host.status_or(status, &mut storage);
    let code = call(status);
    // SAFETY: guaranteed by the caller.
    unsafe {
        let is_set = |flag: Address| flag != Address::NULL && Numbers::of::<c_int>(flag).get(0) != 0;
        if code == SUCCESS
            && status != Address::NULL
            && flag.is_none_or(is_set)
            && node.may_be_notice(status, code)
        {
            correct_if_notice(node, comm, message, status);
        }
    }
    code
}

/// # Safety
/// As for [`run`], and the probe has found a message.
#[inline(never)]
unsafe fn correct_if_notice(
    node: &Node,
    comm: Handle,
    message: Option<Address>,
    status: Address,
) -> Option<()> {
    let host = node.host;
    // SAFETY: guaranteed by the caller.
    let (comm, [source, tag], len) =
        unsafe { (Communicator::find(comm)?, host.source_and_tag(status), host.bytes_counted(status)) };
    let (envelope, sender) =
        (Envelope { comm: comm.id, source, tag, len }, node.segment(comm.index_on_node(node, source)?));
    let mut matched = lock(&MATCHED);
    let notices = sender.notices_to(node.index()).map(|(_, notice)| notice);
    let mut waiting: Vec<_> = notices.filter(|notice| Envelope::of(notice) == envelope).collect();
    let payload_len = waiting.first()?.payload_len;
    if sender.header.sent_by_program.contains(len, tag) {
        waiting.retain(|notice| !notice.may_be_spent);
        requests::for_each_receive(|destination| {
            // SAFETY: the receive is active, so its buffer is valid.
            let landed = unsafe { sharing::notice_in(node, destination) };
            waiting.retain(|notice| landed.is_none_or(|landed| landed.key != notice.key));
        });
        let probed = matched.iter().filter(|(_, other)| *other == envelope).count();
        (waiting.len() > probed).then_some(())?;
    }
    // SAFETY: guaranteed by the caller.
    unsafe {
        host.set_bytes(status, payload_len);
        matched.push((host.key(host.handles(message?).handle(0)), envelope));
    }
    ANY_MATCHED.store(true, Relaxed);
    Some(())
}

/// Must be called before a matched receive.
///
/// # Safety
/// `message` is null, or points to a handle.
#[inline(always)]
pub unsafe fn before_matched_receive(message: Address) {
    if let Some(Node { host, .. }) =
        Node::get().filter(|_| ANY_MATCHED.load(Relaxed) && message != Address::NULL)
    {
        // SAFETY: guaranteed by the caller.
        let (key, mut matched) = (host.key(unsafe { host.handles(message).handle(0) }), lock(&MATCHED));
        matched.retain(|&(other, _)| other != key);
        ANY_MATCHED.store(!matched.is_empty(), Relaxed);
    }
}
