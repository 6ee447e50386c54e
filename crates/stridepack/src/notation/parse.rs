//! Reads definitions, constructors and names.

use std::ops::Range;
use std::str::FromStr;

use foldhash::HashMap;
use stridepack_stack::with_room_for;

use super::scan::Scanner;
use super::section;
use super::slice::{self, PackedShape};
use crate::datatype::{Datatype, Distribution, Order, check_list_len, check_nesting};
use crate::element::Predefined;
use crate::error::{Error, Result, clipped};
use crate::limits::MAX_NOTATION_LEN;

const VERSION: i64 = 1;
const MOST_SUGGESTIONS: usize = 4;

pub(super) const ORDERS: [(&str, Order); 2] = [("c", Order::C), ("fortran", Order::Fortran)];
pub(super) const DISTRIBUTIONS: [(&str, Distribution); 3] =
    [("block", Distribution::Block), ("cyclic", Distribution::Cyclic), ("none", Distribution::None)];

/// A constructor's name, the parameter names that errors use, and a function that parses the arguments and calls it.
struct Form(&'static str, &'static [&'static str], fn(&mut Call) -> Result<Datatype>);

const VECTOR: &[&str] = &["count", "blocklength", "stride", "type"];
const INDEXED: &[&str] = &["blocklengths", "displacements", "type"];
const INDEXED_BLOCK: &[&str] = &["blocklength", "displacements", "type"];

const FORMS: [Form; 12] = [
    Form("contiguous", &["count", "type"], |c| Datatype::contiguous(c.integer()?, c.item()?)),
    Form("vector", VECTOR, |c| Datatype::vector(c.integer()?, c.integer()?, c.integer()?, c.item()?)),
    Form("hvector", VECTOR, |c| Datatype::hvector(c.integer()?, c.integer()?, c.integer()?, c.item()?)),
    Form("indexed", INDEXED, |c| Datatype::indexed(c.integers()?, c.integers()?, c.item()?)),
    Form("hindexed", INDEXED, |c| Datatype::hindexed(c.integers()?, c.integers()?, c.item()?)),
    Form("indexed_block", INDEXED_BLOCK, |c| Datatype::indexed_block(c.integer()?, c.integers()?, c.item()?)),
    Form("hindexed_block", INDEXED_BLOCK, |c| {
        Datatype::hindexed_block(c.integer()?, c.integers()?, c.item()?)
    }),
    Form("struct", &["blocklengths", "displacements", "types"], |c| {
        Datatype::structure(c.integers()?, c.integers()?, c.list(Call::datatype)?)
    }),
    Form("subarray", &["sizes", "subsizes", "starts", "order", "type"], |c| {
        Datatype::subarray(&c.integers()?, &c.integers()?, &c.integers()?, c.order()?, c.item()?)
    }),
    Form("darray", &["size", "rank", "gsizes", "distributions", "dargs", "psizes", "order", "type"], |c| {
        let (size, rank, gsizes) = (c.integer()?, c.integer()?, c.integers()?);
        let distributions = c.list(|c| c.keyword(&DISTRIBUTIONS))?;
        Datatype::darray(
            size,
            rank,
            &gsizes,
            &distributions,
            &c.integers()?,
            &c.integers()?,
            c.order()?,
            c.item()?,
        )
    }),
    Form("resized", &["lb", "extent", "type"], |c| Datatype::resized(c.integer()?, c.integer()?, c.item()?)),
    Form("dup", &["type"], |c| Datatype::dup(c.item()?)),
];

impl Datatype {
    /// Reads a type from its notation.
    ///
    /// ```
    /// use stridepack::Datatype;
    ///
    /// let face = Datatype::parse("float64[10, 10, 10][1:-1, 1:-1, 1]")?;
    /// assert_eq!(face.to_string(), "subarray([10, 10, 10], [8, 8, 1], [1, 1, 1], c, float64)");
    /// # Ok::<(), stridepack::Error>(())
    /// ```
    pub fn parse(notation: &str) -> Result<Self> {
        parse_with_shape(notation).map(|(datatype, _)| datatype)
    }
}

/// As [`Datatype::parse`], with the shape that the text selects if it ends with an array.
pub fn parse_with_shape(notation: &str) -> Result<(Datatype, Option<PackedShape>)> {
    if notation.len() > MAX_NOTATION_LEN {
        return Err(Error::LimitExceeded { what: "bytes of notation", limit: MAX_NOTATION_LEN });
    }
    let mut parser =
        Parser { scanner: Scanner::new(notation), defined: HashMap::default(), nesting: 0, last_shape: None };
    Ok((parser.document()?, parser.last_shape))
}

impl FromStr for Datatype {
    type Err = Error;

    fn from_str(notation: &str) -> Result<Self> {
        Self::parse(notation)
    }
}

struct Parser<'a> {
    scanner: Scanner<'a>,
    defined: HashMap<&'a str, Datatype>,
    nesting: usize,
    /// The selected shape of the most recently parsed type, if it was written as an array.
    last_shape: Option<PackedShape>,
}

impl Parser<'_> {
    fn document(&mut self) -> Result<Datatype> {
        while self.definition()? {
            self.scanner.eat(";");
        }
        let datatype = self.datatype()?;
        self.scanner.eat(";");
        if !self.scanner.is_done() {
            return Err(self
                .scanner
                .error_here("text after the type; give one type, or join several in a struct".into()));
        }
        Ok(datatype)
    }

    /// Reads `name = type` or `version = 1`, if one comes next.
    fn definition(&mut self) -> Result<bool> {
        let mut ahead = self.scanner.clone();
        let Some(name) = ahead.word().filter(|_| ahead.eat("=")) else { return Ok(false) };
        if self.defined.contains_key(name) {
            return Err(self.scanner.error_here(format!("`{}` is defined twice; rename one", clipped(name))));
        }
        self.scanner = ahead;
        let start = self.scanner.position();
        if !name.eq_ignore_ascii_case("version") {
            let datatype = self.datatype()?;
            self.defined.insert(name, datatype);
            return Ok(true);
        }
        let advice = match self.scanner.integer()? {
            Some(VERSION) => return Ok(true),
            Some(later) if later > VERSION => "upgrade stridepack",
            Some(_) => "there is no earlier one",
            None => "`version` is reserved for that number, so give a type another name",
        };
        let message = format!("this release reads version {VERSION} of the notation; {advice}");
        Err(self.scanner.error(self.scanner.since(start), message))
    }

    fn datatype(&mut self) -> Result<Datatype> {
        let start = self.scanner.position();
        let name = self.scanner.word().ok_or_else(|| self.scanner.expected("a type"))?;
        let span = self.scanner.since(start);
        // After the name of a type, a parenthesis starts the bounds of a Fortran array.
        let is_type = || self.defined.contains_key(name) || Predefined::from_name(name).is_some();
        let is_call = self.scanner.sees("(") && (Form::find(name).is_some() || !is_type());
        let mut plain_name = Some(name).filter(|_| !self.defined.contains_key(name));
        let mut datatype =
            if is_call && self.scanner.eat("(") { self.call(name, span)? } else { self.named(name, span)? };
        self.last_shape = None;
        while self.scanner.sees("[") || self.scanner.sees("(") {
            let shape;
            (datatype, shape) = match self.scanner.sees("[") {
                true => slice::array(&mut self.scanner, datatype)?,
                false => section::array(&mut self.scanner, datatype, plain_name)?,
            };
            (self.last_shape, plain_name) = (Some(shape), None);
        }
        Ok(datatype)
    }

    fn named(&self, name: &str, span: Range<usize>) -> Result<Datatype> {
        // User definitions shadow predefined names, so that adding a predefined name cannot change the meaning of old
        // text.
        let found = self.defined.get(name).cloned().or_else(|| Predefined::from_name(name).map(Into::into));
        found.ok_or_else(|| {
            let known = Predefined::spellings().map(|(name, _)| name).chain(self.defined.keys().copied());
            let message = match Form::find(name) {
                Some(form) => format!("`{name}` needs its arguments: {}", form.usage()),
                None => unknown("type", name, known, "use a name such as `float64`, `int32` or `MPI_DOUBLE`"),
            };
            self.scanner.error(span, message)
        })
    }

    fn call(&mut self, name: &str, span: Range<usize>) -> Result<Datatype> {
        let form = Form::find(name).ok_or_else(|| {
            let known = FORMS.iter().map(|form| form.0);
            let advice = format!("use one of {}", known.clone().collect::<Vec<_>>().join(", "));
            self.scanner.error(span.clone(), unknown("constructor", name, known, &advice))
        })?;
        self.nesting += 1;
        check_nesting(self.nesting).map_err(|cause| self.scanner.locate(span.clone(), cause))?;
        let (nesting, mut call) = (self.nesting, Call { parser: self, form, arguments: Vec::new() });
        let datatype =
            with_room_for(nesting, || form.2(&mut call)).map_err(|error| call.locate(error, span))?;
        self.nesting -= 1;
        Ok(datatype)
    }
}

