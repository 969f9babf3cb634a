use std::collections::BTreeSet;

use fogline_core::Key;
use fogline_core::learn::{Class, Confidence, Vote};
use fogline_engine::task::Decision;
use fogline_host::settings::Document;
use serde_json::{Value, json};

use super::*;

fn rooms(top: &str, rooms: &str) -> HomeAssistant {
    let text = format!(
        "name = 'haus'\n{top}
        [tasks.use]
        kind = 'fusion'
        period = '500ms'
        classes = ['empty', '{{{{ 7 * 7 }}}}']
        each = [{rooms}]
        sites.air = {{ features = ['{{each}}/co2'], device = 'pi' }}"
    );
    let config =
        DeploymentFile::from_document(&Document::parse("test.toml", &text).unwrap()).unwrap();
    HomeAssistant::new(
        &config.deployment,
        config.home_assistant,
        &Gateway::new(&config.deployment, 0, 0),
    )
}

fn configs(shown: &HomeAssistant) -> Vec<(String, Value)> {
    let configs = shown.announce().into_iter().filter(|(topic, _)| topic.ends_with("/config"));
    configs.map(|(topic, json)| (topic, serde_json::from_slice(&json).unwrap())).collect()
}

#[test]
fn each_room_and_device_has_a_configuration_with_all_that_is_required_and_a_state() {
    let shown = rooms("", "'a_b', 'a-b', 'Küche'");
    let (configs, mut ids) = (configs(&shown), BTreeSet::new());
    assert_eq!(configs.len(), 3 + 1);
    for (topic, config) in &configs {
        let id = config["device"]["identifiers"][0].as_str().unwrap();
        assert_eq!(*topic, format!("homeassistant/device/{id}/config"));
        assert!(
            id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)),
            "{id}"
        );
        assert_eq!(config["origin"]["name"], "Fogline");
        for part in config["components"].as_object().unwrap().values() {
            assert!(
                part["platform"].is_string() && ids.insert(part["unique_id"].to_string()),
                "{part}"
            );
            assert!(!part["value_template"].to_string().contains("7 * 7"));
        }
        for key in ["state_topic", "availability_topic"] {
            assert!(shown.announce().iter().any(|(topic, _)| config[key] == **topic), "{key}");
        }
    }
}

#[test]
fn a_state_is_published_only_when_it_changes_and_at_most_once_a_second() {
    let mut shown = rooms("", "'a'");
    let mut decide = |key, class, probability| {
        let vote =
            Vote { class: Class(class), confidence: Confidence::from_probability(probability) };
        let decision = Decision::new(0, Key(key), Some(vote), DecisionStatus::Ok);
        let (topic, state) = shown.observe(&Output::Decision { task: 0, decision })?;
        assert_eq!(topic, "fogline/haus/state/use/a");
        serde_json::from_slice::<Value>(&state).ok()
    };
    assert_eq!(
        decide(10, 0, 0.5),
        Some(json!({ "class": "empty", "confidence": 0.5, "status": "ok", "alarm": false }))
    );
    let later = [(12, 0, 0.52), (14, 0, 0.54), (16, 0, 0.56), (17, 1, 0.56), (18, 1, 0.56)];
    let is_shown = later.map(|(key, class, it)| decide(key, class, it).is_some());
    assert_eq!(is_shown, [false, false, true, false, true]);
}

#[test]
fn a_room_that_is_gone_is_deleted_and_nothing_is_said_if_that_is_turned_off() {
    let mut gone = rooms("", "'a'").carry_over(&rooms("", "'a', 'b'"));
    gone.sort();
    let topics =
        ["fogline/haus/state/use/b", "homeassistant/device/fogline_haus_task_use_b/config"];
    assert_eq!(gone, topics.map(|topic| (topic.to_owned(), Vec::new())));
    assert_eq!(rooms("home_assistant = false", "'a'").announce(), []);
    assert!(
        configs(&rooms("home_assistant.prefix = 'ha/x'", "'a'"))[0].0.starts_with("ha/x/device/")
    );
}
