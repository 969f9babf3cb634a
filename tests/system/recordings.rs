//! From a recording as it was saved to a replay, with nothing edited in between.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use fogline_tests::{Scratch, gateway, real_data, replay};
use serde_json::Value;

const ROWS: u32 = 600;

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().expect("a gateway");
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).expect("text")
}

#[track_caller]
fn refusal(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().expect("a gateway");
    assert_eq!((status.code(), stdout.len()), (Some(2), 0));
    String::from_utf8(stderr).expect("text")
}

/// The deployment that `init` prints, and the report of its replay.
#[track_caller]
fn init_and_replay(recording: &Path, flags: &str) -> (String, Value) {
    let deployment = succeed(gateway().arg("init").arg(recording).args(flags.split_whitespace()));
    let report = replay(&Scratch::default().write("guessed.toml", &deployment), recording, "");
    (deployment, report)
}

/// In minute `row`: whether the room is busy, its light, and its CO2.
fn room(row: u32) -> (u32, f32, u32) {
    let busy = row / 50 % 2;
    (busy, (busy * 400 + row * 7 % 30) as f32 + 0.25, 450 + busy * 300 + row * 13 % 90)
}

fn clock(row: u32) -> String {
    format!("{:02}:{:02}:00", row / 60, row % 60)
}

fn table(header: &str, line: impl Fn(u32, (u32, f32, u32)) -> String) -> String {
    (0..ROWS).fold(header.to_owned(), |table, row| table + &line(row, room(row)))
}

fn clean_table() -> String {
    table("time,hall_light,hall_co2,busy\n", |row, (busy, light, co2)| {
        format!("2026-03-02 {},{light},{co2},{busy}\n", clock(row))
    })
}

#[track_caller]
fn assert_learns(recording: &Path, label: &str, rows: u32, lines: &[&str]) {
    let (deployment, report) = init_and_replay(recording, &format!("--label {label}"));
    assert!(lines.iter().all(|line| deployment.contains(line)), "{deployment}");
    // In the made-up tables, each sensor does tell the label.
    let mut warnings = deployment.lines().filter(|line| line.contains("Warning"));
    assert!(
        !deployment.contains("left out") && warnings.all(|it| it.contains("can be told")),
        "{deployment}"
    );
    assert_eq!([&report["records"], &report["scored"]], [rows, rows]);
    let share = |key: &str| report[key].as_f64().expect("a share");
    assert!(share("accuracy") > share("majority_accuracy").max(0.9), "{report}");
}

