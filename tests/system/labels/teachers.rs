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
