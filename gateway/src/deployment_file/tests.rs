use fogline_core::learn::Class;
use fogline_core::time::{SECOND_US, Schedule};
use fogline_host::settings::{Document, Override};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::DeploymentFile;

const OFFICE: &str = r#"name = "office"

[tasks.occupancy]
kind = "fusion"
classes = ["0", "1"]
period = "60s"
label = "class"

[tasks.occupancy.sites]
light = { features = ["Lux"], device = "pi" }
air = { features = ["CO2", "Humidity"], device = "pi" }
door = { features = ["Motion"] }
"#;

fn read(text: &str) -> Result<DeploymentFile, String> {
    Document::parse("office.toml", text)
        .and_then(|document| DeploymentFile::from_document(&document))
        .map_err(|error| error.to_string())
}

#[test]
fn defaults_fill_in_the_broker_the_devices_and_the_schedule() {
    let config = read(OFFICE).unwrap();
    assert_eq!(config.broker.listen, "127.0.0.1:1883".parse().ok());
    assert_eq!(config.deployment.devices, ["door", "pi"]);
    let expected = Schedule {
        period_us: 60 * SECOND_US,
        wait_us: 5 * SECOND_US,
        heartbeat_slots: 60,
        sync_slots: 333,
        batch_us: 0,
    };
    assert_eq!(config.deployment.tasks[0].schedule, expected);
}

#[test]
fn the_order_of_the_file_changes_no_role() {
    let mut lines: Vec<_> = OFFICE.lines().collect();
    lines[9..].reverse();
    let roles = |text: &str| {
        Vec::from_iter(
            read(text).unwrap().deployment.tasks[0].roles.iter().map(|role| role.encoded.clone()),
        )
    };
    assert_eq!(roles(OFFICE), roles(&lines.join("\n")));
}

