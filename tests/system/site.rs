//! A live deployment of three devices, to be started piece by piece.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use fogline_tests::{Client, Process, Scratch, agent, free_port, gateway, wait_for};
use serde_json::{Value, json};

pub const DEVICES: [&str; 3] = ["co2", "humidity", "temperature"];
pub const LABELS: &str = "fogline/office/labels/occupancy";
pub const RECEIPTS: &str = "fogline/office/receipts/occupancy";
pub const QUICK: &str = "period = '20ms'\nwait = '1s'";
/// Puts every site on the device "co2".
pub const ONE_DEVICE: &str = "sites.humidity.device = 'co2'\nsites.temperature.device = 'co2'";
pub const ROWS: usize = 997;

pub struct Site {
    pub port: u16,
    pub folder: Scratch,
    pub deployment: PathBuf,
    pub recording: PathBuf,
    classes: Vec<String>,
}

/// Rows in which every sensor tells the class fairly well.
pub fn easy_recording() -> String {
    noisy_recording(1.2)
}

/// The classes are 1 apart, and each reading is off by up to `noise`.
pub fn noisy_recording(noise: f64) -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let row = |_| {
        let class = rng.u8(..2);
        let [a, b, c] = [(); 3].map(|()| f64::from(class) + noise * rng.f64());
        format!("{a:.3},{b:.3},{c:.3},{class}\n")
    };
    "Temperature,Humidity,CO2,class\n".to_owned() + &(0..ROWS).map(row).collect::<String>()
}

impl Site {
    /// On a Mosquitto that the test starts. `keys` go into the task.
    pub fn new(keys: &str) -> Self {
        Self::with(|port| format!("url = 'mqtt://127.0.0.1:{port}'"), keys, &easy_recording())
    }

    pub fn embedded(keys: &str) -> Self {
        Self::with(|port| format!("listen = '127.0.0.1:{port}'"), keys, &easy_recording())
    }

    /// The recording's last column is its class.
    pub fn with(broker: impl Fn(u16) -> String, keys: &str, recording: &str) -> Self {
        let (port, folder) = (free_port(), Scratch::default());
        let deployment = format!(
            "name = 'office'
            broker.{}
            [tasks.occupancy]
            kind = 'fusion'
            classes = ['0', '1']
            label = 'class'
            sites.co2.features = ['CO2']
            sites.humidity.features = ['Humidity']
            sites.temperature.features = ['Temperature']
            {keys}",
            broker(port)
        );
        Self {
            port,
            deployment: folder.write("office.toml", deployment),
            recording: folder.write("office.csv", recording),
            classes: recording
                .lines()
                .skip(1)
                .filter_map(|row| row.rsplit(',').next())
                .map(str::to_owned)
                .collect(),
            folder,
        }
    }

    /// Replaces some text of the deployment.
    pub fn edit(&self, from: &str, to: &str) {
        let text = std::fs::read_to_string(&self.deployment).expect("a deployment");
        assert!(text.contains(from));
        self.folder.write("office.toml", text.replace(from, to));
    }

    /// The state folder of a device, or of "gateway".
    pub fn state(&self, owner: &str) -> PathBuf {
        self.folder.path(&format!("{owner}-state"))
    }

    pub fn gateway_command(&self) -> Command {
        let mut command = gateway();
        command.arg("run").arg(&self.deployment).arg("--state-dir").arg(self.state("gateway"));
        command
    }

    pub fn agent_command(&self, device: &str, port: u16) -> Command {
        let mut command = agent();
        command.args(["run", "--broker", &format!("mqtt://127.0.0.1:{port}")]);
        command.args(["--deployment", "office", "--device", device]);
        command.arg("--play").arg(&self.recording).arg("--state-dir").arg(self.state(device));
        command
    }

    pub fn gateway(&self) -> Process {
        Process::start(&mut self.gateway_command())
    }

    pub fn agent(&self, device: &str) -> Process {
        Process::start(&mut self.agent_command(device, self.port))
    }

    pub fn agents(&self) -> [Process; 3] {
        DEVICES.map(|device| self.agent(device))
    }

    pub fn decisions(&self) -> Client {
        Client::connect(self.port, "fogline/office/decisions/#")
    }

    pub fn receipts(&self) -> Client {
        Client::connect(self.port, "fogline/office/receipts/#")
    }

    pub fn truth(&self, key: u64) -> &str {
        &self.classes[(key % self.classes.len() as u64) as usize]
    }

    pub fn is_right(&self, decision: &Value) -> bool {
        decision["class"] == self.truth(key_of(decision))
    }

