//! `backup` of a running gateway, and going back to it.

use std::path::Path;

use fogline_tests::{Mosquitto, Process, gateway};

use crate::site::{ONE_DEVICE, QUICK, Site};

/// The exit status, and all that was said.
fn back_up(state: &Path, copy: &Path) -> (Option<i32>, String) {
    let mut backup = Process::start(gateway().args(["backup", "--state-dir"]).args([state, copy]));
    (backup.wait().code(), backup.output())
}

#[test]
fn a_backup_of_a_running_gateway_has_every_acknowledged_label_and_devices_follow_it_back() {
    let site = Site::new(&format!("{QUICK}\n{ONE_DEVICE}"));
    let _broker = Mosquitto::start(site.port);
    let (mut gateway, _agent) = (site.gateway(), site.agent("co2"));
    let before = site.teach(100);
    let (state, copy) = (site.state("gateway"), site.folder.path("copy"));
    let (status, said) = back_up(&state, &copy);
    assert!(status == Some(0) && said.contains(r#"copy holds "occupancy", in "#), "{said}");
    site.teach(20);

    gateway.stop();
    std::fs::remove_dir_all(&state).unwrap();
    std::fs::rename(&copy, &state).unwrap();
    let gateway = site.gateway();
    assert_eq!(gateway.number_after("restored, with "), 100);
    site.expect_outcome(before, "duplicate");
    site.wait_for_fresh_readings();
    site.teach(20);
    assert!(state.join("gateway.db-wal").exists(), "readers would now hold up the gateway");
}

#[test]
fn a_backup_replaces_nothing_and_one_that_fails_leaves_nothing() {
    let site = Site::embedded(QUICK);
    let (state, backups) = (site.state("gateway"), site.folder.path("shelf"));
    let expect_failure = |copy: &Path, status, words| {
        let outcome = back_up(&state, copy);
        assert!(outcome.0 == Some(status) && outcome.1.contains(words), "{outcome:?}");
    };
    expect_failure(&backups, 2, "Name the folder that `run` was given");
    let mut gateway = site.gateway();
    gateway.wait_for_line("is waiting for");
    gateway.stop();
    expect_failure(&state, 2, "it exists");
    expect_failure(&backups.join("copy"), 2, "does not exist");

    std::fs::create_dir(&backups).unwrap();
    let mut database = std::fs::read(state.join("gateway.db")).unwrap();
    // A snapshot begins with the name of its format, as CBOR text.
    for at in 0..database.len() {
        if database[at..].starts_with(b"\x64task") {
            database[at + 20] ^= 0xff;
        }
    }
    std::fs::write(state.join("gateway.db"), database).unwrap();
    expect_failure(&backups.join("copy"), 1, "every snapshot of task \"occupancy\" is damaged");
    assert_eq!(std::fs::read_dir(&backups).unwrap().count(), 0);
}
