//! How a source's serial numbers tell repeats and losses.

use fogline_core::Key;
use fogline_engine::kinds::chain::{
    ChainSettings, HistoryEntry, HistoryLimits, ItemCounts, ItemHistory,
};
use fogline_engine::testing::parse;

const RUN: u16 = 300;

fn rules() -> HistoryLimits {
    let task = "name = 'test'\n[tasks.watch]\nkind = 'chain'\ndeadline = '1s'\nsources.a = {}
        label_window = 1\nstages = [{ name = 'only', feature = 'x' }]";
    let deployment = parse(task);
    let settings: &ChainSettings = deployment.tasks[0].settings_as::<ChainSettings>().unwrap();
    HistoryLimits::of(settings)
}

/// Whether each of some keys and serial numbers was taken.
fn offer<const N: usize>(book: &mut ItemHistory, items: [(u64, u32); N]) -> [bool; N] {
    items.map(|(key, serial)| {
        let is_new = !book.has_had(Key(key), RUN, serial);
        if is_new {
            book.enter(Key(key), HistoryEntry::Came { run: RUN, serial }, rules(), &|_, _| None)
                .unwrap();
            book.enter(Key(key), HistoryEntry::Left(Default::default()), rules(), &|_, _| None)
                .unwrap();
            book.counts.lost -= 1;
        }
        is_new
    })
}

#[test]
fn a_new_run_with_the_number_of_the_last_is_not_taken_for_a_repeat() {
    let mut book = ItemHistory::default();
    let taken = offer(&mut book, [(10, 0), (11, 1), (12, 2), (10, 0), (20, 0), (21, 1)]);
    assert_eq!((taken, book.counts.lost), ([true, true, true, false, true, true], 0));
}

#[test]
fn a_resumed_run_loses_only_its_later_gaps_even_across_a_wrap() {
    let (mut book, serial) = (ItemHistory::default(), u32::MAX - 1);
    book.enter(Key(10), HistoryEntry::Resumed { run: RUN, serial }, rules(), &|_, _| None).unwrap();
    let taken = offer(&mut book, [(10, serial), (13, 1), (10, serial)]);
    assert_eq!((taken, book.counts.lost), ([true, true, false], 2));
}

#[test]
fn a_stored_count_that_could_overflow_is_refused() {
    let mut book = ItemHistory::default();
    book.counts = ItemCounts { lost: u64::MAX, ..ItemCounts::default() };
    assert!(book.check(rules()).is_err());
}
