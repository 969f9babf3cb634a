//! Matches decisions to rows by their slots, for any kind whose slots the gateway decides.

use std::collections::VecDeque;

use fogline_core::Key;
use fogline_engine::scores::Prediction;
use fogline_engine::task::Decision;

use super::evaluator::{HeldLabel, Recipients};
use super::kinds::KindReplay;
use super::player::{Matcher, Player};
use super::rows::{SlotRows, SubjectRow, TableRow};

/// A [`Matcher`] for rows that are played slot by slot.
pub(super) trait RowMatcher: Matcher {
    /// Takes the rows of the slot that is about to be played, by subject.
    fn expect(&mut self, key: Key, rows: &[Option<SubjectRow>], player: &mut Player);

    /// The row that awaits a decision, if that is known yet.
    fn row_of(&self, _: &Decision) -> Option<u64> {
        None
    }

    /// Scores whatever is left.
    fn score_rest(&mut self, player: &mut Player);
}

/// A slot that has been played, and that some subject has yet to decide.
#[derive(Default)]
struct OpenSlot {
    key: Key,
    /// By subject.
    rows: Vec<Option<SubjectRow>>,
    awaited: usize,
    decided: Vec<UnscoredDecision>,
}

/// A decision that waits for the slot that it predicts to be played.
struct UnscoredDecision {
    row: u64,
    decision: Decision,
    guesses: Prediction,
}

#[derive(Default)]
pub(super) struct SlotMatcher {
    open: VecDeque<OpenSlot>,
    /// The last closed slot, whose vectors are reused.
    spare: OpenSlot,
    unscored: VecDeque<UnscoredDecision>,
    /// Scratch for `close`: the row and the subject of each decision.
    closing: Vec<(u64, usize)>,
    /// Scratch for `close`: by subject, whether there was a row a horizon earlier for a label to train.
    has_record: Vec<bool>,
}

impl SlotMatcher {
    fn place_of(&self, key: Key) -> Option<usize> {
        self.open.binary_search_by_key(&key, |slot| slot.key).ok()
    }

    fn close(&mut self, mut slot: OpenSlot, player: &mut Player) {
        let (key, horizon) = (slot.key, player.plan().shape.horizon_slots);
        let Player { evaluator, world, .. } = player;
        slot.decided.sort_unstable_by_key(|it| (it.row, it.decision.subject));
        self.closing.clear();
        self.closing.extend(slot.decided.iter().map(|it| (it.row, it.decision.subject)));
        self.unscored.extend(slot.decided.drain(..));
        self.has_record.clear();
        self.has_record.resize(slot.rows.len(), false);
        let about = |it: &UnscoredDecision| Key(it.decision.key.0 + horizon);
        while let Some(due) = self.unscored.pop_front_if(|it| about(it) <= key) {
            // A decision that predicts a slot inside a gap has no label.
            let truth = slot.rows[due.decision.subject].filter(|_| about(&due) == key);
            self.has_record[due.decision.subject] = truth.is_some();
            evaluator.score(due.row, due.decision, truth.and_then(|it| it.label), due.guesses);
        }
        for &(row, subject) in &self.closing {
            let Some(class) = slot.rows[subject].and_then(|it| it.label) else { continue };
            let label = evaluator.label_of(subject, row, key, class);
            let recipients =
                if self.has_record[subject] { label.recipients } else { Recipients::Nobody };
            evaluator.hold(HeldLabel { recipients, ..label });
        }
        evaluator.reveal_due(self.closing.last().map_or(0, |(row, _)| *row), world);
        self.spare = slot;
    }
}

impl Matcher for SlotMatcher {
    fn handle_decision(&mut self, decision: Decision, player: &mut Player) {
        let Some((place, row)) = self.place_of(decision.key).zip(self.row_of(&decision)) else {
            return;
        };
        let (slot, guesses) = (&mut self.open[place], player.evaluator.guesses(decision.subject));
        slot.awaited -= 1;
        slot.decided.push(UnscoredDecision { row, decision, guesses });
        // Close a slot only once every subject has decided, or its labels would leak through a shared model.
        while let Some(slot) = self.open.pop_front_if(|slot| slot.awaited == 0) {
            self.close(slot, player);
        }
    }

    fn is_waiting(&self) -> bool {
        !self.open.is_empty()
    }
}

impl RowMatcher for SlotMatcher {
    fn expect(&mut self, key: Key, rows: &[Option<SubjectRow>], _: &mut Player) {
        let mut slot = std::mem::take(&mut self.spare);
        (slot.key, slot.awaited) = (key, rows.iter().flatten().count());
        rows.clone_into(&mut slot.rows);
        self.open.push_back(slot);
    }

    fn row_of(&self, decision: &Decision) -> Option<u64> {
        Some(self.open[self.place_of(decision.key)?].rows[decision.subject]?.row)
    }

    /// These are about a time after the recording's end, and so have no label.
    fn score_rest(&mut self, player: &mut Player) {
        for UnscoredDecision { row, decision, guesses } in self.unscored.drain(..) {
            player.evaluator.score(row, decision, None, guesses);
        }
    }
}

impl KindReplay for SlotMatcher {
    fn play_row(&mut self, row: TableRow, player: &mut Player) {
        let SlotRows { key, readings, subject_rows, .. } =
            SlotRows::of_wide(row, player.rows, Vec::new());
        player.seek(key, self);
        self.expect(key, &subject_rows, player);
        player.play(key, readings, self);
    }

    fn finish(&mut self, player: &mut Player) {
        player.finish(self);
        self.score_rest(player);
    }
}
