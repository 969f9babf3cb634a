use std::collections::BTreeMap;

use serde_cbor::Value as Cbor;

use super::Rig;
use crate::inputs::message::{BadMessage, MAX_MESSAGE_BYTES, RowHeader, decode};
use crate::inputs::router::MAX_MESSAGES_A_SECOND;

fn cbor(records: &[&[(i128, Cbor)]]) -> Vec<u8> {
    let record = |entries: &&[(i128, Cbor)]| -> BTreeMap<_, _> {
        entries.iter().map(|(key, value)| (Cbor::Integer(*key), value.clone())).collect()
    };
    serde_cbor::to_vec(&records.iter().map(record).collect::<Vec<_>>()).unwrap()
}

fn text(text: &str) -> Cbor {
    Cbor::Text(text.to_owned())
}

#[test]
fn zigbee2mqtt_tasmota_and_thin_edge_are_read_by_path() {
    let zigbee = r#"{"occupancy":true,"illuminance":212,"battery":91}"#;
    assert_eq!(
        Rig::reading(&["occupancy", "$.illuminance"]).hear(zigbee),
        [Some(1.0), Some(212.0)]
    );
    let tasmota =
        r#"{"Time":"2026-03-02T08:15:00","DS18B20-1":{"Temperature":61.4},"TempUnit":"C"}"#;
    assert_eq!(Rig::reading(&["DS18B20-1.Temperature"]).hear(tasmota), [Some(61.4)]);
    let mut edge =
        Rig::new("mqtt = 'te/device/loop12///m/traffic'\ntime = 'time'\nfeatures.v = 'speed'");
    assert_eq!(edge.hear(r#"{"time":1772439300,"speed":41.5}"#), [Some(41.5)]);
    assert_eq!(
        Rig::reading(&["pm2.5", "a[1].b"]).hear(r#"{"pm2.5":"7","a":[0,{"b":2}]}"#),
        [Some(7.0), Some(2.0)]
    );
}

#[test]
fn esphome_sends_bare_values() {
    let mut rig = Rig::reading(&["."]);
    for (payload, value) in
        [("742", 742.0), ("ON", 1.0), ("OFF", 0.0), (" -3.5\r\n", -3.5), ("\"4\"", 4.0)]
    {
        assert_eq!(rig.hear(payload), [Some(value)], "{payload}");
    }
}

#[test]
fn every_spelling_of_missing_is_missing_and_the_other_fields_are_kept() {
    for word in [
        "nan",
        "NaN",
        "None",
        "unavailable",
        "null",
        "1e999",
        "-Infinity",
        "\"\"",
        "\"unknown\"",
        "1e30",
    ] {
        let mut rig = Rig::reading(&["a", "b"]);
        rig.hear(r#"{"a":1,"b":1}"#);
        assert_eq!(
            rig.hear(format!(r#"{{"s":"\"x y","a":{word},"b":2}}"#)),
            [None, Some(2.0)],
            "{word}"
        );
        rig.hear("a,b");
        rig.hear("1,1");
        assert_eq!(rig.hear(format!("{word},3")), [None, Some(3.0)], "{word}");
        let mut bare = Rig::reading(&["."]);
        bare.hear("1");
        assert_eq!(bare.hear(word), [None], "{word}");
    }
    let mut rig = Rig::reading(&["a", "b"]);
    rig.hear("a=1,b=1");
    let pack = cbor(&[
        &[(0, text("a")), (2, Cbor::Float(f64::NAN))],
        &[(0, text("b")), (2, Cbor::Integer(2))],
    ]);
    assert_eq!(rig.hear(pack), [None, Some(2.0)]);
}

#[test]
fn sentinels_apply_before_the_scale_and_the_range_after_it() {
    let mut rig = Rig::new(
        "mqtt = 't'\nfeatures.f = { sentinels = [85], scale = 1.8, offset = 32, range = [-40, inf] }",
    );
    let read = ["21", "85", "21", "-127", "100"].map(|payload| rig.hear(payload)[0]);
    assert_eq!(read, [Some(69.8), None, Some(69.8), None, Some(212.0)]);
    assert_eq!(rig.router.counts.invalid_values, 2);
}

#[test]
fn listed_words_become_numbers_and_others_are_missing() {
    let mut rig =
        Rig::new("mqtt = 't'\nfeatures.f = { field = 's', values = { open = 1, true = 5 } }");
    let read =
        ["\"OPEN\"", "true", "\"ajar\""].map(|word| rig.hear(format!("{{\"s\":{word}}}"))[0]);
    assert_eq!(read, [Some(1.0), Some(5.0), None]);
}

#[test]
fn senml_base_fields_carry_forward_in_json_and_cbor() {
    let json = r#"[{"bn":"room1/","bv":20,"n":"temp","u":"Cel","v":1.5},{"n":"door","vb":true},{"bn":"room2/","n":"temp","v":-1}]"#;
    let binary = cbor(&[
        &[
            (-2, text("room1/")),
            (-5, Cbor::Integer(20)),
            (0, text("temp")),
            (1, text("Cel")),
            (2, Cbor::Float(1.5)),
        ],
        &[(0, text("door")), (4, Cbor::Bool(true))],
        &[(-2, text("room2/")), (0, text("temp")), (2, Cbor::Integer(-1))],
    ]);
    for payload in [json.as_bytes(), &binary] {
        let read = Rig::reading(&["room1/temp", "room1/door", "room2/temp"]).hear(payload);
        assert_eq!(read, [Some(21.5), Some(1.0), Some(19.0)]);
    }
    // [{0: "a", 2: 4([-2, 27315])}], whose value is a decimal fraction.
    assert_eq!(
        Rig::reading(&["a"]).hear(b"\x81\xa2\x00\x61a\x02\xc4\x82\x21\x19\x6a\xb3"),
        [Some(273.15)]
    );
}

#[test]
fn senml_times_are_relative_or_absolute_and_the_newest_value_wins() {
    let mut rig = Rig::reading(&["a", "b", "c"]);
    let pack = r#"[{"n":"a","v":2,"t":-5},{"n":"a","v":1,"t":-60},{"n":"b","v":3,"t":-1000},{"bt":1772439000,"t":100,"n":"c","v":4}]"#;
    assert_eq!(rig.hear(pack), [Some(2.0), None, Some(4.0)]);
    assert_eq!(rig.at(701).read(), [Some(2.0), None, None]);
}

#[test]
fn senml_that_must_be_understood_and_is_not_is_refused_whole() {
    let mut rig = Rig::reading(&["a"]);
    assert_eq!(rig.hear(r#"[{"n":"a","v":1},{"n":"b","v":1,"new_":1}]"#), [None]);
    assert_eq!(rig.hear(r#"[{"bver":11,"n":"a","v":1}]"#), [None]);
    assert_eq!(rig.hear(r#"[{"n":"a","v":1,"new":1}]"#), [Some(1.0)]);
}

#[test]
fn new_firmware_may_add_and_reorder_fields() {
    for messages in [
        &[r#"{"t":1,"h":2}"#, r#"{"p":9,"h":4,"t":3}"#][..],
        &["t,h", "1,2", "Booting v2, please wait", "p;h;t", "9;4,0;3"],
        &["t:1\th:2", "p=9, h=4, t=3"],
    ] {
        let mut rig = Rig::reading(&["t", "h"]);
        let last = messages.iter().map(|message| rig.hear(message)).collect::<Vec<_>>().pop();
        assert_eq!(last.unwrap(), [Some(3.0), Some(4.0)]);
        assert_eq!(Vec::from_iter(&rig.router.counts.unknown_fields), ["p"]);
    }
}

#[test]
fn a_row_that_does_not_fit_its_columns_is_not_guessed_at() {
    let mut rig = Rig::new("stdin = true\ncolumns = ['t', 'h']\nfeatures.h = 'h'");
    assert_eq!([rig.hear("1,2"), rig.hear("9,3,4"), rig.hear("5")], [[Some(2.0)]; 3]);
    assert_eq!(rig.router.counts.unreadable, 2);
}

#[test]
fn each_limit_on_a_message_is_exact() {
    let refusal = |text: String| decode(text.as_bytes(), &mut RowHeader::default()).remove(0).err();
    let long = |bytes| " ".repeat(bytes - 1) + "1";
    let deep = |levels| "[".repeat(levels) + "1" + &"]".repeat(levels);
    let wide = |fields| format!("{:?}", vec![1; fields]);
    assert_eq!([long(MAX_MESSAGE_BYTES), deep(16), wide(4_096)].map(refusal), [None, None, None]);
    assert_eq!(
        [long(MAX_MESSAGE_BYTES + 1), deep(17), wide(4_097), deep(30_000)].map(refusal),
        [BadMessage::TooLong, BadMessage::TooDeep, BadMessage::TooWide, BadMessage::NotJson]
            .map(Some)
    );
    assert_eq!(decode(&[0x81; 60_000], &mut RowHeader::default()), [Err(BadMessage::NotText)]);
    assert_eq!(
        Rig::reading(&["a"]).hear(format!(r#"{{"{}":[1,2],"a":3}}"#, "k".repeat(60_000))),
        [Some(3.0)]
    );
}

#[test]
fn a_flood_is_dropped_and_counted_until_the_next_second() {
    let mut rig = Rig::reading(&["."]);
    (1..=MAX_MESSAGES_A_SECOND + 7).for_each(|number| _ = rig.hear(number.to_string()));
    assert_eq!((rig.read(), rig.router.counts.over_rate), (vec![Some(5_000.0)], 7));
    assert_eq!(rig.at(1).hear("1"), [Some(1.0)]);
}

#[test]
fn damaged_messages_never_panic_or_give_a_value_that_is_not_finite() {
    let samples = [
        r#"{"a":nan,"é":"\"","b":[1e999,{"c":None}]}"#.into(),
        r#"[{"bn":"","bt":-1e300,"n":"a","v":1e308,"bv":1e308,"t":nan}]"#.into(),
        "\"a\";b\t\"1,5\",a:2".into(),
        "m\\ é,id=1,k=v a=nan,b=\"x\" 1\nm a=2i".into(),
        "12:00:01 -> id: 4  a: 21.5 °C | é b=3%".into(),
        cbor(&[&[(0, text("a")), (6, Cbor::Integer(u64::MAX.into())), (2, Cbor::Float(1.5))]]),
    ];
    let (mut rng, mut rig) = (fastrand::Rng::with_seed(7), Rig::reading(&["a", "b[*]", "."]));
    for round in 0..8_000 {
        let mut bytes: Vec<u8> = samples[round % samples.len()].clone();
        let (from, to) = (rng.usize(..bytes.len()), rng.usize(..bytes.len()));
        bytes[to] = if rng.bool() { bytes[from] } else { rng.u8(..) };
        bytes.truncate(rng.usize(..4 * bytes.len()));
        assert!(rig.at(round as u64).hear(bytes).into_iter().flatten().all(f32::is_finite));
    }
    assert!(rig.router.counts.read > 1_000 && rig.router.counts.unreadable > 1_000);
}

#[test]
fn an_id_is_read_exactly_or_not_at_all() {
    let mut rig = Rig::reading(&["part"]);
    for (value, id) in [
        ("7", Some(7)),
        ("18446744073709551615", Some(u64::MAX)),
        ("9007199254740993", Some((1 << 53) + 1)),
        ("\"009007199254740992\"", Some(1 << 53)),
        ("1e17", None),
        ("-1", None),
        ("null", None),
    ] {
        rig.hear(format!("{{\"part\":{value}}}"));
        assert_eq!(rig.values[0].lock().read_id(rig.arrival(false).now), id, "{value}");
    }
}