impl Form {
    fn find(name: &str) -> Option<&'static Self> {
        FORMS.iter().find(|form| form.0.eq_ignore_ascii_case(name))
    }

    fn usage(&self) -> String {
        format!("{}({})", self.0, self.1.join(", "))
    }
}

#[cold]
fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>, advice: &str) -> String {
    let name = clipped(name);
    let wanted = name.to_ascii_lowercase();
    let mut near: Vec<_> = known
        .filter(|each| each.len() <= 2 * name.len() + 2)
        .map(|each| (strsim::damerau_levenshtein(&wanted, &each.to_ascii_lowercase()), each))
        .filter(|&(distance, _)| distance <= name.len().div_ceil(3))
        .collect();
    near.sort_unstable();
    near.dedup();
    let Some(&(least, _)) = near.first() else { return format!("unknown {what} `{name}`; {advice}") };
    // Suggest every name at the least distance: for `float`, the first alone would be `float16`.
    let nearest = near.iter().take(MOST_SUGGESTIONS).filter(|(distance, _)| *distance == least);
    let nearest: Vec<_> = nearest.map(|(_, each)| format!("`{each}`")).collect();
    format!("unknown {what} `{name}`; did you mean {}?", nearest.join(" or "))
}

/// The arguments of one constructor, read in order.
struct Call<'p, 'a> {
    parser: &'p mut Parser<'a>,
    form: &'static Form,
    arguments: Vec<Range<usize>>,
}

