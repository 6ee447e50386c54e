//! Reads the Python literals that a `.npy` header is written in, in time linear in their length.

use anyhow::{Context, Result, bail, ensure};

/// Bounds the reader's recursion. Each record within a record takes two levels.
const MAX_NESTING: usize = 12;

pub enum Literal {
    Bool(bool),
    Integer(u64),
    Text(String),
    List(Vec<Literal>),
    Tuple(Vec<Literal>),
    Dictionary(Vec<(String, Literal)>),
}

impl Literal {
    /// The entries of a list or a tuple.
    pub fn entries(&self) -> Option<&[Self]> {
        if let Self::List(entries) | Self::Tuple(entries) = self { Some(entries) } else { None }
    }
}

pub fn parse(text: &str) -> Result<Literal> {
    let mut reader = Reader { rest: text };
    let literal = reader.literal(0)?;
    ensure!(reader.rest.trim_ascii().is_empty(), reader.expected("the end"));
    Ok(literal)
}

struct Reader<'a> {
    rest: &'a str,
}

impl Reader<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expected(&self, what: &str) -> String {
        format!("expected {what} at {:?}", self.rest.trim_ascii().chars().take(20).collect::<String>())
    }

    /// `depth` is the number of brackets that are open.
    fn literal(&mut self, depth: usize) -> Result<Literal> {
        Ok(if self.eat("(") {
            Literal::Tuple(self.entries(")", depth, Self::literal)?)
        } else if self.eat("[") {
            Literal::List(self.entries("]", depth, Self::literal)?)
        } else if self.eat("{") {
            Literal::Dictionary(self.entries("}", depth, Self::key_and_value)?)
        } else if self.eat("True") {
            Literal::Bool(true)
        } else if self.eat("False") {
            Literal::Bool(false)
        } else if self.rest.starts_with(['\'', '"', 'u']) {
            Literal::Text(self.text()?)
        } else {
            Literal::Integer(self.integer()?)
        })
    }

    /// Reads what follows an opening bracket.
    fn entries<T>(
        &mut self,
        close: &str,
        depth: usize,
        entry: fn(&mut Self, usize) -> Result<T>,
    ) -> Result<Vec<T>> {
        ensure!(depth < MAX_NESTING, "it nests more than {MAX_NESTING} brackets, which is the limit");
        let mut entries = Vec::new();
        while !self.eat(close) {
            entries.push(entry(self, depth + 1)?);
            ensure!(
                self.eat(",") || self.rest.starts_with(close),
                self.expected(&format!("`,` or `{close}`"))
            );
        }
        Ok(entries)
    }

    fn key_and_value(&mut self, depth: usize) -> Result<(String, Literal)> {
        let key = self.text()?;
        ensure!(self.eat(":"), self.expected("`:`"));
        Ok((key, self.literal(depth)?))
    }

    fn integer(&mut self) -> Result<u64> {
        let rest = self.rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let value = self.rest[..self.rest.len() - rest.len()].parse().ok();
        let value = value.with_context(|| self.expected("text, a bracket or a length that fits 64 bits"))?;
        // Python 2 writes `3L`.
        self.rest = rest.strip_prefix('L').unwrap_or(rest);
        Ok(value)
    }

    fn text(&mut self) -> Result<String> {
        // Python 2 writes `u'name'`.
        self.eat("u");
        let quote = self.rest.chars().next().filter(|quote| ['\'', '"'].contains(quote));
        let quote = quote.with_context(|| self.expected("text in quotes"))?;
        self.rest = &self.rest[1..];
        let mut text = String::new();
        loop {
            match self.letter()? {
                '\\' => text.push(self.escape()?),
                letter if letter == quote => return Ok(text),
                letter => text.push(letter),
            }
        }
    }

    fn letter(&mut self) -> Result<char> {
        let mut letters = self.rest.chars();
        let letter = letters.next().filter(|&letter| letter != '\n').context("a quote is not closed")?;
        self.rest = letters.as_str();
        Ok(letter)
    }

    /// Reads what follows a backslash, for the escapes that Python's `repr` writes.
    fn escape(&mut self) -> Result<char> {
        let len = match self.letter()? {
            letter @ ('\\' | '\'' | '"') => return Ok(letter),
            'n' => return Ok('\n'),
            'r' => return Ok('\r'),
            't' => return Ok('\t'),
            'x' => 2,
            'u' => 4,
            'U' => 8,
            other => bail!("it has the unknown escape `\\{other}`"),
        };
        let digits =
            self.rest.get(..len).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let letter = digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?));
        let letter = letter.with_context(|| self.expected("a character's code in hexadecimal"))?;
        self.rest = &self.rest[len..];
        Ok(letter)
    }
}
