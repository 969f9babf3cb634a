//! Against pseudo-terminals and scripts.

use std::fs::File;
use std::io::Write;

use fogline_core::{Instant, Key, Sensors, Tick};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::live::{Folder, expect, read, wait_until};
use crate::inputs::message::MAX_MESSAGE_BYTES;
use crate::inputs::sensors::Inputs;
use crate::inputs::stream::{Framer, StreamChunk};

const BOARD: &str = "[inputs.a]\nserial = 'by-id'\nbaud = 9600\ncolumns = ['t', 'h']\nmax_age = '1h'\nfeatures = { t = 't', h = 'h' }";

/// The board's end of a cable whose other end is at `by-id`.
fn plug(folder: &Folder) -> File {
    let board = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&board).and_then(|()| unlockpt(&board)).unwrap();
    folder.link("by-id", ptsname(&board, Vec::new()).unwrap().to_str().unwrap());
    board.into()
}

/// Prints some text again and again, as a board does, until `t` has a value.
fn print_until(board: &mut File, text: &str, inputs: &mut Inputs, t: f32) {
    let before = read(inputs, "t");
    wait_until("the board to be heard", || {
        board.write_all(text.as_bytes()).unwrap();
        let now = read(inputs, "t");
        assert!(now == before || now == Some(t), "{now:?} was never sent");
        now == Some(t)
    });
}

#[test]
fn a_cable_pulled_mid_line_gives_no_false_value_and_the_port_is_reopened() {
    let folder = Folder::new();
    let mut inputs = folder.start(BOARD);
    let mut board = plug(&folder);
    print_until(&mut board, "21.5,40\r\n", &mut inputs, 21.5);
    board.write_all(b"22.5,41\r\n23.5,4").unwrap();
    expect(&mut inputs, "t", Some(22.5));
    drop(board);
    // Whenever the agent starts to listen, it first hears the tail of a line.
    print_until(&mut plug(&folder), "4.5,42\r\n24.5,42\r\n2", &mut inputs, 24.5);
}

#[test]
fn a_link_that_is_pointed_elsewhere_is_followed_and_the_old_header_is_forgotten() {
    let folder = Folder::new();
    let mut first = plug(&folder);
    let mut inputs = folder.start(BOARD);
    print_until(&mut first, "h,t\n40,21\n", &mut inputs, 21.0);
    print_until(&mut plug(&folder), "22,41\n", &mut inputs, 22.0);
    assert_eq!(read(&mut inputs, "h"), Some(41.0));
}

#[test]
fn a_line_with_a_long_pause_in_it_is_not_spliced() {
    let mut framer = Framer::serial_lines();
    let mut cut = |second: u64, text: &str| {
        framer.cut(Instant::from_micros(second * 1_000_000), text.as_bytes())
    };
    assert_eq!(cut(0, ".5\n21."), [StreamChunk::Doubtful(".5".into())]);
    assert_eq!(cut(2, "5\n2"), [StreamChunk::Whole("21.5".into())]);
    assert_eq!(cut(6, "7.5\n"), [StreamChunk::Doubtful("7.5".into())]);
    assert_eq!(cut(60, "22\r"), [StreamChunk::Whole("22".into())]);
}

#[test]
fn a_line_without_end_is_passed_over_and_the_next_is_read() {
    let longest = "1".repeat(MAX_MESSAGE_BYTES);
    let text = format!("{longest}\n{}\n2\n", longest.repeat(5));
    let pieces = Framer::lines().cut(Instant::default(), text.as_bytes());
    assert_eq!(
        pieces,
        [StreamChunk::Whole(longest.into()), StreamChunk::TooLong, StreamChunk::Whole("2".into())]
    );
}

#[test]
fn termux_objects_are_found_among_notices_and_after_one_that_is_cut_short() {
    let object = "{\n  \"A }\\\"\": {\n    \"values\": [\n      1\n    ]\n  }\n}";
    let text =
        format!("{{}}\nNo \"sensors\n{{\n  \"cut\n{object}{object}\nSensor cleanup successful!\n");
    let mut framer = Framer::objects();
    let pieces: Vec<_> =
        text.bytes().flat_map(|byte| framer.cut(Instant::default(), &[byte])).collect();
    assert_eq!(pieces, ["{}", object, object].map(|text| StreamChunk::Whole(text.into())));
}

