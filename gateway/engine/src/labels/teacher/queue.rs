//! A teacher's labels that have yet to be applied, as intervals of time.

use std::collections::BTreeMap;
use std::ops::Range;

use fogline_core::learn::Class;

/// Past this many, the earliest is given out before its time.
const MAX_WAITING_LABELS: usize = 65_536;

#[derive(Clone, Debug, PartialEq)]
pub struct TeacherLabel {
    /// Its place among the task's subjects.
    pub subject: usize,
    pub during_us: Range<u64>,
    pub class: Class,
}

/// Which teacher a task has had, and since when.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TeachingPeriod {
    pub teacher: String,
    pub since_us: u64,
}

#[derive(Default)]
pub struct LabelQueue {
    /// The ends of labels, by when each is due, its subject, its start and its class.
    waiting: BTreeMap<(u64, usize, u64, u8), u64>,
    /// By subject, for a teacher that reports only changes: its last class, and the time that is left of it.
    current: BTreeMap<usize, (Class, Range<u64>)>,
    /// The end of the last period that those were given out for.
    scheduled_to_us: u64,
    /// How late a change may be reported.
    pub lag_us: u64,
    pub has_ended: bool,
}

impl LabelQueue {
    pub fn schedule(
        &mut self,
        due_us: u64,
        TeacherLabel { subject, during_us, class }: TeacherLabel,
    ) {
        let end_us = self.waiting.entry((due_us, subject, during_us.start, class.0)).or_default();
        *end_us = during_us.end.max(*end_us);
    }

    /// A class holds from now on, at most to the end of `during_us`. `None` if nothing is known.
    pub fn handle_state(&mut self, subject: usize, class: Option<Class>, during_us: Range<u64>) {
        let mut from_us = during_us.start;
        match self.current.remove(&subject) {
            // A sensor that repeats itself must not make a label of every message.
            Some((before, span)) if Some(before) == class && from_us <= span.end => {
                from_us = span.start.min(from_us)
            }
            Some((class, span)) => {
                self.schedule(
                    0,
                    TeacherLabel { subject, during_us: span.start..span.end.min(from_us), class },
                );
            }
            None => {}
        }
        self.current.extend(class.map(|class| (subject, (class, from_us..during_us.end))));
    }

    /// What the teacher has said last may no longer hold, for one subject or for all.
    pub fn forget_current(&mut self, subject: Option<usize>) {
        self.current.retain(|other, _| subject.is_some_and(|subject| subject != *other));
    }

    /// Makes labels of the current classes, once a period.
    pub fn advance(&mut self, unix_us: u64, period_us: u64) {
        let known_us = unix_us.saturating_sub(self.lag_us);
        let to_us = known_us - known_us % period_us + 1;
        if std::mem::replace(&mut self.scheduled_to_us, to_us) == to_us {
            return;
        }
        for (subject, (class, span)) in std::mem::take(&mut self.current) {
            let split_us = to_us.max(span.start).min(span.end);
            self.schedule(0, TeacherLabel { subject, during_us: span.start..split_us, class });
            if split_us < span.end {
                self.current.insert(subject, (class, split_us..span.end));
            }
        }
    }

    pub fn poll_label(&mut self, unix_us: u64) -> Option<TeacherLabel> {
        let is_crowded = self.waiting.len() > MAX_WAITING_LABELS;
        let first = self.waiting.first_entry().filter(|it| is_crowded || it.key().0 <= unix_us)?;
        let ((_, subject, from_us, class), to_us) = first.remove_entry();
        Some(TeacherLabel { subject, during_us: from_us..to_us, class: Class(class) })
    }

    /// The Unix time at which there is more to give out.
    pub fn poll_timeout(&self, period_us: u64) -> Option<u64> {
        let next_period = (!self.current.is_empty())
            .then(|| self.scheduled_to_us.saturating_sub(1) + period_us + self.lag_us);
        self.waiting.keys().next().map(|(due_us, ..)| *due_us).into_iter().chain(next_period).min()
    }
}
