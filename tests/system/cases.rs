//! Files as loggers and exports really write them, from `tests/cases`, through `init` and `replay`.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Output;

use fogline_tests::{Scratch, gateway};

fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("cases").join(name)
}

/// What `init` printed, each row's label in its replay, and the replay's warnings.
struct Replayed {
    deployment: String,
    labels: Vec<String>,
    warnings: String,
}

impl Replayed {
    #[track_caller]
    fn assert_has(&self, parts: &[&str]) {
        assert!(parts.iter().all(|part| self.deployment.contains(part)), "{}", self.deployment);
    }

    #[track_caller]
    fn assert_positive(&self, rows: Range<usize>) {
        let found = self.labels.iter().enumerate().filter(|(_, label)| *label == "1");
        assert_eq!(Vec::from_iter(found.map(|(row, _)| row)), Vec::from_iter(rows));
    }
}

fn init(recording: &Path, log: Option<&Path>, flags: &str) -> Output {
    let log = log.into_iter().flat_map(|log| [Path::new("--labels"), log]);
    let mut command = gateway();
    command.arg("init").arg(recording).args(log).args(flags.split_whitespace());
    command.output().expect("init runs")
}

/// The error is what it printed.
fn replay(deployment: String, recording: &Path, log: Option<&Path>) -> Result<Replayed, String> {
    let folder = Scratch::default();
    let (file, decisions) = (folder.write("case.toml", &deployment), folder.write("out.csv", ""));
    let log = log.into_iter().flat_map(|log| [Path::new("--labels"), log]);
    let mut command = gateway();
    command.arg("replay").args([&file, recording]).args(log).arg("--decisions").arg(&decisions);
    let Output { status, stderr, .. } = command.output().expect("replay runs");
    let warnings = String::from_utf8_lossy(&stderr).into_owned();
    if !status.success() {
        return Err(warnings);
    }
    let decisions = std::fs::read_to_string(decisions).expect("a decisions file");
    let label = |line: &str| line.split(',').nth(5).expect("a label").to_owned();
    Ok(Replayed { deployment, labels: decisions.lines().skip(1).map(label).collect(), warnings })
}

#[track_caller]
fn init_and_replay(recording: &Path, log: Option<&Path>, flags: &str) -> Replayed {
    let Output { status, stdout, stderr } = init(recording, log, flags);
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    replay(String::from_utf8_lossy(&stdout).into_owned(), recording, log).expect("a replay")
}

#[track_caller]
fn with_log(folder: &str, recording: &str) -> Replayed {
    init_and_replay(&case(folder).join(recording), Some(&case(folder).join("labels.csv")), "")
}

#[test]
fn the_labels_of_a_log_land_on_the_rows_of_their_time() {
    with_log("dotted-dates", "log.csv").assert_positive(4..8);
    with_log("zone-in-header", "log.csv").assert_positive(4..6);
    with_log("truth-by-row", "log.csv").assert_positive(10..13);
}

#[test]
fn each_id_of_a_shared_topic_is_a_feature() {
    let replayed = with_log("shared-topic", "events.jsonl");
    replayed.assert_has(&[
        r#"["101/temperature_C"]"#,
        r#"["102/temperature_C"]"#,
        r#"period = "1m""#,
    ]);
    replayed.assert_positive(20..40);
}

#[test]
fn pulses_words_and_attributes_of_home_assistants_history_are_features() {
    for (file, features) in [
        ("short-pulses/history.csv", &["binary_sensor.room_motion"][..]),
        ("word-states/history.csv", &["device_tracker.phone"]),
        (
            "thermostat/history.csv",
            &["climate.room/current_temperature", "climate.room/hvac_action"],
        ),
        ("thermostat/ragged.csv", &["climate.hall/current_temperature"]),
    ] {
        let flag = if file.ends_with("ragged.csv") { "" } else { "--label input_boolean.occupied" };
        let Replayed { deployment, .. } = init_and_replay(&case(file), None, flag);
        let sites = String::from_iter(deployment.lines().filter(|it| it.contains("features = ")));
        assert!(features.iter().all(|name| sites.contains(name)), "{deployment}");
        assert_eq!(sites.matches("features").count(), sites.matches("home-assistant").count());
    }
}

