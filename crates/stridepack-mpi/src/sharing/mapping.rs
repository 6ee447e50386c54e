//! Maps a segment for each rank of the node into all of them.
//!
//! The memory is a shared window of the host's where that is cheap, and otherwise an anonymous file for each rank, which
//! the others open through `/proc`. Neither has a name once it is mapped, so a crash leaves nothing behind, and only the
//! job's own user can open either.

use std::ffi::c_int;
use std::fs::{self, File, Permissions};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use memmap2::MmapRaw;

use super::node::Group;
use super::segment::{HEADER_BYTES, Segment};
use crate::arguments::{Address, Handle, SUCCESS};

/// The largest page size. A window's parts may start anywhere, so each gets this much room to be aligned in.
const PAGE: usize = 64 << 10;

/// What keeps the segments mapped.
pub enum Mapping {
    Window(Handle),
    Files(#[expect(dead_code, reason = "they are only held")] Vec<MmapRaw>),
}

/// Gives each rank of `node` a segment with `capacity` bytes for buffers. All of them call this, and all get `None` if
/// any of them fails.
pub fn map_segments(node: &Group, capacity: usize) -> Option<(Mapping, Vec<Segment>)> {
    let len = HEADER_BYTES + capacity;
    let total = (len + PAGE) as u64 * node.size as u64;
    // Passing the limit on a file's size raises a signal, and a host may hang if only some ranks fail to map a window.
    let window_serves = node.host.has_cheap_windows
        && [libc::RLIMIT_FSIZE, libc::RLIMIT_AS]
            .into_iter()
            .all(|resource| limit(resource as c_int) == libc::RLIM_INFINITY)
        && free_in_dev_shm() / 2 >= total;
    let from_window = node.all_agree(window_serves).then(|| window(node, len)).flatten();
    let (mapping, starts) = from_window.or_else(|| files(node, len))?;
    // SAFETY: each start is aligned, and the caller keeps the mapping for as long as it uses the segments.
    let segments: Vec<_> = starts.iter().map(|&start| unsafe { Segment::at(start, capacity) }).collect();
    let is_ready = segments[node.rank].populate(0..HEADER_BYTES);
    if is_ready {
        // SAFETY: no other rank looks at our header before the agreement below. MPI does not promise a zeroed window.
        unsafe { starts[node.rank].0.write_bytes(0, HEADER_BYTES) };
    }
    for start in starts {
        // SAFETY: this only keeps the node's segments out of each rank's core dump.
        unsafe { libc::madvise(start.0.cast(), len, libc::MADV_DONTDUMP) };
    }
    if !node.all_agree(is_ready) {
        mapping.unmap(node);
        return None;
    }
    Some((mapping, segments))
}

impl Mapping {
    /// All the ranks of `node` call this.
    pub fn unmap(self, node: &Group) {
        if let Self::Window(mut window) = self {
            (node.mpi.window_free)(&mut window);
        }
    }
}

fn window(node: &Group, len: usize) -> Option<(Mapping, Vec<Address>)> {
    let (mut window, mut own, info) = (Handle::default(), Address::NULL, node.host.abi.info_null.handle()?);
    let code = (node.mpi.window_allocate)((len + PAGE) as i64, 1, info, node.comm, &mut own, &mut window);
    let start_of = |rank| {
        let mut start = Address::NULL;
        (node.mpi.window_query)(window, rank as c_int, &mut 0, &mut 0, &mut start);
        // Every rank maps whole pages, so they all skip the same bytes.
        start.offset(start.0.align_offset(page_size()) as i64)
    };
    node.all_agree(code == SUCCESS).then(|| (Mapping::Window(window), (0..node.size).map(start_of).collect()))
}

fn files(node: &Group, len: usize) -> Option<(Mapping, Vec<Address>)> {
    let own = anonymous_file(len);
    let describe = |file: &File| {
        let metadata = file.metadata().ok()?;
        Some([std::process::id().into(), file.as_raw_fd() as u64, metadata.dev(), metadata.ino()])
    };
    let map = |[process, descriptor, device, inode]: [u64; 4]| {
        let path = format!("/proc/{process}/fd/{descriptor}");
        // A rank in another container has another numbering of processes, so this path may lead to some other file.
        fs::metadata(&path).ok().filter(|found| (found.dev(), found.ino()) == (device, inode))?;
        MmapRaw::map_raw(&File::options().read(true).write(true).open(path).ok()?).ok()
    };
    let described = node.gather(own.as_ref().and_then(describe).unwrap_or_default()).ok()?;
    let maps: Option<Vec<_>> = described.into_iter().map(map).collect();
    // The agreement also keeps our file open until every rank has mapped it.
    let maps = node.all_agree(maps.is_some()).then_some(maps)??;
    let starts = maps.iter().map(|map| Address(map.as_mut_ptr())).collect();
    Some((Mapping::Files(maps), starts))
}

fn anonymous_file(len: usize) -> Option<File> {
    // SAFETY: the name is a C string, and a descriptor that is not negative is new and ours.
    let file = unsafe {
        let descriptor = libc::memfd_create(c"stridepack".as_ptr(), libc::MFD_CLOEXEC);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?
    };
    file.set_permissions(Permissions::from_mode(0o600)).ok()?;
    (limit(libc::RLIMIT_FSIZE as c_int) >= len as u64 && file.set_len(len as u64).is_ok()).then_some(file)
}

fn limit(resource: c_int) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: it writes the one value that it is given.
    unsafe { libc::getrlimit(resource as _, &mut limit) };
    limit.rlim_cur
}

/// The free bytes where hosts keep their windows. A container often has only 64 MiB there.
fn free_in_dev_shm() -> u64 {
    let mut space = MaybeUninit::<libc::statvfs>::uninit();
    // SAFETY: the path is a C string, and the result is read only once it is written.
    let space = unsafe {
        (libc::statvfs(c"/dev/shm".as_ptr(), space.as_mut_ptr()) == 0).then(|| space.assume_init())
    };
    space.map_or(0, |space| space.f_bavail.saturating_mul(space.f_frsize))
}

fn page_size() -> usize {
    // SAFETY: this only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}
