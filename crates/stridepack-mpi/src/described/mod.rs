//! What a call's arguments mean, and whether converting it is safe and faster. Staging and sharing both start from here.

mod collective;
mod collective_buffer;
pub mod counting;
mod eligibility;
mod side;

pub use self::collective::{Collective, Pattern};
pub use self::collective_buffer::{Arguments, CollectiveBuffer, Form};
pub use self::eligibility::{BufferUse, Declined, decline, optional};
pub use self::side::{Blocks, Side};
