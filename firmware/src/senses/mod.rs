//! The board's sensors by the names that a deployment gives them, and the readings that it is fed.

use bus::Bus;
use embedded_hal::i2c::I2c;
pub(crate) use feed::{Feed, Wait};
use fogline_core::cable::OwnSensor;
use fogline_core::{Key, Reading, SensorId, Sensors};

use crate::Chip;

mod bus;
mod feed;
#[cfg(test)]
mod tests;

/// The numbers of [`OwnSensor`], where each run of them starts. Fed ones follow.
const FIRST_ADC: u8 = 1;
const FIRST_AXIS: u8 = 4;
const FIRST_CLIMATE: u8 = 7;
const FIRST_FED: u8 = OwnSensor::NAMES.len() as u8;

/// A sensor that is absent or fails gives missing readings, and is tried again at every one.
pub(crate) struct Senses<C, I> {
    pub chip: C,
    pub feed: Feed,
    /// A bit for each own sensor whose last reading failed.
    pub failed: u32,
    bus: Bus<I>,
}

impl<C: Chip, I: I2c> Senses<C, I> {
    pub fn new(chip: C, i2c: I) -> Self {
        Self { chip, feed: Feed::default(), failed: 0, bus: Bus::new(i2c) }
    }

    /// Before a device is given its role.
    pub fn forget_role(&mut self) {
        (self.feed, self.failed) = (Feed::default(), 0);
    }

    /// From here to the next call, one measurement serves all the features of a sensor.
    pub fn begin_beat(&mut self) {
        self.bus.forget_measurements();
    }

    fn measure(&mut self, number: u8) -> Option<f32> {
        let part = |first| usize::from(number - first);
        match number {
            ..FIRST_ADC => self.chip.temperature(),
            FIRST_ADC..FIRST_AXIS => self.chip.volts(number - FIRST_ADC),
            FIRST_AXIS..FIRST_CLIMATE => {
                self.bus.acceleration(&mut self.chip)?.get(part(FIRST_AXIS)).copied()
            }
            _ => self.bus.climate(&mut self.chip)?.get(part(FIRST_CLIMATE)).copied(),
        }
    }
}

impl<C: Chip, I: I2c> Sensors for Senses<C, I> {
    fn find(&mut self, feature: &str) -> Option<SensorId> {
        let number = match OwnSensor::named(feature) {
            Some(own) => own.number(),
            None => FIRST_FED + self.feed.add()?,
        };
        Some(SensorId(number.into()))
    }

    #[inline(never)]
    fn read(&mut self, SensorId(number): SensorId, key: Key) -> Reading {
        let number = number as u8;
        if let Some(place) = number.checked_sub(FIRST_FED) {
            return self.feed.reading(place, key);
        }
        let value = self.measure(number);
        self.failed = self.failed & !(1 << number) | u32::from(value.is_none()) << number;
        value.map_or(Reading::MISSING, Reading::new)
    }
}
