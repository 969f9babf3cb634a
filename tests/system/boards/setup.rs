//! A board, its cable and its bridge.

use std::path::Path;

use fogline_core::cable::ToBridge;
use fogline_tests::{Microbit, Process, Scratch, agent, free_port};

use super::tap::Tap;

pub struct BoardSetup {
    pub board: Microbit,
    pub tap: Tap,
    pub bridge: Process,
    _folder: Scratch,
}

/// Where a board belongs: the broker's port, the deployment, its device, and the recording that it is fed.
pub type Placement<'a> = (u16, &'a str, &'a str, &'a Path);

/// An agent that only carries the boards of its device file.
pub fn bridge((port, deployment, _, recording): Placement<'_>, file: &Path) -> Process {
    let mut command = agent();
    command.args(["run", "--broker", &format!("mqtt://127.0.0.1:{port}")]);
    command.args(["--deployment", deployment, "--device", "bridge", "--config"]).arg(file);
    Process::start(
        command.arg("--play").arg(recording).env("FOGLINE_LOG", "fogline_agent::bridge=trace"),
    )
}

impl BoardSetup {
    pub fn start(placement: Placement<'_>) -> Self {
        Self::with(placement, &Microbit::image("microbit"), &[])
    }

    pub fn with(placement: Placement<'_>, image: &Path, qemu_flags: &[&str]) -> Self {
        let (port, folder) = (free_port(), Scratch::default());
        let serial = format!("tcp:127.0.0.1:{port},server=on,wait=off,nodelay=on");
        let (board, tap) = (Microbit::start(image, &serial, qemu_flags), Tap::start(port));
        let keys = format!("port = 'tcp://127.0.0.1:{}'\nsave_every = '2s'", tap.port);
        let file = folder.write("bridge.toml", format!("[boards.{}]\n{keys}", placement.2));
        Self { board, tap, bridge: bridge(placement, &file), _folder: folder }
    }

    /// Resets the board just after its next save, and waits until it has its role again.
    pub fn save_and_reset(&mut self) {
        self.tap.wait_for("a save", |it| matches!(it, ToBridge::LoopStats(stats) if stats.saved));
        let starts = self.bridge.count_lines("has its role");
        self.board.reset();
        fogline_tests::wait_for("a new start", || {
            (self.bridge.count_lines("has its role") > starts).then_some(())
        });
    }
}
