//! What a fusion task carries over when its definition changes, all by name, so that whatever still
//! has the same name still applies.

use std::collections::BTreeSet;

use fogline_core::learn::Class;
use fogline_core::{Key, Reading};
use fogline_host::wording::{listed, quoted};
use fogline_learn::Ensemble;
use fogline_learn::stored::{restore_from_cbor, to_cbor};

use super::Redefinition;
use crate::kinds::fusion::ids::Part;
use crate::kinds::fusion::methods::Learner;
use crate::kinds::fusion::room::Room;
use crate::kinds::fusion::settings::{FusionMethod, FusionSettings};
use crate::kinds::fusion::slots::{KeptRecord, SlotRoom};
use crate::labels::{Mark, MarkRuns};

/// As many as an ensemble remembers.
const MAX_POOLED: usize = 8_192;

/// Labelled records, oldest first, from which an ensemble can be trained anew.
pub struct NamedExamples {
    columns: Vec<String>,
    examples: Vec<(Vec<Reading>, Class)>,
}

impl NamedExamples {
    pub fn of(ensemble: &Ensemble, columns: &[String]) -> Self {
        Self {
            columns: columns.to_vec(),
            examples: ensemble.examples().map(|(record, class)| (record.to_vec(), class)).collect(),
        }
    }

    /// The latest examples of several rooms, taken in turn.
    pub fn pooled(rooms: &[&[Self]]) -> Vec<Self> {
        let merge = |(place, first): (usize, &Self)| {
            let of_rooms = || rooms.iter().map(move |room| &room[place].examples);
            let longest = of_rooms().map(Vec::len).max().unwrap_or(0);
            let of_age = |age| of_rooms().filter_map(move |room| room.iter().nth_back(age));
            let mut examples: Vec<_> =
                (0..longest).flat_map(of_age).take(MAX_POOLED).cloned().collect();
            examples.reverse();
            Self { columns: first.columns.clone(), examples }
        };
        rooms.iter().take(1).flat_map(|first| first.iter().enumerate()).map(merge).collect()
    }

    /// Trains an ensemble on the columns that it shares, if any, and returns the classes that it
    /// learned.
    pub fn train(examples: &[Self], ensemble: &mut Ensemble, columns: &[String]) -> Vec<Class> {
        let places = |examples: &Self| {
            Vec::from_iter(
                columns.iter().map(|name| examples.columns.iter().position(|old| old == name)),
            )
        };
        let shared = examples
            .iter()
            .map(|examples| (examples, places(examples)))
            .find(|(_, places)| places.iter().any(Option::is_some));
        let Some((examples, places)) = shared else { return Vec::new() };
        let train = |(old, class): &(Vec<Reading>, Class)| {
            let record: Vec<_> = places
                .iter()
                .map(|place| place.map_or(Reading::MISSING, |place| old[place]))
                .collect();
            ensemble.learn(&record, &[], *class);
            *class
        };
        examples.examples.iter().map(train).collect()
    }
}

/// Its classes are still numbered as the old task's.
#[derive(Default)]
pub(crate) struct NamedState {
    pub examples: Vec<NamedExamples>,
    pub labels_learned: u64,
    pub next_key: Option<Key>,
    pub marks: Vec<(Key, Mark)>,
    pub waiting_labels: MarkRuns,
    /// Each site's reports.
    pub timelines: Vec<Vec<u8>>,
    /// In place of all those records, where they have ids.
    pub parts: Vec<Part>,
}

impl NamedState {
    pub fn renumber_examples(&mut self, change: &Redefinition<'_>) {
        for examples in &mut self.examples {
            examples.examples = std::mem::take(&mut examples.examples)
                .into_iter()
                .filter_map(|(record, class)| Some((record, change.renumber(class)?)))
                .collect();
        }
    }
}

impl<L: Learner> Room for SlotRoom<L> {
    fn swap_model(&mut self, other: &mut Self) {
        self.learner.swap_model(&mut other.learner);
        std::mem::swap(&mut self.labels_by_class, &mut other.labels_by_class);
    }

    fn named_state(&self) -> NamedState {
        NamedState {
            examples: self.learner.examples(),
            labels_learned: self.labels_learned,
            parts: Vec::new(),
            next_key: self.next_key,
            marks: self.history.marks().collect(),
            waiting_labels: self.waiting_labels.clone(),
            timelines: self.inbox.timelines.iter().map(to_cbor).collect(),
        }
    }

    fn inherit(&mut self, change: &Redefinition<'_>, mut state: NamedState) -> Vec<String> {
        let Redefinition { new: settings, old, .. } = *change;
        let renumber = |class| change.renumber(class);
        state.renumber_examples(change);
        let trained = self.learner.retrain(&state.examples);
        trained.iter().for_each(|class| self.labels_by_class[class.index()] += 1);
        self.labels_learned = state.labels_learned;
        let mut resets = describe(change, trained.len());
        if !change.same_period() {
            resets.push(
                "earlier records can no longer be labelled, since the period gives them other keys"
                    .to_owned(),
            );
            return resets;
        }
        if old.ids.is_some() {
            return resets;
        }
        for (key, mark) in state.marks {
            self.history
                .push(key, KeptRecord { mark: mark.renumbered(renumber), ..KeptRecord::default() });
        }
        self.waiting_labels = state.waiting_labels.renumbered(renumber);
        (self.next_key, self.has_backfill) = (state.next_key, true);
        let same_reports = settings.method.family() == old.method.family()
            && (settings.method != FusionMethod::Votes || settings.classes == old.classes);
        for (place, site) in settings.sites.iter().enumerate().filter(|_| same_reports) {
            if let Some(before) = old.sites.iter().position(|old| old.is_like(site)) {
                let _ =
                    restore_from_cbor(&mut self.inbox.timelines[place], &state.timelines[before]);
            }
        }
        resets
    }
}

pub(crate) fn describe(change: &Redefinition<'_>, retrained: usize) -> Vec<String> {
    let Redefinition { new, old, same_horizon, .. } = *change;
    let mut resets = vec![match retrained {
        _ if !same_horizon => {
            "the gateway's model starts afresh, since it looks ahead by another horizon".to_owned()
        }
        0 => format!(
            "the gateway's model starts afresh, since nothing that {} learned applies",
            quoted(old.method.name())
        ),
        count => {
            format!("the gateway's model is trained anew on its last {count} labelled records")
        }
    }];
    if new.ids.is_some() != old.ids.is_some() {
        resets.push(
            "earlier records can no longer be labelled, since keys mean something else".to_owned(),
        );
    }
    let features = |settings| BTreeSet::from_iter(FusionSettings::features(settings));
    let [classes, old_classes] = [new, old].map(|settings| {
        BTreeSet::from_iter(settings.classes.iter().map(|(_, name)| name.to_owned()))
    });
    for (what, names) in [
        ("features that start untrained", &features(new) - &features(old)),
        ("features that are forgotten", &features(old) - &features(new)),
        ("classes that start untrained", &classes - &old_classes),
        ("classes that are forgotten", &old_classes - &classes),
    ] {
        resets.extend(
            (!names.is_empty())
                .then(|| format!("{what}: {}", listed(names.iter().map(String::as_str)))),
        );
    }
    resets
}
