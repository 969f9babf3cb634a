//! A live deployment with a task of each kind, which all share two devices.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;

use fogline_tests::{Process, Scratch, agent, gateway};

pub const PERIOD_MS: u64 = 50;
pub const DEVICES: [&str; 2] = ["near", "far"];

pub struct AllKinds {
    pub folder: Scratch,
    pub deployment: PathBuf,
}

impl AllKinds {
    /// `top` has the keys of the broker and the gateways.
    pub fn new(top: &str) -> Self {
        let (folder, mut rng) = (Scratch::default(), fastrand::Rng::with_seed(1));
        let rows = (0..200).fold("a,b\n".to_owned(), |mut rows, _| {
            writeln!(rows, "{:.3},{:.3}", 4.0 + rng.f64(), 4.0 + rng.f64()).expect("room");
            rows
        });
        folder.write("works.csv", rows);
        let deployment = format!(
            "name = 'works'
            {top}
            [tasks.use]
            kind = 'fusion'
            period = '{PERIOD_MS}ms'
            wait = '1s'
            method = 'raw'
            classes = ['0', '1']
            sites.near.features = ['a']
            sites.far.features = ['b']
            [tasks.leaks]
            kind = 'peers'
            period = '{PERIOD_MS}ms'
            sites.near = {{ features = ['a'], listens_to = ['far'] }}
            sites.far = {{ features = ['b'], decides = false }}
            [tasks.watch]
            kind = 'chain'
            deadline = '1m'
            sources.near.rate = 10
            stages = [{{ name = 'high', feature = 'a', workers = ['far'], learn = false }}]"
        );
        Self { deployment: folder.write("works.toml", deployment), folder }
    }

    /// One of the gateway's commands that take the deployment, run in its folder.
    pub fn command(&self, name: &str, flags: &str) -> Command {
        let mut command = gateway();
        command.arg(name).arg(&self.deployment).args(flags.split_whitespace());
        command.current_dir(self.folder.path(""));
        command
    }

    pub fn gateway(&self, flags: &str) -> Process {
        Process::start(&mut self.command("run", flags))
    }

    pub fn agent_command(&self, flags: &str) -> Command {
        let mut command = agent();
        command.args(["run", "--play", "works.csv"]).args(flags.split_whitespace());
        command.current_dir(self.folder.path(""));
        command
    }
}
