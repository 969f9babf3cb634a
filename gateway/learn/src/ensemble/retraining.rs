//! Trains an ensemble on past labels as it would have been trained live.
//!
//! The mixer needs each expert's opinion from before the label came. So the newest examples are
//! predicted at their own times, and learned at those of their labels. Older ones are out of the
//! recent forests' reach, and only the other experts learn them.

use std::collections::BTreeMap;

use fogline_core::Reading;
use fogline_core::learn::Class;

use super::Ensemble;
use crate::record::Position;

/// Until this share of the forests' window has been learned in full, they may have no tree.
const LEAD_IN_DIVISOR: usize = 16;
const EXAMPLES_A_REPORT: usize = 512;

pub struct TimedExample {
    pub position: Position,
    pub at_us: u64,
    pub labelled_at_us: u64,
    pub class: Class,
    pub record: Box<[Reading]>,
}

pub struct Retraining {
    ensemble: Ensemble,
    /// Those that were labelled last, by when and then by their number.
    newest: BTreeMap<(u64, u64), TimedExample>,
    added: u64,
}

impl Retraining {
    /// Takes an ensemble that has learned nothing.
    pub fn new(ensemble: Ensemble) -> Self {
        Self { ensemble, newest: BTreeMap::new(), added: 0 }
    }

    fn lead_in(&self) -> usize {
        self.ensemble.horizon() / LEAD_IN_DIVISOR
    }

    /// Examples may come in any order.
    pub fn add(&mut self, example: TimedExample) {
        self.ensemble.trained_or_new().long_term.is_retraining = true;
        self.added += 1;
        self.newest.insert((example.labelled_at_us, self.added), example);
        if self.newest.len() > self.ensemble.horizon() + self.lead_in()
            && let Some((_, old)) = self.newest.pop_first()
        {
            let readings = &old.record[..self.ensemble.shape.readings];
            let trained = self.ensemble.trained_or_new();
            trained.recent.learn_without_forests(readings, old.class);
            trained.long_term.learn(old.position, &old.record, old.class);
        }
    }

    /// `report` is told the share that is done, and may end the work.
    pub fn finish<E>(self, mut report: impl FnMut(f32) -> Result<(), E>) -> Result<Ensemble, E> {
        let lead_in = if self.added > self.newest.len() as u64 { self.lead_in() } else { 0 };
        let (mut ensemble, examples) = (self.ensemble, Vec::from_iter(self.newest.into_values()));
        let mut by_time = Vec::from_iter(0..examples.len());
        by_time.sort_by_key(|place| examples[*place].at_us);
        let (mut by_time, mut opinions) =
            (by_time.into_iter().peekable(), vec![Vec::new(); examples.len()]);
        for (learned, example) in examples.iter().enumerate() {
            while let Some(place) =
                by_time.next_if(|it| examples[*it].at_us <= example.labelled_at_us)
            {
                let TimedExample { position, record, .. } = &examples[place];
                let inference = (learned >= lead_in).then(|| ensemble.predict(*position, record));
                opinions[place].extend(inference.flatten().iter().flat_map(|it| &it.opinions));
            }
            let opinions = std::mem::take(&mut opinions[learned]);
            ensemble.learn(example.position, &example.record, &opinions, example.class);
            if learned % EXAMPLES_A_REPORT == 0 {
                report(learned as f32 / examples.len() as f32)?;
            }
        }
        ensemble.trained.iter_mut().for_each(|trained| trained.long_term.finish_retraining());
        Ok(ensemble)
    }
}