    pub fn label_of(&self, key: u64) -> String {
        json!({ "key": key, "class": self.truth(key) }).to_string()
    }

    /// Answers a decision with its label, and returns whether it was right.
    pub fn label(&self, client: &Client, decision: &Value) -> bool {
        client.publish(LABELS, self.label_of(key_of(decision)));
        self.is_right(decision)
    }

    /// Labels decisions until one has this status and these sites missing.
    #[track_caller]
    pub fn label_until(&self, client: &Client, status: &str, missing: &[&str]) -> Value {
        let missing = if missing.is_empty() { Value::Null } else { json!(missing) };
        client.json_until(&format!("a decision that is {status}, without {missing}"), |decision| {
            self.label(client, decision);
            decision["status"] == status && decision["missing"] == missing
        })
    }

    /// Labels the next decisions, and returns how many were right.
    pub fn label_next(&self, client: &Client, count: usize) -> usize {
        (0..count).filter(|_| self.label(client, &client.next_json())).count()
    }

    /// The next decisions that have every site, from now on.
    #[track_caller]
    pub fn whole_decisions(&self, count: usize) -> Vec<Value> {
        let client = self.decisions();
        let is_whole = |decision: &Value| decision["missing"].is_null();
        (0..count).map(|_| client.json_until("a decision with every site", is_whole)).collect()
    }

    /// How many of the next 100 of those are right. None is labelled, so this tests what is known already.
    #[track_caller]
    pub fn score(&self) -> usize {
        self.whole_decisions(100).iter().filter(|decision| self.is_right(decision)).count()
    }

    /// Waits out the decisions for which a device's absence was taken to mean that nothing changed.
    #[track_caller]
    pub fn wait_for_fresh_readings(&self) {
        let mut streak = 0;
        self.decisions().json_until("fresh readings", |decision| {
            streak = if self.is_right(decision) { streak + 1 } else { 0 };
            streak == 30
        });
    }

    /// Has the next records learned, and returns their keys.
    #[track_caller]
    pub fn teach(&self, count: usize) -> Vec<u64> {
        let keys: Vec<u64> = self.whole_decisions(count).iter().map(key_of).collect();
        self.expect_outcome(keys.iter().copied(), "learned");
        keys
    }

    #[track_caller]
    pub fn expect_outcome(&self, keys: impl IntoIterator<Item = u64>, outcome: &str) {
        let mut outcomes = self.outcomes(keys);
        assert!(!outcomes.is_empty());
        outcomes.retain(|_, actual| actual != outcome);
        let (count, first) = (outcomes.len(), outcomes.first_key_value());
        assert!(count == 0, "{count} labels are not {outcome}, from {first:?} on");
    }

    /// Sends labels until each has a receipt, as a user should, and returns the first outcome of each.
    #[track_caller]
    pub fn outcomes(&self, keys: impl IntoIterator<Item = u64>) -> BTreeMap<u64, String> {
        let (client, id) = (self.receipts(), fastrand::u32(..));
        let (mut unanswered, mut outcomes) = (Vec::from_iter(keys), BTreeMap::new());
        while !unanswered.is_empty() {
            let batch = unanswered.split_off(unanswered.len().saturating_sub(500));
            wait_for("receipts", || {
                for &key in batch.iter().filter(|key| !outcomes.contains_key(*key)) {
                    let label = json!({ "id": id, "key": key, "class": self.truth(key) });
                    client.publish(LABELS, label.to_string());
                }
                while !batch.iter().all(|key| outcomes.contains_key(key)) {
                    let receipt = client.json_within(Duration::from_secs(1))?;
                    if receipt["id"] == id {
                        let outcome = receipt["outcome"].as_str().expect("an outcome").to_owned();
                        outcomes.entry(key_of(&receipt)).or_insert(outcome);
                    }
                }
                Some(())
            });
        }
        outcomes
    }
}

/// Stops a gateway, and returns how many labels it has ever learned.
#[track_caller]
pub fn labels_learned(gateway: &mut Process) -> usize {
    gateway.stop();
    gateway.number_after("stopping, with ")
}

/// The slot that it is now.
pub fn slot(period_ms: u64) -> u64 {
    UNIX_EPOCH.elapsed().expect("a date").as_millis() as u64 / period_ms
}

/// Waits until this many more slots have begun, and returns them.
pub fn let_slots_pass(count: u64, period_ms: u64) -> std::ops::Range<u64> {
    let first = slot(period_ms) + 1;
    wait_for("slots to pass", || (slot(period_ms) > first + count).then_some(first..first + count))
}

pub fn key_of(message: &Value) -> u64 {
    message["key"].as_u64().expect("a key")
}
