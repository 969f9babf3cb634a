//! These settings, as a snapshot has them.

use fogline_core::stored;

use super::PeersSettings;
use super::site::{ConditionSettings, LimitSettings, PeersSiteSettings, RoadPlace};

stored!(PeersSettings {
    sites, is_published, false_alarm_rate, costs, shares_label, relays, range, label_window, time_zone, classes,
} if is_sound);
stored!(RoadPlace { road, position, is_rising });
stored!(ConditionSettings { feature, threshold, is_above });
stored!(LimitSettings { baseline_slots, settle_slots, hold_slots, deviations, limit, condition });
stored!(PeersSiteSettings {
    name,
    device,
    features,
    model,
    trouble,
    decides,
    place,
    listens_to,
    watch
});
