//! What is known to be true of one item: of the whole chain, and of each stage.

use fogline_core::stored;

use crate::labels::Mark;

/// A mark for each [subject](super::Question::subject), up to the last that has had one.
#[derive(Clone, Debug, Default)]
pub(super) struct Truths(Vec<Mark>);

stored!(Truths { 0 });

impl Truths {
    pub fn of(&self, subject: u8) -> Option<bool> {
        self.0.get(usize::from(subject))?.class().map(|class| class.0 != 0)
    }

    pub fn mark(&mut self, subject: u8) -> &mut Mark {
        let place = usize::from(subject);
        self.0.resize(self.0.len().max(place + 1), Mark::default());
        &mut self.0[place]
    }

    pub fn has_any_of_stages(&self) -> bool {
        self.0.iter().skip(1).any(|mark| mark.class().is_some())
    }

    /// Notes that they are all learned from, and returns how many of them are news.
    pub fn take_lessons(&mut self) -> u64 {
        self.0.iter_mut().filter_map(|mark| mark.take_lesson(Mark::MOST_LESSONS)).count() as u64
    }

    pub fn forget_stages(&mut self) {
        self.0.truncate(1);
    }
}
