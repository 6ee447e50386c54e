//! Who sends which elements to whom. This is a pure function of the ranks' parts: it touches no memory and no MPI.

mod axis;
mod block;
mod census;
mod matches;
mod share;

pub use self::axis::Axis;
pub use self::block::Block;
pub use self::census::Census;
pub use self::matches::{LocalIndices, Matches};
pub use self::share::{Flow, HAS, Share, WANTS};
