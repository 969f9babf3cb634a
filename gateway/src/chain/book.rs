//! All of a chain that outlives a process: for each source, its recent items, their labels, and
//! the examples that its operating point is learned from.
//!
//! It changes only by [`Entry`]s and labels, which are stored. Queues and payloads never are.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use fogline_core::internal::{Loader, Restored, Saver, Stored, require};
use fogline_core::{Key, stored};
use minicbor::{Decode, Encode};

use super::points::Example;
use super::settings::AUDITS;
use super::{ChainSettings, Fate, Tally};
use crate::engine::{Outcome, Outcomes};

/// How many examples of each kind a source keeps.
const EXAMPLES: usize = 2_000;
/// Past this many labels for items that have yet to come, the oldest is dropped.
const MAX_EARLY_LABELS: usize = 4_096;

/// One change of a source's book. Tags are never reused.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub(super) enum Entry {
    #[n(0)]
    Came {
        #[n(0)]
        run: u16,
        #[n(1)]
        serial: u32,
    },
    /// The chain is done with the item, audit and all.
    #[n(1)]
    Left(#[n(0)] Ending),
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub(super) struct Ending {
    #[n(0)]
    pub fate: Fate,
    /// How many stages the thresholds sent it to, or would have.
    #[n(1)]
    pub sent: u8,
    #[n(2)]
    pub scores: Vec<f32>,
    /// The share of items that was audited at the time.
    #[n(3)]
    pub audit: f32,
}

impl Stored for Ending {
    fn save(&self, out: &mut Saver<'_>) {
        out.put(self);
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        from.get().map(|ending| *self = ending)
    }
}

/// A bit for each [subject](super::Question::subject).
#[derive(Clone, Copy, Debug, Default)]
struct Truths {
    known: u16,
    yes: u16,
}

impl Truths {
    fn of(self, subject: u8) -> Option<bool> {
        (self.known >> subject & 1 == 1).then_some(self.yes >> subject & 1 == 1)
    }

    /// Returns what was known before, which stands.
    fn learn(&mut self, subject: u8, truth: bool) -> Option<bool> {
        self.of(subject).or_else(|| {
            self.known |= 1 << subject;
            self.yes |= u16::from(truth) << subject;
            None
        })
    }
}

#[derive(Clone, Debug, Default)]
struct Record {
    truths: Truths,
    /// `None` while the item is in the chain.
    ending: Option<Ending>,
}

#[derive(Clone, Debug, Default)]
struct EarlyLabel {
    start: Key,
    end: Key,
    subject: u8,
    truth: bool,
}

/// What a book needs of the settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Rules {
    stages: usize,
    binding_stages: usize,
    window: usize,
}

impl Rules {
    pub fn of(settings: &ChainSettings) -> Self {
        Self {
            stages: settings.stages.len(),
            binding_stages: settings.binding_stages(),
            window: settings.label_window as usize,
        }
    }

    /// Examples leave out the binding stages, and the items that those stop.
    fn example(self, Record { truths, ending }: &Record) -> Option<Example> {
        let Ending { sent, scores, audit, .. } = ending.as_ref()?;
        let scores = scores.get(self.binding_stages..).filter(|scores| !scores.is_empty())?;
        let of_stages = (self.binding_stages..self.stages).map(|stage| truths.of(stage as u8 + 1));
        Some(Example {
            scores: scores.to_vec(),
            sent: sent.checked_sub(self.binding_stages as u8).filter(|sent| *sent > 0)?,
            audit: *audit,
            label: truths.of(0),
            truths: if truths.known > 1 { of_stages.collect() } else { Vec::new() },
        })
    }

