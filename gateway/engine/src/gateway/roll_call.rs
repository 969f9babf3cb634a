//! The names of the connected devices, for a survey of their features.
//!
//! No topic reaches all devices, and one may be silent for minutes. So a survey that has just
//! started asks the gateway, which has heard their hellos.

use std::collections::BTreeMap;

use fogline_core::Instant;
use fogline_core::wire::{FromDevice, Topic};

use super::topics::PublicTopic;
use crate::devices::RateLimit;

pub struct RollCall {
    /// With the boot of its last hello. Strangers are among them.
    devices: BTreeMap<String, u32>,
    replies_allowed: RateLimit,
}

impl RollCall {
    /// Further devices are not named until others have left.
    pub const MAX_DEVICES: usize = 1_024;

    /// Where any message asks for the names.
    pub fn request_topic(deployment: &str) -> String {
        PublicTopic { deployment, subject: "roll-call", task: "request" }.to_string()
    }

    /// Where they come, as a JSON list.
    pub fn reply_topic(deployment: &str) -> String {
        PublicTopic { deployment, subject: "roll-call", task: "reply" }.to_string()
    }

    pub(super) fn new() -> Self {
        Self { devices: BTreeMap::new(), replies_allowed: RateLimit::ROLL_CALLS }
    }

    pub(super) fn handle_control(&mut self, device: &str, message: FromDevice) {
        let has_room = self.devices.len() < Self::MAX_DEVICES || self.devices.contains_key(device);
        match message {
            FromDevice::Hello { boot, .. } if has_room && Topic::allows_name(device) => {
                self.devices.insert(device.to_owned(), boot);
            }
            FromDevice::Goodbye { boot } if self.devices.get(device) == Some(&boot) => {
                self.devices.remove(device);
            }
            _ => {}
        }
    }

    /// `None` if it is asked too often.
    pub(super) fn reply(&mut self, now: Instant) -> Option<Vec<String>> {
        self.replies_allowed.admit(now).then(|| self.devices.keys().cloned().collect())
    }
}
