//! Chain tasks: many sources' items pass through a row of filters, in time or not at all.
//!
//! `flow` follows one item from its arrival to its decision, and `dispatch` hands the waiting ones
//! to workers. `planner` sets thresholds and rates from what is in each source's history, by the
//! mathematics of `points`, `turns`, `rates` and `routing`.

mod describe;
mod engine;
mod items;
mod kind;
mod notice;
mod planner;
mod roles;
mod settings;
mod status;
mod view;
mod workers;

pub use self::items::{
    HistoryEntry, HistoryLimits, ItemCounts, ItemDetails, ItemHistory, ItemOutcome, LabelTarget,
};
pub(super) use self::kind::KIND;
pub use self::notice::ChainNotice;
pub use self::planner::Forecast;
pub use self::settings::ChainSettings;
pub use self::status::{ChainStatus, threshold_json, threshold_text};
