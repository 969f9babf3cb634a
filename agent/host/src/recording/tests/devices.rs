use std::io::Write;

use crate::recording::layout::Layout;
use crate::recording::table::Recording;

/// The header without the time, and then each row without it.
fn table_with(saved: &str, layout: &Layout) -> Vec<String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(saved.as_bytes()).unwrap();
    let mut recording = Recording::open_with(file.path(), layout).unwrap();
    let columns = Vec::from_iter(recording.columns().skip(1));
    let mut lines = vec![Vec::from_iter(columns.iter().map(|it| recording.name(*it))).join(",")];
    while let Some(row) = recording.next_row().unwrap() {
        lines.push(Vec::from_iter(columns.iter().map(|it| row.text(*it).unwrap())).join(","));
    }
    lines
}

fn table(saved: &str) -> Vec<String> {
    table_with(saved, &Layout::default())
}

fn lines(header: &str, count: u32, line: impl Fn(u32) -> String) -> String {
    (0..count).fold(format!("{header}\n"), |text, number| text + &line(number) + "\n")
}

#[test]
fn devices_that_share_a_file_have_their_own_columns_whatever_the_order_of_the_rows() {
    let row = |minute: u32, device: u32| {
        format!("{},{},{}", minute * 60 + device, 101 + device, 20 + 30 * device + minute)
    };
    for id in [
        "id",
        "Device ID",
        "node",
        "mac_address",
        "sensorId",
        "channel",
        "Sensor",
        "logger",
        "Sensor No.",
        "Device S/N",
    ] {
        let header = format!("time,{id},temp");
        for saved in
            [lines(&header, 8, |n| row(n / 2, n % 2)), lines(&header, 8, |n| row(n % 4, n / 4))]
        {
            assert_eq!(
                table(&saved),
                ["101/temp,102/temp", "20,50", "21,51", "22,52", "23,53"],
                "{saved}"
            );
        }
    }
}

