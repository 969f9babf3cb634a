//! The replay of a chain task, in which a row is an item, captured on its source's device.

mod report;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fogline_agent::feeds::Captured;
use fogline_core::Key;
use fogline_core::learn::Class;
use fogline_core::time::SECOND_US;
use fogline_engine::deployment::Deployment;
use fogline_engine::kinds::chain::{
    ChainNotice, ChainSettings, ItemCounts, ItemDetails, ItemOutcome,
};
use fogline_engine::labels::Outcomes;
use fogline_engine::scores::Scoreboard;
use fogline_engine::task::{Decider, Decision, DecisionStatus, Notice, Output};
use fogline_host::failure::Failure;
use fogline_host::stages::Programs;

pub(crate) use self::report::ChainReport;
use crate::notice_log::NoticeLog;
use crate::replay::player::Player;
use crate::replay::report::Report;
use crate::replay::rows::TableRow;
use crate::replay::{Playback, ReplayOptions, ScoredDecision};

/// Enough for every device to join and fetch its models, 60 KiB at a time.
const SET_UP_US: u64 = 60 * SECOND_US;
/// Enough to open the sessions again after the date has leapt a gap.
const HANDSHAKE_US: u64 = SECOND_US / 10;
/// An item with no decision this long after its deadline will get none.
const GRACE_US: u64 = 60 * SECOND_US;

/// A row that has been played.
struct PlayedItem {
    row: u64,
    source: usize,
    key: Key,
    label: Option<Class>,
    /// The source's last label that had been revealed when it was captured.
    guess: Option<Class>,
}

pub(crate) struct ChainReplay {
    pub(super) player: Player,
    settings: ChainSettings,
    /// The time from one row to the next, if the recording does not say.
    spacing_us: Option<f64>,
    first_us: u64,
    unscored: VecDeque<PlayedItem>,
    decisions: BTreeMap<(usize, Key), Decision>,
    unrevealed: VecDeque<(usize, Key, Vec<Option<Class>>)>,
    last_revealed: Vec<Option<Class>>,
    verdicts: VecDeque<ScoredDecision>,
    tallies: Vec<ItemCounts>,
    scoreboard: Scoreboard,
    receipts: Outcomes,
    log: NoticeLog,
}

impl ChainReplay {
    /// Fails if the deployment lacks what a replay needs, or a stage cannot run here.
    pub fn new(
        deployment: &Arc<Deployment>,
        settings: &ChainSettings,
        options: ReplayOptions,
        programs: Programs,
    ) -> Result<Self, Failure> {
        settings.check_replayable(&programs)?;
        let total_rate: f64 = settings.sources.iter().map(|source| source.rate).sum();
        let mut player = Player::new(deployment, options);
        player.world.crews.programs = programs;
        Ok(Self {
            player,
            settings: settings.clone(),
            spacing_us: settings.recorded.time.is_none().then_some(SECOND_US as f64 / total_rate),
            first_us: 0,
            unscored: VecDeque::new(),
            decisions: BTreeMap::new(),
            unrevealed: VecDeque::new(),
            last_revealed: vec![None; settings.sources.len()],
            verdicts: VecDeque::new(),
            tallies: vec![ItemCounts::default(); settings.sources.len()],
            scoreboard: Scoreboard::new(ChainSettings::classes()),
            receipts: Outcomes::default(),
            log: NoticeLog::default(),
        })
    }

    /// The time that a scored row stands for, on average.
    fn row_us(&self) -> u64 {
        let span_us = self.player.world.now.unix_us.saturating_sub(self.first_us);
        self.spacing_us
            .map_or(span_us / self.player.rows.max(1), |spacing_us| spacing_us as u64)
            .max(1)
    }

    /// Goes to the moment of the next row.
    fn cue(&mut self, recorded: Key) {
        let (row, world) = (self.player.rows, &mut self.player.world);
        if row == 0 {
            self.first_us = recorded.0;
            world.network.metered = self.player.options.skip == 0;
            world.set_clock(recorded.0 - SET_UP_US);
            world.connect();
        }
        let spaced =
            self.spacing_us.map(|spacing_us| self.first_us + (row as f64 * spacing_us) as u64);
        let unix_us = spaced.unwrap_or(recorded.0);
        if row > 0 && spaced.is_none() && unix_us > world.now.unix_us + self.patience_us() {
            // Nothing happened in a gap, so the date leaps it, and the handshake that follows is free.
            self.finish();
            let world = &mut self.player.world;
            world.set_clock((unix_us - HANDSHAKE_US).max(world.now.unix_us));
        }
        self.run_until(unix_us);
    }

    fn patience_us(&self) -> u64 {
        self.settings.sources.iter().map(|source| source.deadline_us).max().unwrap_or(0) + GRACE_US
    }

    pub(super) fn run_until(&mut self, unix_us: u64) {
        while self.player.world.step(unix_us, &mut self.player.tape) {
            self.observe();
        }
    }

    fn observe(&mut self) {
        while let Some(output) = self.player.world.gateway.poll_output() {
            match output {
                Output::Decision { decision, .. } => {
                    let by =
                        decision.by.as_ref().and_then(|by| self.settings.source(&by.name).ok());
                    let oldest = self.unscored.front().map(|played| played.key);
                    // One for a row that was given up on has nobody waiting for it.
                    let by =
                        by.filter(|_| oldest.is_some_and(|it| it.0 <= decision.key.0 + SECOND_US));
                    self.decisions.extend(by.map(|source| ((source, decision.key), decision)));
                }
                Output::Receipt(receipt) => self.receipts += receipt.records,
                Output::Notice {
                    notice: notice @ Notice::Chain(ChainNotice::ItemFailed { .. }),
                    ..
                } => self.log.write(None, &notice),
                Output::Notice { .. } => {}
            }
        }
        while let Some(PlayedItem { source, key, .. }) = self.unscored.front() {
            let given_up_us = key.0 + self.settings.sources[*source].deadline_us + GRACE_US;
            let decision = match self.decisions.remove(&(*source, *key)) {
                Some(decision) => decision,
                None if self.player.world.now.unix_us >= given_up_us => self.lost(*source, *key),
                None => return,
            };
            self.unscored.pop_front().into_iter().for_each(|it| self.score(it, decision.clone()));
        }
    }

