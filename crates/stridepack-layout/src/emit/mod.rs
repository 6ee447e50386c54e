//! Turns a layout into a datatype, or into source code.

mod assertions;
mod mpi;
mod numpy;
mod portable;

use stridepack::Datatype;

use self::portable::PortableType;
pub(crate) use self::portable::unportable_kind;
use crate::error::Result;
use crate::layout::Layout;
use crate::leave_out::LeaveOut;
use crate::stack::with_large_stack;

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
        with_large_stack(|| PortableType::of(self, leave_out, Format::Notation)?.0.datatype())
    }

    /// The layout as text in the given format. Assertions and snapshots can describe any member, so they ignore
    /// `leave_out`.
    pub fn emit(&self, format: Format, leave_out: &LeaveOut) -> Result<String> {
        let with_item = |[open, close]: [&str; 2], write: &dyn Fn(&PortableType) -> Result<String>| {
            let (item, left_out) = PortableType::of(self, leave_out, format)?;
            let mut lines = vec![self.summary()];
            lines.extend(left_out.iter().map(|path| format!("Left out: {path}")));
            let comments: String =
                lines.iter().map(|line| format!("{open} {}{close}\n", comment_safe(line))).collect();
            Ok(comments + &write(&item)?)
        };
        with_large_stack(|| match format {
            Format::Notation => with_item(["#", ""], &|item| Ok(format!("{:#}", item.datatype()?))),
            Format::Mpi => with_item(["/*", " */"], &|item| mpi::write(&self.identifier(), item)),
            Format::Numpy => with_item(["#", ""], &|item| Ok(numpy::write(&self.identifier(), item))),
            Format::Assertions => assertions::write(self),
            Format::Snapshot => crate::snapshot::write(std::slice::from_ref(self)),
        })
    }

    fn summary(&self) -> String {
        format!("{}, as laid out by {}", self.heading(), self.build)
    }

    /// The type's name as an identifier that is valid in every generated language.
    fn identifier(&self) -> String {
        let words = self.name().split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        if crate::name::is_identifier(&name) { name } else { format!("type_{name}") }
    }
}

/// Makes text safe inside a comment: it cannot end the comment, continue onto the next line, or look to Python like an
/// encoding declaration.
fn comment_safe(text: &str) -> String {
    let kept =
        |letter: char| letter.is_ascii_graphic() && !matches!(letter, '*' | '\\' | '?') || letter == ' ';
    text.replace(|letter| !kept(letter), "_").replace("coding:", "coding :").replace("coding=", "coding =")
}
