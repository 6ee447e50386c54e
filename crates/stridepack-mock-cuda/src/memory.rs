//! Allocations, and what a kernel may do to each of their bytes.

use std::collections::BTreeMap;

pub const READABLE: u8 = 1;
pub const WRITABLE: u8 = 2;
const WRITTEN: u8 = 1;
const CACHED: u8 = 2;
const ATOMIC: u8 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Device,
    Managed,
    Pinned,
    /// Host memory that the driver does not know, on a GPU that can use it.
    Pageable,
}

/// Zeroed pages, which cost nothing until they are touched.
struct Pages(usize, usize);

impl Pages {
    fn new(len: usize, is_accessible: bool) -> Option<Self> {
        let protection = if is_accessible { libc::PROT_READ | libc::PROT_WRITE } else { libc::PROT_NONE };
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping replaces nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), len, protection, flags, -1, 0) };
        (start != libc::MAP_FAILED).then(|| Self(start.expose_provenance(), len))
    }

    fn at(&self, offset: u64) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.0 + offset as usize)
    }

    fn bytes(&mut self, offset: u64, len: usize) -> &mut [u8] {
        assert!(offset as usize + len <= self.1);
        // SAFETY: they lie in the mapping, which callers made accessible.
        unsafe { std::slice::from_raw_parts_mut(self.at(offset), len) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours.
        unsafe { libc::munmap(self.at(0).cast(), self.1) };
    }
}

pub struct Allocation {
    pub kind: Kind,
    pub device: i32,
    pub start: u64,
    pub len: u64,
    data: Pages,
    /// For memory that the CPU must not access: the inaccessible pages whose addresses the program is given.
    _hidden_range: Option<Pages>,
    /// The access flags of each byte. Once a test has permitted access to some bytes, a kernel may touch no others.
    access_flags: Option<Pages>,
}

#[derive(Default)]
pub struct Memory(BTreeMap<u64, Allocation>);

impl Memory {
    pub fn allocate(&mut self, kind: Kind, device: i32, len: usize, is_hidden: bool) -> Option<u64> {
        // An extra page keeps allocations from being adjacent.
        let data = Pages::new(len.checked_add(4096)?, true)?;
        let hidden_range = if is_hidden { Some(Pages::new(data.1, false)?) } else { None };
        let start = hidden_range.as_ref().unwrap_or(&data).0 as u64;
        self.0.insert(
            start,
            Allocation {
                kind,
                device,
                start,
                len: len as u64,
                data,
                _hidden_range: hidden_range,
                access_flags: None,
            },
        );
        Some(start)
    }

    pub fn free(&mut self, start: u64, is_pinned: bool) -> bool {
        self.0.remove(&start).is_some_and(|allocation| (allocation.kind == Kind::Pinned) == is_pinned)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn find(&mut self, address: u64) -> Option<&mut Allocation> {
        self.0
            .range_mut(..=address)
            .next_back()
            .map(|(_, found)| found)
            .filter(|found| address - found.start < found.len)
    }

    /// Where the CPU finds these bytes, or `None` if they run out of their allocation.
    pub fn for_cpu(&mut self, address: u64, len: usize) -> Option<*mut u8> {
        let Some(found) = self.find(address) else {
            return Some(std::ptr::with_exposed_provenance_mut(address as usize));
        };
        (address - found.start + len as u64 <= found.len).then(|| found.data.at(address - found.start))
    }

    pub fn permit(&mut self, address: u64, len: u64, flags: u8) {
        let found = self.find(address).expect("it is allocated");
        let access_flags = found
            .access_flags
            .get_or_insert_with(|| Pages::new(found.len as usize, true).expect("there is room"));
        access_flags
            .bytes(address - found.start, len as usize)
            .iter_mut()
            .for_each(|permit| *permit |= flags);
    }
}

/// Global memory during one launch.
pub struct Launch<'a> {
    memory: &'a mut Memory,
    /// For each allocation that has been touched, what was done to each byte.
    marks: Vec<(u64, Pages)>,
}

impl<'a> Launch<'a> {
    pub fn new(memory: &'a mut Memory) -> Self {
        Self { memory, marks: Vec::new() }
    }

    /// Checks an access, and returns its bytes and the marks that record what this launch has done to each.
    fn touch(&mut self, address: u64, len: usize, needs: u8) -> Result<[&mut [u8]; 2], String> {
        let found = self.memory.find(address).filter(|found| address - found.start + len as u64 <= found.len);
        let found = found.ok_or_else(|| format!("{address:#x} is not allocated"))?;
        let offset = address - found.start;
        if found
            .access_flags
            .as_mut()
            .is_some_and(|access_flags| access_flags.bytes(offset, len).iter().any(|it| it & needs == 0))
        {
            return Err(format!("{len} bytes at {offset} of their buffer are outside the map"));
        }
        let position = self.marks.iter().position(|(start, _)| *start == found.start).unwrap_or_else(|| {
            self.marks.push((found.start, Pages::new(found.len as usize, true).expect("there is room")));
            self.marks.len() - 1
        });
        Ok([found.data.bytes(offset, len), self.marks[position].1.bytes(offset, len)])
    }

    pub fn read(&mut self, address: u64, into: &mut [u8], is_cached: bool) -> Result<(), String> {
        let [bytes, marks] = self.touch(address, into.len(), READABLE)?;
        if marks.contains(&WRITTEN) || marks.contains(&ATOMIC) {
            return Err(format!("{address:#x} is read after it was written"));
        }
        marks.iter_mut().filter(|_| is_cached).for_each(|mark| *mark = CACHED);
        into.copy_from_slice(bytes);
        Ok(())
    }

    /// An atomic `or`, which returns the old word.
    pub fn set_bits(&mut self, address: u64, mask: u32) -> Result<u32, String> {
        let [bytes, marks] = self.touch(address, 4, WRITABLE)?;
        if marks.iter().any(|&mark| mark != 0 && mark != ATOMIC) {
            return Err(format!("{address:#x} has both atomic and plain accesses"));
        }
        marks.fill(ATOMIC);
        let old = u32::from_le_bytes(bytes.try_into().expect("a word was touched"));
        bytes.copy_from_slice(&(old | mask).to_le_bytes());
        Ok(old)
    }

    pub fn write(&mut self, address: u64, from: &[u8]) -> Result<(), String> {
        let [bytes, marks] = self.touch(address, from.len(), WRITABLE)?;
        if marks.iter().any(|&mark| mark != 0) {
            return Err(format!("{address:#x} is written twice, or after it was read as constant"));
        }
        marks.fill(WRITTEN);
        bytes.copy_from_slice(from);
        Ok(())
    }
}
