//! The tokens of the notation: words, integers and punctuation, between spaces and comments.

use std::ops::Range;

use crate::error::{Error, NotationError, Result, clipped};

/// A position in the text, always at the start of a token or at the end.
#[derive(Clone)]
pub(super) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    previous_end: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut scanner = Self { text, at: 0, previous_end: 0 };
        scanner.advance(0);
        scanner
    }

    pub fn position(&self) -> usize {
        self.at
    }

    /// From `start` to the end of the last token taken.
    pub fn since(&self, start: usize) -> Range<usize> {
        start..self.previous_end.max(start)
    }

    pub fn is_done(&self) -> bool {
        self.rest().is_empty()
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn advance(&mut self, len: usize) {
        self.previous_end = self.at + len;
        let mut rest = &self.rest()[len..];
        loop {
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            let Some(comment) = rest.strip_prefix('#') else { break };
            rest = comment.trim_start_matches(|c| c != '\n' && c != '\r');
        }
        self.at = self.text.len() - rest.len();
    }

    /// The next token, without taking it. Digits and letters stay together, so `1e3` is one bad integer.
    pub fn peek(&self) -> &'a str {
        let rest = self.rest();
        let Some(first) = rest.chars().next() else { return rest };
        let numeric = first.is_ascii_digit() || first == '-' || first == '+';
        if !numeric && !first.is_ascii_alphabetic() && first != '_' {
            return &rest[..first.len_utf8()];
        }
        let continues =
            |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || (numeric && *byte == b'.');
        &rest[..1 + rest.as_bytes()[1..].iter().take_while(|byte| continues(byte)).count()]
    }

    pub fn sees(&self, punctuation: &str) -> bool {
        self.rest().starts_with(punctuation)
    }

    pub fn eat(&mut self, punctuation: &str) -> bool {
        let found = self.sees(punctuation);
        if found {
            self.advance(punctuation.len());
        }
        found
    }

    pub fn word(&mut self) -> Option<&'a str> {
        let token = self.peek();
        token.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_').then(|| {
            self.advance(token.len());
            token
        })
    }

    /// Takes an integer if the next token starts like one.
    pub fn integer(&mut self) -> Result<Option<i64>> {
        let token = self.peek();
        if !token.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '+') {
            return Ok(None);
        }
        let value = token.parse().map_err(|error: std::num::ParseIntError| {
            use std::num::IntErrorKind::{NegOverflow, PosOverflow};
            self.error_here(match error.kind() {
                PosOverflow | NegOverflow => {
                    "this number is too large; integers are signed and have 64 bits".into()
                }
                _ => format!("`{}` is not an integer; write it in plain decimal digits", clipped(token)),
            })
        })?;
        self.advance(token.len());
        Ok(Some(value))
    }

    /// The span of entry number `entries` in the list that opens at `start`, for an error's caret. Each entry must be
    /// one token.
    pub fn list_entry(&self, start: usize, entries: usize) -> Range<usize> {
        let mut scanner = Self { at: start, ..self.clone() };
        for _ in 0..1 + 2 * entries {
            scanner.advance(scanner.peek().len());
        }
        scanner.at..scanner.at + scanner.peek().len()
    }

    pub fn error(&self, span: Range<usize>, message: String) -> Error {
        NotationError::at(self.text, span, message, None)
    }

    pub fn error_here(&self, message: String) -> Error {
        let span =
            if self.is_done() { self.since(self.previous_end) } else { self.at..self.at + self.peek().len() };
        self.error(span, message)
    }

    /// Gives a constructor's error its place in the text.
    pub fn locate(&self, span: Range<usize>, cause: Error) -> Error {
        NotationError::at(self.text, span, cause.to_string(), Some(cause))
    }

    pub fn expected(&self, what: &str) -> Error {
        self.error_here(format!("expected {what}, found {}", self.describe_next()))
    }

    pub fn describe_next(&self) -> String {
        if self.is_done() { "the end of the text".into() } else { format!("`{}`", clipped(self.peek())) }
    }
}
