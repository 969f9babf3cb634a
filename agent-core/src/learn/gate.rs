//! PODSM's gate: a site that is unsure keeps its fragment when its peer is probably sure.
//!
//! The trouble site sees who sent what, so it keeps the [`GateStatistics`] and now and then feeds
//! them back as a [`Gate`], which the source applies.

use minicbor::{Decode, Encode};

use super::gaussian::{Gaussian, log_density};
use super::reading::Reading;
use crate::storage::Storage;
use crate::time::Key;
use crate::wire::Floats;

/// One record in this many passes every `bayes` gate.
const EXPLORE_ONE_IN: u32 = 20;

/// The logarithm of the smallest positive `f64`, below which a density counts as zero.
const LOG_ZERO_DENSITY: f32 = -745.0;

/// Which prior the gate uses, and what it learns from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum GateForm {
    /// As the authors ran it. The prior is the share of all records on which the peer sent
    /// nothing, and since a withheld fragment looks like confidence, gating feeds on itself.
    #[n(0)]
    Published,
    /// The prior is that of Bayes' rule, and only records that no gate touched are learned from.
    #[default]
    #[n(1)]
    Bayes,
}

crate::snapshot::stored_as_cbor!(GateForm);

/// Whether both sources bypass their `bayes` gates for a record. They agree without talking.
pub fn explores(key: Key) -> bool {
    // SplitMix64's finaliser, so that the chosen slots follow no daily rhythm.
    let mixed = (key.0 ^ (key.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((mixed >> 32) as u32) < u32::MAX / EXPLORE_ONE_IN
}

/// What a source needs to know in order to withhold.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Gate<'a> {
    /// Whether it explores.
    #[n(0)]
    pub form: GateForm,
    /// The weight of "only this source sent", where "both sent" has the rest of 1.
    #[n(1)]
    pub prior: f32,
    /// For each feature, its mean and variance when only this source sent, then when both did.
    #[b(2)]
    pub moments: Floats<'a>,
}

impl Gate<'_> {
    /// The length of `moments` for each feature.
    pub const MOMENTS_PER_FEATURE: usize = 4;

    /// Whether an unsure source keeps this record's fragment to itself.
    pub fn withholds(&self, key: Key, fragment: &[Reading]) -> bool {
        let bypassed = self.form == GateForm::Bayes && explores(key);
        !bypassed && self.peer_confident(fragment).is_some_and(|chance| chance >= 0.5)
    }

    /// Chance that the peer is confident, given that this site is not.
    ///
    /// `None` for a group of fewer than two samples, or with no variance or density here. The
    /// caller then sends, so that the statistics can grow.
    pub fn peer_confident(&self, fragment: &[Reading]) -> Option<f32> {
        let mut moments = self.moments.iter();
        let mut log_densities = [0.0; 2];
        for reading in fragment {
            for log_group_density in &mut log_densities {
                let (mean, variance) = (moments.next()?, moments.next().filter(|v| *v > 0.0)?);
                *log_group_density +=
                    reading.level().map_or(0.0, |x| log_density(x, mean, variance));
            }
        }
        let [alone, both] = log_densities;
        let odds_against = (1.0 - self.prior) / self.prior * libm::expf(both - alone);
        let defined = alone > LOG_ZERO_DENSITY && both > LOG_ZERO_DENSITY && odds_against >= 0.0;
        defined.then_some(1.0 / (1.0 + odds_against))
    }
}

/// What reached a trouble site for one record, from one source's point of view.
#[derive(Clone, Copy, Debug)]
pub struct Sent<'a> {
    /// This source's fragment.
    pub own: Option<&'a [Reading]>,
    /// Whether the other source sent its own.
    pub by_peer: bool,
}

/// What a trouble site has seen of one source.
pub struct GateStatistics<S: Storage> {
    records: u64,
    peer_silent: u64,
    /// The sizes of the groups "only this source sent" and "both sent".
    group_sizes: [u64; 2],
    /// For each feature, its distribution in the two groups.
    groups: S::Slice<[Gaussian; 2]>,
}

impl<S: Storage> GateStatistics<S> {
    /// Statistics of a source with this many features.
    pub fn new(storage: &mut S, features: usize) -> Self {
        Self { records: 0, peer_silent: 0, group_sizes: [0; 2], groups: storage.take(features) }
    }

