//! Reads the `STRIDEPACK_` variables.

use crate::error::{Error, Result};

/// `None` where the variable is unset or empty. `expected` describes its values, for the error.
pub fn variable<T>(
    variable: &'static str,
    expected: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let value = std::env::var_os(variable).unwrap_or_default();
    match value.to_string_lossy().trim() {
        "" => Ok(None),
        text => {
            parse(text).map(Some).ok_or_else(|| Error::Environment { variable, value: text.into(), expected })
        }
    }
}

/// The choice with this name, in any letter case.
pub fn named<T: Copy>(choices: &[(&str, T)], text: &str) -> Option<T> {
    choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|&(_, choice)| choice)
}
