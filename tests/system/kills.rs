//! Fifty `kill -9`s under load, beside an undisturbed control that reads the same rows in the same slots.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use fogline_tests::{Client, Mosquitto, Process, wait_for};
use serde_json::Value;

use crate::site::{DEVICES, LABELS, ROWS, Site, key_of, labels_learned, noisy_recording, slot};

const KILLS: usize = 50;
const PERIOD_MS: u64 = 10;
const RESEND_AFTER: Duration = Duration::from_millis(500);

/// A deployment, and a user who labels each decision until the label has a receipt.
struct LabelledRun {
    site: Site,
    broker: Mosquitto,
    gateway: Process,
    agents: [Process; 3],
    client: Client,
    unanswered: BTreeMap<u64, Instant>,
    /// The labels that a receipt has vouched for.
    acknowledged: BTreeSet<u64>,
    /// Those whose receipt said `learned`.
    learned: BTreeSet<u64>,
}

impl LabelledRun {
    fn start() -> Self {
        let site = Site::with(
            |port| format!("url = 'mqtt://127.0.0.1:{port}'"),
            &format!("period = '{PERIOD_MS}ms'\nwait = '5s'\nlabel_window = 100000"),
            // With more noise, two undisturbed runs could differ by a point.
            &noisy_recording(1.3),
        );
        Self {
            broker: Mosquitto::start(site.port),
            client: Client::connect(site.port, "fogline/office/+/occupancy"),
            gateway: site.gateway(),
            agents: site.agents(),
            site,
            unanswered: BTreeMap::new(),
            acknowledged: BTreeSet::new(),
            learned: BTreeSet::new(),
        }
    }

    fn work(&mut self, takes_more: bool) {
        while let Some(message) = self.client.json_within(Duration::ZERO) {
            let key = key_of(&message);
            if let Some(outcome) = message["outcome"].as_str() {
                self.handle_receipt(key, outcome);
            } else if takes_more && is_decision_with_a_reading(&message) {
                self.unanswered.insert(key, Instant::now());
            }
        }
        for (key, due) in self.unanswered.iter_mut().filter(|(_, due)| **due <= Instant::now()) {
            self.client.publish(LABELS, self.site.label_of(*key));
            *due = Instant::now() + RESEND_AFTER;
        }
    }

    fn handle_receipt(&mut self, key: u64, outcome: &str) {
        self.unanswered.remove(&key);
        match outcome {
            "duplicate" => _ = self.acknowledged.insert(key),
            "learned" | "pending" => {
                assert!(self.acknowledged.insert(key), "{key} was taken twice");
                self.learned.extend((outcome == "learned").then_some(key));
            }
            // The record went with a gateway that had not stored it yet.
            _ => assert!(
                outcome == "unknown" && !self.acknowledged.contains(&key),
                "{key}: {outcome}"
            ),
        }
    }

    fn victim(&mut self, victim: usize) -> &mut Process {
        match victim {
            0..3 => &mut self.agents[victim],
            3 => &mut self.broker.process,
            _ => &mut self.gateway,
        }
    }

    fn revive(&mut self, victim: usize) {
        match victim {
            0..3 => self.agents[victim] = self.site.agent(DEVICES[victim]),
            3 => self.broker = Mosquitto::start(self.site.port),
            _ => self.gateway = self.site.gateway(),
        }
    }
}

fn is_decision_with_a_reading(message: &Value) -> bool {
    let missing = message["missing"].as_array().map_or(0, Vec::len);
    message["status"].is_string() && missing < DEVICES.len()
}

#[track_caller]
fn work_until(runs: &mut [LabelledRun; 2], what: &str, is_met: impl Fn(&LabelledRun) -> bool) {
    wait_for(what, || {
        runs.iter_mut().for_each(|run| run.work(true));
        is_met(&runs[0]).then_some(())
    });
}

/// Of the first `ROWS` slots that both runs decide with every site, the share that each gets right.
fn accuracies(runs: &[LabelledRun; 2]) -> [f64; 2] {
    let clients = runs.each_ref().map(|run| run.site.decisions());
    let next = |run: usize, from: u64| {
        clients[run].json_until("every site", |next| next["status"] == "ok" && key_of(next) >= from)
    };
    let mut right = [0; 2];
    for _ in 0..ROWS {
        let mut pair = [next(0, 0), next(1, 0)];
        while let [a, b] = pair.each_ref().map(key_of)
            && a != b
        {
            pair[usize::from(b < a)] = next(usize::from(b < a), a.max(b));
        }
        (0..2).for_each(|run| right[run] += u32::from(runs[run].site.is_right(&pair[run])));
    }
    right.map(|right| f64::from(right) / ROWS as f64)
}

#[test]
fn fifty_kills_lose_no_acknowledged_label_train_none_twice_and_keep_the_accuracy() {
    let seed = std::env::var("FOGLINE_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(seed);
    // Each agent and the broker once in every seven, and the gateway three times.
    let mut victims: Vec<usize> = (0..KILLS).map(|kill| kill % 7).collect();
    rng.shuffle(&mut victims);
    let mut runs = [LabelledRun::start(), LabelledRun::start()];
    for victim in victims {
        let before = runs[0].learned.len();
        work_until(&mut runs, "labels to be learned", |run| run.learned.len() >= before + 30);
        let moment = slot(1) + rng.u64(..400);
        work_until(&mut runs, "the moment to kill", |_| slot(1) >= moment);
        assert_eq!(runs[0].victim(victim).status(), None, "{victim} has ended by itself");
        runs[0].victim(victim).kill();
        assert_eq!(runs[0].victim(victim).count_lines("ERROR"), 0);
        let moment = slot(1) + rng.u64(..200);
        work_until(&mut runs, "the moment to revive", |_| slot(1) >= moment);
        runs[0].revive(victim);
    }
    wait_for("the last receipts", || {
        runs.iter_mut().for_each(|run| run.work(false));
        runs.iter().all(|run| run.unanswered.is_empty()).then_some(())
    });

    // Nothing more is labelled, so what was lost cannot be learned again.
    let [disturbed, undisturbed] = accuracies(&runs);
    let [run, _] = &mut runs;
    run.site.expect_outcome(run.acknowledged.clone(), "duplicate");
    let (trained, acknowledged) = (labels_learned(&mut run.gateway), run.acknowledged.len());
    println!(
        "seed {seed}: {acknowledged} acknowledged, {trained} trained, accuracy {disturbed:.4} against {undisturbed:.4}"
    );
    // A label stays pending if its readings went with an agent and the gateway, one after the other.
    assert!((run.learned.len()..=acknowledged).contains(&trained));
    assert!(undisturbed > 0.9 && disturbed >= undisturbed - 0.01);
}
