//! Writes a type as notation that parses back to an equal type.
//!
//! A subtype used more than once is written once, under a name. Otherwise shared subtypes could make the text
//! exponentially long.

use std::fmt::{self, Display, Formatter};

use foldhash::{HashMap, HashSet};
use stridepack_stack::with_room_for;

use super::parse::{DISTRIBUTIONS, ORDERS};
use crate::datatype::{Constructor, Datatype, Derived, Kind, Lengths, Unit};

/// With `{:#}`, a tree with a line for each constructor. With a precision, as in `{:.8}`, lists are cut to
/// that many entries: such text is for reading, and does not parse.
impl Display for Datatype {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        with_room_for(self.nesting(), || self.print(f))
    }
}

impl Datatype {
    fn print(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut subtypes = Subtypes::default();
        subtypes.visit(self);
        let mut printer =
            Printer { limit: f.precision().unwrap_or(usize::MAX), f, names: HashMap::default() };
        for shared in subtypes.in_order.iter().filter(|each| subtypes.shared.contains(&each.identity())) {
            let number = printer.names.len() + 1;
            write!(printer.f, "t{number} = ")?;
            printer.datatype(shared, 0)?;
            printer.f.write_str(if printer.f.alternate() { ";\n" } else { "; " })?;
            printer.names.insert(shared.identity(), number);
        }
        printer.datatype(self, 0)
    }
}

impl fmt::Debug for Datatype {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// The derived subtypes, each after those it uses.
#[derive(Default)]
struct Subtypes<'a> {
    in_order: Vec<&'a Datatype>,
    seen: HashSet<usize>,
    shared: HashSet<usize>,
}

impl<'a> Subtypes<'a> {
    fn visit(&mut self, datatype: &'a Datatype) {
        let Some(derived) = datatype.derived() else { return };
        if self.seen.insert(datatype.identity()) {
            derived.items.iter().for_each(|item| self.visit(item));
            self.in_order.push(datatype);
        } else {
            self.shared.insert(datatype.identity());
        }
    }
}

struct Printer<'a, 'f> {
    f: &'a mut Formatter<'f>,
    names: HashMap<usize, usize>,
    limit: usize,
}

impl Printer<'_, '_> {
    fn datatype(&mut self, datatype: &Datatype, depth: usize) -> fmt::Result {
        match (datatype.kind(), self.names.get(&datatype.identity())) {
            (_, Some(number)) => write!(self.f, "t{number}"),
            (Kind::Predefined(predefined), _) => self.f.write_str(predefined.name()),
            (Kind::Derived(derived), _) => self.derived(derived, depth),
        }
    }

    fn derived(&mut self, derived: &Derived, depth: usize) -> fmt::Result {
        self.head(&derived.constructor)?;
        let listed = matches!(derived.constructor, Constructor::Struct { .. });
        let broken = self.f.alternate() && derived.items.iter().any(|item| item.derived().is_some());
        let bare = matches!(derived.constructor, Constructor::Dup);
        self.f.write_str(if listed {
            " ["
        } else if broken || bare {
            ""
        } else {
            " "
        })?;
        for (i, item) in derived.items.iter().enumerate() {
            self.f.write_str(if i == 0 {
                ""
            } else if broken {
                ","
            } else {
                ", "
            })?;
            if broken {
                write!(self.f, "\n{:1$}", "", 2 * (depth + 1))?;
            }
            if i == self.limit {
                write!(self.f, "... {} more", derived.items.len() - i)?;
                break;
            }
            self.datatype(item, depth + 1)?;
        }
        self.f.write_str(if listed { "])" } else { ")" })
    }

    /// Everything up to the types.
    fn head(&mut self, constructor: &Constructor) -> fmt::Result {
        let limit = self.limit;
        let list = |entries| List { entries, limit };
        let h = |unit: &Unit| if *unit == Unit::Bytes { "h" } else { "" };
        let f = &mut *self.f;
        match constructor {
            Constructor::Contiguous { count } => write!(f, "contiguous({count},"),
            Constructor::Vector { count, length, stride, unit } => {
                write!(f, "{}vector({count}, {length}, {stride},", h(unit))
            }
            Constructor::Indexed { lengths: Lengths::All(length), displacements, unit } => {
                write!(f, "{}indexed_block({length}, {},", h(unit), list(displacements))
            }
            Constructor::Indexed { lengths: Lengths::Each(lengths), displacements, unit } => {
                write!(f, "{}indexed({}, {},", h(unit), list(lengths), list(displacements))
            }
            Constructor::Struct { lengths, displacements } => {
                write!(f, "struct({}, {},", list(lengths), list(displacements))
            }
            Constructor::Subarray(array) => {
                let order = spelling(&ORDERS, &array.order);
                write!(
                    f,
                    "subarray({}, {}, {}, {order},",
                    list(&array.sizes),
                    list(&array.subsizes),
                    list(&array.starts)
                )
            }
            Constructor::Darray(array) => {
                let kinds: Vec<_> =
                    array.distributions.iter().map(|each| spelling(&DISTRIBUTIONS, each)).collect();
                write!(
                    f,
                    "darray({}, {}, {}, [{}], ",
                    array.size,
                    array.rank,
                    list(&array.gsizes),
                    kinds.join(", ")
                )?;
                write!(
                    f,
                    "{}, {}, {},",
                    list(&array.dargs),
                    list(&array.psizes),
                    spelling(&ORDERS, &array.order)
                )
            }
            Constructor::Resized { lb, extent } => write!(f, "resized({lb}, {extent},"),
            Constructor::Dup => f.write_str("dup("),
        }
    }
}

fn spelling<T: PartialEq>(choices: &[(&'static str, T)], value: &T) -> &'static str {
    choices.iter().find(|(_, each)| each == value).map_or("", |(name, _)| name)
}

struct List<'a> {
    entries: &'a Vec<i64>,
    limit: usize,
}

impl Display for List<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("[")?;
        for (i, entry) in self.entries.iter().enumerate() {
            f.write_str(if i == 0 { "" } else { ", " })?;
            if i == self.limit {
                return write!(f, "... {} more]", self.entries.len() - i);
            }
            write!(f, "{entry}")?;
        }
        f.write_str("]")
    }
}
