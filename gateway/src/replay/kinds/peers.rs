//! The replay of a peers task, whose sites decide each row within its slot.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use fogline_core::Key;
use fogline_core::learn::Class;
use fogline_engine::deployment::Deployment;
use fogline_engine::kinds::peers::PeersSettings;
use fogline_engine::labels::Outcomes;
use fogline_engine::scores::{DetectionCounter, Scoreboard, Scores};
use fogline_engine::task::Output;

use crate::replay::player::{Player, Referee};
use crate::replay::report::Report;
use crate::replay::rows::TableRow;
use crate::replay::{Playback, ReplayOptions, ScoredDecision};
use crate::sim::World;

pub(crate) struct PeersReplay {
    pub(super) player: Player,
    /// Only looked up, so its order cannot matter.
    site_named: HashMap<String, usize>,
    /// The sites that decide, if one label is for them all.
    sharers: Option<Vec<u16>>,
    receipts: Receipts,
    /// Each row's key, and its label for each site.
    unrevealed: VecDeque<(Key, Vec<Option<Class>>)>,
    last_revealed: Vec<Option<Class>>,
    verdicts: VecDeque<ScoredDecision>,
    scored_rows: u64,
    scoreboard: Scoreboard,
    detections: DetectionCounter,
}

#[derive(Default)]
struct Receipts(Outcomes);

impl Referee for Receipts {
    fn observe(&mut self, world: &mut World) {
        while let Some(output) = world.gateway.poll_output() {
            if let Output::Receipt(receipt) = output {
                self.0 += receipt.records;
            }
        }
    }

    fn is_waiting(&self) -> bool {
        false
    }
}

impl PeersReplay {
    pub fn new(
        deployment: &Arc<Deployment>,
        settings: &PeersSettings,
        options: ReplayOptions,
    ) -> Self {
        Self {
            player: Player::new(deployment, options),
            site_named: settings.sites.iter().map(|site| site.name.clone()).zip(0..).collect(),
            sharers: settings.sites_named(None).ok(),
            receipts: Receipts::default(),
            unrevealed: VecDeque::new(),
            last_revealed: vec![None; settings.sites.len()],
            verdicts: VecDeque::new(),
            scored_rows: 0,
            scoreboard: Scoreboard::new(&settings.classes),
            detections: DetectionCounter::new(
                settings.sites.len(),
                deployment.tasks[0].schedule.period_us,
                settings.detect_within_us,
            ),
        }
    }

    fn score(&mut self, row: u64, key: Key, labels: &[Option<Class>]) {
        let is_scored = row >= self.player.options.skip;
        self.scored_rows += u64::from(is_scored && labels.iter().any(Option::is_some));
        for decision in
            self.player.world.site_decisions.drain(..).filter(|decision| decision.key == key)
        {
            let Some((site, by)) =
                decision.by.as_ref().and_then(|by| Some((*self.site_named.get(&by.name)?, by)))
            else {
                continue;
            };
            let (label, alarm) =
                (labels[site], decision.vote.is_some_and(|vote| vote.class.0 != 0));
            self.detections.add(
                site,
                is_scored,
                label.map(|class| class.0 != 0),
                alarm,
                by.in_incident == Some(true),
            );
            if let Some(label) = label.filter(|_| is_scored) {
                self.scoreboard.reveal(self.last_revealed[site]);
                self.scoreboard.score(decision.vote, label);
            }
            self.verdicts.push_back(ScoredDecision { row, decision, label });
        }
    }

    fn reveal(&mut self, key: Key, labels: Vec<Option<Class>>) {
        let world = &mut self.player.world;
        let mut last_shared = None;
        for (site, class) in (0..).zip(labels).filter_map(|(site, class)| Some((site, class?))) {
            self.last_revealed[usize::from(site)] = Some(class);
            let is_repeat = self.sharers.is_some() && last_shared.replace(class) == Some(class);
            if self.player.options.reveals(class) && !is_repeat {
                let sites = self.sharers.as_deref().unwrap_or(std::slice::from_ref(&site));
                self.receipts.0 +=
                    world.gateway.handle_known_label(world.now, 0, sites, key, class);
            }
        }
        self.receipts.observe(world);
    }
}

#[cfg(test)]
impl PeersReplay {
    /// Publishes a label as a person would, and returns its receipt.
    pub fn label(&mut self, label: &serde_json::Value) -> serde_json::Value {
        let world = &mut self.player.world;
        world.gateway.handle_label(world.now, 0, label.to_string().as_bytes());
        let receipt =
            std::iter::from_fn(|| world.gateway.poll_output()).find_map(|output| match output {
                Output::Receipt(receipt) => Some(receipt),
                _ => None,
            });
        serde_json::to_value(receipt).unwrap()
    }

    pub fn restart(&mut self) {
        self.player.restart().unwrap();
    }
}

impl Playback for PeersReplay {
    fn play_row(&mut self, TableRow { key, readings, labels, .. }: TableRow) {
        let row = self.player.rows;
        self.player.cue(key, &mut self.receipts);
        self.player.play(key, readings, &mut self.receipts);
        self.score(row, key, &labels);
        self.unrevealed.push_back((key, labels));
        if self.unrevealed.len() as u64 > self.player.options.label_delay
            && let Some((key, labels)) = self.unrevealed.pop_front()
        {
            self.reveal(key, labels);
        }
    }

    fn finish(&mut self) {}

    fn player(&mut self) -> &mut Player {
        &mut self.player
    }

    fn poll_verdict(&mut self) -> Option<ScoredDecision> {
        self.verdicts.pop_front()
    }

    fn report(&self) -> Report {
        let classes = self.player.deployment.tasks[0].classes();
        let scores = Scores { scored: self.scored_rows, ..self.scoreboard.scores(classes) };
        Report {
            detection: Some(self.detections.summary()),
            ..self.player.report(scores, self.receipts.0)
        }
    }
}
