//! State folders that are full, read-only or taken.

use fogline_tests::{DiskFault, Mosquitto, Process};

use crate::site::{LABELS, ONE_DEVICE, RECEIPTS, Site, key_of, labels_learned};

fn site() -> Site {
    Site::new(&format!("period = '10ms'\nwait = '1s'\n{ONE_DEVICE}"))
}

/// With a gateway whose disk has the fault: labels a record, mends the disk, and returns the key.
fn label_through(site: &Site, gateway: &Process, fault: DiskFault) -> u64 {
    let (receipts, key) = (site.receipts(), key_of(&site.whole_decisions(1)[0]));
    receipts.publish(LABELS, site.label_of(key));
    assert!(gateway.wait_for_line("can be written so_far=2").contains("ERROR"));
    assert!(site.score() >= 90, "{fault:?}");
    // Any receipt would have reached the broker before those decisions.
    receipts.publish(RECEIPTS, "\"none so far\"");
    assert_eq!(receipts.next_json(), "none so far");

    fault.set(false, gateway, &site.state("gateway"));
    let receipt = receipts.next_json();
    assert_eq!((key_of(&receipt), &receipt["outcome"]), (key, &"learned".into()));
    gateway.wait_for_line("has caught up");
    key
}

#[test]
fn a_gateway_whose_disk_fills_decides_on_and_holds_receipts_back_until_there_is_room() {
    let site = site();
    let _broker = Mosquitto::start(site.port);
    let (mut gateway, _agent) = (site.gateway(), site.agent("co2"));
    let mut taught = site.teach(150);
    DiskFault::Full.set(true, &gateway, &site.state("gateway"));
    taught.push(label_through(&site, &gateway, DiskFault::Full));
    gateway.kill();
    let mut gateway = site.gateway();
    site.expect_outcome(taught, "duplicate");
    assert_eq!(labels_learned(&mut gateway), 151);
}

fn starts_with_all_that_was_stored(fault: DiskFault) {
    let site = site();
    let _broker = Mosquitto::start(site.port);
    let (mut gateway, _agent) = (site.gateway(), site.agent("co2"));
    let mut taught = site.teach(150);
    // Only a kill leaves a log to be read.
    for end in [Process::kill, Process::stop] {
        end(&mut gateway);
        gateway = fault.start(&site.gateway_command(), &site.state("gateway"));
        assert_eq!(gateway.number_after("restored, with "), taught.len());
        taught.push(label_through(&site, &gateway, fault));
        assert_eq!(gateway.count_lines("damaged"), 0);
    }
    gateway.kill();
    let mut gateway = site.gateway();
    site.expect_outcome(taught, "duplicate");
    assert_eq!(labels_learned(&mut gateway), 152);
}

#[test]
fn a_gateway_starts_on_a_full_disk_with_all_that_was_stored() {
    starts_with_all_that_was_stored(DiskFault::Full);
}

#[test]
fn a_gateway_starts_on_a_read_only_disk_with_all_that_was_stored() {
    starts_with_all_that_was_stored(DiskFault::ReadOnly);
}

#[test]
fn an_agent_on_a_full_or_read_only_disk_goes_on_keeps_its_last_save_and_saves_again() {
    let site = site();
    let _broker = Mosquitto::start(site.port);
    let (_gateway, mut agent) = (site.gateway(), site.agent("co2"));
    site.teach(1);
    let (folder, saved) =
        (site.state("co2"), || std::fs::read(site.state("co2").join("device.state")));
    for fault in [DiskFault::Full, DiskFault::ReadOnly] {
        agent.stop();
        let before = saved().unwrap();
        agent = fault.start(&site.agent_command("co2", site.port), &folder);
        agent.wait_for_line("goes on from its saved state");
        assert!(agent.wait_for_line("cannot save").contains("ERROR"));
        site.teach(10);
        assert_eq!(saved().unwrap(), before);
        fault.set(false, &agent, &folder);
        agent.wait_for_line("is being saved again");
        assert_ne!(saved().unwrap(), before);
    }
}

#[test]
fn a_second_process_on_a_state_folder_is_refused_and_the_first_goes_on() {
    let site = site();
    let _broker = Mosquitto::start(site.port);
    let first = [site.gateway(), site.agent("co2")];
    site.teach(1);
    for mut second in [site.gateway(), site.agent("co2")] {
        assert_eq!(second.wait().code(), Some(1));
        second.wait_for_line("is in use by another process. Give each its own --state-dir");
    }
    site.teach(1);
    assert_eq!(first.map(|process| process.count_lines("connected to")), [1, 1]);
}
