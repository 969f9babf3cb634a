//! A freeway as a cell transmission model (Daganzo, 1994), in miles and hours.

use std::ops::Range;

use fogline_learn::SeededRng;

use crate::demo::timeline::{DAY_MINUTES, WorldModel};

pub(super) const LENGTH: f64 = CELLS as f64 * CELL;
const CELL: f64 = 0.1;
const CELLS: usize = 40;
const SENSOR_CELLS: [usize; 5] = [4, 12, 20, 28, 36];
const STEPS_PER_MINUTE: u8 = 12;
/// Hours per step: short enough that no vehicle crosses a whole cell.
const STEP: f64 = 1.0 / (60.0 * STEPS_PER_MINUTE as f64);
const CAPACITY: f64 = 6_000.0;
const JAM_DENSITY: f64 = 540.0;
/// The speed at which a queue's tail can travel upstream.
const WAVE_SPEED: f64 = 13.0;
const COLLISIONS_PER_DAY: f64 = 3.0;

/// Pairs are eastbound, then westbound.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FreewayMinute {
    /// NaN where no vehicle passed.
    speeds: [[f64; SENSOR_CELLS.len()]; 2],
    /// In miles from the carriageway's own entrance.
    pub collisions: [Option<f64>; 2],
    pub is_raining: bool,
}

pub(super) struct Freeway {
    carriageways: [Carriageway; 2],
    rain_minutes_left: u32,
    /// From 0, dry, to 1, soaked.
    wetness: f64,
    rng: SeededRng,
}

struct Carriageway {
    collision: Option<Collision>,
    density: [f64; CELLS],
    free_speed: f64,
    bottleneck: usize,
    /// Morning and evening demand, as shares of capacity.
    peaks: [f64; 2],
}

struct Collision {
    cell: usize,
    capacity_left: f64,
    minutes_left: u32,
}

/// A cell's means over a minute.
#[derive(Clone, Copy, Default)]
struct RoadTraffic {
    flow: f64,
    density: f64,
}

fn between(rng: &mut SeededRng, range: Range<f64>) -> f64 {
    range.start + (range.end - range.start) * rng.0.f64()
}

fn happens(rng: &mut SeededRng, per_day: f64) -> bool {
    rng.0.f64() < per_day / DAY_MINUTES as f64
}

impl Freeway {
    /// The seed also lays out the road: its speed limit, bottlenecks and rush hours.
    pub fn new(seed: u64) -> Self {
        let mut rng = SeededRng::new(seed);
        let carriageways = [(); 2].map(|()| Carriageway {
            collision: None,
            density: [1.0; CELLS],
            free_speed: between(&mut rng, 58.0..70.0),
            bottleneck: CELLS / 2 + rng.below(CELLS / 2),
            peaks: [(); 2].map(|()| between(&mut rng, 0.75..0.95)),
        });
        Self { carriageways, rain_minutes_left: 0, wetness: 0.0, rng }
    }
}

impl WorldModel for Freeway {
    type Minute = FreewayMinute;
    const FEATURES: &[&str] = &["e1", "e2", "e3", "e4", "e5", "w1", "w2", "w3", "w4", "w5"];

    fn step(&mut self, minute: u64) -> FreewayMinute {
        let rng = &mut self.rng;
        self.rain_minutes_left = self.rain_minutes_left.saturating_sub(1);
        if self.rain_minutes_left == 0 && happens(rng, 1.0) {
            self.rain_minutes_left = rng.0.u32(40..240);
        }
        let is_raining = self.rain_minutes_left > 0;
        self.wetness += if is_raining { 0.4 * (1.0 - self.wetness) } else { -0.05 * self.wetness };
        let speeds = self.carriageways.each_mut().map(|carriageway| {
            let demand = (carriageway.usual_demand(minute) * (1.0 + 0.07 * rng.normal())).max(0.0);
            carriageway.collide_or_clear(demand, rng);
            let traffic = carriageway.drive(demand, self.wetness);
            SENSOR_CELLS.map(|cell| traffic[cell].sensed_speed(rng))
        });
        let mile = |carriageway: &Carriageway| {
            Some((carriageway.collision.as_ref()?.cell as f64 + 0.5) * CELL)
        };
        FreewayMinute { speeds, collisions: self.carriageways.each_ref().map(mile), is_raining }
    }

