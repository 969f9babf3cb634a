//! A simulated office, minute by minute. No one sensor tells its three states apart.

use std::f64::consts::PI;

use fogline_core::learn::Class;
use fogline_learn::SeededRng;

use crate::demo::timeline::{DAY_MINUTES, WorldModel};

const FEATURES: [&str; 5] = ["co2", "temperature", "light", "sound", "motion"];

/// In the order of the deployment's classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Activity {
    Empty,
    Working,
    Meeting,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct OfficeMinute {
    pub class: Class,
    readings: [f64; FEATURES.len()],
}

pub(super) struct OfficeModel {
    rng: SeededRng,
    activity: Activity,
    people: f64,
    lamp_is_on: bool,
    cloud: f64,
    co2_ppm: f64,
    celsius: f64,
}

impl OfficeModel {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: SeededRng::new(seed),
            activity: Activity::Empty,
            people: 0.0,
            lamp_is_on: false,
            cloud: 0.7,
            co2_ppm: 420.0,
            celsius: 19.0,
        }
    }

    fn chance(&mut self, once_in_minutes: f64) -> bool {
        self.rng.0.f64() * once_in_minutes < 1.0
    }

    fn next_activity(&mut self, hour: f64) -> Activity {
        let is_open = (7.5..19.5).contains(&hour);
        let current = self.activity;
        match current {
            Activity::Empty if self.chance(if is_open { 25.0 } else { 900.0 }) => Activity::Working,
            Activity::Working if self.chance(if is_open { 150.0 } else { 25.0 }) => Activity::Empty,
            Activity::Working if is_open && self.chance(80.0) => Activity::Meeting,
            Activity::Meeting if self.chance(45.0) => Activity::Working,
            unchanged => unchanged,
        }
    }
}

impl WorldModel for OfficeModel {
    type Minute = OfficeMinute;
    const FEATURES: &[&str] = &FEATURES;

    fn step(&mut self, minute: u64) -> OfficeMinute {
        let hour = (minute % DAY_MINUTES) as f64 / 60.0;
        let activity = self.next_activity(hour);
        if activity != self.activity {
            let people = [0..=0, 1..=3, 4..=8][activity as usize].clone();
            // People sometimes leave the lamp on.
            (self.activity, self.people, self.lamp_is_on) = (
                activity,
                self.rng.0.u8(people).into(),
                activity != Activity::Empty || self.chance(5.0),
            );
        }
        self.cloud = (self.cloud + 0.01 * self.rng.normal()).clamp(0.2, 1.0);
        let sun = libm::sin(PI * (hour - 6.0) / 13.0).max(0.0) * self.cloud;
        self.co2_ppm += 4.0 * self.people - (self.co2_ppm - 420.0) / 45.0;
        self.celsius += (19.0 + 3.0 * sun + 0.5 * self.people - self.celsius) / 90.0;
        let voices_db = [0.0, 7.0, 17.0][activity as usize] * (1.0 + 0.2 * self.rng.normal());
        let moved = self.chance(1.0 / (0.002 + 0.08 * self.people));
        let readings = [
            (self.co2_ppm + 4.0 * self.rng.normal()).round(),
            (10.0 * self.celsius + 0.3 * self.rng.normal()).round() / 10.0,
            (450.0 * sun + 320.0 * f64::from(self.lamp_is_on)).round(),
            (32.0 + voices_db + self.rng.normal()).round(),
            f64::from(moved),
        ];
        OfficeMinute { class: Class(activity as u8), readings }
    }

    fn reading(minute: &OfficeMinute, feature: usize) -> f64 {
        minute.readings[feature]
    }
}
