//! A date that the test sets, through libfaketime. The monotonic clocks are left alone.

use std::process::Command;

use crate::{Process, Scratch};

/// It starts out right.
pub struct FakeDate {
    folder: Scratch,
    users: Vec<u32>,
}

impl Default for FakeDate {
    fn default() -> Self {
        let date = Self { folder: Scratch::default(), users: Vec::new() };
        date.set_offset(0);
        date
    }
}

impl FakeDate {
    /// Makes it jump to this far from the true date.
    pub fn set_offset(&self, seconds: i64) {
        let draft = self.folder.write("draft", format!("{seconds:+}\n"));
        std::fs::rename(draft, self.folder.path("offset")).expect("a renamed file");
    }

    /// Starts a program that goes by it.
    pub fn start(&mut self, mut command: Command) -> Process {
        // The `faketime` program would stand between the test and its child, so it is only asked for its library.
        let library = Command::new("faketime")
            .args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"])
            .output()
            .expect("faketime, which tests/run installs");
        command.env("LD_PRELOAD", String::from_utf8_lossy(&library.stdout).trim());
        command.env("FAKETIME_TIMESTAMP_FILE", self.folder.path("offset"));
        let switches = ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"];
        let process = Process::start(command.envs(switches.map(|name| (name, "1"))));
        self.users.push(process.id());
        process
    }
}

impl Drop for FakeDate {
    /// A killed process leaves these behind, to trip a later one with its id.
    fn drop(&mut self) {
        for id in &self.users {
            for name in ["faketime_shm", "sem.faketime_sem"] {
                let _ = std::fs::remove_file(format!("/dev/shm/{name}_{id}"));
            }
        }
    }
}
