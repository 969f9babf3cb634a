//! A thousand devices at one reading a second: the gateway's memory, and its delay.

use std::time::Duration;

use fogline_tests::{Load, Mosquitto, Outcome, Plant, Scratch, Shape, Speech, free_port, quantile};

use crate::station::Station;
use crate::table::{Table, Target, number, percent};
use crate::throughput::{DEVICES, LABELS_A_SECOND, TRAINING_SLOTS};
use crate::{Options, usage};

/// Each with the slots that it is trained on beforehand, and its readings a second of each device.
///
/// The gateway keeps records for late labels, so the fast rows show its memory much later on.
const ROWS: [(&str, Shape, u64, u32); 7] = [
    ("250 rooms, shared model", Shape::SharedFleet, TRAINING_SLOTS, 1),
    ("250 rooms, a model each", Shape::Fleet, 200, 1),
    ("250 tasks", Shape::Tasks, 200, 1),
    ("one task of 1,000 sites", Shape::Wide, 200, 1),
    ("a road of 1,000 peers", Shape::Road, 0, 1),
    ("250 rooms, shared model, 30 times as fast", Shape::SharedFleet, TRAINING_SLOTS, 30),
    ("250 tasks, 30 times as fast", Shape::Tasks, 200, 30),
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
    for (name, shape, slots, speed) in ROWS {
        if !options.wants(name) || options.rate.is_some() && speed > 1 {
            continue;
        }
        eprintln!("{name}");
        let rate = options.rate.unwrap_or(DEVICES as u32 * speed);
        let period = Duration::from_secs(DEVICES as u64) / rate;
        let (outcome, cpu_share, peak_mb) =
            run(Plant { shape, devices: DEVICES, period }, slots, options);
        let [median, p99] = [0.5, 0.99].map(|share| quantile(&outcome.delays_ms, share));
        let p99 = if speed == 1 { Target::AtMost(10.0).judge(p99) } else { number(p99) };
        // Peers decide on their devices.
        let of_fusion = |cell: String| if shape == Shape::Road { String::new() } else { cell };
        table.row(&[
            name,
            &Target::AtMost(64.0).judge(peak_mb),
            &number(100.0 * cpu_share),
            &of_fusion(percent(outcome.decided, outcome.offered)),
            &format!("{} of {}", outcome.learned, outcome.labels),
            &of_fusion(number(median)),
            &of_fusion(p99),
        ]);
    }
}

/// With the gateway's share of a core, and its peak memory.
fn run(plant: Plant, training_slots: u64, options: &Options) -> (Outcome, f64, f64) {
    let (port, folder) = (free_port(), Scratch::default());
    let _broker = Mosquitto::start(port);
    let load = Load {
        plant,
        speech: Speech::Fogline,
        warm_up: Duration::from_secs(2),
        duration: options.duration(20, 5),
        labels_a_second: LABELS_A_SECOND,
        read_pause: Duration::ZERO,
    };
    Station::train(&folder, &plant, port, training_slots);
    let station = Station::start(&folder, options);
    let mut cpu_s = Vec::new();
    let outcome = load.offer(port, || cpu_s.push(usage::cpu_s(station.id))).expect("a load");
    (outcome, (cpu_s[1] - cpu_s[0]) / load.duration.as_secs_f64(), station.stop())
}
