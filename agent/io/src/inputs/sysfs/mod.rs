//! Sensors that Linux has drivers for: IIO, hwmon and 1-Wire.

mod channel;
mod chips;

use std::path::{Path, PathBuf};

use fogline_core::Instant;
use fogline_core::time::SECOND_US;

pub(super) use self::channel::{list_channels, read_channel};
#[cfg(test)]
pub(super) use self::chips::find;
pub(super) use self::chips::{entries, list_chips};
use super::message::{Datum, MessageField};
use super::router::{Arrival, InputRouter};
use super::settings::Chip;
use super::stop::Stop;
use crate::process::Monotonic;

/// Linux numbers devices afresh when they are plugged in, so a folder is trusted only for so long.
const FOLDER_TRUST_US: u64 = SECOND_US;

/// Samples a router's one feature until told to stop.
pub(super) fn poll(
    root: &Path,
    chip: &Chip,
    every_us: u64,
    mut router: InputRouter,
    clock: Monotonic,
    stop: &Stop,
) {
    let name = router.input.features[0].field.clone();
    let mut known: Option<(PathBuf, Instant)> = None;
    while !stop.is_requested() {
        let began = clock.now();
        let found = match known.take().filter(|(_, since)| began.since(*since) < FOLDER_TRUST_US) {
            Some(found) => Ok(found),
            None => chips::find(root, chip).map(|folder| (folder, began)),
        };
        match found.and_then(|found| Ok((read_channel(chip.bus, &found.0, &name)?, found))) {
            Ok((value, found)) => {
                known = Some(found);
                // A read that hung may give what it measured at the start.
                let arrival = Arrival { now: began, ..Arrival::live(clock) };
                router
                    .handle_fields(arrival, &mut [MessageField::new(&name, Datum::Number(value))]);
            }
            Err(cause) => router.fail(&cause),
        }
        stop.sleep_us(began.after(every_us).since(clock.now()));
    }
}
