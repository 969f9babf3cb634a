//! A thousand devices at one reading a second: the gateway's memory, and its delay.

use std::time::Duration;

use fogline_tests::{Load, Mosquitto, Plant, Scratch, Shape, Speech, free_port, quantile};

use crate::station::Station;
use crate::table::{Table, Target, number, percent};
use crate::throughput::{DEVICES, LABELS_A_SECOND, TRAINING_SLOTS};
use crate::{Options, usage};

/// Each with the slots that it is trained on beforehand.
const SHAPES: [(&str, Shape, u64); 5] = [
    ("250 rooms, shared model", Shape::SharedFleet, TRAINING_SLOTS),
    ("250 rooms, a model each", Shape::Fleet, 200),
    ("250 tasks", Shape::Tasks, 200),
    ("one task of 1,000 sites", Shape::Wide, 200),
    ("a road of 1,000 peers", Shape::Road, 0),
];

pub fn measure(options: &Options) {
    let mut table = Table::new(
        "A thousand devices",
        &[
            "shape",
            "peak MB",
            "CPU, % of a core",
            "decided, %",
            "labels learned",
            "median delay, ms",
            "p99, ms",
        ],
    );
    let period = Duration::from_secs(DEVICES as u64) / options.rate.unwrap_or(1_000);
    for (name, shape, slots) in SHAPES.into_iter().filter(|(name, ..)| options.wants(name)) {
        eprintln!("{name}");
        let (port, folder) = (free_port(), Scratch::default());
        let _broker = Mosquitto::start(port);
        let load = Load {
            plant: Plant { shape, devices: DEVICES, period },
            speech: Speech::Fogline,
            warm_up: Duration::from_secs(2),
            duration: options.duration(30, 5),
            labels_a_second: LABELS_A_SECOND,
        };
        Station::train(&folder, &load.plant, port, slots);
        let station = Station::start(&folder, options);
        let mut cpu_s = Vec::new();
        let outcome = load.offer(port, || cpu_s.push(usage::cpu_s(station.id))).expect("a load");
        // Peers decide on their devices.
        let of_fusion = |cell: String| if shape == Shape::Road { String::new() } else { cell };
        table.row(&[
            name,
            &Target::AtMost(64.0).judge(usage::peak_mb(station.id)),
            &number(100.0 * (cpu_s[1] - cpu_s[0]) / load.duration.as_secs_f64()),
            &of_fusion(percent(outcome.decided, outcome.offered)),
            &format!("{} of {}", outcome.learned, outcome.labels),
            &of_fusion(number(quantile(&outcome.delays_ms, 0.5))),
            &of_fusion(Target::AtMost(10.0).judge(quantile(&outcome.delays_ms, 0.99))),
        ]);
        station.stop();
    }
}
