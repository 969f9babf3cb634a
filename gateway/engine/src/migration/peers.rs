//! The layouts of a peers task.

use super::shared::{FEATURES, MARK_RUNS, SITE_MODEL};
use super::transcoder::Layout::{self, *};

pub(super) const SETTINGS: Layout = Struct(&[
    ("sites", SITES),
    ("is_published", Item),
    ("false_alarm_rate", Item),
    ("beta", Item),
    ("miss_cost", Item),
    ("false_alarm_cost", Item),
    ("averaging", Item),
    ("shares_label", Item),
    ("relays", Item),
    ("range", Item),
    ("label_window", Item),
    ("time_zone", Item),
    ("classes", List(&Item)),
]);

const SITES: Layout = Table(&[
    ("name", Item),
    ("device", Item),
    ("features", FEATURES),
    ("model", SITE_MODEL),
    ("watch_for", Named(&["fall", "rise"])),
    ("decides", Optional(&Item)),
    ("place", Optional(&Struct(&[("road", Item), ("position", Item), ("is_rising", Item)]))),
    ("listens_to", List(&Item)),
    ("limit", Optional(&LIMIT)),
]);

const LIMIT: Layout = Struct(&[
    ("baseline_slots", Item),
    ("settle_slots", Item),
    ("hold_slots", Item),
    ("deviations", Item),
    ("limit", Optional(&Item)),
    ("condition", Optional(&Struct(&[("feature", Item), ("threshold", Item), ("is_above", Item)]))),
]);

pub(super) const ENGINE: Layout = Struct(&[
    ("sites", SITE_LABELS),
    ("first_key", Optional(&Item)),
    ("last_batch", Item),
    ("labels_learned", Item),
]);

const SITE_LABELS: Layout = Table(&[
    ("labels", MARK_RUNS),
    ("unsent", MARK_RUNS),
    ("last_heard", Optional(&Item)),
    ("in_incident", Item),
]);
