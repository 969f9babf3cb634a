//! The contract between the gateway and a kind of task.

mod context;
mod decision;
mod engine;
mod inspect;
mod map;
mod notice;
mod plan;
mod receipt;
mod steps;

pub use self::context::Context;
pub use self::decision::{Decider, Decision, DecisionStatus, Output};
pub use self::engine::{Legacy, TaskEngine};
pub use self::inspect::Inspect;
pub(crate) use self::inspect::{PastDecision, PastDecisions, SiteVote, TroubleSiteInfo};
pub use self::map::{MapCell, MapPlace, MapRow};
pub use self::notice::Notice;
pub use self::plan::{DeviceRole, Kind, TaskPlan};
pub(crate) use self::plan::{ReadContext, group_by_device};
pub use self::receipt::Receipt;
pub use self::steps::{Step, Steps};
