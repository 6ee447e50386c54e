//! A syntax or type error in notation, displayed with a caret under its position.

use std::fmt;
use std::ops::Range;

use super::Error;

/// How many characters of a long line are shown on each side of the fault.
const CONTEXT: usize = 48;

/// Why some text is not a type, and where. It displays as the cause, the line, and a caret under the place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotationError {
    message: String,
    cause: Option<Error>,
    line: usize,
    column: usize,
    before: String,
    marked: String,
    after: String,
}

impl NotationError {
    #[cold]
    pub(crate) fn at(text: &str, span: Range<usize>, message: String, cause: Option<Error>) -> Error {
        let (earlier, later) = text.split_at(span.start);
        let before = earlier.rsplit('\n').next().unwrap_or("").trim_start_matches('\u{feff}');
        let rest = later.lines().next().unwrap_or("");
        let (marked, after) = rest.split_at(span.len().min(rest.len()));
        let column = before.chars().count();
        let hidden = column.saturating_sub(CONTEXT);
        let ellipsis = if hidden > 0 { "..." } else { "" };
        Error::Notation(Box::new(Self {
            message,
            cause,
            line: earlier.matches('\n').count() + 1,
            column: column + 1,
            before: ellipsis.chars().chain(before.chars().skip(hidden).map(printable)).collect(),
            marked: clipped(marked),
            after: clipped(after),
        }))
    }

    /// The line of the fault, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The character of that line at which the fault starts, from 1.
    pub fn column(&self) -> usize {
        self.column
    }

    /// The constructor's own error, where the text was well formed but the type is invalid.
    pub fn cause(&self) -> Option<&Error> {
        self.cause.as_ref()
    }
}

/// Replaces tabs and control characters, which would misalign the caret or act as terminal escapes.
fn printable(c: char) -> char {
    match c {
        '\t' | '\r' => ' ',
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}

pub(crate) fn clipped(text: &str) -> String {
    let ellipsis = if text.chars().nth(CONTEXT).is_some() { "..." } else { "" };
    text.chars().take(CONTEXT).map(printable).chain(ellipsis.chars()).collect()
}

impl fmt::Display for NotationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { message, line, column, before, marked, after, .. } = self;
        let (indent, carets) = (before.chars().count(), "^".repeat(marked.chars().count().max(1)));
        write!(
            f,
            "line {line}, column {column}: {message}\n  {before}{marked}{after}\n  {:indent$}{carets}",
            ""
        )
    }
}

impl std::error::Error for NotationError {}