#[test]
fn ordinary_exports_give_every_row() {
    for (file, rows, parts) in [
        ("torn.csv", 60, &[r#"["co2"]"#, "torn.csv:62: the row has 2 fields"][..]),
        ("cet.csv", 60, &[r#"time = "created_at""#, r#"period = "1m""#]),
        ("units.csv", 60, &[r#"["temp"]"#]),
        ("ide.txt", 60, &[r#"["co2"]"#, r#"time = "seconds""#, r#"period = "1m""#]),
        ("twins.csv", 60, &[r#""Temp_1""#, r#""Temp_2""#]),
    ] {
        let replayed = init_and_replay(&case("exports").join(file), None, "");
        replayed.assert_has(parts);
        assert_eq!(replayed.labels.len(), rows, "{file}");
        assert_eq!(replayed.warnings.contains("is passed over"), file == "torn.csv");
    }
}

/// A log for the first eight minutes of `truth-by-row`, with a row a minute.
fn log_of(header: &str, cells: [&str; 2]) -> String {
    let row =
        |it: usize| format!("2026-03-02 00:0{it},2026-03-02 00:0{},{}\n", it + 1, cells[it % 2]);
    format!("Start (UTC),End (UTC),{header}\n{}", String::from_iter((0..8).map(row)))
}

#[test]
fn a_logs_classes_are_found_under_any_name_but_not_in_who_booked() {
    let (folder, recording) = (Scratch::default(), case("truth-by-row/log.csv"));
    let first_labels = |header, cells, flags| {
        let log = folder.write("log.csv", log_of(header, cells));
        init_and_replay(&recording, Some(&log), flags).labels[..2].join(" ")
    };
    let words = ["Sleeping", "Spare_Time/TV"];
    for header in ["Activity", "ADL name", "Tätigkeit", "State", "Status"] {
        assert_eq!(first_labels(header, words, ""), words.join(" "), "{header}");
    }
    assert_eq!(first_labels("Code", ["4", "7"], "--log-class-column code"), "4 7");
    assert_eq!(first_labels("Occupancy", ["1", "0"], ""), "1 0");
    assert_eq!(first_labels("Presence", ["yes", "no"], ""), "yes no");
    for (header, cells) in [
        ("Organizer", ["Ada", "Bo"]),
        ("Priority", ["Normal", "High"]),
        ("Status", ["Accepted", "Tentative"]),
        ("Catering", ["True", "False"]),
        ("Canceled", ["false", ""]),
    ] {
        assert_eq!(first_labels(header, cells, ""), "1 1", "{header}");
    }
    for (header, cells) in [
        ("Booking Status", ["Confirmed", "Cancelled by host"]),
        ("Canceled", ["false", "true"]),
        ("cancelled_at", ["", "2026-03-01"]),
    ] {
        assert_eq!(first_labels(header, cells, ""), "1 0", "{header}");
    }
    assert_eq!(first_labels("Activity", words, "--log-class-column none"), "1 1");
    // As `export labels` writes them.
    assert_eq!(first_labels("class", ["'-5C", "'@home"], ""), "'-5C '@home");

    let log = folder.write("log.csv", log_of("What,Mood", ["a,x", "b,z"]));
    let error = String::from_utf8(init(&recording, Some(&log), "").stderr).unwrap();
    assert!(error.contains(r#"any of "What", "Mood""#), "{error}");
}

#[test]
fn a_deployments_own_classes_are_found_in_a_log_and_an_empty_log_is_called_so() {
    let (folder, recording) = (Scratch::default(), case("truth-by-row/log.csv"));
    let log = folder.write("log.csv", log_of("class", ["empty", "'-5C"]));
    let deployment = init_and_replay(&recording, Some(&log), "").deployment;
    assert!(deployment.contains(r#"classes = ["empty", "-5C"]"#), "{deployment}");
    let with =
        |text: &str| replay(deployment.clone(), &recording, Some(&folder.write("b.csv", text)));
    assert_eq!(with(&log_of("Was", ["empty", "-5C"])).unwrap().labels[..2], ["empty", "'-5C"]);
    let error = with("from,to\n").err().unwrap();
    assert!(error.contains("b.csv: it has no rows under its header"), "{error}");
}

#[test]
fn every_way_of_writing_an_interval_labels_the_same_rows() {
    let folder = Scratch::default();
    let row = |it: u64| format!("{},{}\n", 1_772_495_400 + it * 60, it % 7);
    let recording =
        folder.write("r.csv", format!("time,co2\n{}", String::from_iter((0..30).map(row))));
    for log in [
        "Start (GMT+1),End\n2026-03-03 00:55,2026-03-03 01:10\n",
        "Date,Start,End\n2026-03-02,23:55,00:10\n",
        "Start,Duration (h)\n2026-03-02 23:55,0.25\n",
        "Start,Duration (mm:ss)\n2026-03-02 23:55,15:00\n",
        "Start,duration_s\n2026-03-02 23:55,900\n",
        "Start,Minutes,Time Zone\n2026-03-03 08:55,15,Asia/Tokyo\n",
    ] {
        init_and_replay(&recording, Some(&folder.write("log.csv", log)), "").assert_positive(5..20);
    }
    let log = folder.write("log.csv", "Date,Start,End\n2026-03-02,11:55,1:10\n");
    let error = String::from_utf8(init(&recording, Some(&log), "").stderr).unwrap();
    assert!(error.contains("log.csv:2"), "{error}");
}
