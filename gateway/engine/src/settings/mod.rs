//! The pieces of a task's settings that all kinds share.

mod classes;
mod columns;
mod feature;
mod model;
mod schedule;
mod shape;
mod site_model;
mod stored;

pub use self::classes::Classes;
pub use self::columns::{ColumnName, Columns, TimeColumns};
pub(crate) use self::feature::{FeatureList, FeatureSettings, columns_of};
pub(crate) use self::model::{ModelTable, StageModelTable};
pub(crate) use self::schedule::{MAX_WAIT_SLOTS, ScheduleTable, is_sound};
pub(crate) use self::shape::SiteShape;
pub use self::shape::{Keys, Subject, TaskShape};
pub(crate) use self::site_model::{SiteModel, check_site_models};
pub(crate) use self::stored::{StoredFeature, StoredSiteModel, WireBytes, stored_choice};
