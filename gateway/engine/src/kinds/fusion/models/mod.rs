//! What a fusion task learns at the gateway, and how that follows the labels that stand.
//!
//! A label of a recent record is learned at once. After any other change the model is *stale*: it
//! goes on deciding while another is derived from the history.

mod model;
mod predictor;
mod records;
mod relearning;
mod set;
mod stored;

pub(crate) use self::model::Model;
pub(super) use self::set::Models;
pub(super) use self::stored::StoredModel;
