//! A live gateway and live agents, each with a store.

use std::fs;
use std::path::Path;
use std::process::Command;

use fogline_tests::{Process, Scratch, Topology, agent, gateway, replay, wait_for};

use crate::{BenchOptions, usage};

pub struct LiveGateway {
    pub process: Process,
    /// The gateway's own, where `process` is a profiler.
    pub id: u32,
}

impl LiveGateway {
    /// Runs the folder's `deployment.toml` on its `state`.
    pub fn start(folder: &Scratch, options: &BenchOptions) -> Self {
        let program = fs::canonicalize(gateway().get_program()).expect("a gateway");
        let mut command = Command::new("env");
        command.args(options.under.iter().flat_map(|under| under.split_whitespace()));
        command.arg(&program).arg("run").arg(folder.path("deployment.toml"));
        let process = Process::start(command.arg("--state-dir").arg(folder.path("state")));
        let is_gateway =
            |id: &u32| fs::read_link(format!("/proc/{id}/exe")).is_ok_and(|path| path == program);
        let id = wait_for("the gateway to start", || {
            [process.id()].into_iter().chain(process.descendants()).find(is_gateway)
        });
        Self { process, id }
    }

    /// Gives the folder a topology's deployment, and models that a replay of so many slots has trained.
    pub fn train(folder: &Scratch, topology: &Topology, port: u16, slots: u64) {
        let deployment = folder.write("deployment.toml", topology.deployment(port));
        let recording = folder.write("recording.csv", topology.recording(slots));
        for task in topology.fusion_tasks() {
            let flags = format!("--task {task} --state-dir {}", folder.path("state").display());
            replay(&deployment, &recording, &flags);
        }
    }

    /// Gives its peak memory in MB, the last save included.
    pub fn stop(mut self) -> f64 {
        let peak_mb = usage::last_peak_mb(self.id);
        assert!(self.process.wait().success());
        let output = self.process.output();
        let troubles = output.lines().filter(|line| line.contains("ERROR"));
        troubles.take(3).for_each(|line| eprintln!("{line}"));
        peak_mb
    }
}

/// Starts an agent of the deployment `bench`, with a state folder.
pub fn start_agent(folder: &Scratch, port: u16, device: &str, flag: &str, file: &Path) -> Process {
    let mut command = agent();
    command.args(["run", "--broker", &format!("mqtt://127.0.0.1:{port}")]);
    command.args(["--deployment", "bench", "--device", device, flag]).arg(file);
    Process::start(command.arg("--state-dir").arg(folder.path(&format!("{device}-state"))))
}
