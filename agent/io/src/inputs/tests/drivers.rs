//! Against a tree laid out as sysfs is.

use super::live::{Folder, expect, read};
use crate::inputs::settings::{Bus, Chip};

/// A device's real folder, and the link to it from its bus.
fn plug(sys: &Folder, link: &str, real: &str, files: &[(&str, &str)]) {
    files
        .iter()
        .for_each(|(name, text)| sys.write(&format!("{real}/{name}"), &format!("{text}\n")));
    sys.link(link, real);
}

#[test]
fn iio_channels_are_processed_or_scaled_and_come_in_whole_units() {
    let sys = Folder::new();
    let files = [
        ("name", "combo"),
        ("in_temp_input", "21500"),
        ("in_temp_raw", "1"),
        ("in_humidityrelative_input", "40250"),
        ("in_pressure_input", "101.325000000"),
        ("in_accel_x_raw", "-100"),
        ("in_accel_z_raw", "100"),
        ("in_accel_z_scale", "0.25"),
        ("in_accel_scale", "0.5"),
        ("in_accel_offset", "10"),
        ("in_voltage0_raw", "1000"),
        ("in_voltage_scale", "2"),
    ];
    plug(&sys, "bus/iio/devices/iio:device3", "devices/1-0076/iio:device3", &files);
    let expected = [
        ("temp", 21.5),
        ("humidityrelative", 40.25),
        ("pressure", 101.325),
        ("accel_x", -45.0),
        ("accel_z", 27.5),
        ("voltage0", 2.0),
    ];
    let features = expected.map(|(name, _)| format!("features.{name} = '{name}'\n")).concat();
    let mut inputs = sys.start(&format!("[inputs.a]\niio = 'combo'\n{features}"));
    expected.into_iter().for_each(|(name, value)| expect(&mut inputs, name, Some(value)));
}

#[test]
fn a_device_is_followed_by_name_when_it_is_renumbered_and_twins_are_told_apart() {
    let sys = Folder::new();
    let chip = |number: u8, wires: &str, name, value| {
        let real = format!("devices/{wires}/hwmon/hwmon{number}");
        plug(
            &sys,
            &format!("class/hwmon/hwmon{number}"),
            &real,
            &[("name", name), ("temp1_input", value)],
        );
    };
    chip(0, "1-0048", "lm75", "20000");
    chip(1, "1-0049", "lm75", "30000");
    let error = crate::inputs::sysfs::find(
        sys.0.path(),
        &Chip { bus: Bus::Hwmon, name: "lm75".into(), at: None },
    )
    .unwrap_err();
    assert!(error.ends_with(r#"Set `at` to one of "1-0048", "1-0049""#), "{error}");
    let mut inputs = sys
        .start("[inputs.a]\nhwmon = 'lm75'\nat = '1-0049'\nevery = '10ms'\nfeatures.t = 'temp1'");
    expect(&mut inputs, "t", Some(30.0));
    chip(1, "cpu", "cpu_thermal", "70000");
    chip(2, "1-0049", "lm75", "31000");
    super::live::wait_until("the new folder", || {
        let value = read(&mut inputs, "t");
        assert_ne!(value, Some(70.0), "another chip was read");
        value == Some(31.0)
    });
    sys.write("class/hwmon/hwmon2/temp1_fault", "1\n");
    expect(&mut inputs, "t", None);
}

#[test]
fn a_ds18b20s_sentinels_and_bad_checksums_are_missing() {
    let sys = Folder::new();
    let mut inputs = sys.start(
        "[inputs.a]\nw1 = '28-0316a2795aff'\nevery = '5ms'\nmax_age = '1h'\nfeatures.t = 'temp'",
    );
    let answer = |bytes: &str, check: &str, value: i32| {
        sys.write(
            "bus/w1/devices/28-0316a2795aff/w1_slave",
            &format!("{bytes} : crc=1c {check}\n{bytes} t={value}\n"),
        );
    };
    let (usual, zeros) = ("50 01 4b 46 7f ff 0c 10 1c", "00 00 00 00 00 00 00 00 00");
    for (bytes, check, value) in
        [(usual, "YES", 85_000), (usual, "YES", -127_000), (usual, "NO", 22_000), (zeros, "YES", 0)]
    {
        answer(usual, "YES", 21_000);
        expect(&mut inputs, "t", Some(21.0));
        answer(bytes, check, value);
        expect(&mut inputs, "t", None);
    }
}

#[test]
fn a_file_that_fails_or_blocks_costs_only_its_own_reading() {
    let sys = Folder::new();
    let files =
        [("name", "chip"), ("temp1_input", "1000"), ("temp2_input", "2000"), ("fan1_input", "900")];
    plug(&sys, "class/hwmon/hwmon0", "chip", &files);
    let mut inputs = sys.start(
        "[inputs.a]\nhwmon = 'chip'\nevery = '5ms'\nmax_age = '1h'
        features = { blocks = { field = 'temp1', max_age = '500ms' }, fails = 'temp2', fan = 'fan1' }",
    );
    expect(&mut inputs, "blocks", Some(1.0));
    expect(&mut inputs, "fails", Some(2.0));
    // Opening a pipe that nobody writes blocks, and reading a folder fails.
    rustix::fs::mkfifoat(rustix::fs::CWD, sys.path("pipe"), rustix::fs::Mode::RUSR).unwrap();
    sys.link("chip/temp1_input", "pipe");
    sys.link("chip/temp2_input", "class");
    expect(&mut inputs, "blocks", None);
    expect(&mut inputs, "fails", None);
    sys.write("chip/fan1_input", "950\n");
    expect(&mut inputs, "fan", Some(950.0));
    sys.write("chip/temp2_input", "3000\n");
    expect(&mut inputs, "fails", Some(3.0));
    assert_eq!(read(&mut inputs, "blocks"), None);
}
