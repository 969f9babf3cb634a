use fogline_core::time::SECOND_US;
use fogline_core::{Instant, Key};
use fogline_engine::history::ReadingRuns;
use fogline_host::recording::word_reading;
use fogline_io::inputs::FedFeature;
use jiff::tz::TimeZone;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::catalog::features_of;
use super::live::FollowedEntities;
use super::past::{Changes, on_and_off, resample, worth_asking};

const MINUTE_US: u64 = 60 * SECOND_US;

fn parsed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// The minutes of each run from the second to the tenth, and its value.
fn minutes(changes: &[(u64, &str)]) -> Vec<(u64, u64, f32)> {
    let changes =
        Changes::from_iter(changes.iter().map(|(s, it)| (s * SECOND_US, (*it).to_owned())));
    let mut runs = ReadingRuns::default();
    resample(&changes, 2 * MINUTE_US..10 * MINUTE_US, MINUTE_US, &mut runs);
    runs.runs()
        .iter()
        .map(|(it, read)| (it.start / MINUTE_US, it.end / MINUTE_US, (*read).into()))
        .collect()
}

#[test]
fn the_past_is_what_each_slot_would_have_read_live() {
    let quantity = [(0, "400"), (150, "410"), (170, "420"), (300, "unavailable"), (470, "430")];
    assert_eq!(minutes(&quantity), [(2, 3, 400.0), (3, 5, 420.0), (8, 10, 430.0)]);
    let pulse = [(0, "off"), (250, "on"), (255, "off")];
    assert_eq!(minutes(&pulse), [(2, 5, 0.0), (5, 6, 1.0), (6, 10, 0.0)]);
    assert_eq!(minutes(&[(500, "heating")]), [(9, 10, word_reading("heating").unwrap().into())]);
}

#[test]
fn the_newest_gaps_and_the_longest_are_asked_for() {
    let gaps = [0..5, 10..90].into_iter().chain((10..40).map(|it| 10 * it..10 * it + 1));
    let asked = worth_asking(gaps.collect());
    assert_eq!((asked.len(), &asked[0], &asked[1]), (17, &(10..90), &(240..241)));
}

#[test]
fn a_calendar_is_on_in_any_event_and_a_whole_day_is_a_local_one() {
    let events: Vec<_> = parsed(json!([
        { "start": "1970-01-01T03:00:00+01:00", "end": "1970-01-01T04:00:00+01:00" },
        { "start": "1970-01-01T01:00:00Z", "end": "1970-01-01T02:30:00Z" },
        { "start": "1970-01-02", "end": "1970-01-03" },
    ]));
    let changes = on_and_off(&events, &TimeZone::get("Europe/Berlin").unwrap());
    let hours = Vec::from_iter(changes.iter().map(|(at_us, it)| (at_us / (60 * MINUTE_US), &**it)));
    assert_eq!(hours, [(1, "on"), (3, "off"), (23, "on"), (47, "off")]);
}

#[test]
fn a_change_touches_only_what_it_names() {
    let features = ["sensor.a", "sensor.a/level", "sensor.b"].map(FedFeature::new);
    let (entities, mut slot) = (FollowedEntities::new(&features), 0);
    let mut after = |event| {
        slot += 1;
        let now = Instant::from_micros(slot * MINUTE_US);
        entities.handle(now, parsed(event));
        features.each_ref().map(|it| it.read(now, Key(slot)).get())
    };
    let added =
        json!({ "a": { "sensor.a": { "s": "2", "a": { "level": 7 }, "c": "id", "lc": 1.5 } } });
    assert_eq!(after(added), [Some(2.0), Some(7.0), None]);
    assert_eq!(
        after(json!({ "c": { "sensor.a": { "+": { "s": "3" } } } })),
        [Some(3.0), Some(7.0), None]
    );
    let unset = json!({ "c": { "sensor.a": { "+": { "lu": 2.5 }, "-": { "a": ["level"] } } } });
    assert_eq!(after(unset), [Some(3.0), None, None]);
    assert_eq!(after(json!({ "r": ["sensor.a"] })), [None; 3]);
}

#[test]
fn an_entity_is_in_its_own_area_or_its_devices_and_only_telling_ones_are_suggested() {
    let state = |id: &str, state: &str, attributes| json!({ "entity_id": id, "state": state, "attributes": attributes });
    let states = parsed(json!([
        state("sensor.co2", "612", json!({ "unit_of_measurement": "ppm", "friendly_name": "CO₂" })),
        state("sensor.cell", "91", json!({ "device_class": "battery" })),
        state("sensor.seen", "2026-03-02T08:15:00+00:00", json!({})),
        state(
            "climate.hall",
            "heat",
            json!({ "hvac_action": "idle", "min_temp": 7, "modes": ["off"] })
        ),
        state("binary_sensor.home_occupancy", "on", json!({})),
        state("button.restart", "unknown", json!({})),
    ]));
    let entries: Vec<_> = parsed(json!([
        { "ei": "sensor.co2", "di": "air" },
        { "ei": "climate.hall", "di": "air", "ai": "hall" },
        { "ei": "binary_sensor.home_occupancy", "di": "own" },
    ]));
    let devices: Vec<_> = parsed(
        json!([{ "id": "air", "area_id": "lab" }, { "id": "own", "manufacturer": "Fogline" }]),
    );
    let areas: Vec<_> =
        parsed(json!([{ "area_id": "lab", "name": "Lab" }, { "area_id": "hall", "name": "Hall" }]));
    let listed = features_of(states, &entries, &devices, &areas);
    let brief = listed.iter().map(|it| (&*it.feature, it.area.as_deref(), it.is_suggested));
    assert_eq!(
        Vec::from_iter(brief),
        [
            ("binary_sensor.home_occupancy", None, false),
            ("climate.hall", Some("Hall"), true),
            ("climate.hall/hvac_action", Some("Hall"), false),
            ("sensor.cell", None, false),
            ("sensor.co2", Some("Lab"), true),
        ]
    );
    assert_eq!((&*listed[4].name, listed[4].unit.as_deref()), ("CO₂", Some("ppm")));
}
