//! Finds a deployment's agents, and asks each for its features. It does no I/O.
//!
//! A device is known from the gateway's roll call, or from any packet of its own.

use std::collections::{BTreeMap, VecDeque};

use fogline_core::Channel;
use fogline_core::wire::{
    Direction, FeatureListing, FromDevice, ListedFeature, Topic, decode, to_vec,
};
use fogline_engine::gateway::RollCall;
use fogline_host::wording::quoted;
use fogline_io::inputs::is_minor_name;
use tracing::warn;

use crate::deployment_file::{HOME_ASSISTANT_DEVICE, INPUTS_DEVICE};
use crate::setup::sensor::OfferedSensor;

/// The gateway runs these itself.
const OWN_DEVICES: [&str; 2] = [INPUTS_DEVICE, HOME_ASSISTANT_DEVICE];
/// Of all agents together.
const MAX_FEATURES: usize = 16_384;
const MAX_NAME_BYTES: usize = 255;
const MAX_VALUE_BYTES: usize = 64;
/// A board or an older agent never answers, so it is left alone until it connects again.
const MAX_UNANSWERED: u8 = 3;

pub(super) struct AgentSurvey {
    deployment: String,
    agents: BTreeMap<String, Agent>,
    is_connected: bool,
    awaits_roll_call: bool,
    /// Whether the list has been looked at in this round.
    is_watched: bool,
    transmits: VecDeque<(String, Vec<u8>)>,
}

#[derive(Default)]
struct Agent {
    /// Of its last hello, unless it has said goodbye since.
    boot: Option<u32>,
    unanswered: u8,
    features: Vec<ListedFeature>,
    is_cut_short: bool,
}

impl AgentSurvey {
    pub fn new(deployment: &str) -> Self {
        Self {
            deployment: deployment.to_owned(),
            agents: BTreeMap::new(),
            is_connected: false,
            awaits_roll_call: true,
            is_watched: false,
            transmits: VecDeque::new(),
        }
    }

    pub fn filters(&self) -> [String; 2] {
        let devices = Topic::filter(&self.deployment, "+", Direction::Up).to_string();
        [devices, RollCall::reply_topic(&self.deployment)]
    }

    pub fn handle_connected(&mut self) {
        // Hellos and goodbyes may have been missed.
        self.agents.values_mut().for_each(|agent| agent.unanswered = 0);
        (self.is_connected, self.awaits_roll_call, self.is_watched) = (true, true, true);
        self.handle_round();
    }

    pub fn handle_disconnected(&mut self) {
        self.is_connected = false;
    }

    /// Repeats what is unanswered, and renews the values if somebody is looking.
    pub fn handle_round(&mut self) {
        if !self.is_connected {
            return;
        }
        let is_watched = std::mem::take(&mut self.is_watched);
        if self.awaits_roll_call && is_watched {
            self.transmits.push_back((RollCall::request_topic(&self.deployment), Vec::new()));
        }
        for (device, agent) in &mut self.agents {
            match agent.unanswered {
                MAX_UNANSWERED.. => agent.features = Vec::new(),
                0 if !is_watched => {}
                _ => self.transmits.push_back(agent.ask(&self.deployment, device)),
            }
        }
    }

    pub fn handle_message(&mut self, topic: &str, payload: &[u8]) {
        match Topic::parse(topic) {
            Some(Topic { deployment, device, direction: Direction::Up, channel })
                if deployment == self.deployment =>
            {
                self.meet(device);
                if channel == Channel::CONTROL {
                    self.handle_control(device, payload);
                }
            }
            None if topic == RollCall::reply_topic(&self.deployment) => {
                let Ok(devices) = serde_json::from_slice::<Vec<String>>(payload) else { return };
                self.awaits_roll_call = false;
                devices.iter().for_each(|device| self.meet(device));
            }
            _ => {}
        }
    }

    /// Asks a device, if it is new.
    fn meet(&mut self, device: &str) {
        if !self.agents.contains_key(device)
            && self.agents.len() < RollCall::MAX_DEVICES
            && Topic::allows_name(device)
            && !OWN_DEVICES.contains(&device)
        {
            let agent = self.agents.entry(device.to_owned()).or_default();
            self.transmits.push_back(agent.ask(&self.deployment, device));
        }
    }

    fn handle_control(&mut self, device: &str, packet: &[u8]) {
        if let Ok(FeatureListing::Features { features, left_out }) = decode(packet) {
            return self.handle_features(device, features, left_out);
        }
        let Some(agent) = self.agents.get_mut(device) else { return };
        // Either way the next round asks. A last will may come late, from an agent that is back.
        match decode(packet) {
            Ok(FromDevice::Hello { boot, .. }) if agent.boot != Some(boot) => {
                (agent.boot, agent.unanswered) = (Some(boot), 1);
            }
            Ok(FromDevice::Goodbye { .. }) => {
                *agent = Agent { unanswered: MAX_UNANSWERED - 1, ..Agent::default() };
            }
            _ => {}
        }
    }

    fn handle_features(&mut self, device: &str, mut features: Vec<ListedFeature>, left_out: u32) {
        let others = self.agents.iter().filter(|(name, _)| *name != device);
        let room = MAX_FEATURES - others.map(|(_, agent)| agent.features.len()).sum::<usize>();
        let Some(agent) = self.agents.get_mut(device) else { return };
        let is_line = |text: &str, bytes| {
            (1..=bytes).contains(&text.len()) && !text.contains(char::is_control)
        };
        features.retain(|feature| is_line(&feature.name, MAX_NAME_BYTES));
        let is_cut_short = left_out > 0 || features.len() > room;
        if is_cut_short && !agent.is_cut_short {
            warn!("device {} has more features than the page can offer", quoted(device));
        }
        features.truncate(room);
        features.shrink_to_fit();
        for ListedFeature { value, .. } in &mut features {
            value.take_if(|value| !is_line(value, MAX_VALUE_BYTES));
        }
        *agent = Agent { boot: agent.boot, unanswered: 0, features, is_cut_short };
    }

    pub fn poll_transmit(&mut self) -> Option<(String, Vec<u8>)> {
        self.transmits.pop_front()
    }

    /// The features so far. The next round renews them.
    pub fn look(&mut self) -> Vec<OfferedSensor> {
        self.is_watched = true;
        let offered =
            |device: &String, ListedFeature { name, value }: &ListedFeature| OfferedSensor {
                device: device.clone(),
                feature: name.clone(),
                name: format!("{device} {name}"),
                area: None,
                unit: None,
                value: value.clone(),
                suggested: !is_minor_name(name),
            };
        (self.agents.iter())
            .flat_map(|(device, agent)| agent.features.iter().map(move |it| offered(device, it)))
            .collect()
    }
}

impl Agent {
    fn ask(&mut self, deployment: &str, device: &str) -> (String, Vec<u8>) {
        self.unanswered += 1;
        let topic =
            Topic { deployment, device, direction: Direction::Down, channel: Channel::CONTROL };
        (topic.to_string(), to_vec(&FeatureListing::Survey))
    }
}
