use fogline_core::learn::Class;
use fogline_engine::labels::Label;
use fogline_engine::testing::deployment;
use serde_json::json;

use super::*;

fn given(rig: &mut Rig, place: Value) -> Value {
    let place = Label::parse(place.to_string().as_bytes()).unwrap();
    json(rig.view(0).given_labels(place).unwrap())
}

fn time_s(row: u64) -> f64 {
    60.0 * (FIRST_KEY + row) as f64
}

fn stretch(rows: Range<u64>, class: &str) -> Value {
    json!({ "from": time_s(rows.start), "to": time_s(rows.end), "class": class })
}

#[test]
fn given_labels_are_cut_to_whole_slots_and_joined_and_none_is_assumed() {
    let folder = folder();
    let mut rig = start(&deployment("unlabelled = { class = 'r', after = '1m' }"), &folder, 0);
    rig.play(rows(0..20).map(|it| Record { label: None, ..it }));
    for (rows, class) in [(0..4, "p"), (4..8, "p"), (12..14, "q"), (18..30, "p")] {
        rig.publish_label(&stretch(rows, class));
    }
    let found = given(&mut rig, json!({ "from": time_s(2) - 30.0, "to": time_s(25) - 30.0 }));
    assert_eq!((&found["from"], &found["to"]), (&json!(time_s(2)), &json!(time_s(25))));
    assert_eq!(
        found["labels"],
        json!([stretch(2..8, "p"), stretch(12..14, "q"), stretch(18..25, "p")])
    );
    let one = given(&mut rig, json!({ "key": FIRST_KEY + 13 }));
    assert_eq!((&one["labels"], &one["next_from"]), (&json!([stretch(13..14, "q")]), &Value::Null));
}

#[test]
fn more_than_a_thousand_stretches_come_in_parts() {
    let folder = folder();
    let mut rig = start(&deployment(""), &folder, 0);
    rig.play(
        rows(0..1_002)
            .zip([0, 1].into_iter().cycle())
            .map(|(it, class)| Record { label: Some(Class(class)), ..it }),
    );
    let first = given(&mut rig, json!({ "from": time_s(0), "to": time_s(2_000) }));
    assert_eq!(first["labels"].as_array().unwrap().len(), 1_000);
    let rest = given(&mut rig, json!({ "from": first["next_from"], "to": time_s(2_000) }));
    assert_eq!(rest["labels"], json!([stretch(1_000..1_001, "p"), stretch(1_001..1_002, "q")]));
    assert_eq!(rest["next_from"], Value::Null);
}
