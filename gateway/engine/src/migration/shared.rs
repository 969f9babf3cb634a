//! Layouts that several kinds of task have.

use super::transcoder::Layout::{self, *};

pub(super) const SCHEDULE: Layout = ArrayStruct(&[
    ("period_us", Item),
    ("wait_us", Item),
    ("heartbeat_slots", Item),
    ("sync_slots", Item),
    ("batch_us", Item),
]);

pub(super) const UNLABELLED: Layout = Optional(&Struct(&[("class", Item), ("after_us", Item)]));

pub(super) const FEATURES: Layout =
    Table(&[("sensor", Optional(&Item)), ("window", Core(&Item)), ("description", Item)]);

pub(super) const SITE_MODEL: Layout =
    Optional(&Struct(&[("model", Core(&Item)), ("scores", Item)]));

pub(super) const MARK: Layout =
    Tuple(&[Optional(&Item), Item, Optional(&Item), Optional(&Item), Optional(&Item)]);

pub(super) const MARK_RUNS: Layout = Table(&[("start", Item), ("end", Item), ("mark", MARK)]);

pub(super) const BASELINES: Layout = Struct(&[
    ("labels_by_class", List(&Item)),
    ("last_label", Optional(&Item)),
    ("last_key", Item),
]);

/// The spool's keys and messages, and three counts.
pub(super) const LINK: Layout = Core(&Tuple(&[List(&Array(2, &Item)), Array(3, &Item)]));
