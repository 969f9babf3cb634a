//! What the four lectures show, and in which colours.

use super::canvas::Colour;

/// Ordered: `Chart` and above are slides, and `Prose` and above have text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scene {
    Speaker,
    Chart,
    Prose,
    Code,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Framing {
    /// The slides fill the picture.
    Direct,
    Grainy,
    /// They are on a screen in the corner, beside a lecturer who never stands still.
    Room,
}

pub(super) struct Lecture {
    /// Of its source and its video.
    pub name: &'static str,
    pub paper: Colour,
    pub ink: Colour,
    pub accent: Colour,
    pub framing: Framing,
    /// It is played [`ROUNDS`] times, with other slides each time.
    round: &'static [Scene],
}

const ROUNDS: usize = 3;

pub(super) const LECTURES: [Lecture; 4] = {
    use Scene::{Chart, Code, Prose, Speaker};
    [
        Lecture {
            name: "chalk",
            paper: [38, 66, 52],
            ink: [214, 220, 205],
            accent: [206, 196, 130],
            framing: Framing::Grainy,
            round: &[Speaker, Code, Prose, Speaker, Chart, Prose],
        },
        Lecture {
            name: "dark",
            paper: [22, 24, 34],
            ink: [232, 232, 240],
            accent: [110, 190, 250],
            framing: Framing::Direct,
            round: &[Code, Speaker, Code, Prose],
        },
        Lecture {
            name: "light",
            paper: [250, 250, 246],
            ink: [24, 24, 30],
            accent: [170, 40, 40],
            framing: Framing::Direct,
            round: &[Prose, Code, Chart, Speaker],
        },
        Lecture {
            name: "room",
            paper: [208, 212, 220],
            ink: [50, 54, 70],
            accent: [40, 80, 150],
            framing: Framing::Room,
            round: &[Speaker, Code, Speaker, Prose, Chart],
        },
    ]
};

impl Lecture {
    pub fn scenes(&self) -> impl Iterator<Item = Scene> {
        self.round.iter().copied().cycle().take(ROUNDS * self.round.len())
    }
}

/// The first line of each slide is its title.
pub(super) const PROSE: [&str; 6] = [
    "Why streams are hard\nThe data never stops coming\nMemory is small and time is short\nEach item is seen only once\nOld answers slowly go stale",
    "A cascade of filters\nCheap tests come first\nMost items leave early\nCostly tests see only a few\nThe order matters a great deal",
    "Sharing one pipeline\nEvery source has its own queue\nNobody may starve the others\nUrgent items go first (usually)\nLate answers are worth nothing",
    "Choosing a threshold\nA low one lets false alarms in\nA high one misses real events\nThe best depends on the source\nLabels tell us where it lies",
    "When workers fail\nMachines crash; networks stall\nHand the item to another worker\nCount the first answer only\nNever lose an item in silence",
    "For next week\nRead chapters four and five\nTry the exercises on queues\nBring your questions along\nThe quiz is on Thursday",
];

pub(super) const CODE: [&str; 6] = [
    "Summing a list\nlet mut total = 0;\nfor item in items.iter() {\n    total += item.price;\n}",
    "Binary search\nwhile (low < high) {\n    mid = (low + high) / 2;\n    step(mid, target);\n}",
    "Counting words\ndef count(words):\n    seen = Counter(words)\n    best = seen.most_common(3)\n    return dict(best)",
    "Draining a queue\nwhile (queue.size() > 0) {\n    Job next = queue.poll();\n    next.run();\n}",
    "A running mean\ndouble update(double x) {\n    count = count + 1;\n    mean += (x - mean) / count;\n    return mean; }",
    "Filtering scores\nconst kept = scores.filter(\n    (score) => score > limit\n);\nconsole.log(kept.length);",
];
