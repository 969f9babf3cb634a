use std::future::pending;
use std::net::Ipv4Addr;

use fogline_agent::driver::{DeviceResources, drive, new_device};
use fogline_agent::identity::Identity;
use fogline_core::wire::{Abilities, FeatureListing, FromDevice, ListedFeature, to_vec};
use fogline_core::{Capacity, Instant};
use fogline_engine::clock::Now;
use fogline_engine::gateway::{Gateway, RollCall};
use fogline_engine::testing::{deployment, parse};
use fogline_host::settings::Document;
use fogline_io::inputs::{InputSettings, Inputs, InputsTable, RecordingPlayer};
use tokio::time::{sleep, timeout};

use super::*;
use crate::deployment_file::DeploymentFile;
use crate::live::{BrokerAuth, EmbeddedBroker, Server};

const PATIENCE: Duration = Duration::from_secs(60);

fn hello(boot: u32) -> Vec<u8> {
    to_vec(&FromDevice::Hello {
        boot,
        sent_at: Instant::default(),
        oldest_version: 1,
        newest_version: 1,
        capacity: Capacity::HOST,
        abilities: Abilities::OF_CORE,
    })
}

fn goodbye(boot: u32) -> Vec<u8> {
    to_vec(&FromDevice::Goodbye { boot })
}

fn features(names: &[&str]) -> Vec<u8> {
    let feature = |name: &&str| ListedFeature { name: (*name).to_owned(), value: None };
    to_vec(&FeatureListing::answer(names.iter().map(feature).collect()))
}

/// The topics that it publishes on, now and in so many more rounds.
fn sent_in(survey: &mut AgentSurvey, rounds: usize) -> Vec<String> {
    (0..rounds).for_each(|_| survey.handle_round());
    std::iter::from_fn(|| survey.poll_transmit()).map(|(topic, _)| topic).collect()
}

fn survey_of_pi() -> AgentSurvey {
    let mut survey = AgentSurvey::new("home");
    survey.handle_connected();
    assert_eq!(sent_in(&mut survey, 0), ["fogline/home/roll-call/request"]);
    let names = br#"["gateway","home-assistant","pi","a/b"]"#;
    survey.handle_message("fogline/home/roll-call/reply", names);
    survey.handle_message("f1/other/pc/u/0", &hello(1));
    assert_eq!(sent_in(&mut survey, 0), ["f1/home/pi/d/0"]);
    survey
}

#[test]
fn an_agent_is_asked_again_only_while_somebody_looks() {
    let mut survey = survey_of_pi();
    survey.handle_message("f1/home/pi/u/0", &features(&["co2", "battery", "\u{1b}[2J"]));
    assert!(sent_in(&mut survey, 10).is_empty());
    let offered = Vec::from_iter(survey.look().into_iter().map(|it| (it.name, it.suggested)));
    assert_eq!(offered, [("pi co2".to_owned(), true), ("pi battery".to_owned(), false)]);
    assert_eq!(sent_in(&mut survey, 1), ["f1/home/pi/d/0"]);
}

#[test]
fn a_device_that_never_answers_is_asked_three_times_for_each_start() {
    let mut survey = survey_of_pi();
    assert_eq!(sent_in(&mut survey, 10).len(), 2);
    for (boot, asks) in [(1, 2), (1, 0), (2, 2)] {
        survey.handle_message("f1/home/pi/u/0", &hello(boot));
        assert!(survey.look().is_empty());
        assert_eq!(sent_in(&mut survey, 10).len(), asks);
    }
}

#[test]
fn an_agent_that_leaves_or_falls_silent_is_no_longer_offered() {
    let mut survey = survey_of_pi();
    survey.handle_message("f1/home/pi/u/0", &features(&["co2"]));
    survey.handle_message("f1/home/pi/u/0", &goodbye(1));
    assert!(survey.look().is_empty());
    assert_eq!(sent_in(&mut survey, 10).len(), 1);
    survey.handle_message("f1/home/pi/u/0", &features(&["co2"]));
    assert_eq!(survey.look().len(), 1);
    sent_in(&mut survey, 10);
    assert!(survey.look().is_empty());
}

