//! Reads a datatype from the host, and rebuilds it as an engine type with the host's own extent at every level.

use std::ffi::CStr;
use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use foldhash::fast::{FixedState, FoldHasher};
use stridepack::{Class, Combiner, Datatype, Predefined, limits};
use stridepack_host::abi::LONGEST_NAME;
use stridepack_host::{Handle, Host, address_of};
use stridepack_stack::with_room_for;

use super::contents::{Contents, Envelope};
use super::runs::Runs;
use super::signature::Signature;

/// The limit on the list entries that are read for one type. Each constructor counts as `CONSTRUCTOR_ENTRIES` more.
const MAX_ENTRIES: u64 = 1 << 25;
pub const CONSTRUCTOR_ENTRIES: u64 = 128;

/// The result of reading a type from the host.
pub struct Description {
    /// The type, or the reason why it could not be read.
    pub decoded: Result<DecodedType, String>,
    /// A hash of every constructor and argument.
    pub hash: u64,
    pub entries: u64,
    /// How many constructors are nested in it.
    pub levels: usize,
}

#[derive(Clone)]
pub struct DecodedType {
    pub datatype: Datatype,
    /// `None` where no dense type has the same signature.
    pub signature: Option<Signature>,
    pub runs: Runs,
}

impl Description {
    pub fn of(host: &Host, handle: Handle) -> Self {
        let hasher = FixedState::default().build_hasher();
        let mut reader = Reader { host, entries: 0, levels: 0, hasher };
        let decoded = reader.read(handle, 0).and_then(|decoded| within_true_extent(host, handle, decoded));
        let Reader { entries, levels, hasher, .. } = reader;
        Self { decoded, hash: hasher.finish(), entries, levels }
    }

    /// Whether the two are interchangeable in any call. Equal hashes are not enough for that.
    pub fn is_same(&self, other: &Self) -> bool {
        match (&self.decoded, &other.decoded) {
            (Ok(ours), Ok(theirs)) => ours.datatype == theirs.datatype && ours.signature == theirs.signature,
            _ => false,
        }
    }
}

fn within_true_extent(host: &Host, handle: Handle, decoded: DecodedType) -> Result<DecodedType, String> {
    let (mut lb, mut extent, ours) = (0, 0, &decoded.datatype);
    (host.mpi.type_true_extent)(handle, &mut lb, &mut extent);
    if ours.size() > 0 && (ours.true_lb() < lb || ours.true_ub() > lb.saturating_add(extent)) {
        return Err("its contents reach past the true extent that the host gives".into());
    }
    Ok(decoded)
}

struct Reader<'a> {
    host: &'a Host,
    entries: u64,
    levels: usize,
    hasher: FoldHasher<'static>,
}

impl Reader<'_> {
    fn read(&mut self, handle: Handle, depth: usize) -> Result<DecodedType, String> {
        let (host, withheld) = (self.host, "the host does not give its contents");
        let envelope = Envelope::of(host, handle).ok_or(withheld)?;
        let combiner = envelope.combiner.ok_or("it has a constructor that the accelerator does not know")?;
        self.count_entries(envelope.entries().saturating_add(CONSTRUCTOR_ENTRIES))?;
        if depth > limits::MAX_NESTING {
            return Err(format!("it has more than {} levels of nesting", limits::MAX_NESTING));
        }
        self.levels = self.levels.max(depth);
        let (mut size, mut lb, mut extent) = (0, 0, 0);
        (host.mpi.type_size)(handle, &mut size);
        (host.mpi.type_extent)(handle, &mut lb, &mut extent);
        (combiner, size, lb, extent).hash(&mut self.hasher);
        let DecodedType { mut datatype, signature, runs } = match combiner {
            Combiner::Named => self.element(handle, size, extent)?,
            _ => self.derived(combiner, &Contents::of(host, handle, &envelope).ok_or(withheld)?, depth)?,
        };
        if datatype.size() as i64 != size {
            return Err("its contents do not come to the size that the host gives".into());
        }
        if (datatype.lb(), datatype.extent()) != (lb, extent) {
            datatype = Datatype::resized(lb, extent, datatype).map_err(|error| error.to_string())?;
        }
        Ok(DecodedType { datatype, signature, runs })
    }

    fn count_entries(&mut self, entries: u64) -> Result<(), String> {
        self.entries = self.entries.saturating_add(entries);
        if self.entries > MAX_ENTRIES {
            return Err(format!("its description has more than {MAX_ENTRIES} entries"));
        }
        Ok(())
    }

    fn derived(
        &mut self,
        combiner: Combiner,
        contents: &Contents,
        depth: usize,
    ) -> Result<DecodedType, String> {
        // Read a repeated child only once. All the children are alive at this point, so equal handles mean equal types.
        // A repeat still counts in full against the limit, since the dense type is built as a tree.
        let mut seen: HashMap<usize, (DecodedType, u64)> = HashMap::default();
        let (mut types, mut signatures, mut runs) = (Vec::new(), Vec::new(), Vec::new());
        contents.integers.hash(&mut self.hasher);
        for part in &contents.parts {
            let (key, before) = (self.host.key(part.handle), self.entries);
            let decoded = match seen.get(&key) {
                Some((decoded, cost)) => {
                    self.count_entries(cost - CONSTRUCTOR_ENTRIES).map(|()| decoded.clone())?
                }
                None => with_room_for(depth + 1, || self.read(part.handle, depth + 1))?,
            };
            if contents.parts.len() > 1 {
                seen.entry(key).or_insert_with(|| (decoded.clone(), self.entries - before));
            }
            types.push(decoded.datatype);
            signatures.push(decoded.signature);
            runs.push(decoded.runs);
        }
        let datatype = Datatype::from_contents(combiner, &contents.integers, &types)
            .map_err(|error| error.to_string())?;
        let runs = Runs::of(&datatype, combiner, &contents.integers, &types, &runs);
        let signature = match combiner {
            Combiner::Struct => {
                Signature::of_members(signatures.into_iter().zip(contents.integers[1..].iter().copied()))
            }
            _ => signatures.pop().flatten().map(|item| item.repeated_to(datatype.size())),
        };
        Ok(DecodedType { datatype, signature, runs })
    }

    /// Reads a predefined type. A program may rename one, so its name is trusted only if the size and extent match.
    fn element(&mut self, handle: Handle, size: i64, extent: i64) -> Result<DecodedType, String> {
        let mut name = [0u8; LONGEST_NAME + 1];
        // SAFETY: no name is longer.
        unsafe { (self.host.mpi.type_name)(handle, address_of(&mut name), &mut 0) };
        self.host.key(handle).hash(&mut self.hasher);
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let named = Predefined::from_name(&name).filter(|&named| {
            let ours = Datatype::from(named);
            (ours.size() as i64, ours.extent()) == (size, extent)
        });
        let dense = size == extent || size == 0;
        let datatype = match named {
            Some(named) if dense || named.class() == Class::Pair => named.into(),
            _ if dense => Datatype::contiguous(size, Predefined::Byte).map_err(|error| error.to_string())?,
            _ => return Err("it holds a padded predefined type that the accelerator does not know".into()),
        };
        Ok(DecodedType {
            datatype,
            signature: dense.then(|| Signature::element(self.host.key(handle), size as u64)),
            runs: Runs::ONE,
        })
    }
}
