//! An MQTT client that recognises the frames that cross the network, prints the hits, and sends
//! the true labels late.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::io::Write;
use std::time::Duration;

use fogline_core::Key;
use fogline_core::kinds::chain::{PayloadAssembler, Up};
use fogline_core::wire::{Direction, Envelope, Topic, decode};
use fogline_engine::deployment::Deployment;
use fogline_engine::gateway::PublicTopic;
use fogline_io::mqtt::{BrokerAddress, Connection, Incoming};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::scorers::is_code;
use super::script::Scene;
use super::videos::VideoIndex;
use crate::demo::setup::{connect_client, topic};

pub(super) const LABEL_DELAY: Duration = Duration::from_secs(2);
/// The stages after the first, each with the lowest scene that should pass it.
const CONCEPTS: [(&str, Scene); 3] =
    [("slide", Scene::Chart), ("text", Scene::Prose), ("code", Scene::Code)];
/// For each source. Far more frames than arrive within a deadline; past this, the oldest is dropped.
const MAX_TRUTHS: usize = 256;

#[derive(Deserialize)]
struct ItemDecision {
    key: u64,
    by: String,
    outcome: String,
    scores: Vec<Option<f32>>,
    text: Option<String>,
}

/// What a frame that crossed the network shows.
#[derive(Clone, Copy)]
struct FrameTruth {
    scene: Scene,
    /// Whether it is the first of a slide with code.
    is_wanted: bool,
}

/// The frames and counts of one lecture so far.
pub(super) struct LectureProgress {
    video: VideoIndex,
    arriving: PayloadAssembler,
    truths: BTreeMap<Key, FrameTruth>,
    last_scene: Option<usize>,
    /// The frames that were decided, and then those that passed each stage.
    pub funnel: [u64; 5],
    /// How many of the decided frames crossed the network.
    pub crossed: u64,
    /// And how many were a new slide with code.
    pub wanted: u64,
}

impl LectureProgress {
    fn new(video: VideoIndex) -> Self {
        Self {
            video,
            arriving: PayloadAssembler::default(),
            truths: BTreeMap::new(),
            last_scene: None,
            funnel: [0; 5],
            crossed: 0,
            wanted: 0,
        }
    }

    fn handle_uplink(&mut self, key: Key, message: &[u8]) -> Option<()> {
        let Ok(Up::Item(item)) = decode(message) else {
            return self.arriving.handle_piece(key, message).ok();
        };
        let payload = self.arriving.take(item.source, key, item.payload_bytes)?;
        let (number, scene) = self.video.recognise(&image::load_from_memory(&payload).ok()?)?;
        let is_new = self.last_scene.replace(number) != Some(number);
        let is_wanted = is_new && scene == Scene::Code;
        self.truths.entry(key).or_insert(FrameTruth { scene, is_wanted });
        if self.truths.len() > MAX_TRUTHS {
            self.truths.pop_first();
        }
        Some(())
    }

    fn count(&mut self, decided: &ItemDecision) -> Option<FrameTruth> {
        let truth = self.truths.remove(&Key(decided.key));
        let passes =
            decided.scores.len().saturating_sub(usize::from(decided.outcome == "rejected"));
        self.funnel.iter_mut().take(1 + passes).for_each(|count| *count += 1);
        self.crossed += u64::from(truth.is_some());
        self.wanted += u64::from(truth.is_some_and(|truth| truth.is_wanted));
        truth
    }
}

pub(super) struct LecturesClient<'a> {
    deployment: &'a Deployment,
    connection: Connection,
    /// By source, which is also its device.
    pub lectures: BTreeMap<&'static str, LectureProgress>,
    unrevealed: VecDeque<(Instant, serde_json::Value)>,
    start: Instant,
}

impl<'a> LecturesClient<'a> {
    pub fn new(deployment: &'a Deployment, videos: Vec<VideoIndex>, broker: BrokerAddress) -> Self {
        let uplink =
            |video: &VideoIndex| Topic::filter(&deployment.name, video.name, Direction::Up);
        let mut filters: Vec<_> = videos.iter().map(|video| uplink(video).to_string()).collect();
        filters.push(topic(deployment, PublicTopic::DECISIONS));
        Self {
            deployment,
            connection: connect_client(broker, filters),
            lectures: videos
                .into_iter()
                .map(|video| (video.name, LectureProgress::new(video)))
                .collect(),
            unrevealed: VecDeque::new(),
            start: Instant::now(),
        }
    }

    /// Await this before the agents start, so that no frame is missed.
    pub async fn wait_until_connected(&mut self) {
        while !matches!(self.connection.next().await, Incoming::Connected) {}
    }

    /// Prints each hit, for ever.
    pub async fn watch(&mut self, out: &mut impl Write) -> io::Result<()> {
        loop {
            let due = self.unrevealed.front().map(|(due, _)| *due);
            tokio::select! {
                incoming = self.connection.next() => self.handle(incoming, out)?,
                () = sleep_until(due.unwrap_or(self.start)), if due.is_some() => self.reveal(),
            }
        }
    }

    fn reveal(&mut self) {
        if let Some((_, label)) = self.unrevealed.pop_front() {
            let labels = topic(self.deployment, PublicTopic::LABELS);
            self.connection.publish(labels, label.to_string().into_bytes());
        }
    }

    fn handle(&mut self, incoming: Incoming, out: &mut impl Write) -> io::Result<()> {
        let Incoming::Message { topic, payload, .. } = incoming else { return Ok(()) };
        let Some(Topic { device, .. }) = Topic::parse(&topic) else {
            let decided = serde_json::from_slice(&payload);
            return decided.map_or(Ok(()), |decided| self.handle_decision(&decided, out));
        };
        if let Some((lecture, envelope)) =
            self.lectures.get_mut(device).zip(Envelope::decode(&payload).ok())
        {
            envelope.items().for_each(|(key, message)| _ = lecture.handle_uplink(key, message));
        }
        Ok(())
    }

    fn handle_decision(&mut self, decided: &ItemDecision, out: &mut impl Write) -> io::Result<()> {
        let ItemDecision { key, by, outcome, text, .. } = decided;
        let Some(lecture) = self.lectures.get_mut(by.as_str()) else { return Ok(()) };
        let truth = lecture.count(decided);
        // A frame that stayed on its source repeats the one before, so it is not wanted.
        let is_wanted = truth.is_some_and(|truth| truth.is_wanted);
        let due = Instant::now() + LABEL_DELAY;
        self.unrevealed.push_back((due, json!({ "by": by, "key": key, "class": is_wanted })));
        if let Some(FrameTruth { scene, .. }) = truth {
            self.unrevealed.extend(CONCEPTS.map(|(stage, least)| {
                (due, json!({ "by": by, "key": key, "stage": stage, "class": scene >= least }))
            }));
        }
        if outcome != "passed" {
            return Ok(());
        }
        let lines = || text.iter().flat_map(|text| text.lines());
        let line = lines().find(|line| is_code(line)).or(lines().next()).unwrap_or_default();
        let line: String = line.chars().filter(|letter| !letter.is_control()).collect();
        let remark = if is_wanted { "" } else { "   (a false alarm)" };
        writeln!(out, "{:6.1} s  {by:<5}  {line}{remark}", self.start.elapsed().as_secs_f64())
    }
}
