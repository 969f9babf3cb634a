//! Three sites on three real agents: the memory of a small deployment, young and old.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use fogline_tests::{Client, Process, Scratch, Shape, Topology, free_port};
use serde_json::{Value, json};

use crate::processes::{LiveGateway, start_agent};
use crate::table::{MarkdownTable, Target, number};
use crate::{BenchOptions, usage};

const SITES: [&str; 3] = ["r0-co2", "r0-light", "r0-heat"];
/// A week of minutes, and more than the 8,192 that the learner remembers.
const LABELS: usize = 10_080;
const EARLY_LABELS: usize = 100;
/// What the page asks for.
const PAGES: [&str; 5] = [
    "/",
    "/api/status",
    "/api/tasks/room",
    "/api/tasks/room/history?span_s=3600",
    "/api/tasks/room/contributions",
];

/// Each with whether its broker is the embedded one, and whether its page is looked at.
const ROWS: [(&str, bool, bool); 3] = [
    ("Mosquitto", false, false),
    ("embedded", true, false),
    ("embedded, with the page", true, true),
];

pub fn measure(options: &BenchOptions) {
    let mut table = MarkdownTable::new(
        "Three sites",
        &["broker", "labels learned", "the gateway's peak MB", "the largest agent's"],
    );
    for (name, is_embedded, has_page) in ROWS {
        if options.wants(name) {
            eprintln!("three sites, {name}");
            for (labels, gateway_mb, agent_mb) in run(is_embedded, has_page, options) {
                table.row(&[
                    name,
                    &number(labels as f64),
                    &Target::AtMost(20.0).judge(gateway_mb),
                    &Target::AtMost(8.0).judge(agent_mb),
                ]);
            }
        }
    }
}

fn deployment(port: u16, is_embedded: bool, page_port: Option<u16>) -> String {
    let broker = if is_embedded { "listen = '" } else { "url = 'mqtt://" };
    let page = page_port.map_or(String::new(), |port| format!("http.listen = '127.0.0.1:{port}'"));
    let sites = SITES.map(|site| format!("sites.{site}.features = ['{site}']\n")).concat();
    format!(
        "name = 'bench'\nbroker.{broker}127.0.0.1:{port}'\n{page}\n[tasks.room]\nkind = 'fusion'\n\
         classes = ['0', '1']\nperiod = '2ms'\n{sites}"
    )
}

/// Labels every decision. Gives the labels learned and both peaks, early on and at the end.
fn run(is_embedded: bool, has_page: bool, options: &BenchOptions) -> [(usize, f64, f64); 2] {
    let (port, page_port, folder) = (free_port(), has_page.then(free_port), Scratch::default());
    let _broker = (!is_embedded).then(|| options.broker(port));
    let topology = Topology { shape: Shape::Wide, devices: 4, period: Duration::from_millis(2) };
    let rows = topology.recording(LABELS as u64);
    let classes = Vec::from_iter(rows.lines().skip(1).filter_map(|row| row.rsplit(',').next()));
    let recording = folder.write("recording.csv", &rows);
    folder.write("deployment.toml", deployment(port, is_embedded, page_port));
    let live = LiveGateway::start(&folder, options);
    let client = Client::connect(port, "fogline/bench/+/room");
    let agents = SITES.map(|site| start_agent(&folder, port, site, "--play", &recording));

    let mut learned = 0;
    let mut label_until = |wanted: usize| {
        while learned < wanted {
            let (topic, payload) = client.next();
            let message: Value = serde_json::from_slice(&payload).expect("JSON");
            if topic.contains("/decisions/") {
                let key = message["key"].as_u64().expect("a key");
                let label = json!({ "key": key, "class": classes[key as usize % classes.len()] });
                client.publish("fogline/bench/labels/room", label.to_string());
            } else if message["outcome"] == "learned" {
                learned += 1;
                page_port.filter(|_| learned % 1_000 == EARLY_LABELS).into_iter().for_each(browse);
            }
        }
    };
    let largest = |peak_mb: fn(u32) -> f64| {
        agents.iter().map(Process::id).map(peak_mb).fold(f64::NAN, f64::max)
    };
    let peak_mb = |id| usage::peak_mb(id).expect("a running process");
    label_until(EARLY_LABELS);
    let early = (EARLY_LABELS, peak_mb(live.id), largest(peak_mb));
    let labels = if options.quick { LABELS / 5 } else { LABELS };
    label_until(labels);
    // The kernel counts pages in batches, so its peak can fall a little.
    let agent_mb = largest(usage::last_peak_mb).max(early.2);
    [early, (labels, live.stop(), agent_mb)]
}

fn browse(port: u16) {
    for page in PAGES {
        let mut socket = TcpStream::connect(("127.0.0.1", port)).expect("the page's port");
        let request = format!("GET {page} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n\r\n");
        let mut answer = Vec::new();
        socket.write_all(request.as_bytes()).expect("a request");
        socket.read_to_end(&mut answer).expect("an answer");
        let answer = String::from_utf8_lossy(&answer);
        assert!(answer.starts_with("HTTP/1.0 20"), "{page}: {answer}");
    }
}