    /// Counts one record.
    pub fn observe(&mut self, sent: Sent<'_>) {
        self.records += 1;
        self.peer_silent += u64::from(!sent.by_peer);
        let Some(fragment) = sent.own else { return };
        let group = usize::from(sent.by_peer);
        self.group_sizes[group] += 1;
        for (reading, groups) in fragment.iter().zip(self.groups.iter_mut()) {
            if let Some(value) = reading.level() {
                groups[group].add_robustly(value, 1.0);
            }
        }
    }

    /// The [`Gate::prior`] of either form.
    pub fn prior(&self, form: GateForm) -> f32 {
        let [alone, both] = self.group_sizes;
        let (part, whole) = match form {
            GateForm::Published => (self.peer_silent, self.records),
            GateForm::Bayes => (alone, alone + both),
        };
        part as f32 / whole.max(1) as f32
    }

    /// The [`Gate::moments`].
    pub fn moments(&self) -> impl Iterator<Item = f32> {
        self.groups.as_flattened().iter().flat_map(|group| [group.mean(), group.variance()])
    }
}

crate::stored!(GateStatistics<S: Storage> { records, peer_silent, group_sizes, groups });

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Heap;

    /// Of 1,000 records, 100 from this source alone (mean 0, variance 1), 400 from both (mean 2,
    /// variance 1) and 100 from the peer alone.
    fn worked_example() -> GateStatistics<Heap> {
        let mut statistics = GateStatistics::new(&mut Heap, 1);
        for (count, mean, by_peer) in [(100_u16, 0.0, false), (400, 2.0, true)] {
            let spread = (f32::from(count - 1) / f32::from(count)).sqrt();
            for side in [spread, -spread].into_iter().cycle().take(count.into()) {
                statistics.observe(Sent { own: Some(&[Reading::new(mean + side)]), by_peer });
            }
        }
        (0..500).for_each(|record| statistics.observe(Sent { own: None, by_peer: record < 100 }));
        statistics
    }

    fn with_gate<T>(
        statistics: &GateStatistics<Heap>,
        form: GateForm,
        ask: impl Fn(Gate) -> T,
    ) -> T {
        let moments: Vec<f32> = statistics.moments().collect();
        ask(Gate { form, prior: statistics.prior(form), moments: Floats::of(&moments) })
    }

    #[test]
    fn in_the_worked_example_the_published_gate_withholds_and_bayes_sends() {
        let fragment = [Reading::new(0.8)];
        let key = (1..).map(Key).find(|key| !explores(*key)).unwrap();
        let ask = |gate: Gate| {
            (
                format!("{:.4}", gate.peer_confident(&fragment).unwrap()),
                gate.withholds(key, &fragment),
            )
        };
        assert_eq!(with_gate(&worked_example(), GateForm::Published, ask), ("0.5987".into(), true));
        assert_eq!(with_gate(&worked_example(), GateForm::Bayes, ask), ("0.2716".into(), false));
    }

    #[test]
    fn only_the_bayes_gate_lets_one_record_in_twenty_through() {
        let passed = |gate: Gate| {
            let keys = (29_000_000..29_020_000).map(Key);
            keys.filter(|key| !gate.withholds(*key, &[Reading::new(-1.0)])).count()
        };
        assert_eq!(with_gate(&worked_example(), GateForm::Published, passed), 0);
        assert!((900..1100).contains(&with_gate(&worked_example(), GateForm::Bayes, passed)));
    }

    #[test]
    fn the_chance_is_undefined_without_samples_variance_or_density() {
        let chance = |statistics: &GateStatistics<Heap>, value| {
            with_gate(statistics, GateForm::Bayes, |gate| {
                gate.peer_confident(&[Reading::new(value)])
            })
        };
        let mut constant = GateStatistics::new(&mut Heap, 1);
        assert_eq!(chance(&constant, 1.0), None);
        for by_peer in [true, true, false, false] {
            constant.observe(Sent { own: Some(&[Reading::new(1.0)]), by_peer });
        }
        assert_eq!(chance(&constant, 1.0), None);
        assert_eq!(chance(&worked_example(), -100.0), None);
    }

    #[test]
    fn a_missing_reading_leaves_the_prior() {
        let ask = |gate: Gate| gate.peer_confident(&[Reading::MISSING]);
        assert_eq!(with_gate(&worked_example(), GateForm::Bayes, ask), Some(0.2));
    }
}
