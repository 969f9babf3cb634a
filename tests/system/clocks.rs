//! Dates that are wrong, and jump.

use fogline_tests::{FakeDate, Mosquitto};

use crate::site::{ONE_DEVICE, QUICK, Site, key_of, labels_learned, let_slots_pass, slot};

const PERIOD_MS: u64 = 20;
const HOUR_S: i64 = 3_600;

fn offset_to(unix_s: i64) -> i64 {
    unix_s - slot(1_000).cast_signed()
}

/// Waits for a decision with every site, within ten minutes of this offset from the true date.
#[track_caller]
fn wait_for_date(site: &Site, offset_s: i64) {
    site.decisions().json_until("a decision at the new date", |decision| {
        let unix_s = (key_of(decision) * PERIOD_MS / 1_000).cast_signed();
        offset_to(unix_s).abs_diff(offset_s) < 600 && decision["missing"].is_null()
    });
}

#[test]
fn a_gateway_that_starts_in_1970_jumps_to_now_and_steps_back_an_hour_takes_its_devices_along() {
    let (site, mut date) = (Site::new(QUICK), FakeDate::default());
    let _broker = Mosquitto::start(site.port);
    let epoch_s = offset_to(5);
    date.set_offset(epoch_s);
    let (mut gateway, _agents) = (date.start(site.gateway_command()), site.agents());
    wait_for_date(&site, epoch_s);
    let mut taught = site.teach(150);
    for offset_s in [0, -HOUR_S, 0] {
        date.set_offset(offset_s);
        wait_for_date(&site, offset_s);
        assert!(site.score() >= 90, "at {offset_s} s");
        taught.extend(site.teach(10));
    }
    assert!(gateway.count_lines("the clock has jumped") >= 3);

    gateway.kill();
    let mut gateway = site.gateway();
    site.expect_outcome(taught, "duplicate");
    assert_eq!(labels_learned(&mut gateway), 180);
}

#[test]
fn an_agent_whose_date_jumps_stays_in_the_gateways_slot() {
    let (site, mut date) = (Site::new(&format!("{QUICK}\n{ONE_DEVICE}")), FakeDate::default());
    let _broker = Mosquitto::start(site.port);
    date.set_offset(offset_to(5));
    let (mut gateway, agent) = (site.gateway(), date.start(site.agent_command("co2", site.port)));
    assert!(agent.wait_for_line("has its role").starts_with("1970-"));
    site.teach(150);
    for offset_s in [0, -HOUR_S] {
        date.set_offset(offset_s);
        assert!(site.score() >= 90, "at {offset_s} s");
    }
    gateway.stop();
    assert_eq!(gateway.count_lines("from the future") + gateway.count_lines("has left"), 0);
}

#[test]
fn what_an_agent_senses_alone_in_1970_or_2099_lands_in_its_true_slots() {
    let site = Site::new(&format!("period = '20ms'\nwait = '10s'\nmethod = 'raw'\n{ONE_DEVICE}"));
    let _broker = Mosquitto::start(site.port);
    let (mut gateway, mut agent) = (site.gateway(), site.agent("co2"));
    site.teach(1);
    let mut date = FakeDate::default();
    for (year, unix_s) in [("1970-", 5), ("2099-", 4_080_000_000)] {
        agent.stop();
        gateway.stop();
        date.set_offset(offset_to(unix_s));
        agent = date.start(site.agent_command("co2", site.port));
        assert!(agent.wait_for_line("connected to").starts_with(year));
        let alone = let_slots_pass(150, PERIOD_MS);
        gateway = site.gateway();
        site.whole_decisions(1);
        // The shift is as exact as the handshake's round trip.
        site.expect_outcome(alone.start + 50..alone.end - 50, "learned");
    }
}
