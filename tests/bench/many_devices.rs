//! A thousand devices at one reading a second: the gateway's memory, and its delay.

use std::time::Duration;

use fogline_tests::{
    LoadResults, OfferedLoad, Protocol, Scratch, Shape, Topology, free_port, quantile,
};

use crate::processes::LiveGateway;
use crate::table::{MarkdownTable, Target, number, percent};
use crate::throughput::{DEVICES, LABELS_A_SECOND, TRAINING_SLOTS};
use crate::{BenchOptions, rivals, usage};

#[derive(Clone, Copy, PartialEq)]
enum SendPattern {
    /// All devices at the start of each second.
    Burst,
    /// One room after another, over a quarter of a second, so that the broker has no queue.
    Spread,
    /// The gateway keeps records for late labels, so this shows its memory much later on.
    Fast,
}

const FAST_RATE: u32 = 30_000;

/// Each with the slots that it is trained on beforehand.
const ROWS: [(&str, Shape, u64, SendPattern); 8] = [
    ("250 rooms, shared model", Shape::SharedFleet, TRAINING_SLOTS, SendPattern::Burst),
    ("250 rooms, a model each", Shape::Fleet, 200, SendPattern::Burst),
    ("250 tasks", Shape::Tasks, 200, SendPattern::Burst),
    ("one task of 1,000 sites", Shape::Wide, 200, SendPattern::Burst),
    ("a road of 1,000 peers", Shape::Road, 0, SendPattern::Burst),
    (
        "250 rooms, shared model, spread over 0.25 s",
        Shape::SharedFleet,
        TRAINING_SLOTS,
        SendPattern::Spread,
    ),
    (
        "250 rooms, shared model, 30 times as fast",
        Shape::SharedFleet,
        TRAINING_SLOTS,
        SendPattern::Fast,
    ),
    ("250 tasks, 30 times as fast", Shape::Tasks, 200, SendPattern::Fast),
];

pub fn measure(options: &BenchOptions) {
    let mut table = MarkdownTable::new(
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
    for (name, shape, slots, pattern) in ROWS {
        if !options.wants(name) || options.rate.is_some() && pattern == SendPattern::Fast {
            continue;
        }
        eprintln!("{name}");
        let (outcome, cpu_share, peak_mb) = run(load(shape, pattern, options), slots, options);
        let [median, p99] = [0.5, 0.99].map(|share| quantile(&outcome.delays_ms, share));
        let p99 = if pattern == SendPattern::Fast {
            number(p99)
        } else {
            Target::AtMost(10.0).judge(p99)
        };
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
    if options.wants("idle subscriber") {
        let p99 = number(quantile(&idle(options).delays_ms, 0.99));
        table.row(&["the same burst to the idle subscriber", "", "", "", "", "", &p99]);
    }
}

fn load(shape: Shape, pattern: SendPattern, options: &BenchOptions) -> OfferedLoad {
    let rate = options.rate.unwrap_or(if pattern == SendPattern::Fast {
        FAST_RATE
    } else {
        DEVICES as u32
    });
    let period = Duration::from_secs(DEVICES as u64) / rate;
    OfferedLoad {
        topology: Topology { shape, devices: DEVICES, period },
        protocol: Protocol::Fogline,
        spread: if pattern == SendPattern::Spread { period / 4 } else { Duration::ZERO },
        warm_up: Duration::from_secs(2),
        // A fast row fills the label window, and stores a snapshot of it.
        duration: options.duration(if pattern == SendPattern::Fast { 80 } else { 20 }, 5),
        labels_a_second: LABELS_A_SECOND,
        read_pause: Duration::ZERO,
    }
}

/// With the gateway's share of a core, and its peak memory.
fn run(load: OfferedLoad, training_slots: u64, options: &BenchOptions) -> (LoadResults, f64, f64) {
    let (port, folder) = (free_port(), Scratch::default());
    let _broker = options.broker(port);
    LiveGateway::train(&folder, &load.topology, port, training_slots);
    let live = LiveGateway::start(&folder, options);
    let mut cpu_s = Vec::new();
    let outcome = load.offer(port, || cpu_s.push(usage::cpu_s(live.id))).expect("a load");
    (outcome, (cpu_s[1] - cpu_s[0]) / load.duration.as_secs_f64(), live.stop())
}

/// How long the broker alone takes to pass a burst on.
fn idle(options: &BenchOptions) -> LoadResults {
    let port = free_port();
    let _running = (options.broker(port), rivals::idle_subscriber(port));
    let burst = load(Shape::SharedFleet, SendPattern::Burst, options);
    OfferedLoad { protocol: Protocol::Json, labels_a_second: 0, ..burst }
        .offer(port, || ())
        .expect("a load")
}
