//! A live deployment of chains, to be started piece by piece.

use std::fs;
use std::process::Command;

use fogline_tests::{Client, Mosquitto, Process, Scratch, agent, free_port, gateway, wait_for};
use serde_json::Value;

/// What a program's lines run in, once for each item.
const PROGRAM: &str = "import json, os, sys, time, zlib
def answer(**fields): print(json.dumps(fields), flush=True)
def note(name, text):
    with open(name + '.part', 'w') as file: file.write(str(text))
    os.rename(name + '.part', name)
for count, line in enumerate(sys.stdin.buffer):
    item = json.loads(line)
    payload = sys.stdin.buffer.read(item['bytes'])
";

pub struct ChainDeployment {
    pub port: u16,
    pub folder: Scratch,
    mosquitto: Option<Mosquitto>,
}

impl ChainDeployment {
    /// On a Mosquitto. `tasks` is the rest of the deployment.
    pub fn new(tasks: &str) -> Self {
        let port = free_port();
        let broker = format!("url = 'mqtt://127.0.0.1:{port}'");
        Self::with(port, &broker, Some(Mosquitto::start(port)), tasks)
    }

    pub fn embedded(tasks: &str) -> Self {
        let port = free_port();
        Self::with(port, &format!("listen = '127.0.0.1:{port}'"), None, tasks)
    }

    fn with(port: u16, broker: &str, mosquitto: Option<Mosquitto>, tasks: &str) -> Self {
        let folder = Scratch::default();
        folder.write("plant.toml", format!("name = 'plant'\nbroker.{broker}\n{tasks}"));
        Self { port, folder, mosquitto }
    }

    pub fn restart_broker(&mut self) {
        drop(self.mosquitto.take());
        self.mosquitto = Some(Mosquitto::start(self.port));
    }

    /// Replaces some text of the deployment.
    pub fn edit(&self, from: &str, to: &str) {
        let text = fs::read_to_string(self.folder.path("plant.toml")).expect("a deployment");
        assert!(text.contains(from));
        self.folder.write("plant.toml", text.replace(from, to));
    }

    /// Writes a program from lines of Python, and returns its entry for a device file.
    pub fn program(&self, name: &str, lines: &[&str]) -> String {
        let file = format!("{name}-{}.py", fastrand::u64(..));
        self.folder.write(&file, format!("{PROGRAM}    {}\n", lines.join("\n    ")));
        format!("programs.{name} = {{ command = ['python3', '{file}'], timeout = '10m' }}\n")
    }

    /// Waits for what a program has noted.
    #[track_caller]
    pub fn note(&self, name: &str) -> String {
        wait_for(name, || fs::read_to_string(self.folder.path(name)).ok())
    }

    /// Adds pictures to a source's folder, and returns its entry for a device file.
    pub fn pictures(&self, source: &str, pictures: impl IntoIterator<Item = Vec<u8>>) -> String {
        fs::create_dir_all(self.folder.path(source)).expect("a folder");
        let first = fs::read_dir(self.folder.path(source)).expect("a folder").count();
        for (number, picture) in (first..).zip(pictures) {
            self.folder.write(&format!("{source}/{number:04}.pgm"), picture);
        }
        format!("sources.{source} = {{ folder = '{source}', existing = true }}\n")
    }

    /// Writes a recording of the feature `x`, and returns a source's entry for a device file.
    pub fn rows(&self, source: &str, values: &[f64]) -> String {
        let rows: String = values.iter().map(|value| format!("{value}\n")).collect();
        self.folder.write(&format!("{source}.csv"), format!("x\n{rows}"));
        format!("sources.{source}.recording = '{source}.csv'\n")
    }

    pub fn gateway(&self) -> Process {
        let mut command = gateway();
        command.arg("run").arg(self.folder.path("plant.toml"));
        Process::start(command.arg("--state-dir").arg(self.folder.path("gateway-state")))
    }

    pub fn agent_command(&self, device: &str, file: &str) -> Command {
        let mut command = agent();
        command.args(["run", "--broker", &format!("mqtt://127.0.0.1:{}", self.port)]);
        command.args(["--deployment", "plant", "--device", device]);
        command.arg("--config").arg(self.folder.write(&format!("{device}.toml"), file));
        command.arg("--state-dir").arg(self.folder.path(&format!("{device}-state")));
        command
    }

    /// `file` is the text of its device file.
    pub fn agent(&self, device: &str, file: &str) -> Process {
        Process::start(&mut self.agent_command(device, file))
    }

    pub fn decisions(&self, task: &str) -> Client {
        Client::connect(self.port, &format!("fogline/plant/decisions/{task}"))
    }
}

/// A square picture from its pixels.
pub fn picture(side: usize, pixel: impl FnMut() -> u8) -> Vec<u8> {
    let mut file = format!("P5 {side} {side} 255\n").into_bytes();
    file.extend(std::iter::repeat_with(pixel).take(side * side));
    file
}

pub fn grey(level: u8) -> Vec<u8> {
    picture(8, || level)
}

#[track_caller]
pub fn take(client: &Client, count: usize) -> Vec<Value> {
    (0..count).map(|_| client.next_json()).collect()
}

pub fn score(decision: &Value, stage: usize) -> f64 {
    decision["scores"][stage].as_f64().unwrap_or_else(|| panic!("no score {stage} in {decision}"))
}

/// What a stopped gateway has counted of a source, without the counts that are 0.
#[track_caller]
pub fn counts_line(gateway: &Process, source: &str) -> String {
    let line = gateway.wait_for_line(&format!("source {source:?}: on time"));
    let counts = line.split("; ").skip(2).map(|count| count.split(" task=").next().unwrap_or(""));
    counts.filter(|count| !count.ends_with(" 0")).collect::<Vec<_>>().join(", ")
}
