//! Hands an open file from one rank of a node to the others.
//!
//! It goes by Unix sockets, since ranks in separate containers cannot open one another's files through `/proc`.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};

use crate::group::Group;

const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(1));

/// The namespace in which a rank binds its socket.
#[derive(Clone, Copy, PartialEq)]
enum Namespace {
    /// Linux's abstract namespace. The ranks must share a network namespace.
    Abstract,
    /// A path in `/dev/shm`. The ranks must share that folder, as MPI's own shared memory requires. A socket takes no
    /// space there.
    Files,
}

/// Sends rank 0's `file` to every rank of the group. It is collective, and all ranks get `None` if any of them fails.
pub fn broadcast(group: &Group, file: Option<&File>) -> Option<File> {
    [Namespace::Abstract, Namespace::Files].into_iter().find_map(|namespace| {
        let received = namespace.pass(group, file);
        group.all_agree(received.is_some()).then_some(received)?
    })
}

impl Namespace {
    fn path(number: u64) -> String {
        format!("/dev/shm/stridepack-{number:016x}")
    }

    fn address(self, number: u64) -> Option<SocketAddrUnix> {
        match self {
            Self::Abstract => SocketAddrUnix::new_abstract_name(Self::path(number).as_bytes()).ok(),
            Self::Files => SocketAddrUnix::new(Self::path(number)).ok(),
        }
    }

    fn pass(self, group: &Group, file: Option<&File>) -> Option<File> {
        let number = RandomState::new().hash_one(group.rank);
        let bound =
            socket().zip(self.address(number)).filter(|(socket, address)| net::bind(socket, address).is_ok());
        let [device, inode] = file.and_then(identity).unwrap_or_default();
        let members = group.gather([bound.as_ref().map_or(0, |_| number), device, inode]).unwrap_or_default();
        for &[number, ..] in members.iter().filter(|&&[number, ..]| number != 0) {
            file.zip(self.address(number)).and_then(|(file, address)| send(file, &address));
        }
        // A barrier: after it rank 0 has done all its sends, so a nonblocking receive is enough.
        group.all_agree(true);
        let (socket, _) = bound?;
        if self == Self::Files {
            let _ = std::fs::remove_file(Self::path(number));
        }
        // Any process can send to the socket, so check the file against the device and inode that rank 0 sent through
        // MPI.
        let [_, expected @ ..] = *members.first()?;
        receive(&socket).filter(|file| identity(file) == Some(expected))
    }
}

fn identity(file: &File) -> Option<[u64; 2]> {
    file.metadata().ok().map(|metadata| [metadata.dev(), metadata.ino()])
}

fn socket() -> Option<OwnedFd> {
    net::socket_with(
        AddressFamily::UNIX,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
        None,
    )
    .ok()
}

/// Sends from a new socket each time: a datagram counts against its sender's buffer until it is received, so one socket
/// could fill up.
fn send(file: &File, to: &SocketAddrUnix) -> Option<usize> {
    let (files, mut space) = ([file.as_fd()], [MaybeUninit::uninit(); CONTROL_BYTES]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    net::sendmsg_addr(socket()?, to, &[IoSlice::new(&[0])], &mut control, SendFlags::empty()).ok()
}

fn receive(socket: &OwnedFd) -> Option<File> {
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC).ok()?;
    let Some(RecvAncillaryMessage::ScmRights(mut files)) = control.drain().next() else { return None };
    files.next().map(File::from)
}