impl Call<'_, '_> {
    /// Reads one argument and what follows it: a comma, or the closing parenthesis.
    fn argument<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let start = self.parser.scanner.position();
        let value = read(self)?;
        let scanner = &mut self.parser.scanner;
        self.arguments.push(scanner.since(start));
        let comma = scanner.eat(",");
        match self.form.1.get(self.arguments.len()) {
            Some(_) if comma => Ok(value),
            Some(_) => Err(self.expected("`,` and a value")),
            None if scanner.eat(")") => Ok(value),
            None => {
                let (found, usage) = (scanner.describe_next(), self.form.usage());
                Err(scanner.error_here(format!("unclosed `(`: expected `)` to end {usage}, found {found}")))
            }
        }
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        let scanner = &self.parser.scanner;
        let (parameter, found) = (self.form.1[self.arguments.len()], scanner.describe_next());
        let last = self.arguments.len() + 1 == self.form.1.len();
        let mut ahead = scanner.clone();
        let type_too_early = !last && ahead.word().is_some() && (ahead.sees("(") || ahead.sees(")"));
        let missing = if type_too_early || scanner.sees(")") { "an argument is missing: " } else { "" };
        let usage = self.form.usage();
        scanner.error_here(format!(
            "{missing}expected {what} for `{parameter}`, found {found}; the form is {usage}"
        ))
    }

    fn number(&mut self) -> Result<i64> {
        self.parser.scanner.integer()?.ok_or_else(|| self.expected("an integer"))
    }

    fn datatype(&mut self) -> Result<Datatype> {
        if self.parser.scanner.clone().word().is_none() {
            return Err(self.expected("a type"));
        }
        self.parser.datatype()
    }

    fn keyword<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        keyword(&mut self.parser.scanner, choices).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| format!("`{name}`")).collect();
            self.expected(&names.join(" or "))
        })
    }

    fn list<T>(&mut self, entry: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.argument(|call| {
            if !call.parser.scanner.eat("[") {
                return Err(call.expected("a list in `[ ]`"));
            }
            let mut entries = Vec::new();
            while !call.parser.scanner.eat("]") {
                entries.push(entry(call)?);
                check_list_len(entries.len())?;
                if !call.parser.scanner.eat(",") && !call.parser.scanner.sees("]") {
                    return Err(call.parser.scanner.expected("`,` or `]`"));
                }
            }
            Ok(entries)
        })
    }

    fn integer(&mut self) -> Result<i64> {
        self.argument(Self::number)
    }

    fn integers(&mut self) -> Result<Vec<i64>> {
        self.list(Self::number)
    }

    fn order(&mut self) -> Result<Order> {
        self.argument(|call| call.keyword(&ORDERS))
    }

    fn item(&mut self) -> Result<Datatype> {
        self.argument(Self::datatype)
    }

    /// Points a constructor's error at the argument that it names, or else at the constructor.
    #[cold]
    fn locate(&self, error: Error, constructor: Range<usize>) -> Error {
        let scanner = &self.parser.scanner;
        let span = match &error {
            Error::Notation(_) => return error,
            Error::InvalidArgument { argument, index, .. } => {
                let named = self.form.1.iter().zip(&self.arguments).find(|(name, _)| *name == argument);
                let span = named.map_or(constructor, |(_, span)| span.clone());
                index.map_or(span.clone(), |index| scanner.list_entry(span.start, index))
            }
            _ => constructor,
        };
        scanner.locate(span, error)
    }
}

pub(super) fn keyword<T: Copy>(scanner: &mut Scanner, choices: &[(&str, T)]) -> Option<T> {
    let &(_, value) = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(scanner.peek()))?;
    scanner.word();
    Some(value)
}
