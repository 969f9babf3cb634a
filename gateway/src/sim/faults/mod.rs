//! The real machines and the real database under seeded faults.
//!
//! A trial checks the promises throughout, then lifts the faults and demands recovery. The same
//! seed repeats it exactly. `FOGLINE_SEEDS=0..10000` runs more, and `FOGLINE_SEEDS=17` one.
//!
//! A seed selects a `scenario`. In its `trial`, the `injector` causes faults in the world and on the
//! `disk`, and the `labeller` makes mistakes. The `auditor`, or `sites` for a peers task, checks the
//! results, and `taught` what has been learned. `chain` has its own trial.

mod auditor;
mod chain;
mod disk;
mod injector;
mod labeller;
mod scenario;
mod sites;
mod taught;
mod trial;

use std::ops::Range;
use std::panic::{RefUnwindSafe, catch_unwind};

use self::scenario::Scenario;

const QUICK_SEEDS: Range<u64> = 0..200;
const MOST_FAILURES_SHOWN: usize = 20;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("FOGLINE_SEEDS") else { return QUICK_SEEDS };
    let number = |text: &str| text.parse::<u64>().expect("FOGLINE_SEEDS must be N or FROM..TO");
    text.split_once("..")
        .map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to))
}

#[test]
fn the_promises_hold_under_every_fault() {
    try_seeds(Scenario::draw);
}

#[test]
fn peers_keep_the_promises_too() {
    try_seeds(Scenario::draw_peers);
}

#[test]
fn chains_account_for_every_item() {
    try_each_seed(|seed| chain::ChainTrial::new(seed).run(), |_| String::new());
}

#[test]
fn fleets_keep_the_promises_while_rooms_come_and_go() {
    try_seeds(Scenario::draw_fleet);
}

fn try_seeds(draw: fn(u64) -> Scenario) {
    try_each_seed(
        |seed| trial::FaultTrial::new(draw(seed), seed).run(),
        |seed| format!(": {:?}", draw(seed)),
    );
}

fn try_each_seed(run: impl Fn(u64) + RefUnwindSafe, describe: impl Fn(u64) -> String) {
    let fails = |seed: &u64| {
        let failed = catch_unwind(|| run(*seed)).is_err();
        if failed {
            eprintln!("seed {seed} fails{}", describe(*seed));
        }
        failed
    };
    let failed: Vec<u64> = seeds().filter(fails).take(MOST_FAILURES_SHOWN).collect();
    assert!(
        failed.is_empty(),
        "the seeds {failed:?} fail. Repeat one with FOGLINE_SEEDS={}",
        failed[0]
    );
}
