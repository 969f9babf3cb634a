//! A device's sites of a fusion task, where each site sees some features of one thing.
//!
//! A method is a site policy here and a learner at the gateway. To add one, give [`Policy`] a
//! variant, write its site in a file of its own, and add it to the matches in `site`.

mod classifier;
mod code;
mod coding;
mod forwarding;
mod latch;
mod message;
mod role;
mod site;
mod sites;
mod station;
mod voting;

pub use code::{EXACT_WIDTH, read_code};
pub use coding::Level;
pub use message::{Down, Up};
pub use role::{FusionRole, Policy, SiteRole};
pub(crate) use sites::FusionSites;
pub use voting::read_lag;
