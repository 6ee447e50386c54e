//! The caches that are kept while a binary is read.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::common::{EntryRef, ReadResult};
use super::entry::Entry;
use super::unit::Unit;
use super::units::Units;
use crate::model::{MAX_DEPTH, Type, TypeRef, too_deep};

/// Units that refer to each other stay open, and their entries cached, up to these limits.
const MAX_OPEN_UNITS: usize = 1 << 14;
const MAX_CACHED_ENTRIES: usize = 1 << 19;

pub struct Reader<'a> {
    pub units: &'a Units<'a>,
    /// The unit used last, which is usually the next one asked for.
    last: Option<Rc<Unit<'a>>>,
    open: HashMap<usize, Rc<Unit<'a>>>,
    pub types: HashMap<EntryRef, TypeRef>,
    pub names: HashMap<EntryRef, Rc<str>>,
    /// One copy of each distinct type, however many units repeat it.
    distinct: HashSet<Arc<Type>>,
    /// Where each record is defined, by name. Built when a unit first needs a record that it only declares.
    pub definitions: Option<HashMap<Rc<str>, EntryRef>>,
    /// Alignments revealed by probes.
    pub probed_alignments: HashMap<EntryRef, u64>,
    /// Records that probes have shown to be in reversed byte order.
    pub probed_as_reversed: HashSet<EntryRef>,
    /// Whether the source is known to pack no record.
    pub is_unpacked: bool,
    depth: u32,
}

impl<'a> Reader<'a> {
    pub fn new(units: &'a Units<'a>) -> Self {
        Self {
            units,
            last: None,
            open: HashMap::default(),
            types: HashMap::default(),
            names: HashMap::default(),
            distinct: HashSet::default(),
            definitions: None,
            probed_alignments: HashMap::default(),
            probed_as_reversed: HashSet::default(),
            is_unpacked: false,
            depth: 0,
        }
    }

    pub fn unit(&mut self, number: usize) -> ReadResult<Rc<Unit<'a>>> {
        if let Some(last) = self.last.as_ref().filter(|last| last.number == number) {
            return Ok(last.clone());
        }
        let unit = match self.open.get(&number) {
            Some(unit) => unit.clone(),
            None => {
                let unit = Rc::new(Unit::open(self.units, number)?);
                self.open.entry(number).or_insert(unit).clone()
            }
        };
        Ok(self.last.insert(unit).clone())
    }

    pub fn entry(&mut self, at: EntryRef) -> ReadResult<(Rc<Unit<'a>>, Entry<'a>)> {
        let unit = self.unit(at.unit)?;
        unit.entry(at.offset).map(|entry| (unit, entry))
    }

    /// Drops the caches between units, so that memory use follows the largest unit and not the whole binary.
    pub fn trim_caches(&mut self) {
        let entries = self.types.len() + self.names.len();
        if self.open.len() == 1 || self.open.len() > MAX_OPEN_UNITS || entries > MAX_CACHED_ENTRIES {
            self.last = None;
            self.open.clear();
            self.types.clear();
            self.names.clear();
        }
    }

    pub fn intern(&mut self, ty: Type) -> TypeRef {
        TypeRef(self.distinct.get(&ty).cloned().unwrap_or_else(|| {
            let ty = Arc::new(ty);
            self.distinct.insert(ty.clone());
            ty
        }))
    }

    /// Runs `read` one level deeper. The depth is limited, since the references in a damaged file may form a cycle.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> ReadResult<T>) -> ReadResult<T> {
        if self.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }
}