fn script(folder: &Folder, text: &str, keys: &str) -> Inputs {
    folder.write("read.sh", &format!("echo >> runs; run=$(wc -l < runs)\n{text}"));
    folder.start(&format!("[inputs.a]\ncommand = ['sh', 'read.sh']\n{keys}"))
}

#[test]
fn a_program_that_prints_once_is_run_again() {
    let folder = Folder::new();
    let mut inputs =
        script(&folder, r#"printf '{"run": %d}' $run"#, "every = '10ms'\nfeatures.run = 'run'");
    wait_until("a third run", || read(&mut inputs, "run") >= Some(3.0));
}

#[test]
fn a_program_that_dies_mid_line_is_restarted_without_its_torn_value() {
    let folder = Folder::new();
    let text = "if [ $run = 1 ]; then printf '21\\n2'; exit 1; fi; echo 22; exec sleep 600";
    let mut inputs = script(&folder, text, "features.t = '.'");
    wait_until("the second run", || {
        let value = read(&mut inputs, "t");
        assert_ne!(value, Some(2.0));
        value == Some(22.0)
    });
}

#[test]
fn a_program_that_stalls_is_restarted_and_none_outlives_the_agent() {
    let folder = Folder::new();
    let text = "echo $$ >> pids; echo $run; exec sleep 600";
    let mut inputs = script(&folder, text, "max_age = '500ms'\nfeatures.run = '.'");
    wait_until("a second run", || read(&mut inputs, "run") >= Some(2.0));
    expect(&mut inputs, "run", None);
    drop(inputs);
    for pid in std::fs::read_to_string(folder.path("pids")).unwrap().lines() {
        assert!(!std::path::Path::new("/proc").join(pid).exists());
    }
}

#[test]
fn a_program_that_floods_is_held_back_and_starves_no_other() {
    let (folder, began) = (Folder::new(), std::time::Instant::now());
    let mut inputs = folder.start(
        "inputs.flood = { command = ['seq', '1000000'], features.count = '.' }
        inputs.absent = { command = ['./absent'], features.never = '.' }
        inputs.calm = { command = ['echo', '1'], features.calm = '.' }",
    );
    expect(&mut inputs, "calm", Some(1.0));
    wait_until("a second's lines", || read(&mut inputs, "count") > Some(5_000.0));
    assert!(read(&mut inputs, "count") <= Some(5_000.0 * (began.elapsed().as_secs() + 1) as f32));
}

#[test]
fn a_window_gets_every_sample_of_a_programs_burst_in_order() {
    let folder = Folder::new();
    let text = "until [ -e go ]; do sleep 0.01; done; seq -f 'z:%g' 300; echo '{\"list\":[1,2,3],\"z\":301}'; exec sleep 600";
    let mut inputs =
        script(&folder, text, "max_age = '1h'\nfeatures = { z = 'z', list = 'list[*]' }");
    let beat = |inputs: &mut Inputs, feature, number: u64| {
        let (sensor, at) = (inputs.find(feature).unwrap(), Instant::from_micros(number * 2_500));
        inputs.sample(sensor, Tick::new(number, 400.0, at, Key(0))).get()
    };
    assert_eq!([beat(&mut inputs, "z", 0), beat(&mut inputs, "list", 0)], [None, None]);
    folder.write("go", "");
    expect(&mut inputs, "list", Some(3.0));
    expect(&mut inputs, "z", Some(301.0));
    for (feature, count) in [("z", 301), ("list", 3)] {
        let heard: Vec<_> =
            (1..400).filter_map(|number| beat(&mut inputs, feature, 40_000 + number)).collect();
        assert_eq!(heard, Vec::from_iter((1..=count).map(|value| value as f32)));
    }
}