    fn is_complete(self, example: &Example) -> bool {
        self.binding_stages + example.scores.len() == self.stages
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Book {
    pub tally: Tally,
    pub labels_learned: u64,
    run: u16,
    next_serial: u32,
    recent: BTreeMap<Key, Record>,
    early: VecDeque<EarlyLabel>,
    /// Labelled examples. They outlast `recent`, since labels may be rare.
    pub taught: BTreeMap<Key, Example>,
    /// Examples that have every score, labelled or not.
    pub judged: VecDeque<Example>,
    /// Counts the changes of those two, so that it shows when a survey is out of date.
    pub edition: u64,
}

stored!(Truths { known, yes });
stored!(Record { truths, ending });
stored!(EarlyLabel { start, end, subject, truth });
stored!(Example { scores, sent, audit, label, truths });
stored!(Book { tally, labels_learned, run, next_serial, recent, early, taught, judged });

impl Book {
    /// Whether a restored book could have been kept under these rules.
    pub fn follows(&self, rules: Rules) -> Restored {
        let learned_stages = rules.stages - rules.binding_stages;
        let is_sound = |example: &Example| {
            (1..=learned_stages).contains(&example.scores.len())
                && (1..=learned_stages).contains(&example.sent.into())
                && [0, learned_stages].contains(&example.truths.len())
                && AUDITS.contains(&example.audit)
        };
        let endings = self.recent.values().filter_map(|record| record.ending.as_ref());
        require(self.taught.values().chain(&self.judged).all(is_sound))?;
        require(self.early.iter().all(|label| usize::from(label.subject) <= rules.stages))?;
        require(endings.into_iter().all(|ending| ending.fits(rules)))
    }

    /// Whether an item has come before, as one does again in a new session.
    pub fn has_had(&self, key: Key, run: u16, serial: u32) -> bool {
        let is_behind = serial.wrapping_sub(self.next_serial).cast_signed() < 0;
        run == self.run && is_behind || self.recent.contains_key(&key)
    }

    pub fn enter(&mut self, key: Key, entry: Entry, rules: Rules) -> Restored {
        match entry {
            Entry::Came { run, serial } => self.admit(key, run, serial, rules),
            Entry::Left(ending) if ending.fits(rules) => self.close(key, ending, rules),
            Entry::Left(_) => return require(false),
        }
        Ok(())
    }

    fn admit(&mut self, key: Key, run: u16, serial: u32, rules: Rules) {
        let expected =
            if std::mem::replace(&mut self.run, run) == run { self.next_serial } else { 0 };
        self.tally.lost += u64::from(serial.wrapping_sub(expected));
        self.next_serial = serial.wrapping_add(1);
        let mut truths = Truths::default();
        self.early.retain(|label| {
            if (label.start..label.end).contains(&key) {
                truths.learn(label.subject, label.truth);
            }
            key.next() < label.end
        });
        self.recent.insert(key, Record { truths, ending: None });
        while self.recent.len() > rules.window {
            // Those from the future were made by a clock that has been set back since.
            let ahead = self.recent.range(key.next()..).rev();
            let closed = ahead.chain(&self.recent).find(|(_, record)| record.ending.is_some());
            let Some((&oldest, _)) = closed else { break };
            self.recent.remove(&oldest);
        }
    }

    fn close(&mut self, key: Key, ending: Ending, rules: Rules) {
        let Some(record) = self.recent.get_mut(&key).filter(|it| it.ending.is_none()) else {
            return;
        };
        self.tally.count(ending.fate);
        record.truths.of(0).into_iter().for_each(|truth| self.tally.judge(ending.fate, truth));
        self.labels_learned += u64::from(record.truths.known.count_ones());
        record.ending = Some(ending);
        if let Some(example) = rules.example(record).filter(|example| rules.is_complete(example)) {
            if self.judged.len() >= EXAMPLES {
                self.judged.pop_front();
            }
            self.judged.push_back(Example { label: None, truths: Vec::new(), ..example });
            self.edition += 1;
        }
        self.teach(key, rules);
    }

    /// Makes an example of a record, if a search can use it.
    fn teach(&mut self, key: Key, rules: Rules) {
        let is_usable = |example: &Example| {
            !example.truths.is_empty() || example.label.is_some() && rules.is_complete(example)
        };
        let record = self.recent.get(&key).filter(|record| record.truths.known != 0);
        let Some(example) = record.and_then(|it| rules.example(it)).filter(is_usable) else {
            return;
        };
        self.taught.insert(key, example);
        self.edition += 1;
        if self.taught.len() > EXAMPLES {
            // As in `recent`.
            let newest = self.recent.last_key_value().map_or(key, |(newest, _)| *newest);
            match self.taught.last_entry().filter(|last| *last.key() > newest) {
                Some(ahead) => _ = ahead.remove(),
                None => _ = self.taught.pop_first(),
            }
        }
    }

    pub fn label(&mut self, keys: Range<Key>, subject: u8, truth: bool, rules: Rules) -> Outcomes {
        let (mut outcomes, mut learned) = (Outcomes::default(), Vec::new());
        let repeat = |first| if first == truth { Outcome::Duplicate } else { Outcome::Conflict };
        for (key, record) in self.recent.range_mut(keys.clone()) {
            outcomes.add(match (record.truths.learn(subject, truth), &record.ending) {
                (Some(first), _) => repeat(first),
                (None, None) => Outcome::Pending,
                (None, Some(ending)) => {
                    (subject == 0).then(|| self.tally.judge(ending.fate, truth));
                    learned.push(*key);
                    Outcome::Learned
                }
            });
        }
        self.labels_learned += learned.len() as u64;
        learned.into_iter().for_each(|key| self.teach(key, rules));
        let (oldest, newest) = (self.recent.keys().next(), self.recent.keys().next_back());
        if newest.is_none_or(|newest| newest.next() < keys.end) {
            let is_same =
                |it: &&EarlyLabel| (it.start..it.end, it.subject) == (keys.clone(), subject);
            match self.early.iter().find(is_same) {
                Some(first) => outcomes.add(repeat(first.truth)),
                None => {
                    if self.early.len() >= MAX_EARLY_LABELS {
                        self.early.pop_front();
                    }
                    let Range { start, end } = keys;
                    self.early.push_back(EarlyLabel { start, end, subject, truth });
                    outcomes.add(Outcome::Pending);
                }
            }
        } else if outcomes.is_empty() {
            let is_let_go = self.recent.len() >= rules.window && Some(&keys.start) < oldest;
            outcomes.add(if is_let_go { Outcome::Expired } else { Outcome::Unknown });
        }
        outcomes
    }

    /// The gateway has stopped, and with it whatever was in the chain.
    pub fn abandon_open(&mut self, rules: Rules) {
        let open = self.recent.iter().filter(|(_, record)| record.ending.is_none());
        for key in open.map(|(key, _)| *key).collect::<Vec<_>>() {
            self.close(key, Ending::default(), rules);
        }
    }

    /// Its counts and the truth about its items, for stages whose scores mean something else.
    pub fn without_scores(mut self) -> Self {
        for record in self.recent.values_mut() {
            record.truths = Truths { known: record.truths.known & 1, yes: record.truths.yes & 1 };
            record.ending.iter_mut().for_each(|it| (it.sent, it.scores) = (0, Vec::new()));
        }
        self.early.retain(|label| label.subject == 0);
        Self { taught: BTreeMap::new(), judged: VecDeque::new(), ..self }
    }
}

impl Ending {
    fn fits(&self, rules: Rules) -> bool {
        self.scores.len().max(self.sent.into()) <= rules.stages
            && (self.scores.is_empty() || AUDITS.contains(&self.audit))
    }
}
