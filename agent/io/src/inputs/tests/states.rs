//! Switches that fire between slots, and states that are words.

use fogline_core::Key;
use fogline_host::recording::word_reading;

use super::Rig;

/// What counts for a slot of `period_s` that starts now.
fn slot(rig: &mut Rig, period_s: u64) -> (Option<f32>, Option<String>) {
    let (now, key) = (rig.arrival(false).now, Key(1_000_000 / period_s + rig.second / period_s));
    let mut value = rig.values[0].lock();
    let latest = value.read(now).0;
    let sensed = value.for_slot(now, key, latest);
    (sensed.reading.get(), sensed.word.map(|word| word.to_string()))
}

#[test]
fn a_pulse_counts_once_under_each_period_however_often_its_slot_is_read() {
    let mut rig = Rig::reading(&["."]);
    rig.hear("OFF");
    assert_eq!([60, 30].map(|period_s| slot(&mut rig, period_s).0), [Some(0.0); 2]);
    rig.at(10).hear("ON");
    rig.at(20).hear("OFF");
    assert_eq!(slot(rig.at(30), 30).0, Some(1.0));
    assert_eq!(
        [60, 60, 30].map(|period_s| slot(rig.at(60), period_s).0),
        [1.0, 1.0, 0.0].map(Some)
    );
    assert_eq!(slot(rig.at(120), 60).0, Some(0.0));
}

#[test]
fn a_word_is_read_as_in_a_recording_and_a_button_that_clears_itself_counts() {
    let mut rig = Rig::reading(&["action"]);
    slot(&mut rig, 60);
    rig.at(5).hear(r#"{"action":"Double"}"#);
    rig.at(6).hear(r#"{"action":""}"#);
    let double = word_reading("double").unwrap().get();
    assert_eq!(slot(rig.at(60), 60), (double, Some("Double".to_owned())));
    assert_eq!(slot(rig.at(120), 60), (None, None));
}

#[test]
fn a_word_from_a_sensor_of_quantities_is_missing() {
    let mut rig = Rig::reading(&["."]);
    assert_eq!(["21.5", "error"].map(|payload| rig.hear(payload)[0]), [Some(21.5), None]);
    assert_eq!(Rig::new("mqtt = 't'\nfeatures.a.scale = 10").hear("error"), [None]);
}
