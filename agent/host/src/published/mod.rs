//! The JSON that both programs publish.

mod decision;
mod event;

pub use self::decision::{Publication, publications, published_confidence};
pub use self::event::{MAX_WAITING_EVENTS, PublicEvent};