    fn reading(minute: &FreewayMinute, feature: usize) -> f64 {
        minute.speeds.as_flattened()[feature]
    }
}

impl Carriageway {
    /// Vehicles an hour that want to enter.
    fn usual_demand(&self, minute: u64) -> f64 {
        let hour = (minute % DAY_MINUTES) as f64 / 60.0;
        let hump = |at: f64, width: f64| libm::exp(-0.5 * ((hour - at) / width).powi(2));
        let daytime = 0.04 + 0.58 * hump(13.5, 5.0);
        let rush = (self.peaks[0] * hump(8.0, 1.4)).max(self.peaks[1] * hump(17.3, 1.7));
        let is_weekend = minute / DAY_MINUTES % 7 >= 5;
        CAPACITY * if is_weekend { daytime } else { daytime.max(rush) }
    }

    fn collide_or_clear(&mut self, demand: f64, rng: &mut SeededRng) {
        let exposure = demand / (0.4 * CAPACITY);
        match &mut self.collision {
            Some(collision) if collision.minutes_left > 1 => collision.minutes_left -= 1,
            Some(_) => self.collision = None,
            None if happens(rng, exposure * COLLISIONS_PER_DAY) => {
                self.collision = Some(Collision {
                    cell: SENSOR_CELLS[0] + rng.below(CELLS - SENSOR_CELLS[0]),
                    capacity_left: between(rng, 0.1..0.6),
                    minutes_left: rng.0.u32(15..60),
                });
            }
            None => {}
        }
    }

    /// Moves the traffic for a minute.
    fn drive(&mut self, demand: f64, wetness: f64) -> [RoadTraffic; CELLS] {
        let free_speed = self.free_speed * (1.0 - 0.22 * wetness);
        let mut capacity = [CAPACITY * (1.0 - 0.12 * wetness); CELLS];
        capacity[self.bottleneck] *= 0.8;
        if let Some(collision) = &self.collision {
            capacity[collision.cell] *= collision.capacity_left;
        }
        let room = |density: f64| WAVE_SPEED * (JAM_DENSITY - density);
        let mut means = [RoadTraffic::default(); CELLS];
        for _ in 0..STEPS_PER_MINUTE {
            let mut inflow = demand.min(room(self.density[0]));
            for (cell, mean) in means.iter_mut().enumerate() {
                let density = self.density[cell];
                let wish = density * free_speed * (1.0 - 0.6 * density / JAM_DENSITY);
                let ahead = self.density.get(cell + 1).map_or(CAPACITY, |&next| room(next));
                let outflow = wish.min(capacity[cell]).min(ahead);
                self.density[cell] += (inflow - outflow) * STEP / CELL;
                mean.flow += outflow / f64::from(STEPS_PER_MINUTE);
                mean.density += density / f64::from(STEPS_PER_MINUTE);
                inflow = outflow;
            }
        }
        means
    }
}

impl RoadTraffic {
    fn sensed_speed(self, rng: &mut SeededRng) -> f64 {
        let vehicles = self.flow / 60.0;
        if rng.0.f64() < libm::exp(-vehicles) {
            return f64::NAN;
        }
        // Few vehicles make a noisy mean, and a queue stops and goes.
        let noise = 0.02
            + 0.1 / vehicles.max(1.0).sqrt()
            + 0.3 * (self.density / JAM_DENSITY - 0.2).max(0.0);
        (self.flow / self.density * (1.0 + noise * rng.normal())).max(0.0)
    }
}