#[test]
fn every_fault_is_named_with_its_line_and_a_way_out() {
    for (right, wrong, message) in [
        (
            "name = \"office\"",
            "",
            r#"office.toml: the deployment needs `name`, such as name = "office""#,
        ),
        ("\"office\"", "\"a/b\"", r#"office.toml:1: "a/b" cannot go in an MQTT topic"#),
        ("\"office\"", "office", "office.toml:1: this is not valid TOML"),
        (
            "\"office\"",
            "'a'\nbroker.url = 'http://a'",
            "office.toml:2: the broker's URL must start with mqtt://",
        ),
        (
            "\"office\"",
            "'a'\nbroker = { url = 'a', listen = '127.0.0.1:1' }",
            "office.toml:2: `listen` is for the embedded broker",
        ),
        (
            "\"fusion\"",
            "\"fuson\"",
            r#"office.toml:4: this release has no kind "fuson". Did you mean "fusion"?"#,
        ),
        ("kind", "knd", r#"office.toml:4: unknown key "knd". Did you mean "kind"?"#),
        (
            r#"["0", "1"]"#,
            r#"["0"]"#,
            "office.toml:5: `classes` must be a list of 2 to 255 names, not a list of 1",
        ),
        (r#"["0", "1"]"#, r#"["0", 0]"#, r#"office.toml:5: `classes` has "0" twice"#),
        ("\"60s\"", "60", "office.toml:6: `period` must be a duration with its unit"),
        (
            "\"60s\"",
            "\"0s\"",
            "office.toml:6: `period` must be a duration with its unit, from \"1ms\"",
        ),
        (
            "label = \"class\"",
            "trouble_factor = nan",
            "office.toml:7: `trouble_factor` must be a number from 0 to 100, not NaN",
        ),
        ("label = \"class\"", "batch = -1", "office.toml:7: `batch` must be a whole number from 0"),
        (
            "label = \"class\"",
            "aggregation = 'vote'",
            r#"office.toml:7: this release has no aggregation "vote". Did you mean "voting"?"#,
        ),
        ("[\"Lux\"]", "[]", "office.toml:10: `features` must be a list of 1 to 256 names"),
        (
            "\"Motion\"",
            "\"class\"",
            r#"office.toml:12: site "door" reads "class", which is the label"#,
        ),
        ("door", "\"+\"", r#"office.toml:12: "+" cannot go in an MQTT topic"#),
        (
            "[\"Motion\"]",
            "['M'], private = true",
            r#"office.toml:12: site "door" is private, but method "codes" would send"#,
        ),
        ("door", "air", "office.toml:12: this is not valid TOML"),
    ] {
        let error = read(&OFFICE.replacen(right, wrong, 1)).unwrap_err();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn deep_nesting_is_refused_before_it_can_exhaust_the_stack() {
    for deep in [format!("a = {}", "[".repeat(100_000)), format!("{}b = 1", "a.".repeat(100_000))] {
        assert!(read(&deep).unwrap_err().starts_with("office.toml:1: this is not valid TOML"));
    }
}

#[test]
fn listening_beyond_loopback_without_accounts_must_be_asked_for_and_is_warned_of() {
    assert_eq!(read(OFFICE).unwrap().warnings, [""; 0]);
    let with = |more| read(&format!("broker.listen = '0.0.0.0:1883'\n{more}\n{OFFICE}"));
    assert!(with("").unwrap_err().contains("set allow_anonymous = true"));
    let open = with("broker.allow_anonymous = true").unwrap();
    assert!(open.warnings[0].starts_with("office.toml:1: the embedded broker has no passwords"));
}

#[test]
fn an_override_reaches_one_task_as_toml_or_as_text() {
    let two_tasks = format!(
        "{OFFICE}{}",
        OFFICE.replace("name = \"office\"", "").replace("occupancy", "other")
    );
    let one = |task, changes: &[&str]| {
        let changes: Vec<Override> = changes.iter().map(|change| change.parse().unwrap()).collect();
        DeploymentFile::of_one_task(
            Document::parse("office.toml", &two_tasks).unwrap(),
            task,
            &changes,
        )
    };
    assert!(one(None, &[]).unwrap_err().to_string().ends_with(r#"--task: "occupancy", "other""#));
    let config =
        one(Some("other"), &["period=5ms", "classes=[1, 2, 3]", "sites.door.device=pi"]).unwrap();
    let [task] = &config.deployment.tasks[..] else { panic!("one task was asked for") };
    assert_eq!(
        (task.schedule.period_us, task.shape.classes.len(), &config.deployment.devices[..]),
        (5_000, 3, &["pi".to_owned()][..])
    );
}

#[test]
fn a_class_is_found_however_a_tool_spells_it_unless_that_is_ambiguous() {
    let config =
        read(&OFFICE.replace(r#"["0", "1"]"#, r#"["0", "1", "busy", "ab", "AB"]"#)).unwrap();
    let found = ["1.0", "TRUE", "-0", " Busy ", "AB", "Ab", "2"]
        .map(|text| config.deployment.tasks[0].shape.classes.find(text));
    assert_eq!(
        found,
        [Some(1), Some(1), Some(0), Some(2), Some(4), None, None].map(|class| class.map(Class))
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_read_or_refused_by_name(at in 0..OFFICE.len() - 8, cut in 0..8_usize, insert in r#"[-0-9a-z\[\]{}"'=.,\n é]{0,6}"#) {
        if let Err(error) = read(&format!("{}{insert}{}", &OFFICE[..at], &OFFICE[at + cut..])) {
            prop_assert!(error.starts_with("office.toml:"), "{error}");
        }
    }
}

fn with_two_gateways(broker: &str, site: &str) -> Result<DeploymentFile, String> {
    let task = |name| {
        format!(
            "[tasks.{name}]\nkind = 'fusion'\nperiod = '1s'\nclasses = [0, 1]\nsites.'{site}'.features = ['x']\n"
        )
    };
    let text = format!(
        "name = 'd'\n{broker}\ngateways.n.tasks = ['a']\ngateways.s.tasks = ['b']\n{}{}",
        task("a"),
        task("b")
    );
    let file = Document::parse("d.toml", &text).and_then(|it| DeploymentFile::from_document(&it));
    file.map_err(|error| error.to_string())
}

#[test]
fn several_gateways_cannot_share_the_embedded_broker() {
    assert!(with_two_gateways("", "pi").unwrap_err().contains("Set `url`"));
}

#[test]
fn a_name_that_nats_cannot_carry_is_warned_of() {
    let warnings =
        |site| with_two_gateways("broker.url = ['mqtt://p', 'mqtt://q']", site).unwrap().warnings;
    assert!(warnings("pi.local")[0].contains(r#"rename "pi.local""#));
    assert_eq!(warnings("pi"), [""; 0]);
}
