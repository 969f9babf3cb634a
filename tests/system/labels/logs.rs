//! Logs of intervals: watched by a gateway, and replayed.

use std::path::Path;

use fogline_tests::{Scratch, real_data};

use super::*;
use crate::site::{key_of, labels_learned, slot};

#[test]
fn each_row_of_a_watched_log_trains_once_however_the_file_changes() {
    let site = site("labels_from = 'bookings.csv'");
    let (_broker, mut running, _agent) = start(&site);
    running.wait_for_line("bookings.csv");
    let first = key_of(&site.whole_decisions(30)[0]);
    let row = |from: u64, slots: u64| format!("{},{}\n", seconds(from), seconds(from + slots));
    let labelled = |count: usize| {
        let is_given = |decision: &&Value| decision["label"] == "1";
        decisions_once(&site, "labels", |all| all.iter().filter(is_given).count() == count);
    };
    let (past, more) = (row(first, 5), row(first + 10, 3));
    site.folder.write("bookings.csv", format!("start,end\n{past}"));
    labelled(5);
    let ahead = row(slot(PERIOD_MS) + 40, 4);
    site.folder.write("bookings.csv", format!("start,end\n{past}soon,later\n{more}{ahead}"));
    running.wait_for_line("bookings.csv:3");
    labelled(12);
    running.kill();
    site.folder.write("bookings.csv", format!("start,end\n{ahead}{more}{}", row(first + 20, 1)));
    running = site.gateway();
    labelled(13);
    assert_eq!(labels_learned(&mut running), 13);
}

fn replay(deployment: &Path, recording: &Path, log: Option<&Path>) -> (i32, String) {
    let mut command = gateway();
    command.arg("replay").arg(deployment).arg(recording).arg("--json");
    finish(command.args(log.into_iter().flat_map(|log| [Path::new("--labels"), log])))
}

#[test]
fn a_log_of_positives_labels_and_scores_a_recording_that_has_no_labels() {
    let folder = Scratch::default();
    let deployment = folder.write(
        "rooms.toml",
        "name = 'rooms'
        [tasks.use]
        kind = 'fusion'
        classes = ['used', 'empty']
        unlabelled = { class = 'empty', after = '5m' }
        period = '60s'
        time = 'time'
        each = ['hall', 'lab']
        sites.air.features = ['{each}/co2']",
    );
    let time = |row: u64| 1_772_409_600 + 60 * row;
    let co2 = |is_used: bool, row: u64| 400 + 300 * u64::from(is_used) + row * 7 % 40;
    let row = |n| format!("{},{},{}\n", time(n), co2(n % 50 < 10, n), co2(n % 50 >= 30, n));
    let recording = "time,hall/co2,lab/co2\n".to_owned() + &String::from_iter((0..400).map(row));
    let recording = folder.write("rooms.csv", recording);
    let bookings = |n: u64| format!("hall,{},10\nlab,{},20\n", time(50 * n), time(50 * n + 30));
    let log = "Room,Start,Minutes\n".to_owned() + &String::from_iter((0..8).map(bookings));
    let (_, report) = replay(&deployment, &recording, Some(&folder.write("log.csv", log)));
    let report: Value = serde_json::from_str(&report).expect(&report);
    assert_eq!([&report["classes"][0]["rows"], &report["labels"]["learned"]], [240, 240]);
    assert!(report["accuracy"].as_f64() > Some(0.85), "{report}");

    let log = folder.path("log.csv");
    let by_room = |n| {
        let (hall, lab) = (co2(n % 50 < 10, n), co2(n % 50 >= 30, n));
        format!("{0},hall,{hall}\n{0},lab,{lab}\n", time(n))
    };
    let by_room = "time,where,co2\n".to_owned() + &String::from_iter((0..400).map(by_room));
    for recording in [&recording, &folder.write("by-room.csv", by_room)] {
        let init = gateway().arg("init").arg(recording).arg("--labels").arg(&log).output().unwrap();
        assert!(init.status.success(), "{init:?}");
        let (_, report) = replay(&folder.write("guessed.toml", init.stdout), recording, Some(&log));
        let report: Value = serde_json::from_str(&report).expect(&report);
        assert_eq!(report["classes"][1]["rows"], 240, "{report}");
    }

    let elsewhen = folder.write("old.csv", "room,from,to\nlab,2020-01-01,2020-01-02");
    let (status, error) = replay(&deployment, &recording, Some(&elsewhen));
    assert!(status == 2 && error.contains("none of its intervals"), "{error}");
}

#[test]
#[ignore = "needs FOGLINE_DATA"]
fn the_freeway_s_collision_log_says_what_its_label_columns_do() {
    let files = ["../deployments/freeway.toml", "freeway.csv.gz", "freeway-collisions.csv"];
    let [deployment, recording, log] = files.map(real_data);
    let folder = Scratch::default();
    // Its first day, since all of it takes long.
    let unzipped = finish(Command::new("gzip").arg("-dc").arg(recording)).1;
    let day =
        folder.write("day.csv", String::from_iter(unzipped.split_inclusive('\n').take(1_441)));
    let from_columns = replay(&deployment, &day, None);
    assert!(from_columns.0 == 0 && !from_columns.1.contains(r#""events":0"#), "{from_columns:?}");
    assert_eq!(replay(&deployment, &day, Some(&log)), from_columns);
}
