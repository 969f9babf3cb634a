//! The `[store]` table: how soon things reach the disk, and how long they stay.

use fogline_core::time::SECOND_US;
use fogline_host::settings::{SettingsError, Value};

const DAY_US: u64 = 86_400 * SECOND_US;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoreSettings {
    /// How long records and decisions wait to share a commit. Labels do not wait.
    pub commit_interval_us: u64,
    pub keep_for_us: u64,
    pub max_bytes: u64,
}

impl StoreSettings {
    const USUAL: Self = Self {
        commit_interval_us: 30 * SECOND_US,
        keep_for_us: 90 * DAY_US,
        max_bytes: 1_000_000_000,
    };

    pub(super) fn read(table: Option<&Value>) -> Result<Self, SettingsError> {
        let Some(table) = table else { return Ok(Self::USUAL) };
        let store = table.section(&["commit_interval", "keep_for", "max_mb"])?;
        Ok(Self {
            commit_interval_us: store.or(
                "commit_interval",
                Self::USUAL.commit_interval_us,
                |interval| interval.duration_us(SECOND_US / 10..=DAY_US),
            )?,
            keep_for_us: store.or("keep_for", Self::USUAL.keep_for_us, |age| {
                age.duration_us(SECOND_US..=36_525 * DAY_US)
            })?,
            max_bytes: store.or("max_mb", Self::USUAL.max_bytes, |size| {
                size.count(1..=1_000_000).map(|mb| u64::from(mb) * 1_000_000)
            })?,
        })
    }
}
