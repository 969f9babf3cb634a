//! The most messages a second that each receiver keeps up with.

use std::time::Duration;

use fogline_tests::{
    LoadResults, Mosquitto, OfferedLoad, Protocol, Scratch, Shape, Topology, copy_folder,
    free_port, quantile,
};

use crate::processes::LiveGateway;
use crate::table::{MarkdownTable, Target, number, percent};
use crate::{BenchOptions, rivals, usage};

pub const DEVICES: usize = 1_000;
/// With 250 rooms, these fill the shared model's memory of 8,192 labels.
pub const TRAINING_SLOTS: u64 = 40;
pub const LABELS_A_SECOND: u64 = 20;
/// The share of records that must be decided in time.
const SUSTAINED_SHARE: f64 = 0.99;
/// Over four seconds, an overload of 2% makes the lag grow by more.
const SUSTAINED_GROWTH_MS: f64 = 50.0;

#[derive(Clone, Copy, PartialEq)]
enum Receiver {
    Idle,
    Gateway,
    NodeRed(&'static str),
}

/// Each with the rate that its search starts from, which only saves time.
const RECEIVERS: [(&str, Receiver, f64); 4] = [
    ("idle subscriber", Receiver::Idle, 64_000.0),
    ("gateway", Receiver::Gateway, 32_000.0),
    ("Node-RED, join and switch nodes", Receiver::NodeRed("join.json"), 8_000.0),
    ("Node-RED, one function node", Receiver::NodeRed("function.json"), 16_000.0),
];

struct RateTrial {
    rate: f64,
    outcome: LoadResults,
    /// For each message: of the receiver, the broker and the generator.
    cpu_us: [f64; 3],
    peak_mb: f64,
}

impl RateTrial {
    fn is_sustained(&self) -> bool {
        let LoadResults { offered, decided, lag_growth_ms, .. } = self.outcome;
        decided as f64 >= SUSTAINED_SHARE * offered as f64 && lag_growth_ms <= SUSTAINED_GROWTH_MS
    }
}

pub fn measure(options: &BenchOptions) {
    let trained = Scratch::default();
    LiveGateway::train(&trained, &topology(1_000.0), free_port(), TRAINING_SLOTS);
    let mut best = Vec::new();
    for (name, receiver, start) in RECEIVERS.into_iter().filter(|(name, ..)| options.wants(name)) {
        let attempt = |rate| {
            let trial = attempt(receiver, rate, &trained, options);
            eprintln!(
                "{name} at {}/s: {}% in time, lag grew {:.0} ms, CPU {:.1?} µs: {}",
                number(trial.rate),
                percent(trial.outcome.decided, trial.outcome.offered),
                trial.outcome.lag_growth_ms,
                trial.cpu_us,
                if trial.is_sustained() { "sustained" } else { "too much" },
            );
            trial
        };
        let trial = match options.rate {
            Some(rate) => attempt(rate.into()),
            None => search(start, if options.quick { 1.2 } else { 1.05 }, attempt),
        };
        best.push((name, receiver, trial));
    }
    print(&best, options.rate.is_none());
}

/// Doubles or halves the rate until it has one on each side, and narrows those to a ratio.
///
/// A hiccup of the machine can fail any trial, so the rate that ends the search must fail twice.
fn search(mut rate: f64, ratio: f64, attempt: impl Fn(f64) -> RateTrial) -> RateTrial {
    let (mut best, mut failed) = (None, Vec::new());
    loop {
        let is_second_try = failed.pop_if(|lowest| *lowest == rate).is_some();
        match attempt(rate) {
            trial if trial.is_sustained() => best = Some(trial),
            trial if is_second_try || rate <= DEVICES as f64 => return best.unwrap_or(trial),
            _ => failed.push(rate),
        }
        rate = match (&best, failed.last()) {
            (Some(low), Some(high)) if high / low.rate <= ratio => *high,
            (Some(low), Some(high)) => (low.rate * high).sqrt(),
            (Some(_), None) => rate * 2.0,
            (None, _) => rate / 2.0,
        };
    }
}

fn topology(rate: f64) -> Topology {
    let period = Duration::from_micros((DEVICES as f64 * 1e6 / rate) as u64);
    Topology { shape: Shape::SharedFleet, devices: DEVICES, period }
}

/// Each has a new broker and a new receiver, so that no overload is felt by the next.
fn attempt(receiver: Receiver, rate: f64, trained: &Scratch, options: &BenchOptions) -> RateTrial {
    let (port, folder) = (free_port(), Scratch::default());
    let broker = options.broker(port);
    let load = OfferedLoad {
        topology: topology(rate),
        protocol: Protocol::Json,
        spread: Duration::ZERO,
        warm_up: Duration::from_secs(2),
        duration: options.duration(4, 2),
        labels_a_second: 0,
        read_pause: Duration::from_millis(1),
    };
    match receiver {
        Receiver::Idle => offer(load, port, rivals::idle_subscriber(port).id(), &broker),
        Receiver::Gateway => {
            folder.write("deployment.toml", load.topology.deployment(port));
            copy_folder(&trained.path("state"), &folder.path("state"));
            let live = LiveGateway::start(&folder, options);
            let load = OfferedLoad {
                protocol: Protocol::Fogline,
                labels_a_second: LABELS_A_SECOND,
                ..load
            };
            let trial = offer(load, port, live.id, &broker);
            live.stop();
            trial
        }
        Receiver::NodeRed(flow) => {
            let node_red = rivals::node_red(flow, port, &folder);
            // It is slow until its compiler has seen the load, and must not be judged on that backlog.
            OfferedLoad { duration: Duration::ZERO, ..load }.offer(port, || ()).expect("a broker");
            usage::wait_until_idle(node_red.id());
            offer(load, port, node_red.id(), &broker)
        }
    }
}

fn offer(load: OfferedLoad, port: u16, receiver: u32, broker: &Mosquitto) -> RateTrial {
    let ids = [receiver, broker.process.id(), std::process::id()];
    let mut cpu_s = Vec::new();
    let outcome = load.offer(port, || cpu_s.push(ids.map(usage::cpu_s))).expect("a load");
    let messages = 4.0 * outcome.offered as f64;
    RateTrial {
        rate: load.topology.rate(),
        outcome,
        cpu_us: std::array::from_fn(|who| (cpu_s[1][who] - cpu_s[0][who]) * 1e6 / messages),
        peak_mb: usage::peak_mb(receiver).expect("a running receiver"),
    }
}

fn print(best: &[(&str, Receiver, RateTrial)], are_limits: bool) {
    let gateway = best.iter().find(|(_, receiver, _)| *receiver == Receiver::Gateway);
    let gateway = gateway.map(|(.., trial)| if trial.is_sustained() { trial.rate } else { 0.0 });
    let mut table = MarkdownTable::new(
        "Live throughput",
        &[
            "receiver",
            "messages a second",
            "the gateway's over that",
            "CPU a message, µs",
            "the broker's",
            "the generator's",
            "median delay, ms",
            "right, %",
            "peak MB",
        ],
    );
    for (name, receiver, trial) in best {
        let RateTrial { rate, outcome, cpu_us, peak_mb } = trial;
        let ratio =
            gateway.filter(|_| are_limits && trial.is_sustained()).and_then(
                |gateway| match receiver {
                    Receiver::Idle => Some(Target::AtLeast(0.5).judge(gateway / rate)),
                    Receiver::Gateway => None,
                    Receiver::NodeRed(_) => Some(Target::AtLeast(3.0).judge(gateway / rate)),
                },
            );
        let right = (*receiver != Receiver::Idle).then(|| percent(outcome.right, outcome.decided));
        let [own, broker, generator] = cpu_us.map(number);
        table.row(&[
            name,
            &(number(*rate) + if trial.is_sustained() { "" } else { ", **not sustained**" }),
            &ratio.unwrap_or_default(),
            &own,
            &broker,
            &generator,
            &number(quantile(&outcome.delays_ms, 0.5)),
            &right.unwrap_or_default(),
            &number(*peak_mb),
        ]);
    }
}
