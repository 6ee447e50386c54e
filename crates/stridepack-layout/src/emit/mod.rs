//! A layout as a datatype, or as code.

mod assertions;
mod item;
mod mpi;
mod numpy;

use stridepack::Datatype;

use self::item::Item;
pub(crate) use self::item::unportable_kind;
use crate::error::Result;
use crate::layout::Layout;
use crate::leave_out::LeaveOut;

/// What [`Layout::emit`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// stridepack's notation, for this machine.
    Notation,
    /// A C function that builds the `MPI_Datatype`, resized to the true size.
    Mpi,
    /// Python that defines the NumPy dtype.
    Numpy,
    /// Static assertions of the size, alignment and offsets: Rust for a Rust type, otherwise C or C++.
    Assertions,
    /// A snapshot, which [`Build::open`](crate::Build::open) reads from a file named `*.snapshot`.
    Snapshot,
}

impl Layout {
    /// The datatype of one record, whose extent is the record's size.
    pub fn datatype(&self, leave_out: &LeaveOut) -> Result<Datatype> {
        Item::of(self, leave_out, Format::Notation)?.0.datatype()
    }

    /// The layout as text in a format. Assertions and snapshots can state any member, so they leave out none.
    pub fn emit(&self, format: Format, leave_out: &LeaveOut) -> Result<String> {
        let with_item = |[open, close]: [&str; 2], write: &dyn Fn(&Item) -> Result<String>| {
            let (item, left_out) = Item::of(self, leave_out, format)?;
            let mut lines = vec![self.summary()];
            lines.extend(left_out.iter().map(|path| format!("Left out: {path}")));
            let comments: String =
                lines.iter().map(|line| format!("{open} {}{close}\n", commented(line))).collect();
            Ok(comments + &write(&item)?)
        };
        match format {
            Format::Notation => with_item(["#", ""], &|item| Ok(format!("{:#}", item.datatype()?))),
            Format::Mpi => with_item(["/*", " */"], &|item| mpi::write(&self.identifier(), item)),
            Format::Numpy => {
                with_item(["#", ""], &|item| Ok(numpy::write(&self.identifier(), item, self.target)))
            }
            Format::Assertions => assertions::write(self),
            Format::Snapshot => Ok(crate::snapshot::write(std::slice::from_ref(self))),
        }
    }

    fn summary(&self) -> String {
        format!("{}, as laid out by {}", self.heading(), self.build)
    }

    /// A name for what is generated, in any language.
    fn identifier(&self) -> String {
        let words = self.name().split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        if crate::name::is_identifier(&name) { name } else { format!("type_{name}") }
    }
}

/// Text that cannot end a comment, go on to the next line, or be taken by Python for the name of an encoding.
fn commented(text: &str) -> String {
    let kept =
        |letter: char| letter.is_ascii_graphic() && !matches!(letter, '*' | '\\' | '?') || letter == ' ';
    text.replace(|letter| !kept(letter), "_").replace("coding:", "coding :").replace("coding=", "coding =")
}
