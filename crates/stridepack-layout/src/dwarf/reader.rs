//! What is remembered while a binary is read.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::entry::Entry;
use super::unit::Unit;
use super::units::Units;
use super::{At, Read};
use crate::model::{MAX_DEPTH, Shared, Type, too_deep};

/// Units that refer to each other stay open up to these bounds.
const OPEN_UNITS: usize = 1 << 14;
const REMEMBERED_ENTRIES: usize = 1 << 19;

pub struct Reader<'a> {
    pub units: &'a Units<'a>,
    /// The unit in use is first asked for again and again.
    last: Option<Rc<Unit<'a>>>,
    open: HashMap<usize, Rc<Unit<'a>>>,
    pub types: HashMap<At, Shared>,
    pub names: HashMap<At, Rc<str>>,
    /// Each different type once, however many units repeat it.
    distinct: HashSet<Arc<Type>>,
    /// Where each record is defined, by name. Made when a unit first turns out only to declare one that it needs.
    pub definitions: Option<HashMap<Rc<str>, At>>,
    /// Alignments that the compiler was asked for.
    pub answers: HashMap<At, u64>,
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
            answers: HashMap::default(),
            depth: 0,
        }
    }

    pub fn unit(&mut self, number: usize) -> Read<Rc<Unit<'a>>> {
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

    pub fn entry(&mut self, at: At) -> Read<(Rc<Unit<'a>>, Entry<'a>)> {
        let unit = self.unit(at.unit)?;
        unit.entry(at.offset).map(|entry| (unit, entry))
    }

    /// Called between units, so that memory follows the largest and not the whole.
    pub fn forget(&mut self) {
        let entries = self.types.len() + self.names.len();
        if self.open.len() == 1 || self.open.len() > OPEN_UNITS || entries > REMEMBERED_ENTRIES {
            self.last = None;
            self.open.clear();
            self.types.clear();
            self.names.clear();
        }
    }

    pub fn share(&mut self, ty: Type) -> Shared {
        Shared(self.distinct.get(&ty).cloned().unwrap_or_else(|| {
            let ty = Arc::new(ty);
            self.distinct.insert(ty.clone());
            ty
        }))
    }

    /// Follows a reference, which in a damaged file may go round for ever.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        if self.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }
}
