//! Allocations whose size a caller chooses. They fail with `SPK_ERR_MEMORY`, where Rust's own would abort.

use std::fmt::Display;

use crate::status::{Failure, Outcome, SPK_ERR_MEMORY};

#[cold]
fn out_of_memory(bytes: usize, what: &str) -> Failure {
    Failure::new(SPK_ERR_MEMORY, &format!("could not allocate {bytes} bytes for {what}; free some memory"))
}

fn with_capacity<T>(len: usize, name: &str) -> Outcome<Vec<T>> {
    let mut list = Vec::new();
    match list.try_reserve_exact(len) {
        Ok(()) => Ok(list),
        Err(_) => Err(out_of_memory(len.saturating_mul(size_of::<T>()), &format!("a copy of `{name}`"))),
    }
}

/// Copies the array argument called `name`.
pub(crate) fn try_copy<T: Copy>(entries: &[T], name: &str) -> Outcome<Vec<T>> {
    let mut list = with_capacity(entries.len(), name)?;
    list.extend_from_slice(entries);
    Ok(list)
}

/// Converts each entry of the array argument called `name`.
pub(crate) fn try_map<T, U>(
    entries: &[T],
    name: &str,
    convert: impl Fn(&T) -> Outcome<U>,
) -> Outcome<Vec<U>> {
    let mut list = with_capacity(entries.len(), name)?;
    for entry in entries {
        list.push(convert(entry)?);
    }
    Ok(list)
}

/// As `to_string`. `what` names the text in an error.
pub(crate) fn try_to_string(value: impl Display, what: &str) -> Outcome<String> {
    engine::internal::try_to_string(value).map_err(|needed| out_of_memory(needed, what))
}