const WITH_ROW_NAMES: [&str; 3] = [r#"time = "date""#, r#"period = "1m""#, r#"["Light"]"#];
const WITH_DATE_APART: [&str; 2] = [r#"time = ["Date", "Time"]"#, r#""S1_Temp", "S1_Light""#];

#[test]
#[ignore = "needs FOGLINE_DATA"]
fn the_published_occupancy_files_replay_untouched() {
    let folder = real_data("as-published");
    for (file, rows) in
        [("datatest.txt", 2_665), ("datatest2.txt", 9_752), ("datatraining.txt", 8_143)]
    {
        assert_learns(&folder.join(file), "Occupancy", rows, &WITH_ROW_NAMES);
    }
    let file = folder.join("Occupancy_Estimation.csv");
    assert_learns(&file, "Room_Occupancy_Count", 10_129, &WITH_DATE_APART);
}

#[test]
fn files_of_the_published_shapes_replay_untouched() {
    let folder = Scratch::default();
    for quote in ["\"", ""] {
        let text =
            table("\"date\",\"Light\",\"CO2\",\"Occupancy\"\n", |row, (busy, light, co2)| {
                format!(
                    "\"{}\",{quote}2026-03-02 {}{quote},{light},{co2},{busy}\n",
                    row + 140,
                    clock(row)
                )
            });
        assert_learns(&folder.write("r.txt", text), "Occupancy", ROWS, &WITH_ROW_NAMES);
    }
    let text = table("Date,Time,S1_Temp,S5_CO2,S1_Light,Count\r\n", |row, (busy, light, co2)| {
        format!("2026/03/02,{},24.{},{co2},{light},{}\r\n", clock(row), row % 7, busy * 3)
    });
    assert_learns(&folder.write("apart.csv", text), "Count", ROWS, &WITH_DATE_APART);
}

#[test]
fn every_form_of_one_recording_gives_the_same_report() {
    let folder = Scratch::default();
    let report = |text: &str, flags: &str| {
        init_and_replay(&folder.write("hall.csv", text), &format!("--label busy {flags}")).1
    };
    let german = table(
        "Halle 3;;;\r\n\r\ntime;hall_light;hall_co2;busy\r\n;lux;ppm;\r\n",
        |row, (busy, light, co2)| {
            format!("02/03/2026 {};{light};{co2};{busy}.0\r\n", clock(row)).replace('.', ",")
        },
    );
    let long = |sensor: &str, value: fn((u32, f32, u32)) -> String| {
        table("", |row, room| format!("2026-03-02T{}Z,{sensor},{}\n", clock(row), value(room)))
    };
    let long = [
        "when,what,how_much\n".to_owned(),
        long("hall_light", |room| room.1.to_string()),
        long("hall_co2", |room| room.2.to_string()),
        long("busy", |room| room.0.to_string()),
    ];
    let clean = report(&clean_table(), "");
    assert_eq!(clean["records"], ROWS);
    assert_eq!(report(&german, "--date-order dmy"), clean);
    assert_eq!(
        report(&long.concat(), "--time when --sensor-column what --value-column how_much"),
        clean
    );
    let error = refusal(gateway().arg("init").arg(folder.write("hall.csv", german)));
    assert!(error.contains("hall.csv:5") && error.contains("--date-order"), "{error}");
}

#[test]
fn standard_input_and_files_of_other_forms_play_as_one() {
    let (folder, clean) = (Scratch::default(), clean_table());
    let whole = folder.write("hall.csv", &clean);
    let piped = |path: &PathBuf| Stdio::from(File::open(path).unwrap());
    let guessed = succeed(gateway().args(["init", "-"]).stdin(piped(&whole)));
    let deployment = folder.write("hall.toml", guessed);
    let start = folder.write("start.csv", clean.lines().take(201).collect::<Vec<_>>().join("\n"));
    let middle = folder.write(
        "middle.txt",
        table("BUSY\tHall_CO2\tTime\thall_light\n", |row, (busy, light, co2)| {
            let line = format!(
                "{}\t{co2}\t2026-03-02 {}\t{light}\n",
                ["no", "yes"][busy as usize],
                clock(row)
            );
            if (200..400).contains(&row) { line } else { String::new() }
        }),
    );
    let end = folder.write("end.jsonl", table("", |row, (busy, light, co2)| {
        let time = format!("2026-03-02T{}Z", clock(row));
        let object = serde_json::json!({"time": time, "hall_co2": co2, "hall_light": light, "busy": busy == 1});
        if row >= 400 { format!("{object}\n") } else { String::new() }
    }));
    let mut command = gateway();
    command
        .args(["replay", "--json", "--label-delay=0"])
        .args([&deployment, &start])
        .arg("-")
        .arg(end)
        .stdin(piped(&middle));
    let report: Value = serde_json::from_str(&succeed(&mut command)).unwrap();
    assert_eq!(report, replay(&deployment, &whole, ""));

    let mut command = gateway();
    command
        .arg("replay")
        .arg(&deployment)
        .args(["-", "--decisions"])
        .arg(&whole)
        .stdin(piped(&whole));
    assert!(refusal(&mut command).contains("one of the inputs"));
}

#[test]
fn a_site_cannot_read_the_label_under_another_spelling() {
    let folder = Scratch::default();
    let recording = folder.write("hall.csv", clean_table());
    let guessed = succeed(gateway().arg("init").arg(&recording));
    let deployment = folder.write("hall.toml", guessed.replace("\"hall_co2\"", "\"BUSY\""));
    let error = refusal(gateway().arg("replay").args([deployment, recording]));
    assert!(error.contains(r#"reads "BUSY", which is the label"#), "{error}");
}
