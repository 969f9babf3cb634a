//! Sensors, topics and tasks that teach.

use super::*;
use crate::site::key_of;

/// Waits for labels, all of which must be the truth.
#[track_caller]
fn expect_true_labels(site: &Site, count: usize) {
    let labelled = |all: &[Value]| all.iter().filter(|it| !it["label"].is_null()).count();
    let decisions = decisions_once(site, "a teacher's labels", |all| labelled(all) >= count);
    let is_false = |it: &&Value| !it["label"].is_null() && it["label"] != site.truth(key_of(it));
    assert_eq!(decisions.iter().find(is_false), None);
}

#[test]
fn a_sensor_on_another_device_teaches_a_task_which_teaches_the_next() {
    let expert = "teacher = { task = 'expert', classes = { vacant = 0, taken = 1 } }
        [tasks.expert]
        kind = 'fusion'
        classes = ['vacant', 'taken']
        period = '50ms'
        wait = '1s'
        method = 'raw'
        sites.seat = { features = ['Temperature'], device = 'co2' }
        teacher = { device = 'mat', feature = 'Weight', above = 30, class = 'taken' }";
    let site = site(expert);
    let row = |key| {
        let class: u8 = site.truth(key).parse().unwrap();
        format!("{},{},{},{}\n", 20 + class, key % 7, key % 5, 3 + 70 * class)
    };
    let rows = String::from_iter((0..crate::site::ROWS as u64).map(row));
    site.folder.write("office.csv", format!("Temperature,Humidity,CO2,Weight\n{rows}"));
    let (_running, _mat) = (start(&site), site.agent("mat"));
    expect_true_labels(&site, 20);
}

#[test]
fn a_topic_added_by_a_reload_teaches_for_its_set_time() {
    let site = site("#teacher");
    let (_broker, running, _agent) = start(&site);
    site.whole_decisions(1);
    site.edit("#teacher", "teacher = { topic = 'z/pir', field = 'occupancy', for = '500ms' }");
    running.signal("HUP");
    let client = site.receipts();
    wait_for("the teacher's end", || {
        client.publish("z/pir", r#"{"occupancy":true,"battery":91}"#);
        (running.count_lines("has finished teaching") > 0).then_some(())
    });
    let last = key_of(&site.whole_decisions(1)[0]);
    let decisions = decisions_once(&site, "a commit", |all| all.iter().any(|it| key_of(it) > last));
    let (_, labels) = export(&site, &["labels"]);
    assert_eq!(labels.lines().count(), 2, "{labels}");
    assert!(decisions.iter().any(|it| it["label"] == "1"));
    assert!(decisions.iter().all(|it| key_of(it) <= last || it["label"].is_null()));
}

#[test]
fn a_replay_is_taught_by_a_sensor_a_topic_or_a_task_and_scored_against_any_labels() {
    let folder = fogline_tests::Scratch::default();
    let row = |row: u64| {
        let used = u64::from(row % 50 >= 30);
        // The labels are the opposite of what the teachers say, which tells the two apart.
        format!(
            "{},{},{},{used},{}\n",
            400 + 300 * used + row % 7,
            3 + 70 * used,
            ["off", "on"][used as usize],
            1 - used
        )
    };
    let rows = String::from_iter((0..400).map(row));
    let task = |name: &str, keys: &str| {
        format!("[tasks.{name}]\nkind = 'fusion'\nclasses = ['0', '1']\nperiod = '60s'\n{keys}\n")
    };
    let expert = task("expert", "label = 'seen'\nsites.seat.features = ['seen_kg']");
    for (teacher, header) in [
        ("device = 'mat', feature = 'kg', above = 30", "co2,kg,pir,seen"),
        ("topic = 'z/pir'", "co2,kg,z/pir,seen"),
        ("task = 'expert'", "co2,seen_kg,pir,seen"),
    ] {
        let pupil = task(
            "room",
            &format!("label = 'label'\nsites.air.features = ['co2']\nteacher = {{ {teacher} }}"),
        );
        let deployment = folder.write("room.toml", format!("name = 'test'\n{pupil}{expert}"));
        let accuracy = |last_column: &str| {
            let recording = folder.write("room.csv", format!("{header},{last_column}\n{rows}"));
            let report = fogline_tests::replay(&deployment, &recording, "--task room --skip 200");
            assert!(report["teacher"].is_string(), "{report}");
            report["accuracy"].as_f64()
        };
        assert_eq!(accuracy("label"), Some(0.0), "{teacher}");
        assert_eq!(accuracy("other"), (!teacher.starts_with("task")).then_some(1.0), "{teacher}");
    }
}