#[test]
fn the_gateway_names_who_is_connected_and_takes_no_answer_for_a_fault() {
    let now = Now { instant: Instant::default(), unix_us: 1_772_439_300_000_000 };
    let mut gateway = Gateway::new(&deployment(""), 0, 0);
    let mut say = |device, packet: Vec<u8>| {
        gateway.handle_publication(now, &format!("f1/test/{device}/u/0"), &packet, false)
    };
    ["pi", "a", "new"].into_iter().for_each(|device| say(device, hello(1)));
    ["pi", "new"].into_iter().for_each(|device| say(device, features(&["co2"])));
    say("a", goodbye(1));
    assert!(gateway.rejections().is_empty());
    gateway.reload(now, &parse("name = 'test'\n[tasks.t]\nkind = 'fusion'\nclasses = ['p', 'q']\nperiod = '1s'\nsites.z.features = ['z']"));
    (0..100).for_each(|_| {
        gateway.handle_publication(now, &RollCall::request_topic("test"), b"", false)
    });
    let outputs: Vec<_> = std::iter::from_fn(|| gateway.poll_output()).collect();
    let mut replies: Vec<_> = outputs.iter().filter_map(|it| gateway.publication_of(it)).collect();
    replies.retain(|(topic, _)| *topic == RollCall::reply_topic("test"));
    assert_eq!((replies.len(), &replies[0].1[..]), (5, &br#"["new","pi"]"#[..]));
}

async fn start_broker() -> (EmbeddedBroker, BrokerAddress) {
    let listen = (Ipv4Addr::LOCALHOST, 0).into();
    let broker = EmbeddedBroker::start(listen, BrokerAuth::default(), None).await.unwrap();
    let address = broker.address.into();
    (broker, address)
}

/// With the `[inputs]` of a device file, and perhaps a recording.
async fn run_agent(broker: &BrokerAddress, device: &str, file: &str, recording: Option<&str>) {
    let folder = tempfile::tempdir().unwrap();
    let table: InputsTable = Document::parse("pi.toml", file).unwrap().root().parse().unwrap();
    let settings = InputSettings::read(&table, folder.path()).unwrap();
    let player = recording.map(|text| {
        std::fs::write(folder.path().join("week.csv"), text).unwrap();
        RecordingPlayer::load(&folder.path().join("week.csv")).unwrap()
    });
    let mut inputs = Inputs::start(&settings, Some(broker), player.unwrap_or_default()).unwrap();
    let identity =
        Identity { broker: broker.clone(), deployment: "home".into(), device: device.into() };
    drive(&identity, new_device(), None, &DeviceResources::default(), &mut inputs, pending()).await;
}

async fn wait_for_agents(survey: &Survey, expected: &[&str]) {
    let line = |it: OfferedSensor| {
        format!("{} {}={}", it.device, it.feature, it.value.unwrap_or_default())
    };
    let listed = || Vec::from_iter(survey.agents().into_iter().map(line));
    let wait = async {
        while listed() != expected {
            sleep(Duration::from_millis(20)).await;
        }
    };
    assert!(timeout(PATIENCE, wait).await.is_ok(), "{:?}", listed());
}

async fn wait_for_topic(client: &mut Connection, is_awaited: impl Fn(&str) -> bool) {
    let wait = async {
        while !matches!(client.next().await, Incoming::Message { topic, .. } if is_awaited(&topic))
        {
        }
    };
    timeout(PATIENCE, wait).await.unwrap();
}

async fn connect(broker: &BrokerAddress, filter: &str) -> Connection {
    let mut client = HeardTopics::connect(broker.clone(), vec![filter.to_owned()]);
    assert!(matches!(timeout(PATIENCE, client.next()).await, Ok(Incoming::Connected)));
    client
}

/// Its device `pi` has nothing to say for an hour, so only the roll call can tell of it.
async fn check_agents(method: &str, values_of_pi: [&str; 2]) {
    let (_broker, broker) = start_broker().await;
    let file = format!(
        "name = 'home'
        [tasks.busy]
        kind = 'fusion'
        classes = ['no', 'yes']
        period = '1h'
        sites.pi.features = ['co2']
        {method}"
    );
    let file =
        DeploymentFile::from_document(&Document::parse("home.toml", &file).unwrap()).unwrap();
    let mut server = Server::start(&file, broker.clone(), None, None).unwrap();
    let mut client = connect(&broker, "f1/home/pi/u/+").await;
    let inputs = r#"[inputs.air]
        command = ['echo', '{"co2":612.5,"tv":"playing"}']
        features = { co2 = 'co2', tv = 'tv' }"#;
    let check = async {
        wait_for_topic(&mut client, |topic| !topic.ends_with("/0")).await;
        let survey = Survey::start(broker.clone(), "home");
        let [co2, tv] = values_of_pi;
        let pi =
            [&*format!("pi co2={co2}"), &*format!("pi tv={tv}"), "pi light="].map(String::from);
        let pi = pi.each_ref().map(String::as_str);
        wait_for_agents(&survey, &pi).await;
        let with_stranger = [&pi[..], &["shed rain="]].concat();
        tokio::select! {
            () = run_agent(&broker, "shed", "", Some("rain\n1\n")) => {}
            () = wait_for_agents(&survey, &with_stranger) => {}
        }
        wait_for_agents(&survey, &pi).await;
        assert!(survey.topics().is_empty());
    };
    tokio::select! {
        () = run_agent(&broker, "pi", inputs, Some("co2,light\n1,2\n")) => unreachable!(),
        () = server.run_until(check) => {}
    }
}

#[tokio::test]
async fn a_silent_agent_and_a_stranger_are_listed_with_all_their_features() {
    check_agents("", ["612.5", "playing"]).await;
}

#[tokio::test]
async fn an_agent_with_a_private_site_gives_no_values() {
    check_agents("method = 'votes'\nsites.pi.private = true", ["", ""]).await;
}

#[tokio::test]
async fn a_described_topic_is_offered_with_an_input_that_reads_it() {
    let (_broker, broker) = start_broker().await;
    let mut client = connect(&broker, "desk/co2").await;
    let description = r#"{"name":"CO2","stat_t":"desk/co2","unit_of_meas":"ppm","dev":{"ids":"d","name":"Desk","sa":"Office"}}"#;
    client.retain(("homeassistant/sensor/desk/co2/config".into(), description.into()));
    client.retain(("desk/co2".into(), "742".into()));
    wait_for_topic(&mut client, |_| true).await;

    let survey = Survey::start(broker.clone(), "home");
    let expected = OfferedSensor {
        device: "gateway".into(),
        feature: "desk/co2".into(),
        name: "Desk CO2".into(),
        area: Some("Office".into()),
        unit: Some("ppm".into()),
        value: Some("742".into()),
        suggested: true,
    };
    let offered = async {
        loop {
            match survey.topics().pop() {
                Some(offered) if offered.sensor == expected => return offered,
                _ => sleep(Duration::from_millis(20)).await,
            }
        }
    };
    let TopicSensor { input_name, input, .. } = timeout(PATIENCE, offered).await.unwrap();
    let inputs = toml_edit::Table::from_iter([(input_name, input)]);
    let file =
        toml_edit::DocumentMut::from(toml_edit::Table::from_iter([("inputs", inputs)])).to_string();
    tokio::select! {
        () = run_agent(&broker, "pi", &file, None) => unreachable!(),
        () = wait_for_agents(&survey, &["pi desk/co2=742"]) => {}
    }
}
