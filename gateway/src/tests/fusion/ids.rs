use std::sync::Arc;

use fogline_core::Reading;
use fogline_engine::deployment::Deployment;
use fogline_engine::labels::Outcome;
use fogline_engine::task::{Decision, DecisionStatus};
use fogline_engine::testing::{FIRST_KEY, parse};
use fogline_host::settings::Document;
use serde_json::json;
use tempfile::TempDir;

use crate::deployment_file::DeploymentFile;
use crate::tests::support::Rig;

fn text(keys: &str) -> String {
    format!(
        "name = 'test'
        [tasks.shape]
        kind = 'fusion'
        classes = ['good', 'bad']
        period = '60s'
        wait = '5m'
        id = 'part'
        sites.oven.features = ['heat']
        sites.press.features = ['force']
        {keys}"
    )
}

/// A press and then an oven, each on its own device, a slot at a time.
struct ProductionLine {
    rig: Rig,
    slot: u64,
    folder: TempDir,
}

impl ProductionLine {
    fn new(keys: &str) -> Self {
        Self::start(&parse(&text(keys)), TempDir::new().unwrap(), FIRST_KEY)
    }

    fn start(deployment: &Arc<Deployment>, folder: TempDir, slot: u64) -> Self {
        Self { rig: Rig::start(deployment, folder.path(), slot).unwrap(), slot, folder }
    }

    fn after_power_cut(self, keys: &str, slots: u64) -> Self {
        drop(self.rig);
        Self::start(&parse(&text(keys)), self.folder, self.slot + slots)
    }

    /// Shows a part to some stations. Only the oven can tell that odd ones are bad.
    fn show(&mut self, id: Option<u64>, stations: &str) -> Vec<Decision> {
        let read = |(station, value)| {
            Reading::new(if stations.contains(station) { value } else { f32::NAN })
        };
        let readings = [("oven", (id.unwrap_or(0) % 2) as f32), ("press", 7.0)].map(read);
        self.rig.show_ids(vec![id]);
        self.slot += 1;
        self.rig.sense(self.slot - 1, readings.into())
    }

    fn decided(&mut self, id: u64, stations: &str) -> Vec<u64> {
        self.show(Some(id), stations).iter().map(|decision| decision.key.0).collect()
    }

    fn idle(&mut self, slots: u64) -> Vec<Decision> {
        (0..slots).flat_map(|_| self.show(None, "")).collect()
    }

    fn label(&mut self, id: u64) -> Outcome {
        self.rig.label(id, ["good", "bad"][(id % 2) as usize])
    }
}

#[test]
fn parts_are_decided_once_each_in_any_order_with_their_ids_exact() {
    let mut line = ProductionLine::new("");
    let ids = [u64::MAX, 0, (1 << 53) + 1, 1 << 53];
    assert!(ids.iter().all(|&id| line.decided(id, "press").is_empty()));
    for id in [ids[0], ids[3], ids[1], ids[2]] {
        assert_eq!(line.decided(id, "oven"), [id]);
    }
    assert!(line.decided(u64::MAX, "press oven").is_empty() && line.idle(10).is_empty());
    assert_eq!(ids.map(|id| line.label(id)), [Outcome::Learned; 4]);
    assert_eq!([u64::MAX, 5].map(|id| line.label(id)), [Outcome::Duplicate, Outcome::Unknown]);
    let interval = json!({ "from": 0, "to": 1_800_000_000, "class": "bad" });
    assert_eq!(line.rig.publish_label(&interval), Outcome::Invalid);
}

#[test]
fn a_part_that_misses_a_station_is_decided_after_the_wait_and_a_late_report_still_teaches() {
    let mut line = ProductionLine::new("");
    for id in 0..24 {
        assert!(line.decided(id, "press").is_empty() && line.idle(4).is_empty());
        let [late] = &line.idle(1)[..] else { panic!("one decision") };
        assert_eq!((late.key.0, &late.missing[..]), (id, &["oven".to_owned()][..]));
        assert_eq!(late.slot.unwrap().0, line.slot - 6);
        assert!(line.decided(id, "oven").is_empty());
        assert_eq!(line.label(id), Outcome::Learned);
    }
    for id in [100, 101] {
        let [whole] = &line.show(Some(id), "press oven")[..] else { panic!("one decision") };
        assert_eq!(
            (whole.status, whole.vote.unwrap().class.0),
            (DecisionStatus::Ok, (id % 2) as u8)
        );
    }
}

