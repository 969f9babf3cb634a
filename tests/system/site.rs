//! A live deployment of three devices, to be started piece by piece.

use std::path::PathBuf;

use fogline_tests::{Client, Process, Scratch, agent, free_port, gateway};
use serde_json::{Value, json};

pub const DEVICES: [&str; 3] = ["co2", "humidity", "temperature"];
pub const LABELS: &str = "fogline/office/labels/occupancy";

pub struct Site {
    pub port: u16,
    pub folder: Scratch,
    pub deployment: PathBuf,
    recording: PathBuf,
    classes: Vec<String>,
}

/// Rows in which every sensor tells the class fairly well.
pub fn easy_recording() -> String {
    let mut dice = fastrand::Rng::with_seed(1);
    let row = |_| {
        let class = dice.u8(..2);
        let [a, b, c] = [(); 3].map(|()| f64::from(class) + 1.2 * dice.f64());
        format!("{a:.3},{b:.3},{c:.3},{class}\n")
    };
    "Temperature,Humidity,CO2,class\n".to_owned() + &(0..997).map(row).collect::<String>()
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

    pub fn gateway(&self) -> Process {
        Process::start(gateway().arg("run").arg(&self.deployment))
    }

    pub fn agent(&self, device: &str) -> Process {
        let broker = format!("mqtt://127.0.0.1:{}", self.port);
        Process::start(
            agent()
                .args([
                    "run",
                    "--broker",
                    &broker,
                    "--deployment",
                    "office",
                    "--device",
                    device,
                    "--play",
                ])
                .arg(&self.recording),
        )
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

    /// Answers a decision with its label, and returns whether it was right.
    pub fn label(&self, client: &Client, decision: &Value) -> bool {
        let truth = &self.classes[(key_of(decision) % self.classes.len() as u64) as usize];
        client.publish(LABELS, json!({ "key": decision["key"], "class": truth }).to_string());
        decision["class"] == **truth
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
}

pub fn key_of(message: &Value) -> u64 {
    message["key"].as_u64().expect("a key")
}
