use std::fmt::Write;

use jiff::tz::TimeZone;

use super::{assert_refused, each_row, layout, read};
use crate::recording::layout::Layout;
use crate::recording::long::typical_period_us;

const MINUTE_US: u64 = 60_000_000;

/// Each row as `MINUTE,FIRST,SECOND`, with the minute of the day.
fn table(saved: &str, layout: &Layout, names: [&str; 3]) -> Result<Vec<String>, String> {
    each_row(saved, layout, names, |row, [time, first, second]| {
        let minute = row.unix_us(time, &TimeZone::UTC)? / MINUTE_US % 1440;
        Ok(format!("{minute},{},{}", row.text(first)?, row.text(second)?))
    })
}

#[test]
fn home_assistants_history_is_sorted_by_time_and_holds_each_state() {
    let saved = "Entity ID,State,Last Changed
binary_sensor.door,off,2026-03-02T00:00:00.000Z
binary_sensor.door,on,2026-03-02T00:03:50.120Z
sensor.co2,400,2026-03-02T00:00:00.000Z
sensor.co2,unavailable,2026-03-02T00:02:01.000Z
sensor.co2,450,2026-03-02T00:03:00.000Z
sensor.co2,460,2026-03-02T00:03:10.000Z
";
    let layout = Layout::default().with_period_us(MINUTE_US);
    let rows = table(saved, &layout, ["last_changed", "binary_sensor.door", "sensor.co2"]);
    assert_eq!(rows.unwrap(), ["0,off,400", "1,off,400", "2,off,400", "3,off,450", "4,on,460"]);
}

#[test]
fn influx_tables_with_different_tags_are_one_recording() {
    let saved = "#group,false,false,false,false,true,true,true
#datatype,string,long,dateTime:RFC3339,double,string,string,string
#default,_result,,,,,,
,result,table,_time,_value,_field,_measurement,room
,,0,2026-03-02T00:00:00Z,400,co2,air,hall
,,0,2026-03-02T00:01:00Z,410,co2,air,hall
,,1,2026-03-02T00:00:00Z,900,co2,air,lab

#datatype,string,long,string,string,dateTime:RFC3339,boolean
,result,table,_measurement,_field,_time,_value
,,2,door,open,2026-03-02T00:01:00Z,true
";
    let rows = table(saved, &Layout::default(), ["_time", "air/hall/co2", "door/open"]);
    assert_eq!(rows.unwrap(), ["0,400,", "1,410,true"]);
}

#[test]
fn a_silent_sensor_goes_missing_and_a_silence_of_all_has_no_rows() {
    let mut saved = "time;sensor;value\n0;b;7,5\n60;b;7,5\n".to_owned();
    for minute in (0..6).chain(100..106) {
        writeln!(saved, "{};a;1{minute}", minute * 60).unwrap();
    }
    let rows = table(&saved, &Layout::default(), ["time", "a", "b"]).unwrap();
    assert_eq!(rows[3..7], ["3,13,7.5", "4,14,7.5", "5,15,", "100,1100,"]);
    let rows = table(&saved, &layout(&[("max_age", "2h")]), ["time", "a", "b"]).unwrap();
    assert_eq!((rows.len(), &*rows[50]), (106, "50,15,7.5"));
}

#[test]
fn other_columns_are_long_form_only_when_they_are_named() {
    let saved = "when,room,kind,x\n0,hall,co2,400\n0,lab,co2,900\n";
    let settings = [("sensor_column", "room"), ("sensor_column", "kind"), ("value_column", "x")];
    let names = ["when", "hall/co2", "lab/co2"];
    assert_refused(table(saved, &layout(&settings), names), &["`time`", "must name a column"]);
    let named = layout(&settings).with_time_columns(vec!["when".to_owned()]);
    assert_eq!(table(saved, &named, names).unwrap(), ["0,400,900"]);
    let no_values = "time,sensor\n0,a\n0,b\n60,a\n60,b\n120,a\n";
    assert_refused(read(no_values), &["value_column", "must name a column"]);
    let labelled = "time,sensor,value,class\n0,a,1,busy\n";
    assert_eq!(
        table(labelled, &Layout::default(), ["time", "value", "class"]).unwrap(),
        ["0,1,busy"]
    );
}

