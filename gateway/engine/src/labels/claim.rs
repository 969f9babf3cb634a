//! What a label says of its records.

use fogline_core::learn::Class;
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

/// Tags are never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[cbor(index_only)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    #[default]
    #[n(0)]
    Label,
    /// An assumption that a store has on record. It changes nothing, since assumptions are derived.
    #[n(1)]
    Assume,
    #[n(2)]
    Correct,
    #[n(3)]
    Withdraw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Claim {
    #[n(0)]
    pub action: Action,
    /// Only a withdrawal may have none. One that has a class withdraws no other.
    #[n(1)]
    pub class: Option<Class>,
    /// Whether it waits for records that lie ahead, as an interval does. A key there is a mistake.
    #[n(2)]
    pub looks_ahead: bool,
}

impl Claim {
    /// Whether a restored claim is of a task with this many classes.
    pub fn fits(self, classes: usize) -> bool {
        self.class.map_or(self.action == Action::Withdraw, |class| class.index() < classes)
    }
}

#[cfg(any(test, feature = "testing"))]
impl Claim {
    pub fn of(action: Action, class: u8) -> Self {
        Self { action, class: Some(Class(class)), looks_ahead: true }
    }
}
