//! Home Assistant's MQTT integration: which broker it has, and giving it one.

use std::time::Duration;

use fogline_host::settings::Secret;
use fogline_io::mqtt::BrokerNode;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::client::{Client, SourceError, refused};

/// Home Assistant gathers subscriptions for a moment before it sends them.
const HEARING_TIMEOUT: Duration = Duration::from_secs(3);
const FLOWS: &str = "config/config_entries/flow";

#[derive(Debug, Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub(crate) enum MqttState {
    Same,
    None,
    Other { url: Option<String> },
}

#[derive(Deserialize)]
struct ConfigEntry {
    entry_id: String,
    title: String,
    source: String,
}

#[derive(Deserialize)]
struct HeardMessage {
    payload: Value,
}

/// `online_topic` has the gateway's retained `online`, which only its own broker can pass on.
pub(crate) async fn mqtt_state(
    client: &mut Client,
    online_topic: &str,
) -> Result<MqttState, SourceError> {
    let entries: Vec<ConfigEntry> =
        client.ask(json!({ "type": "config_entries/get", "domain": "mqtt" })).await?;
    let Some(entry) = entries.into_iter().find(|it| it.source != "ignore") else {
        return Ok(MqttState::None);
    };
    let hear = async {
        client
            .ask::<IgnoredAny>(json!({ "type": "mqtt/subscribe", "topic": online_topic }))
            .await?;
        while client.next_event::<HeardMessage>().await?.payload != "online" {}
        Ok::<_, SourceError>(())
    };
    if matches!(timeout(HEARING_TIMEOUT, hear).await, Ok(Ok(()))) {
        return Ok(MqttState::Same);
    }
    // Only the diagnostics have the port. The title is the host, unless somebody has renamed it.
    let path = format!("diagnostics/config_entry/{}", entry.entry_id);
    let diagnostics = client.fetch(&path, None).await.unwrap_or_default();
    let settings = &diagnostics["data"]["mqtt_config"]["data"];
    let node = BrokerNode {
        host: settings["broker"].as_str().unwrap_or(&entry.title).to_owned(),
        port: settings["port"].as_u64().and_then(|it| it.try_into().ok()).unwrap_or(1883),
        has_tls: settings.get("certificate").is_some(),
    };
    // Such a name means something only on Home Assistant's own machine.
    let is_beside_it = node.is_local() || node.host == "core-mosquitto";
    let host = if is_beside_it && client.host() != "supervisor" {
        client.host().to_owned()
    } else {
        node.host
    };
    let url = BrokerNode::allows_host(&host).then(|| BrokerNode { host, ..node }.to_string());
    Ok(MqttState::Other { url })
}

/// How Home Assistant is to reach a broker.
pub(crate) struct BrokerLogin {
    pub host: String,
    pub port: u16,
    pub account: Option<(String, Secret)>,
}

/// Goes through the integration's set-up, in which Home Assistant tries the broker.
pub(crate) async fn add_broker(
    client: &mut Client,
    login: &BrokerLogin,
) -> Result<(), SourceError> {
    let mut step = client.fetch(FLOWS, Some(json!({ "handler": "mqtt" }))).await?;
    let flow = format!("{FLOWS}/{}", step["flow_id"].as_str().unwrap_or_default());
    // Under a Supervisor it first offers to install a broker.
    if step["type"] == "menu" {
        step = client.fetch(&flow, Some(json!({ "next_step_id": "broker" }))).await?;
    }
    if step["type"] == "form" {
        let mut answers = json!({ "broker": login.host, "port": login.port });
        if let Some((username, password)) = &login.account {
            answers["username"] = username.as_str().into();
            answers["password"] = password.expose().into();
        }
        let mut fields = step["data_schema"].as_array().into_iter().flatten();
        if fields.any(|field| field["name"] == "other_settings") {
            answers["other_settings"] =
                json!({ "set_client_cert": false, "set_ca_cert": "off", "transport": "tcp" });
        }
        step = client.fetch(&flow, Some(answers)).await?;
    }
    let cause = step["errors"]["base"].as_str().or(step["reason"].as_str());
    match (step["type"] == "create_entry", cause.unwrap_or("it asks for more")) {
        (true, _) => Ok(()),
        (false, "cannot_connect") => Err(refused(
            "mqtt",
            &format!("it cannot connect to this machine as {}, port {}", login.host, login.port),
        )),
        (false, cause) => Err(refused("mqtt", cause)),
    }
}
