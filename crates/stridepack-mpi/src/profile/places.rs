//! Where in the program each type was committed, for the profile.

use std::path::Path;
use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;
use stridepack_host::dynamic::{Library, objects};
use stridepack_stack::with_room_for;

use super::python;
use crate::settings::SETTINGS;
use crate::sync::lock;

/// Enough to get past our own frames, a profiler's and a language binding's.
const FRAMES: usize = 12;
/// How the file names of MPI's libraries and bindings start.
const MPI_LIBRARIES: [&str; 2] = ["libmpi", "libpmpi"];

#[derive(Clone, PartialEq, Eq)]
pub enum Place {
    /// A return address. It is looked up only at the end, since that reads debug information.
    Native(usize),
    Python(String),
}

/// By the handle of each live type.
static COMMITTED: LazyLock<Mutex<HashMap<usize, Place>>> = LazyLock::new(Mutex::default);

#[inline]
pub fn note_commit(key: usize) {
    if SETTINGS.profile.is_some()
        && let Some(place) = python::current_line().map(Place::Python).or_else(caller)
    {
        lock(&COMMITTED).insert(key, place);
    }
}

#[inline]
pub fn take(key: usize) -> Option<Place> {
    SETTINGS.profile.as_ref().and_then(|_| lock(&COMMITTED).remove(&key))
}

/// The innermost caller that is neither ours nor MPI's.
#[cold]
fn caller() -> Option<Place> {
    let mut frames = Vec::with_capacity(FRAMES);
    backtrace::trace(|frame| {
        frames.push(frame.ip().addr());
        frames.len() < FRAMES
    });
    let ours = objects::span_around(caller as *const () as usize);
    let is_mpi = |address: &usize| {
        objects::find(|object| {
            object.span().contains(address).then(|| Library::is_named(object.path(), &MPI_LIBRARIES))
        })
    };
    let outside = frames.into_iter().skip_while(|address| !ours.contains(address));
    outside
        .filter(|address| !ours.contains(address))
        .find(|address| is_mpi(address) != Some(true))
        .map(Place::Native)
}

pub(super) fn describe(places: &[Place]) -> Vec<String> {
    let describe = |place: &Place| match place {
        Place::Python(line) => line.clone(),
        // Reading debug information takes more stack than a small thread has.
        &Place::Native(address) => with_room_for(usize::MAX, || describe_address(address)),
    };
    let mut described: Vec<_> = places.iter().map(describe).collect();
    described.dedup();
    described
}

/// Gives `function (file.c:12)` or, without debug information, `function (program+0x1234)`.
fn describe_address(address: usize) -> String {
    let file_name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let (mut function, mut line) = (None, None);
    // An inlined call gives several symbols, the innermost first.
    backtrace::resolve(std::ptr::without_provenance_mut(address), |symbol| {
        let source = symbol.filename().zip(symbol.lineno());
        function = function.take().or_else(|| symbol.name().map(|name| name.to_string()));
        line = line.take().or_else(|| source.map(|(path, line)| format!("{}:{line}", file_name(path))));
    });
    let in_object = || {
        let (path, offset) = objects::find(|object| {
            let path = object.path().to_string_lossy().into_owned();
            object.span().contains(&address).then(|| (path, address - 1 - object.base()))
        })?;
        let path = if path.is_empty() { std::env::current_exe().ok()? } else { path.into() };
        Some(format!("{}+{offset:#x}", file_name(&path)))
    };
    let place = line.or_else(in_object).unwrap_or_else(|| "a library that has been unloaded".into());
    function.map_or(place.clone(), |function| format!("{function} ({place})"))
}