#[test]
fn an_id_names_a_new_part_only_after_reuse_after_and_a_standing_part_stays_one() {
    let mut line = ProductionLine::new("reuse_after = '10m'");
    assert_eq!((0..15).flat_map(|_| line.decided(7, "press oven")).count(), 1);
    assert_eq!(line.label(7), Outcome::Learned);
    for (pause, decisions, outcome) in [(1, 1, Outcome::Learned), (8, 0, Outcome::Duplicate)] {
        line.idle(pause);
        assert_eq!((line.decided(7, "press oven").len(), line.label(7)), (decisions, outcome));
    }
}

#[test]
fn a_label_waits_for_its_part_and_only_the_window_is_kept() {
    let mut line = ProductionLine::new("label_window = 2");
    line.decided(1, "press");
    assert_eq!((line.label(1), line.rig.gateway().labels_learned(0)), (Outcome::Pending, 0));
    line.decided(1, "oven");
    assert_eq!(line.rig.gateway().labels_learned(0), 1);
    (2..5).for_each(|id| assert_eq!(line.decided(id, "press oven"), [id]));
    assert_eq!([2, 3].map(|id| line.label(id)), [Outcome::Unknown, Outcome::Learned]);
}

#[test]
fn a_part_that_nobody_complains_of_is_assumed_good_up_to_the_last_complaint() {
    let mut line = ProductionLine::new("unlabelled = { class = 'good', after = '10m' }");
    (1..6).for_each(|id| drop(line.decided(id, "press oven")));
    assert_eq!((line.label(3), line.rig.gateway().labels_learned(0)), (Outcome::Learned, 1));
    line.idle(12);
    assert_eq!(line.rig.gateway().labels_learned(0), 3);
}

#[test]
fn a_part_that_is_on_its_way_outlasts_a_power_cut_and_a_changed_deployment() {
    for keys in ["", "method = 'raw'", "sites.scale.features = ['weight']"] {
        let mut line = ProductionLine::new("");
        line.decided(1, "press oven");
        line.decided(2, "press");
        assert_eq!(line.label(1), Outcome::Learned);
        let mut line = line.after_power_cut(keys, 1_000);
        let mut decisions = line.show(Some(2), "oven");
        decisions.extend(line.idle(7));
        let [whole] = &decisions[..] else { panic!("{keys}: {decisions:?}") };
        assert!(whole.key.0 == 2 && whole.missing.iter().all(|site| site == "scale"), "{whole:?}");
        assert_eq!([1, 2].map(|id| line.label(id)), [Outcome::Duplicate, Outcome::Learned]);
    }
}

#[test]
fn a_reload_does_not_hurry_the_parts_that_are_on_their_way() {
    let mut line = ProductionLine::new("");
    line.decided(1, "press");
    line.rig.reload(&parse(&text("")));
    assert!(line.idle(2).is_empty());
    assert!(line.show(Some(1), "oven")[0].missing.is_empty());
}

#[test]
fn what_has_no_meaning_without_slots_is_refused() {
    for (keys, complaint) in [
        ("method = 'delta'", "takes a silent site to be unchanged"),
        ("method = 'votes'", "takes a silent site to be unchanged"),
        ("method = 'podsm'", "needs every site's vote"),
        ("horizon = '2m'", "Remove `horizon`"),
        ("id_at.ovn = 'x'", "Did you mean \"oven\"?"),
        ("id_at.oven = 'force'", "which is the id"),
        ("reuse_after = '1m'", "from \"5m\""),
    ] {
        let document = Document::parse("test.toml", &text(keys)).unwrap();
        let error = DeploymentFile::from_document(&document).unwrap_err().to_string();
        assert!(error.contains(complaint), "{keys}: {error}");
    }
}
