//! Where items wait: a queue for each source before each stage, and whose turn it is.
//!
//! A stage is shared by weighted fair queueing. Each item that a source has served moves its *tag*
//! on by 1 / weight, and a source waits while its tag is ahead of the others'. A little lead is
//! allowed, within which the nearest deadline goes first.

use std::collections::{BTreeMap, VecDeque};

use fogline_core::Key;

use crate::kinds::chain::items::Item;
use crate::kinds::chain::settings::ChainSettings;

/// How many items a source may be ahead of its share.
const LEAD_ITEMS: f64 = 4.0;
/// Of each stage. Past this, or one source's bytes, the oldest audit is given up.
const MAX_AUDITS: usize = 256;

/// Where an item waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StageQueues {
    /// For its source's turn.
    Gate,
    Stage(usize),
}

#[derive(Default)]
struct SourceQueues {
    /// None is empty.
    by_source: BTreeMap<usize, VecDeque<Item>>,
    tags: Vec<f64>,
    /// The least tag that was waiting. A source that was idle starts from here, and saves up
    /// nothing.
    floor: f64,
    /// Items that are decided, and wait for a worker that has nothing else to do.
    audits: VecDeque<Item>,
    audit_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub items: u32,
    pub bytes: u64,
}

pub(crate) struct Queues {
    /// The gate's, and then each stage's.
    all_queues: Vec<SourceQueues>,
    weights: Vec<f64>,
    /// Of each source, in all its queues.
    loads: Vec<Load>,
    limit: Load,
}

impl Queues {
    pub fn new(settings: &ChainSettings) -> Self {
        let sources = settings.sources.len();
        let lines = |_| SourceQueues { tags: vec![0.0; sources], ..SourceQueues::default() };
        // So in an overload, the share of its items that a source keeps goes with its importance.
        let weights =
            settings.sources.iter().map(|source| source.importance * source.rate.max(1e-3));
        Self {
            all_queues: (0..=settings.stages.len()).map(lines).collect(),
            weights: weights.collect(),
            loads: vec![Load::default(); sources],
            limit: Load { items: settings.queue_items, bytes: settings.queue_bytes },
        }
    }

    fn lines(&mut self, queue: StageQueues) -> &mut SourceQueues {
        &mut self.all_queues[place_of(queue)]
    }

    pub fn load(&self, source: usize) -> Load {
        self.loads[source]
    }

    /// Puts an item in its queue, by its age, and returns what was pushed out for it.
    #[must_use]
    pub fn push(&mut self, queue: StageQueues, item: Item) -> Vec<Item> {
        if item.outcome.is_some() {
            return self.push_audit(queue, item);
        }
        let source = item.source;
        self.loads[source].items += 1;
        self.loads[source].bytes += item.bytes();
        let lines = self.lines(queue);
        lines.tags[source] = lines.tags[source].max(lines.floor);
        let line = lines.by_source.entry(source).or_default();
        line.insert(line.partition_point(|ahead| ahead.due_us <= item.due_us), item);
        std::iter::from_fn(|| {
            let Load { items, bytes } = self.loads[source];
            (items > self.limit.items || bytes > self.limit.bytes).then_some(())?;
            // The least work has been spent on those in the first queue.
            (0..self.all_queues.len()).find_map(|queue| self.remove(queue, source, 0))
        })
        .collect()
    }

    fn push_audit(&mut self, queue: StageQueues, item: Item) -> Vec<Item> {
        let max_bytes = self.limit.bytes;
        let lines = self.lines(queue);
        lines.audit_bytes += item.bytes();
        lines.audits.push_back(item);
        std::iter::from_fn(|| {
            (lines.audits.len() > MAX_AUDITS || lines.audit_bytes > max_bytes).then_some(())?;
            lines.remove_audit(0)
        })
        .collect()
    }

    fn remove(&mut self, queue: usize, source: usize, place: usize) -> Option<Item> {
        let by_source = &mut self.all_queues[queue].by_source;
        let line = by_source.get_mut(&source)?;
        let item = line.remove(place)?;
        if line.is_empty() {
            by_source.remove(&source);
        }
        self.loads[source].items -= 1;
        self.loads[source].bytes -= item.bytes();
        Some(item)
    }

    /// The first item of each queue.
    pub fn heads(&self, queue: StageQueues) -> impl Iterator<Item = &Item> {
        self.all_queues[place_of(queue)].by_source.values().filter_map(VecDeque::front)
    }

    pub fn pop(&mut self, queue: StageQueues, source: usize) -> Option<Item> {
        self.remove(place_of(queue), source, 0)
    }

    /// Takes out the first item of some queue, if one meets a condition.
    pub fn pop_if(&mut self, queue: StageQueues, is_met: impl Fn(&Item) -> bool) -> Option<Item> {
        let source = self.heads(queue).find(|item| is_met(item))?.source;
        self.pop(queue, source)
    }

    /// The item whose turn it is at a stage, of the sources that a worker `serves`.
    pub fn serve(&mut self, stage: usize, serves: impl Fn(usize) -> bool) -> Option<Item> {
        let queue = StageQueues::Stage(stage);
        let tags = &self.all_queues[place_of(queue)].tags;
        let waiting = || self.heads(queue).filter(|item| serves(item.source));
        let Some(floor) = waiting().map(|item| tags[item.source]).min_by(f64::total_cmp) else {
            let lines = self.lines(queue);
            return lines.remove_audit(lines.audits.iter().position(|item| serves(item.source))?);
        };
        let lead = |item: &Item| (tags[item.source] - floor) * self.weights[item.source];
        let source =
            waiting().filter(|it| lead(it) <= LEAD_ITEMS).min_by_key(|it| it.due_us)?.source;
        let step = 1.0 / self.weights[source];
        let lines = self.lines(queue);
        lines.floor = lines.floor.max(floor);
        lines.tags[source] += step;
        self.pop(queue, source)
    }

    /// Takes back an item that was queued again, because its first worker has answered after all.
    pub fn claim(&mut self, stage: usize, source: usize, key: Key) -> Option<Item> {
        let (queue, is_it) =
            (StageQueues::Stage(stage), |it: &Item| (it.source, it.key) == (source, key));
        let lines = self.lines(queue);
        match lines.by_source.get(&source).and_then(|line| line.iter().position(is_it)) {
            Some(place) => self.remove(place_of(queue), source, place),
            None => lines.remove_audit(lines.audits.iter().position(is_it)?),
        }
    }

    pub fn has_waiting(&self, stage: usize) -> bool {
        let lines = &self.all_queues[place_of(StageQueues::Stage(stage))];
        !(lines.by_source.is_empty() && lines.audits.is_empty())
    }
}

impl SourceQueues {
    fn remove_audit(&mut self, place: usize) -> Option<Item> {
        self.audits.remove(place).inspect(|item| self.audit_bytes -= item.bytes())
    }
}

fn place_of(queue: StageQueues) -> usize {
    match queue {
        StageQueues::Gate => 0,
        StageQueues::Stage(stage) => stage + 1,
    }
}
