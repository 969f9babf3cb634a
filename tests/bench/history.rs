//! What the history costs: the time to relearn, the memory for a late label, and the disk.
//!
//! A minute is shortened to a period that the machine can keep up with, and days are counted in slots.

use std::fs;
use std::time::{Duration, Instant, SystemTime};

use fogline_tests::{
    Client, Mosquitto, OfferedLoad, Process, Protocol, Scratch, Shape, Topology, free_port,
    gateway, wait_for,
};
use serde_json::Value;

use crate::BenchOptions;
use crate::processes::{LiveGateway, start_agent};
use crate::table::{MarkdownTable, Target, number};
use crate::throughput::DEVICES;

const SLOTS_A_DAY: u64 = 1_440;
const SENSORS: u64 = 20;
/// The class changes after this many slots.
const STRETCH_SLOTS: u64 = 90;

pub fn measure(options: &BenchOptions) {
    let mut table = MarkdownTable::new("The history", &["what", "measured"]);
    if options.wants("relearning") {
        let days = if options.quick { 9 } else { 90 };
        let (relearning_s, stored_mb) = relearn(days, options);
        table.row(&[
            &format!("relearning from {days} days of 20 sensors, s"),
            &Target::AtMost(3.0).judge(relearning_s),
        ]);
        table.row(&["stored a day, MB", &number(stored_mb / days as f64)]);
    }
    if options.wants("written") {
        table.row(&["written a day, MB", &number(written_mb(options))]);
    }
    if options.wants("late label") {
        let days = if options.quick { 1 } else { 7 };
        let what = format!("1,000 devices and a label {days} days late, peak MB");
        table.row(&[&what, &Target::AtMost(64.0).judge(late_label_mb(days, options))]);
    }
}

fn class_at(key: u64) -> u64 {
    fastrand::Rng::with_seed(key / STRETCH_SLOTS % 1_440).u64(..3)
}

fn slot_now(period: Duration) -> u64 {
    (SystemTime::UNIX_EPOCH.elapsed().expect("a date").as_micros() / period.as_micros()) as u64
}

/// A gateway with a page, on a broker of its own.
struct Bench {
    folder: Scratch,
    live: LiveGateway,
    port: u16,
    page_port: u16,
    period: Duration,
    _broker: Mosquitto,
}

impl Bench {
    fn start(period: Duration, deployment: impl Fn(u16) -> String, options: &BenchOptions) -> Self {
        let (port, page_port, folder) = (free_port(), free_port(), Scratch::default());
        let _broker = options.broker(port);
        folder.write(
            "deployment.toml",
            format!("http.listen = '127.0.0.1:{page_port}'\n{}", deployment(port)),
        );
        Self {
            live: LiveGateway::start(&folder, options),
            folder,
            port,
            page_port,
            period,
            _broker,
        }
    }

    /// One whose device sends every reading of its noisy sensors. Returns with its first slot.
    fn of_home(period: Duration, options: &BenchOptions) -> (Self, Process, u64) {
        let commit_us = (period.as_micros() / 2).max(100_000);
        let site = |it| format!("sites.s{it} = {{ features = ['s{it}'], device = 'pi' }}\n");
        let deployment = |port| {
            format!(
                "name = 'bench'\nbroker.url = 'mqtt://127.0.0.1:{port}'\nstore.commit_interval = '{commit_us}us'\n\
                 [tasks.all]\nkind = 'fusion'\nmethod = 'raw'\nclasses = ['0', '1', '2']\nperiod = '{}us'\nwait = '5s'\n{}",
                period.as_micros(),
                String::from_iter((0..SENSORS).map(site))
            )
        };
        let bench = Self::start(period, deployment, options);
        let mut rng = fastrand::Rng::with_seed(1);
        let mut rows = Vec::from_iter((0..SENSORS).map(|it| format!("s{it}"))).join(",");
        for key in 0..STRETCH_SLOTS * 1_440 {
            let reading =
                |sensor| format!("{:.2}", (class_at(key) * (sensor % 3)) as f32 + 6.0 * rng.f32());
            rows += &format!("\n{}", Vec::from_iter((0..SENSORS).map(reading)).join(","));
        }
        let decisions = Client::connect(bench.port, "fogline/bench/decisions/all");
        let agent = start_agent(
            &bench.folder,
            bench.port,
            "pi",
            "--play",
            &bench.folder.write("rows.csv", rows),
        );
        let first = decisions.next_json()["key"].as_u64().expect("a key");
        (bench, agent, first)
    }

