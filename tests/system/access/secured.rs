//! A deployment with accounts, and Mosquitto's own clients to look at it with.

use std::fs;
use std::process::Command;

use fogline_tests::{Mosquitto, Process, free_port, wait_for};
use serde_json::Value;

use crate::all_kinds::AllKinds;

#[derive(Clone, Copy)]
pub enum BrokerKind {
    Mosquitto,
    Embedded,
}

pub struct SecuredDeployment {
    pub gateway: Process,
    mosquitto: Option<Mosquitto>,
    pub setup: AllKinds,
    pub port: u16,
}

impl SecuredDeployment {
    /// Provisions the devices, "anna" who may label, and "eye" who may read everything. No agent runs yet.
    pub fn start(kind: BrokerKind) -> Self {
        let port = free_port();
        let setup = AllKinds::new(&match kind {
            BrokerKind::Mosquitto => {
                format!("broker = {{ url = 'mqtts://localhost:{port}', access = 'access' }}")
            }
            BrokerKind::Embedded => format!(
                "broker = {{ listen = '127.0.0.1:{port}', hosts = 'localhost', access = 'access' }}"
            ),
        });
        for flags in ["near", "far", "anna --client --label use", "eye --client --read #"] {
            assert!(
                setup.command("provision", flags).output().expect("a gateway").status.success()
            );
        }
        let mosquitto = matches!(kind, BrokerKind::Mosquitto).then(|| {
            let settings = fs::read_to_string(setup.folder.path("access/broker/mosquitto.conf"));
            // Started as root, it would otherwise become a user who does not own the folder.
            Mosquitto::start_from(port, &(settings.expect("its settings") + "user root\n"))
        });
        let gateway = setup.gateway("--state-dir state");
        gateway.wait_for_line("connected to mqtts://");
        Self { gateway, mosquitto, setup, port }
    }

    /// Runs `provision`, and reloads the broker as it says to.
    pub fn provision(&self, flags: &str) {
        let output = self.setup.command("provision", flags).output().expect("a gateway");
        assert!(String::from_utf8_lossy(&output.stdout).contains("SIGHUP"), "{output:?}");
        self.mosquitto.as_ref().map_or(&self.gateway, |it| &it.process).signal("HUP");
    }

    pub fn agent_command(&self, device: &str, flags: &str) -> Command {
        self.setup.agent_command(&format!("--config access/devices/{device}/device.toml {flags}"))
    }

    pub fn agent(&self, device: &str) -> Process {
        Process::start(&mut self.agent_command(device, ""))
    }

    /// `account` is its folder, such as "devices/far".
    pub fn password(&self, account: &str) -> String {
        let path = self.setup.folder.path(&format!("access/{account}/password"));
        fs::read_to_string(path).expect("a password").trim().to_owned()
    }

    /// `mosquitto_pub` or `mosquitto_sub`, logged in.
    pub fn tool(&self, program: &str, account: &str) -> Command {
        let mut command = Command::new(program);
        command.args([
            "-h",
            "localhost",
            "-p",
            &self.port.to_string(),
            "-P",
            &self.password(account),
        ]);
        command.args(["-u", &format!("{}@works", account.replace("s/", "."))]);
        command.arg("--cafile").arg(self.setup.folder.path(&format!("access/{account}/ca.pem")));
        command
    }

    /// Prints the topic and the payload of all that an account hears.
    pub fn listen(&self, account: &str) -> Process {
        Process::start(self.tool("mosquitto_sub", account).args(["-v", "-t", "#"]))
    }

    /// What `label` prints, and whether it succeeds.
    pub fn label(&self, flags: &str) -> (String, bool) {
        let output = self.setup.command("label", flags).output().expect("a gateway");
        (
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
            output.status.success(),
        )
    }
}

/// Waits until a listener has heard a decision that meets a condition.
#[track_caller]
pub fn decision(listener: &Process, of: &str, is_met: impl Fn(&Value) -> bool) -> Value {
    let topic = format!("fogline/works/decisions/{of} ");
    wait_for(&topic, || {
        let output = listener.output();
        let payloads = output.lines().filter_map(|line| line.strip_prefix(&topic));
        payloads.filter_map(|payload| serde_json::from_str(payload).ok()).find(&is_met)
    })
}
