//! Noise, unplugging, and several boards on real terminals.

use std::os::unix::fs::symlink;

use fogline_tests::{Microbit, Mosquitto};

use super::setup::{BoardSetup, bridge};
use crate::site::Site;

#[test]
fn a_board_goes_on_being_a_site_over_a_noisy_cable() {
    let site = Site::new("period = '20ms'\nwait = '3s'\nmethod = 'raw'");
    let _broker = Mosquitto::start(site.port);
    let _others = (site.gateway(), ["humidity", "temperature"].map(|device| site.agent(device)));
    let setup = BoardSetup::start((site.port, "office", "co2", &site.recording));
    setup.tap.capture().noise = Some(500);
    site.teach(150);
    setup.bridge.wait_for_line("a damaged frame came from");
    setup.bridge.wait_for_line("a damaged frame reached");
    assert!(site.score() >= 90);
    assert_eq!(setup.bridge.count_lines(r#"board "co2" is on"#), 1, "the link was started again");
}

#[test]
fn two_boards_on_terminals_outlast_being_unplugged_and_replaced() {
    let site = Site::new("period = '20ms'\nwait = '500ms'");
    let _broker = Mosquitto::start(site.port);
    let plug_in = |name: &str| {
        let mut board = Microbit::start(&Microbit::image("microbit"), "pty", &[]);
        let _ = std::fs::remove_file(site.folder.path(name));
        symlink(board.terminal(), site.folder.path(name)).expect("a link");
        board
    };
    let file = site
        .folder
        .write("bridge.toml", "boards.co2.port = 'first'\nboards.humidity.port = 'second'");
    let mut agent = bridge((site.port, "office", "", &site.recording), &file);
    let (_others, client) = ((site.gateway(), site.agent("temperature")), site.decisions());
    agent.wait_for_line("cannot open");
    let (first, _second) = (plug_in("first"), plug_in("second"));
    site.label_until(&client, "ok", &[]);

    drop(first);
    site.label_until(&client, "degraded", &["co2"]);
    let _first = plug_in("first");
    site.label_until(&client, "ok", &[]);

    let _third = plug_in("second");
    agent.wait_for_line("no longer leads to the same port");
    fogline_tests::wait_for("the third board", || {
        (agent.count_lines(r#"board "humidity" is on"#) == 2).then_some(())
    });
    site.whole_decisions(5);
    agent.stop();
}
