//! These settings, as a snapshot has them.

use crate::settings::stored_by_name;
use fogline_core::stored;

use super::FusionSettings;
use super::fleet::FleetSettings;
use super::ids::IdSettings;
use super::method::FusionMethod;
use super::site::FusionSiteSettings;
use super::trouble::TroubleSettings;

stored!(FusionSettings {
    classes, method, sites, label_window, memory_bytes, deadband, trouble, fleet, horizon_slots, ids,
    time_zone,
} if is_sound);
stored!(FleetSettings { rooms, shares_model } if is_sound);
stored!(TroubleSettings { factor, batch, feedback_interval, rule, gate });
stored_by_name!(FusionMethod);
stored!(FusionSiteSettings { name, device, features, model, private });
stored!(IdSettings { sensors, reuse_after_us });
