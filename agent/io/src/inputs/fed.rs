//! Features whose values come from a source that the caller listens to, and hold until the next.

use fogline_core::{Instant, Key, Reading};

use super::latest::{SharedValue, ValueUpdate};
use super::message::Datum;
use super::settings::FieldSettings;

/// It follows the rules of any input for numbers, switches, words and pulses. It reads no clock.
#[derive(Clone)]
pub struct FedFeature {
    pub(super) name: String,
    pub(super) value: SharedValue,
}

impl FedFeature {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), value: SharedValue::new(FieldSettings::lasting(name)) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Text that is no value makes it missing.
    pub fn set(&self, now: Instant, text: &str) {
        let datum = &Datum::Text(text.to_owned());
        let update = ValueUpdate { datum, age_us: Some(0), is_echo: false, is_retained: false };
        let _ = self.value.lock().offer(now, update);
    }

    /// It is missing until it is set again, and the log gives this cause.
    pub fn mark_gone(&self, cause: &str) {
        self.value.lock().mark_gone(cause.to_owned());
    }

    /// What counts for the slot that starts now.
    pub fn read(&self, now: Instant, key: Key) -> Reading {
        let mut value = self.value.lock();
        let (latest, _) = value.read(now);
        value.for_slot(now, key, latest).reading
    }
}
