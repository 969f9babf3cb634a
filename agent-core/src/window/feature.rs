//! What a role says of one feature.

use crate::built_in::WINDOWS;
use crate::wire::{Readable, on_wire};

/// One of a site's features.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature<'a> {
    /// A sensor's reading at the start of the slot.
    Sensor(&'a str),
    /// What a window makes of a sensor's samples.
    Window(&'a str, Window),
    /// The hours since local midnight at the start of the slot.
    TimeOfDay,
}

/// The samples up to the start of a slot, and what to make of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    /// Samples a period. They are evenly spaced, and the last is at the start of the slot.
    pub per_slot: u32,
    /// How many periods it reaches into.
    pub slots: u32,
    /// How many of the first samples of each it leaves out, if it is shorter than a period.
    pub skipped: u32,
    /// What it gives.
    pub operation: Operation,
}

on_wire!(fields Window { per_slot, slots, skipped, operation });

/// What a [`Window`] gives. Missing samples are left out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    /// The mean.
    Mean,
    /// The standard deviation.
    Spread,
    /// The least sample.
    Minimum,
    /// The greatest.
    Maximum,
    /// The rise a second of the least-squares line.
    Slope,
    /// The root of the mean square.
    Rms,
    /// The mean square of what passes a filter. Each edge is tan(π × frequency / rate), so that a
    /// board needs no trigonometry.
    Band {
        /// The lower edge.
        low: f32,
        /// The upper.
        high: f32,
    },
}

on_wire!(tagged Operation {
    0 => Mean,
    1 => Spread,
    2 => Minimum,
    3 => Maximum,
    4 => Slope,
    5 => Rms,
    6 => Band { low, high },
});

impl Operation {
    /// The energy between two frequencies, each as a share of the rate.
    pub fn band(low: f64, high: f64) -> Self {
        // The tangent has no value at half the rate.
        let edge = |share: f64| libm::tan(core::f64::consts::PI * share.min(0.499)) as f32;
        Self::Band { low: edge(low), high: edge(high) }
    }
}

impl Window {
    /// The most samples a period.
    pub const MAX_PER_SLOT: u32 = 1 << 22;
    /// The most periods.
    pub const MAX_SLOTS: u32 = 1_000_000;

    /// Whether its settings are within their limits.
    pub fn is_sound(&self) -> bool {
        let has_band = match self.operation {
            Operation::Band { low, high } => 1e-6 <= low && low < high && high <= 1e3,
            _ => true,
        };
        has_band
            && self.skipped < self.per_slot
            && self.per_slot <= Self::MAX_PER_SLOT
            && (1..=Self::MAX_SLOTS).contains(&self.slots)
    }
}

impl<'a> Feature<'a> {
    /// The sensor that it needs.
    pub fn sensor(self) -> Option<&'a str> {
        match self {
            Self::Sensor(name) | Self::Window(name, _) => Some(name),
            Self::TimeOfDay => None,
        }
    }

    pub(crate) fn is_sound(self) -> bool {
        !matches!(self, Self::Window(_, window) if !(WINDOWS && window.is_sound()))
    }
}

/// How a feature travels, unless it is a bare name.
enum Computed<'a> {
    Window(&'a str, Window),
    TimeOfDay,
}

on_wire!(tagged Computed<'a> { 0 => Window(sensor, window), 1 => TimeOfDay });

on_wire!(
    Feature<'a>,
    |self, to| match *self {
        Self::Sensor(name) => name.write(to),
        Self::Window(name, window) => Computed::Window(name, window).write(to),
        Self::TimeOfDay => Computed::TimeOfDay.write(to),
    },
    |from| match from.is_at(crate::wire::TEXT) {
        true => Self::Sensor(Readable::read(from)),
        false => match Computed::read(from) {
            Computed::Window(name, window) => Self::Window(name, window),
            Computed::TimeOfDay => Self::TimeOfDay,
        },
    }
);
