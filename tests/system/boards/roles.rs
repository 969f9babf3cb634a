//! A board's role changes, is refused, and starts from a replay.

use fogline_tests::{Mosquitto, gateway};

use super::setup::BoardSetup;
use super::sites::own_votes;
use crate::site::{Site, slot};

const KEYS: &str = "period = '20ms'\nwait = '1s'\nmethod = 'hdsm'";

/// No label has reached the board since this slot, so it can only be right by what it knew.
fn assert_knows(setup: &BoardSetup, site: &Site) {
    let from = slot(20);
    let votes = fogline_tests::wait_for("votes", || {
        Some(own_votes(setup, site, from)).filter(|it| it.len() >= 50)
    });
    assert!(
        10 * votes.iter().filter(|is_right| **is_right).count() >= 7 * votes.len(),
        "{votes:?}"
    );
}

#[test]
fn a_board_starts_from_a_replay_and_keeps_that_through_a_refused_role_and_a_changed_one() {
    let site = Site::new(KEYS);
    let mut replay = gateway();
    replay
        .arg("replay")
        .args([&site.deployment, &site.recording])
        .arg("--state-dir")
        .arg(site.state("gateway"));
    assert!(replay.output().unwrap().status.success());
    let _broker = Mosquitto::start(site.port);
    let (mut server, setup) =
        (site.gateway(), BoardSetup::start((site.port, "office", "co2", &site.recording)));
    setup.bridge.wait_for_line("starts from what a replay has learned");
    assert_knows(&setup, &site);

    server.stop();
    site.edit("sites.humidity.features", "sites.humidity.device = 'co2'\nsites.humidity.features");
    let mut server = site.gateway();
    setup.bridge.wait_for_line("it has 2 sites, and places for 1");
    server.stop();
    site.edit("sites.humidity.device = 'co2'", "");
    site.edit("wait = '1s'", "wait = '2s'");
    let _server = site.gateway();
    setup.bridge.wait_for_line("Sites that keep what they learned: 1; that start afresh: 0");
    assert_knows(&setup, &site);
}

#[test]
fn a_board_that_cannot_take_a_role_says_why_and_takes_the_next() {
    let site = Site::new(KEYS);
    let _broker = Mosquitto::start(site.port);
    let setup = BoardSetup::start((site.port, "office", "co2", &site.recording));
    let long_windows = "[{ input = 'CO2', window = '2s', operation = ['slope', 'spread', 'rms'] }, { input = 'Humidity', window = '2s', operation = 'slope' }]";
    let mut features = "['CO2']";
    for (next, by_bridge, by_gateway) in [
        (
            long_windows,
            "bytes of memory, and it has 9728 free",
            "bytes of memory, and it has 9728 free",
        ),
        ("['acel.x']", r#"Did you mean "accel.x"?"#, r#"it has no sensor for "acel.x""#),
        // QEMU has neither, so they are missing, and the board goes on.
        ("['accel.x', 'chip.temperature']", r#"cannot read "chip.temperature""#, "has joined"),
    ] {
        site.edit(&format!("co2.features = {features}"), &format!("co2.features = {next}"));
        features = next;
        let mut server = site.gateway();
        setup.bridge.wait_for_line(by_bridge);
        server.wait_for_line(by_gateway);
        server.stop();
    }
    setup.bridge.wait_for_line(r#"cannot read "accel.x""#);

    // Another task takes the whole board.
    site.edit("[tasks.occupancy]", "[tasks.renamed]");
    site.edit(features, "['CO2']");
    let _server = site.gateway();
    site.decisions().json_until("the board in its new task", |decision| {
        decision["missing"].as_array().is_some_and(|missing| missing.len() == 2)
            && decision["by"] == "renamed"
    });
}
