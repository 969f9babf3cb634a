//! An MQTT client that labels decisions late, scores them, and counts the devices' bytes.

use std::collections::VecDeque;
use std::io;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use fogline_core::Key;
use fogline_core::learn::{Class, Confidence, Vote};
use fogline_core::wire::{Direction, Topic};
use fogline_engine::deployment::Deployment;
use fogline_engine::gateway::PublicTopic;
use fogline_engine::kinds::fusion::FusionSettings;
use fogline_engine::scores::{Baselines, Scoreboard, share};
use fogline_engine::task::TaskPlan;
use fogline_host::traffic::Traffic;
use fogline_host::wording::{byte_size, grouped, percent};
use fogline_io::mqtt::{BrokerAddress, Connection, Incoming};
use serde::Deserialize;

use super::room::OfficeModel;
use crate::demo::setup::{connect_client, topic};
use crate::demo::timeline::Timeline;
use crate::replay::{Record, Replay, ReplayOptions};

pub(super) const LABEL_DELAY_SLOTS: usize = 30;

#[derive(Deserialize)]
struct SlotDecision {
    key: u64,
    class: Option<String>,
    confidence: f32,
}

pub(super) struct OfficeClient<'a> {
    deployment: &'a Deployment,
    plan: &'a TaskPlan,
    office: &'a Timeline<OfficeModel>,
    connection: Connection,
    unrevealed: VecDeque<(Key, Class)>,
    scoreboard: Scoreboard,
    baselines: Baselines,
    traffic: Traffic,
    /// A replay of the same slots by method `raw`, to measure its traffic.
    raw: Replay,
    /// The newest decision, and the truth.
    latest: Option<(Key, Option<Class>, Class)>,
}

impl<'a> OfficeClient<'a> {
    pub fn new(
        deployment: &'a Deployment,
        office: &'a Timeline<OfficeModel>,
        broker: BrokerAddress,
    ) -> Self {
        let plan = &deployment.tasks[0];
        let mut filters = [Direction::Up, Direction::Down]
            .map(|direction| Topic::filter(&deployment.name, "+", direction).to_string())
            .to_vec();
        filters.push(topic(deployment, PublicTopic::DECISIONS));
        Self {
            deployment,
            plan,
            office,
            connection: connect_client(broker, filters),
            unrevealed: VecDeque::new(),
            scoreboard: Scoreboard::new(true),
            baselines: Baselines::default(),
            traffic: Traffic::default(),
            raw: Replay::new(&as_raw(deployment), ReplayOptions::default()),
            latest: None,
        }
    }

    /// Prints a line a second, for ever.
    pub async fn watch(&mut self, out: &mut impl Write) -> io::Result<()> {
        write_line(
            out,
            [
                "office time",
                "truth",
                "decision",
                "accuracy",
                "majority",
                "last label",
                "bytes of raw",
            ],
        )?;
        let mut seconds = tokio::time::interval(Duration::from_secs(1));
        seconds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                incoming = self.connection.next() => self.handle(incoming),
                _ = seconds.tick() => self.write_progress(out)?,
            }
        }
    }

    fn handle(&mut self, incoming: Incoming) {
        let Incoming::Message { topic, payload, .. } = incoming else { return };
        if Topic::parse(&topic).is_some() {
            self.traffic += Traffic::publish(topic.len(), payload.len());
        } else if let Ok(SlotDecision { key, class, confidence }) = serde_json::from_slice(&payload)
        {
            let class = class.and_then(|class| self.plan.shape.classes.find(&class));
            self.handle_decision(
                Key(key),
                class.map(|class| Vote {
                    class,
                    confidence: Confidence::from_probability(confidence),
                }),
            );
        }
    }

    fn handle_decision(&mut self, key: Key, vote: Option<Vote>) {
        let Some(truth) = self.office.minute(key).map(|minute| minute.class) else { return };
        self.scoreboard.add_vote(vote, self.baselines.guess(), truth);
        if self.latest.is_none_or(|(latest, ..)| latest < key) {
            self.raw.play(Record { key, readings: Vec::new(), label: None });
            self.raw.poll_scored();
        }
        self.latest = Some((key, vote.map(|vote| vote.class), truth));
        self.unrevealed.push_back((key, truth));
        if self.unrevealed.len() > LABEL_DELAY_SLOTS
            && let Some((key, class)) = self.unrevealed.pop_front()
        {
            self.baselines.handle_label(class);
            let label =
                serde_json::json!({ "key": key.0, "class": self.plan.shape.classes.name(class) });
            self.connection.publish(
                topic(self.deployment, PublicTopic::LABELS),
                label.to_string().into_bytes(),
            );
        }
    }

    fn write_progress(&self, out: &mut impl Write) -> io::Result<()> {
        let Some((key, decided, truth)) = self.latest else { return Ok(()) };
        let (classes, scores) =
            (&self.plan.shape.classes, self.scoreboard.scores(&self.plan.shape.classes));
        let [accuracy, majority, last_label] =
            [scores.accuracy, scores.majority_accuracy, scores.last_label_accuracy].map(percent);
        let bytes = self.share_of_raw();
        let decided = decided.map_or("-", |class| classes.name(class));
        write_line(
            out,
            [
                &self.office.time_at(key),
                classes.name(truth),
                decided,
                &accuracy,
                &majority,
                &last_label,
                &bytes,
            ],
        )
    }

    fn share_of_raw(&self) -> String {
        percent(share(self.traffic.bytes, self.raw.report().bytes))
    }

    pub fn write_summary(&self, out: &mut impl Write) -> io::Result<()> {
        let scores = self.scoreboard.scores(&self.plan.shape.classes);
        writeln!(
            out,
            "\n{} simulated minutes were decided with {} accuracy, learning from nothing, for {}: {} of what sending every reading takes.",
            grouped(scores.scored),
            percent(scores.accuracy),
            byte_size(self.traffic.bytes),
            self.share_of_raw(),
        )
    }
}

fn write_line(
    out: &mut impl Write,
    [time, truth, decided, accuracy, majority, last_label, bytes]: [&str; 7],
) -> io::Result<()> {
    writeln!(
        out,
        "{time:<14}{truth:<10}{decided:<10}{accuracy:>9}{majority:>10}{last_label:>12}{bytes:>14}"
    )
}

/// The same deployment, sending every reading.
fn as_raw(deployment: &Deployment) -> Arc<Deployment> {
    let raw = |plan: &TaskPlan| Some(plan.settings_as::<FusionSettings>()?.raw_plan(plan));
    let mut copy = deployment.clone();
    copy.tasks = deployment.tasks.iter().filter_map(raw).collect();
    Arc::new(copy)
}