    fn wait_until(&self, key: u64) {
        std::thread::sleep(self.period * key.saturating_sub(slot_now(self.period)) as u32);
    }

    fn command(&self, name: &str) -> std::process::Command {
        let mut command = gateway();
        command.arg(name).arg(self.folder.path("deployment.toml"));
        command
    }

    /// Sends labels for stretches of slots, and waits for their receipts.
    fn label(&self, action: &str, by: &str, firsts: impl Iterator<Item = u64>) {
        let seconds = |key: u64| key as f64 * self.period.as_secs_f64();
        let row = |first| {
            format!(
                "{:.6},{:.6},{},{action},{by}\n",
                seconds(first),
                seconds(first + STRETCH_SLOTS),
                class_at(first) % if by.is_empty() { 3 } else { 2 }
            )
        };
        let log = self.folder.write(
            "labels.csv",
            "from,to,class,action,by\n".to_owned() + &String::from_iter(firsts.map(row)),
        );
        let output = self
            .command("label")
            .args(["--timeout", "300s", "--file"])
            .arg(log)
            .output()
            .expect("a gateway");
        assert!(output.status.success(), "{output:?}");
    }

    /// Returns how many labels stand.
    fn wait_for_relearning(&self) -> u64 {
        wait_for("the relearning", || {
            let url = format!("http://127.0.0.1:{}", self.page_port);
            let status =
                gateway().args(["status", "--json", "--url", &url]).output().expect("a gateway");
            let task =
                &serde_json::from_slice::<Value>(&status.stdout).expect("a status")["tasks"][0];
            task["labels_learned"].as_u64().filter(|_| task["relearning"].is_null())
        })
    }
}

/// The seconds from a withdrawal until the new model decides, and the size of the database.
fn relearn(days: u64, options: &BenchOptions) -> (f64, f64) {
    let (bench, mut agent, first) = Bench::of_home(Duration::from_millis(1), options);
    let (first, slots) = (first.next_multiple_of(STRETCH_SLOTS), days * SLOTS_A_DAY);
    bench.wait_until(first + slots + STRETCH_SLOTS);
    agent.stop();
    let stored_mb =
        bench.folder.path("state/gateway.db").metadata().expect("a database").len() as f64 / 1e6;
    bench.label("label", "", (first..first + slots).step_by(STRETCH_SLOTS as usize));
    assert_eq!(bench.wait_for_relearning(), slots);
    // It rests for as long as the last one took.
    std::thread::sleep(Duration::from_secs(10));
    let started = Instant::now();
    bench.label("withdraw", "", [first].into_iter());
    assert_eq!(bench.wait_for_relearning(), slots - STRETCH_SLOTS);
    (started.elapsed().as_secs_f64(), stored_mb)
}

/// At the shortest period at which commits can keep their default share of it.
fn written_mb(options: &BenchOptions) -> f64 {
    let (bench, _agent, first) = Bench::of_home(Duration::from_millis(200), options);
    let written = || {
        let io =
            fs::read_to_string(format!("/proc/{}/io", bench.live.id)).expect("a running gateway");
        io.lines()
            .find_map(|line| line.strip_prefix("write_bytes: ")?.parse::<f64>().ok())
            .expect("a count")
    };
    let (before, slots) = (written(), if options.quick { SLOTS_A_DAY / 10 } else { SLOTS_A_DAY });
    bench.wait_until(first + slots);
    (written() - before) / 1e6 * (SLOTS_A_DAY / slots) as f64
}

fn late_label_mb(days: u64, options: &BenchOptions) -> f64 {
    let topology =
        Topology { shape: Shape::SharedFleet, devices: DEVICES, period: Duration::from_millis(25) };
    let bench = Bench::start(topology.period, |port| topology.deployment(port), options);
    let load = OfferedLoad {
        topology,
        protocol: Protocol::Fogline,
        spread: Duration::ZERO,
        warm_up: Duration::from_secs(2),
        duration: topology.period * (days * SLOTS_A_DAY + STRETCH_SLOTS) as u32,
        labels_a_second: 0,
        read_pause: Duration::from_millis(1),
    };
    let mut slots = Vec::new();
    load.offer(bench.port, || slots.push(slot_now(topology.period))).expect("a load");
    bench.label("label", "r0", [slots[0]].into_iter());
    assert_eq!(bench.wait_for_relearning(), STRETCH_SLOTS);
    bench.live.stop()
}
