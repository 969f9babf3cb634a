//! State files that are zeroed, truncated or bit-flipped.

use std::fs;
use std::path::PathBuf;

use fogline_tests::{Damage, Mosquitto, Process, copy_folder};

use crate::site::{ONE_DEVICE, Site, key_of, labels_learned, slot};

/// A deployment that has run, with copies of the gateway's folder as "stopped" and as "killed".
struct SavedRun {
    site: Site,
    agent: Process,
    _broker: Mosquitto,
}

impl SavedRun {
    /// The gateway learns 150 labels and stops, then 10 and stops, then 10 and is killed.
    fn new() -> Self {
        let site = Site::new(&format!("period = '10ms'\nwait = '1s'\n{ONE_DEVICE}"));
        let (_broker, agent) = (Mosquitto::start(site.port), site.agent("co2"));
        for count in [150, 10] {
            let mut gateway = site.gateway();
            site.teach(count);
            gateway.stop();
        }
        copy_folder(&site.state("gateway"), &site.state("stopped"));
        let mut gateway = site.gateway();
        (0..10).for_each(|_| _ = site.teach(1));
        gateway.kill();
        copy_folder(&site.state("gateway"), &site.state("killed"));
        Self { site, agent, _broker }
    }

    /// Starts the gateway on a copy, in which the files with these endings are damaged.
    fn gateway_with(&self, moment: &str, damage: Damage, endings: &[&str]) -> Process {
        copy_folder(&self.site.state(moment), &self.site.state("gateway"));
        endings.iter().for_each(|ending| damage.apply(&self.file(ending).expect("such a file")));
        self.site.gateway()
    }

    fn file(&self, ending: &str) -> Option<PathBuf> {
        let files = fs::read_dir(self.site.state("gateway")).expect("a folder");
        files
            .flatten()
            .map(|file| file.path())
            .find(|path| path.to_string_lossy().ends_with(ending))
    }

    /// Sees that the gateway stores again, and returns how many labels it had kept.
    #[track_caller]
    fn labels_kept(&self, mut gateway: Process) -> usize {
        let taught = self.site.teach(5);
        gateway.kill();
        let mut gateway = self.site.gateway();
        self.site.expect_outcome(taught, "duplicate");
        let learned = labels_learned(&mut gateway);
        assert_eq!(gateway.count_lines("ERROR"), 0);
        learned - 5
    }
}

#[test]
fn a_damaged_database_is_set_aside_and_the_spare_snapshot_used() {
    let saved = SavedRun::new();
    for damage in Damage::ALL {
        let gateway = saved.gateway_with("stopped", damage, &["gateway.db"]);
        assert!(gateway.wait_for_line("gateway.db is damaged").contains("ERROR"));
        gateway.wait_for_line("the spare one is used");
        assert!(saved.file("gateway.db.damaged").is_some());
        assert!(saved.site.score() >= 90, "{damage:?}");
        assert_eq!(saved.labels_kept(gateway), 160, "{damage:?}");
    }
}

#[test]
fn a_database_that_is_found_lost_by_the_last_commit_is_written_anew() {
    let site = Site::new(&format!(
        "period = '10ms'\nwait = '1s'\n{ONE_DEVICE}\n[store]\ncommit_interval = '1h'"
    ));
    let _broker = Mosquitto::start(site.port);
    let (mut gateway, _agent) = (site.gateway(), site.agent("co2"));
    site.teach(20);
    fs::remove_file(site.state("gateway").join("gateway.db")).unwrap();
    gateway.stop();
    gateway.wait_for_line("has been removed");
    assert_eq!(site.gateway().number_after("restored, with "), 20);
}

#[test]
fn a_damaged_log_is_reported_and_costs_only_the_commits_in_it() {
    let saved = SavedRun::new();
    assert_eq!(saved.labels_kept(saved.gateway_with("killed", Damage::Zeroed, &[])), 170);
    for damage in Damage::ALL {
        let gateway = saved.gateway_with("killed", damage, &["-wal"]);
        assert!(gateway.wait_for_line("gateway.db-wal is damaged").contains("ERROR"));
        assert!(saved.file("-wal.damaged").is_some());
        let kept = saved.labels_kept(gateway);
        assert!((160..170).contains(&kept), "{kept} labels after {damage:?}");
    }
}

#[test]
fn a_damaged_spare_gives_way_to_the_one_before_and_then_to_a_fresh_start() {
    let saved = SavedRun::new();
    for damage in Damage::ALL {
        assert_eq!(saved.labels_kept(saved.gateway_with("stopped", damage, &[".spare"])), 160);

        let gateway = saved.gateway_with("stopped", damage, &["gateway.db", ".spare"]);
        gateway.wait_for_line(".spare.damaged, and the generation before it is used");
        let kept = saved.labels_kept(gateway);
        assert!((150..=160).contains(&kept), "{kept} labels after {damage:?}");

        let gateway = saved.gateway_with("stopped", damage, &["gateway.db", ".spare", ".previous"]);
        gateway.wait_for_line("what it held is lost");
        assert_eq!(saved.labels_kept(gateway), 0);
    }
}

#[test]
fn an_agent_with_a_damaged_state_uses_the_one_before_or_else_asks_for_its_role() {
    let SavedRun { site, mut agent, _broker } = SavedRun::new();
    let _gateway = site.gateway();
    agent.stop();
    copy_folder(&site.state("co2"), &site.state("whole"));
    for damage in Damage::ALL {
        for (files, sequel) in [
            (&["device.state"][..], "has rejoined"),
            (&["device.state", "device.state.previous"], "has its role"),
        ] {
            copy_folder(&site.state("whole"), &site.state("co2"));
            files.iter().for_each(|file| damage.apply(&site.state("co2").join(file)));
            let agent = site.agent("co2");
            agent.wait_for_line(sequel);
            assert_eq!(agent.count_lines("ERROR cannot restore"), files.len(), "{damage:?}");
            assert!(site.state("co2").join("device.state.damaged").exists());
            // The slots of its absence may be decided on its last readings.
            let back = slot(10);
            site.decisions().json_until("a slot after its return", |next| key_of(next) > back);
            assert!(site.score() >= 90, "{damage:?}");
        }
    }
}