    fn lost(&self, source: usize, key: Key) -> Decision {
        let name = self.settings.sources[source].name.clone();
        Decision {
            slot: None,
            key,
            by: Some(Decider::named(name)),
            vote: None,
            status: DecisionStatus::Degraded,
            missing: Vec::new(),
            effort: None,
            passage: Some(Box::new(ItemDetails {
                outcome: ItemOutcome::Lost,
                ..ItemDetails::default()
            })),
        }
    }

    fn score(
        &mut self,
        PlayedItem { row, source, label, guess, .. }: PlayedItem,
        decision: Decision,
    ) {
        let tally = &mut self.tallies[source];
        if row >= self.player.options.skip {
            let fate =
                decision.passage.as_ref().map_or(ItemOutcome::Lost, |passage| passage.outcome);
            tally.count(fate);
            if let Some(label) = label {
                tally.judge(fate, label.0 != 0);
                self.scoreboard.reveal(guess);
                self.scoreboard.score(decision.vote, label);
            }
        }
        self.verdicts.push_back(ScoredDecision { row, decision, label });
    }

    fn reveal(&mut self, source: usize, key: Key, labels: &[Option<Class>]) {
        let (world, by) = (&mut self.player.world, &self.settings.sources[source].name);
        let stages = self.settings.stages.iter().map(|stage| Some(&stage.role.name));
        let whole = truth(labels);
        self.last_revealed[source] = whole.or(self.last_revealed[source]);
        for (stage, class) in [(None, &whole)].into_iter().chain(stages.zip(&labels[1..])) {
            let is_revealed =
                |class: &Class| stage.is_some() || self.player.options.reveals(*class);
            let Some(class) = class.filter(is_revealed) else { continue };
            let label =
                serde_json::json!({ "key": key.0, "by": by, "stage": stage, "class": class.0 });
            world.gateway.handle_label(world.now, 0, label.to_string().as_bytes());
        }
    }
}

/// The task's own label or, where every stage has one, whether they all hold.
fn truth(labels: &[Option<Class>]) -> Option<Class> {
    labels[0].or_else(|| labels[1..].iter().copied().min()?)
}

#[cfg(test)]
impl ChainReplay {
    /// Has a device take some times as long over each job as is declared.
    pub fn slow_down(&mut self, device: &str, times: u64) {
        self.player.world.crews.slowness.insert(self.player.deployment.device(device), times);
    }

    /// Publishes a label once the last row has reached the gateway, and returns its receipt.
    pub fn label(&mut self, label: &serde_json::Value) -> Box<fogline_engine::task::Receipt> {
        self.run_until(self.player.world.now.unix_us + 2 * self.player.world.network.latency_us);
        let world = &mut self.player.world;
        world.gateway.handle_label(world.now, 0, label.to_string().as_bytes());
        let mut outputs = std::iter::from_fn(|| world.gateway.poll_output());
        outputs.find_map(|it| if let Output::Receipt(it) = it { Some(it) } else { None }).unwrap()
    }

    pub fn labels_learned(&self) -> u64 {
        self.player.world.gateway.labels_learned(0)
    }
}

impl Playback for ChainReplay {
    fn play_row(&mut self, TableRow { key, readings, labels, item }: TableRow) {
        self.cue(key);
        let (row, options, world) = (self.player.rows, self.player.options, &mut self.player.world);
        (world.network.metered, world.network.loss) = (row >= options.skip, options.loss);
        if row == options.skip {
            world.crews.runs = Some((Key(world.now.unix_us), vec![0; self.settings.stages.len()]));
        }
        let (source, payload) = (item.source, item.payload);
        let readings = readings.into_iter().map(f32::from).collect();
        let captured = Captured { readings, payload, age_us: 0 };
        let key = world.capture(0, source, captured).unwrap_or(Key(world.now.unix_us));
        self.player.rows += 1;
        let guess = self.last_revealed[source];
        self.unscored.push_back(PlayedItem { row, source, key, label: truth(&labels), guess });
        self.unrevealed.push_back((source, key, labels));
        if self.unrevealed.len() as u64 > options.label_delay
            && let Some((source, key, labels)) = self.unrevealed.pop_front()
        {
            self.reveal(source, key, &labels);
        }
        self.observe();
    }

    fn finish(&mut self) {
        while !self.unscored.is_empty() {
            self.run_until(self.player.world.now.unix_us + HANDSHAKE_US);
            self.observe();
        }
        let network = &mut self.player.world.network;
        (network.metered, network.loss) = (false, 0.0);
    }

    fn player(&mut self) -> &mut Player {
        &mut self.player
    }

    fn poll_verdict(&mut self) -> Option<ScoredDecision> {
        self.verdicts.pop_front()
    }

    fn report(&self) -> Report {
        let world = &self.player.world;
        let runs = world.crews.runs.as_ref().map(|(_, runs)| runs.clone());
        let runs = runs.unwrap_or_else(|| vec![0; self.settings.stages.len()]);
        let standing = world.gateway.standing(0);
        Report {
            chain: standing.map(|standing| ChainReport::new(&self.tallies, &runs, standing)),
            period_us: self.row_us(),
            ..self.player.report(self.scoreboard.scores(ChainSettings::classes()), self.receipts)
        }
    }
}