#[test]
fn a_bad_value_is_reported_on_its_own_line() {
    let saved = "time,sensor,value\n0,a,1\n60,a,jammed\n0,b,1\n60,b,2\n";
    assert_refused(read(saved), &[r#"FILE:3: "jammed" in column "a""#]);
}

#[test]
fn more_readings_than_fit_in_memory_come_out_in_order() {
    let mut saved = "time,sensor,value\n".to_owned();
    for (sensor, sign) in [("a", 1), ("b", -1)] {
        for second in (0..100_000).rev() {
            writeln!(saved, "{},{sensor},{}", 1_772_439_300 + second, sign * second).unwrap();
        }
    }
    let expected: Vec<_> = (0..100_000).map(|n| [Some(n as f32), Some(-n as f32)]).collect();
    assert!(read(saved).unwrap() == expected);
}

#[test]
fn a_period_is_the_round_one_near_the_median_step() {
    let period_ms = |steps_ms: &[u64]| {
        typical_period_us(&steps_ms.iter().map(|ms| ms * 1000).collect::<Vec<_>>())
            .map(|us| us / 1000)
    };
    assert_eq!(period_ms(&[59_000, 61_000, 60_000, 9_000_000]), Some(60_000));
    assert_eq!(period_ms(&[31_000, 30_000, 31_000]), Some(30_000));
    assert_eq!(period_ms(&[45_300]), Some(45_000));
    assert_eq!(period_ms(&[]), None);
}

#[test]
fn a_switch_or_a_word_that_comes_and_goes_between_slots_counts_for_the_next() {
    let saved = "entity_id,state,last_changed
binary_sensor.motion,off,2026-03-02T00:00:00Z
binary_sensor.motion,on,2026-03-02T00:00:20Z
binary_sensor.motion,off,2026-03-02T00:00:30Z
binary_sensor.motion,on,2026-03-02T00:02:40Z
binary_sensor.motion,off,2026-03-02T00:02:50Z
sensor.bell,idle,2026-03-02T00:00:00Z
sensor.bell,ringing,2026-03-02T00:01:10Z
sensor.bell,idle,2026-03-02T00:01:12Z
";
    let rows =
        table(saved, &Layout::default(), ["last_changed", "binary_sensor.motion", "sensor.bell"]);
    assert_eq!(rows.unwrap(), ["0,off,idle", "1,on,idle", "2,off,ringing", "3,on,idle"]);
}

#[test]
fn hourly_statistics_before_the_states_do_not_set_the_period() {
    let mut saved = "entity_id,state,last_changed\n".to_owned();
    let (hours, minutes) = ((0..600).map(|it| it * 3_600), (0..100).map(|it| 2_160_007 + it * 300));
    for second in hours.chain(minutes) {
        let time = jiff::Timestamp::from_second(1_772_409_600 + second).unwrap();
        writeln!(saved, "sensor.co2,{},{time}", 400 + second % 7).unwrap();
    }
    let periods =
        each_row(saved, &Layout::default(), [], |row, []| Ok(row.0.resampled_period_us()));
    assert_eq!(periods.unwrap()[0], Some(5 * MINUTE_US));
}

#[test]
fn each_sensor_of_long_form_may_have_its_unit() {
    let saved = "time;sensor;value\n0;a;21,5 °C\n0;b;45%\n60;a;22 °C\n60;b;46%\n";
    assert_eq!(read(saved).unwrap(), [[Some(21.5), Some(45.0)], [Some(22.0), Some(46.0)]]);
}
