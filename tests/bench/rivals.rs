//! The other programs, which `tests/bench/run` has installed.

use std::path::{Path, PathBuf};
use std::process::Command;

use fogline_tests::{Process, Scratch, count_readings};

use crate::machine::first_line;
use crate::throughput::DEVICES;

fn installed(path: &str) -> PathBuf {
    let driver = std::env::current_exe().expect("the driver's own path");
    let path = driver.ancestors().nth(3).expect("the target folder").join("rivals").join(path);
    assert!(path.exists(), "there is no {}: use tests/bench/run", path.display());
    path
}

fn source(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("bench/rivals").join(file)
}

/// In a process of its own, so that its time and memory can be told from the generator's.
pub fn idle_subscriber(port: u16) -> Process {
    let mut command = Command::new(std::env::current_exe().expect("the driver's own path"));
    let process = Process::start(command.args(["--count", &port.to_string()]));
    process.wait_for_line("subscribed");
    process
}

pub fn be_idle_subscriber(port: u16) {
    count_readings(port, DEVICES as u64, || println!("subscribed")).expect("a broker");
}

/// Runs a flow of `rivals/`, without the editor or any other listener.
pub fn node_red(flow: &str, port: u16, folder: &Scratch) -> Process {
    let flow = std::fs::read_to_string(source(flow)).expect("a flow");
    let settings = "module.exports = { httpAdminRoot: false, httpNodeRoot: false, \
                    credentialSecret: false, telemetry: { enabled: false } };";
    let mut command = Command::new("node");
    command.arg(installed("node_modules/node-red/red.js")).env("BROKER_PORT", port.to_string());
    command.arg("--userDir").arg(folder.path(""));
    command.arg("--settings").arg(folder.write("settings.js", settings));
    let process = Process::start(command.arg(folder.write("flow.json", flow)));
    process.wait_for_line("Connected to broker");
    process
}

/// Takes a learner's name, a recording, and flags.
pub fn learner() -> [PathBuf; 2] {
    [installed("python/bin/python"), source("learn.py")]
}

pub fn versions() -> String {
    let package = std::fs::read(installed("node_modules/node-red/package.json")).expect("a file");
    let package: serde_json::Value = serde_json::from_slice(&package).expect("JSON");
    let script = "from importlib.metadata import version as of; import platform; \
        print('River', of('river'), 'and CapyMOA', of('capymoa'), 'on Python', platform.python_version())";
    format!(
        "Node-RED {} on Node.js {}, {} and {}",
        package["version"].as_str().unwrap_or_default(),
        first_line(Command::new("node").arg("--version")),
        first_line(Command::new(installed("python/bin/python")).args(["-c", script])),
        first_line(Command::new("java").arg("--version")),
    )
}
