//! Why a message was not used.

use std::fmt;

use fogline_core::wire::Unreadable;

/// Why a packet or one of its messages changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rejection {
    Malformed,
    UnknownTag,
    Oversize,
    Retained,
    /// Of a device or task that the deployment does not have.
    Misaddressed,
    /// Of a session that has ended.
    Stale,
    Late,
    Duplicate,
    Future,
    /// Beyond what its sender is allowed.
    Flood,
}

impl From<Unreadable> for Rejection {
    fn from(cause: Unreadable) -> Self {
        match cause {
            Unreadable::Malformed => Self::Malformed,
            Unreadable::UnknownTag => Self::UnknownTag,
        }
    }
}

impl Rejection {
    /// Whether a healthy deployment has some of these too, around a restart or a short outage.
    pub fn is_routine(self) -> bool {
        matches!(self, Self::Stale | Self::Duplicate)
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Malformed => "malformed",
            Self::UnknownTag => "of a later release",
            Self::Oversize => "oversize",
            Self::Retained => "retained",
            Self::Misaddressed => "not of this deployment",
            Self::Stale => "of an ended session",
            Self::Late => "too late for its decision",
            Self::Duplicate => "repeated",
            Self::Future => "from the future",
            Self::Flood => "over a rate limit",
        })
    }
}
