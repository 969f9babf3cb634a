//! What the devices measure, and the deployment that they belong to.

use std::fmt::Write;
use std::time::Duration;

/// The name of every topology's deployment.
pub(super) const DEPLOYMENT: &str = "bench";
/// A room has a device for each.
const SENSORS: [&str; 4] = ["co2", "light", "heat", "sound"];

/// How devices are grouped into questions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A fleet of rooms of four devices, which share a model.
    SharedFleet,
    /// The same, with a model for each room.
    Fleet,
    /// A task for each room.
    Tasks,
    /// One task, of which every device is a site.
    Wide,
    /// A peers task along a road, where every device decides for itself.
    Road,
}

/// Devices of one sensor each, under method `raw`.
///
/// A *room* is whatever has a class: four devices, all those of [`Shape::Wide`], or one on a road.
#[derive(Clone, Copy, Debug)]
pub struct Topology {
    /// How they are grouped.
    pub shape: Shape,
    /// How many there are; a multiple of four.
    pub devices: usize,
    /// Between two readings of a device.
    pub period: Duration,
}

impl Topology {
    /// The readings of all devices in a second.
    pub fn rate(&self) -> f64 {
        self.devices as f64 / self.period.as_secs_f64()
    }

    pub(super) fn period_us(&self) -> u64 {
        self.period.as_micros() as u64
    }

    pub(super) fn rooms(&self) -> usize {
        self.devices / self.devices_a_room()
    }

    fn devices_a_room(&self) -> usize {
        match self.shape {
            Shape::SharedFleet | Shape::Fleet | Shape::Tasks => SENSORS.len(),
            Shape::Wide => self.devices,
            Shape::Road => 1,
        }
    }

    pub(super) fn room_of(&self, device: usize) -> usize {
        device / self.devices_a_room()
    }

    pub(super) fn sensor_of(device: usize) -> &'static str {
        SENSORS[device % SENSORS.len()]
    }

    /// It names the device's feature too.
    pub(super) fn device_name(&self, device: usize) -> String {
        match self.shape {
            Shape::Road => format!("r{device}"),
            _ => format!("r{}-{}", device / SENSORS.len(), Self::sensor_of(device)),
        }
    }

    /// Room *n* is `r`*n*, and so is its task unless it shares one.
    pub(super) fn task_of(&self, room: usize) -> String {
        match self.shape {
            Shape::Tasks | Shape::Wide => format!("r{room}"),
            Shape::SharedFleet | Shape::Fleet | Shape::Road => "all".to_owned(),
        }
    }

    /// The tasks that learn at the gateway.
    pub fn fusion_tasks(&self) -> Vec<String> {
        let mut tasks = Vec::from_iter((0..self.rooms()).map(|room| self.task_of(room)));
        tasks.dedup();
        tasks.retain(|_| self.shape != Shape::Road);
        tasks
    }

    /// The truth: a coin's toss in a room, and now and then a queue on the road.
    pub(super) fn class(&self, room: usize, key: u64) -> bool {
        match self.shape {
            Shape::Road => (key + 37 * room as u64) % 600 < 10,
            _ => scatter(key, !(room as u64)) < 0.5,
        }
    }

    /// The classes overlap, so that a learner's trees grow as they do on real data.
    pub(super) fn reading(&self, device: usize, key: u64) -> f32 {
        let noise = scatter(key, device as u64) + scatter(!key, device as u64) - 1.0;
        let class = f32::from(self.class(self.room_of(device), key));
        match self.shape {
            Shape::Road => 100.0 - 60.0 * class + 5.0 * noise,
            _ => 20.0 + class + noise,
        }
    }

    /// The deployment file, for a broker on loopback.
    pub fn deployment(&self, port: u16) -> String {
        let mut text = format!("name = '{DEPLOYMENT}'\nbroker.url = 'mqtt://127.0.0.1:{port}'\n");
        let period = format!("period = '{}us'\n", self.period_us());
        let fusion = format!("kind = 'fusion'\nmethod = 'raw'\nclasses = ['0', '1']\n{period}");
        let site = |name: &str| format!("sites.{name}.features = ['{name}']\n");
        match self.shape {
            Shape::SharedFleet | Shape::Fleet => {
                let rooms = Vec::from_iter((0..self.rooms()).map(|room| format!("r{room}")));
                let shares = self.shape == Shape::SharedFleet;
                text += &format!("[tasks.all]\n{fusion}label = '{{each}}-class'\n");
                text += &format!("each = {rooms:?}\nshare_model = {shares}\n");
                for sensor in SENSORS {
                    let name = format!("'{{each}}-{sensor}'");
                    text +=
                        &format!("sites.{sensor} = {{ features = [{name}], device = {name} }}\n");
                }
            }
            Shape::Tasks | Shape::Wide => {
                for device in 0..self.devices {
                    if device % self.devices_a_room() == 0 {
                        let task = self.task_of(self.room_of(device));
                        text += &format!("[tasks.{task}]\n{fusion}label = '{task}-class'\n");
                    }
                    text += &site(&self.device_name(device));
                }
            }
            Shape::Road => {
                text += &format!("[tasks.all]\nkind = 'peers'\nrange = 2.5\n{period}");
                for device in 0..self.devices {
                    let name = self.device_name(device);
                    text += &format!(
                        "sites.{name} = {{ features = ['{name}'], label = '{name}-class', \
                         position = {device}, direction = 'rising' }}\n"
                    );
                }
            }
        }
        text
    }

    /// A labelled recording of the first slots of 1970, which no live run repeats.
    pub fn recording(&self, slots: u64) -> String {
        let mut columns = Vec::from_iter((0..self.devices).map(|device| self.device_name(device)));
        columns.extend((0..self.rooms()).map(|room| format!("r{room}-class")));
        let mut text = columns.join(",");
        for key in 0..slots {
            let readings = (0..self.devices).map(|device| self.reading(device, key));
            let classes = (0..self.rooms()).map(|room| f32::from(self.class(room, key)));
            for (place, value) in readings.chain(classes).enumerate() {
                let _ = write!(text, "{}{value}", if place == 0 { '\n' } else { ',' });
            }
        }
        text + "\n"
    }
}

/// Evenly from 0 to 1, and always the same for the same two numbers.
fn scatter(key: u64, place: u64) -> f32 {
    let mixed = fastrand::Rng::with_seed(key).u64(..) ^ place.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    fastrand::Rng::with_seed(mixed).f32()
}