#[test]
fn a_slow_device_is_found_among_a_busy_ones_rows_and_needs_no_second_id() {
    let saved = lines("", 200, |n| match n % 50 {
        9 => format!(r#"{{"time":{},"channel":1,"model":"Door","id":7.0,"open":1}}"#, n * 10),
        _ => format!(r#"{{"time":{},"channel":2,"model":"Air","id":3,"co2":4{n:03}}}"#, n * 10),
    });
    assert_eq!(table(&saved)[0], "3/co2,7/open");
}

#[test]
fn what_only_looks_like_an_id_splits_nothing() {
    for (name, cell) in [
        ("id", (|n| n.to_string()) as fn(u32) -> String),
        ("id", |n| (n % 256).to_string()),
        // A new battery gives a sensor a new id.
        ("id", |n| (n / 400).to_string()),
        ("sensor", |n| (400 + n % 3).to_string()),
        ("motion sensor", |n| ["on", "off"][n as usize % 2].to_owned()),
        ("room", |n| ["hall", "lab", "desk"][n as usize / 5 % 3].to_owned()),
    ] {
        let saved =
            lines(&format!("time,{name},temp"), 600, |n| format!("{},{},20", n * 60, cell(n)));
        assert_eq!(table(&saved)[0], format!("{name},temp"));
    }
}

#[test]
fn a_channel_or_place_that_changes_from_report_to_report_splits_no_device() {
    let pick = |n: u32| fastrand::Rng::with_seed(n.into()).usize(..4);
    let places = ["hall", "lab", "desk", "yard"];
    let saved = lines("time,channel,location,temp", 300, |n| {
        format!("{},{},{},20", n * 60, pick(n), places[pick(n + 300)])
    });
    assert_eq!(table(&saved)[0], "channel,location,temp");
    let saved = lines("time,devEUI,channel,temp", 300, |n| {
        format!("{},{},{},20", n / 2 * 60 + n % 2 * 7, ["a", "b"][n as usize % 2], pick(n))
    });
    assert_eq!(table(&saved)[0], "a/channel,a/temp,b/channel,b/temp");
    let meters = lines("time,device,channel,power", 300, |n| {
        format!("{},{},{},{n}", n / 4 * 60 + n / 2 % 2 * 7, ["a", "b"][n as usize / 2 % 2], n % 2)
    });
    assert_eq!(table(&meters)[0], "a/0/power,a/1/power,b/0/power,b/1/power");
}

#[test]
fn a_homes_sensors_are_told_apart_among_those_of_passing_cars() {
    let saved = lines("time,id,temp", 900, |n| {
        format!("{},{},{n}", n * 20, [1, 2, 1000 + n][n as usize % 3])
    });
    assert!(table(&saved)[0].starts_with("1/temp,2/temp,1002/temp,"));
}

#[test]
fn a_sensors_readings_in_two_units_are_two_series() {
    let with = |unit: fn(u32) -> &'static str| {
        let row = |n| format!("{},dht,{n},{}", n / 2 * 60, unit(n));
        table(&lines("time,sensor,value,unit", 20, row)).swap_remove(0)
    };
    assert_eq!(with(|n| ["C", "%"][n as usize % 2]), "dht/C,dht/%");
    assert_eq!(with(|n| ["C", "F"][n as usize / 10]), "dht/C,dht/F");
    assert_eq!(with(|n| if n % 5 == 0 { "" } else { "C" }), "dht");
}

#[test]
fn a_column_that_the_task_reads_is_no_id() {
    let saved = lines("time,room,co2", 8, |n| {
        format!("{},{},400", n / 2 * 60, ["hall", "lab"][n as usize % 2])
    });
    assert_eq!(table(&saved)[0], "hall/co2,lab/co2");
    for layout in [
        Layout::default().with_wanted_columns(vec!["Room".into()]),
        Layout::default().without_ids(),
    ] {
        assert_eq!(table_with(&saved, &layout)[0], "room,co2");
    }
}

#[test]
fn a_further_column_is_each_devices_own_unless_all_agree_on_it() {
    let saved = lines("time,device,sensor,value,unit,rssi,class", 48, |n| {
        let (minute, device, sensor) =
            (n / 4, ["a", "b"][n as usize / 2 % 2], ["t", "h"][n as usize % 2]);
        format!(
            "{},{device},{sensor},{n},x,-{},{}",
            minute * 60,
            60 + n % 4,
            ["empty", "busy"][minute as usize / 4 % 2]
        )
    });
    let rows = table(&saved);
    assert_eq!(rows[0], "a/t,a/t/rssi,class,a/h,a/h/rssi,b/t,b/t/rssi,b/h,b/h/rssi");
    assert_eq!(rows[5], "16,-60,busy,17,-61,18,-62,19,-63");
    let rooms = lines("time,room,class", 48, |n| {
        format!("{},{},{}", n / 2 * 60, ["hall", "lab"][n as usize % 2], (n / 8 + n) % 2)
    });
    assert_eq!(table(&rooms)[0], "hall/class,lab/class");
}

#[test]
fn a_thermostats_attributes_are_sensors_though_other_rows_have_no_cells_for_them() {
    let saved = "entity_id,state,last_changed,current_temperature,hvac_action,temperature,current_temperature
sensor.co2,400,2026-03-02T00:00:00.000Z
sensor.co2,410,2026-03-02T00:01:00.000Z
climate.hall,heat,2026-03-02T00:00:00.000Z,19.5,heating,21
climate.hall,off,2026-03-02T00:01:00.000Z,20,off
water_heater.tank,eco,2026-03-02T00:00:00.000Z,,,,55
";
    let names = "sensor.co2,climate.hall,climate.hall/current_temperature,climate.hall/hvac_action,\
        climate.hall/temperature,water_heater.tank,water_heater.tank/current_temperature";
    assert_eq!(table(saved), [names, "400,heat,19.5,heating,21,eco,55", "410,off,20,off,,eco,55"]);
}

#[test]
fn line_protocol_has_a_sensor_for_each_field_of_each_series() {
    let saved = "# DML
air,room=big\\ hall,floor=1 co2=400i,state=\"idle\" 1772439300000000000
air,floor=1,room=lab co2=900.5,open=t 1772439300000000000
air,room=big\\ hall,floor=1 co2=410u 1772439360000000000
";
    let names = "air/1/big hall/co2,air/1/big hall/state,air/1/lab/co2,air/1/lab/open";
    assert_eq!(table(saved), [names, "400,idle,900.5,true", "410,idle,900.5,true"]);
}
