//! What a live chain costs when its stages cost nothing.

use std::io::{self, BufRead, Read};
use std::time::{Duration, Instant, UNIX_EPOCH};

use fogline_tests::{Scratch, free_port, quantile, subscribe_timed};
use serde_json::Value;

use crate::processes::{LiveGateway, start_agent};
use crate::table::{MarkdownTable, Target, number, percent};
use crate::{BenchOptions, usage};

const ITEMS_A_SECOND: u64 = 200;
const WARM_UP: Duration = Duration::from_secs(1);
/// Of a grey frame, which makes 10 KB.
const SIDE: usize = 100;

/// Every stage passes every item, so each goes the whole way.
const CHAINS: [(&str, ItemSource, &[&str]); 4] = [
    ("features, one stage at the gateway", ItemSource::Rows, &["feature = 'x'"]),
    (
        "features, a stage each at the source, the gateway and a worker",
        ItemSource::Rows,
        &[
            "feature = 'x', on_source = true",
            "feature = 'y'",
            "feature = 'z', workers = ['worker']",
        ],
    ),
    (
        "features, a program at a worker",
        ItemSource::Rows,
        &["program = 'pass', inputs = ['x', 'y', 'z'], workers = ['worker']"],
    ),
    (
        "frames of 10 KB, a program at a worker",
        ItemSource::Frames,
        &["program = 'pass', workers = ['worker']"],
    ),
];

#[derive(Clone, Copy)]
enum ItemSource {
    Rows,
    Frames,
}

pub fn measure(options: &BenchOptions) {
    let mut table = MarkdownTable::new(
        "A chain's overhead",
        &[
            "chain",
            "passed, %",
            "CPU an item, ms",
            "of the source, gateway and worker",
            "the broker's",
            "median delay, ms",
            "p99, ms",
        ],
    );
    for (name, feed, stages) in CHAINS.into_iter().filter(|(name, ..)| options.wants(name)) {
        eprintln!("{name}");
        let ChainRun { passed, delays_ms, cpu_ms: [own @ .., broker] } = run(feed, stages, options);
        table.row(&[
            name,
            &percent(passed, delays_ms.len()),
            &Target::AtMost(1.0).judge(own.iter().sum()),
            &own.map(number).join(", "),
            &number(broker),
            &Target::AtMost(1.0).judge(quantile(&delays_ms, 0.5)),
            &number(quantile(&delays_ms, 0.99)),
        ]);
    }
}

struct ChainRun {
    passed: usize,
    /// From an item's capture until its decision is read, in rising order.
    delays_ms: Vec<f64>,
    /// For each item: of the source, the gateway, the worker and the broker.
    cpu_ms: [f64; 4],
}

fn run(feed: ItemSource, stages: &[&str], options: &BenchOptions) -> ChainRun {
    let (port, folder) = (free_port(), Scratch::default());
    let items = (options.duration(10, 3).as_secs() * ITEMS_A_SECOND) as usize;
    let broker = options.broker(port);
    folder.write("deployment.toml", deployment(port, stages));
    let source_file = folder.write("camera.toml", feed.write(&folder, items));
    let driver = std::env::current_exe().expect("the driver's own path");
    let worker_file =
        folder.write("worker.toml", format!("programs.pass.command = [{driver:?}, '--pass']"));
    let live = LiveGateway::start(&folder, options);
    let worker = start_agent(&folder, port, "worker", "--config", &worker_file);
    // The source sets its clock by one round trip, which must not wait for anybody's start.
    std::thread::sleep(WARM_UP);
    let source = start_agent(&folder, port, "camera", "--config", &source_file);

    let ids = [source.id(), live.id, worker.id(), broker.process.id()];
    let (mut first, mut start_s, mut passed, mut delays_ms) = (None, None, 0, Vec::new());
    subscribe_timed(port, "fogline/bench/decisions/watch", |payload| {
        let now_us = UNIX_EPOCH.elapsed().expect("a date after 1970").as_micros() as f64;
        if first.get_or_insert_with(Instant::now).elapsed() > WARM_UP {
            start_s.get_or_insert_with(|| ids.map(usage::cpu_s));
            let decision: Value = serde_json::from_slice(payload).expect("JSON");
            passed += usize::from(decision["outcome"] == "passed");
            delays_ms.push((now_us - decision["key"].as_f64().expect("a key")) / 1e3);
        }
        delays_ms.len() < items
    })
    .expect("decisions");
    let (start_s, end_s) = (start_s.expect("an item"), ids.map(usage::cpu_s));
    live.stop();
    delays_ms.sort_by(f64::total_cmp);
    let cpu_ms = std::array::from_fn(|who| (end_s[who] - start_s[who]) * 1e3 / items as f64);
    ChainRun { passed, delays_ms, cpu_ms }
}

fn deployment(port: u16, stages: &[&str]) -> String {
    let stage = |(place, keys)| {
        format!("{{ name = 's{place}', {keys}, threshold = 0, service_time = '1ms' }},\n")
    };
    format!(
        "name = 'bench'\nbroker.url = 'mqtt://127.0.0.1:{port}'\n[tasks.watch]\nkind = 'chain'\n\
         deadline = '1s'\nsources.camera.rate = {ITEMS_A_SECOND}\nstages = [\n{}]",
        String::from_iter(stages.iter().enumerate().map(stage))
    )
}

impl ItemSource {
    /// Writes at least so many items, and gives the source's device file.
    fn write(self, folder: &Scratch, items: usize) -> &'static str {
        let mut rng = fastrand::Rng::with_seed(1);
        match self {
            Self::Rows => {
                let row = |_| format!("{},{},{}\n", rng.f32(), rng.f32(), rng.f32());
                folder.write(
                    "rows.csv",
                    format!("x,y,z\n{}", String::from_iter((0..items).map(row))),
                );
                "sources.camera.recording = 'rows.csv'"
            }
            Self::Frames => {
                std::fs::create_dir(folder.path("frames")).expect("a folder");
                for frame in 0..items + 5 * ITEMS_A_SECOND as usize {
                    let mut file = format!("P5 {SIDE} {SIDE} 255\n").into_bytes();
                    file.extend(std::iter::repeat_with(|| rng.u8(..)).take(SIDE * SIDE));
                    folder.write(&format!("frames/{frame:06}.pgm"), file);
                }
                "sources.camera = { folder = 'frames', existing = true }"
            }
        }
    }
}

/// Reads each item and its payload, and passes it.
pub fn be_program() {
    let (mut input, mut line) = (io::stdin().lock(), String::new());
    while input.read_line(&mut line).is_ok_and(|bytes| bytes > 0) {
        let item: Value = serde_json::from_str(&line).expect("JSON");
        let mut payload = input.by_ref().take(item["bytes"].as_u64().expect("a length"));
        io::copy(&mut payload, &mut io::sink()).expect("a payload");
        println!("1");
        line.clear();
    }
}
