//! A live gateway with a store.

use std::fs;
use std::process::Command;

use fogline_tests::{Plant, Process, Scratch, gateway, replay, wait_for};

use crate::Options;

pub struct Station {
    pub process: Process,
    /// The gateway's own, where `process` is a profiler.
    pub id: u32,
}

impl Station {
    /// Runs the folder's `deployment.toml` on its `state`.
    pub fn start(folder: &Scratch, options: &Options) -> Self {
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

    /// Gives the folder a plant's deployment, and models that a replay of so many slots has trained.
    pub fn train(folder: &Scratch, plant: &Plant, port: u16, slots: u64) {
        let deployment = folder.write("deployment.toml", plant.deployment(port));
        let recording = folder.write("recording.csv", plant.recording(slots));
        for task in plant.fusion_tasks() {
            let flags = format!("--task {task} --state-dir {}", folder.path("state").display());
            replay(&deployment, &recording, &flags);
        }
    }

    /// Lets a profiler write its report.
    pub fn stop(mut self) {
        let _ = Command::new("sh").args(["-c", r#"kill "$0""#, &self.id.to_string()]).status();
        assert!(self.process.wait().success());
        let output = self.process.output();
        let troubles = output.lines().filter(|line| line.contains("ERROR"));
        troubles.take(3).for_each(|line| eprintln!("{line}"));
    }
}
