//! More items than a chain can take.

use serde_json::Value;

use super::deployment::{ChainDeployment, take};
use crate::site::key_of;

#[test]
fn at_three_times_capacity_what_is_served_is_on_time_and_the_important_source_loses_least() {
    let chains = ChainDeployment::new(
        "[tasks.watch]
        kind = 'chain'
        deadline = '2s'
        sources.alley = { rate = 40, device = 'meters' }
        sources.vault = { rate = 40, device = 'meters', importance = 4 }
        sources.yard = { rate = 40, device = 'meters' }
        stages = [{ name = 'slow', program = 'slow', inputs = ['x'], workers = ['worker'] }]",
    );
    let (decisions, _gateway) = (chains.decisions("watch"), chains.gateway());
    let slow = chains.program("slow", &["time.sleep(1 / 40)", "answer(score=1)"]);
    let _worker = chains.agent("worker", &slow);
    let file = ["alley", "vault", "yard"].map(|source| chains.rows(source, &[1.0])).concat();
    let _meters = chains.agent("meters", &file);
    for outcome in ["passed", "expired"] {
        decisions.json_until(outcome, |decision| decision["outcome"] == outcome);
    }

    let decisions = take(&decisions, 600);
    let count = |outcome: &str, source: Option<&str>| {
        let is_counted = |it: &&Value| source.is_none_or(|source| it["by"] == source);
        decisions.iter().filter(is_counted).filter(|it| it["outcome"] == outcome).count()
    };
    let [on_time, late, expired] = ["passed", "late", "expired"].map(|fate| count(fate, None));
    assert_eq!(on_time + late + expired, 600);
    assert!(expired > 350, "only {expired} expired, so this is no overload");
    assert!(on_time >= 19 * late, "{on_time} on time and {late} late");
    let [alley, vault, yard] = ["alley", "vault", "yard"].map(|by| count("passed", Some(by)));
    assert!(vault > 2 * alley.max(yard) && alley.min(yard) > 0, "{alley}, {vault} and {yard}");
}

#[test]
fn a_source_with_detections_speeds_up_and_another_is_slowed_for_it() {
    let chains = ChainDeployment::new(
        "[tasks.watch]
        kind = 'chain'
        deadline = '10s'
        discharge_rate = 40
        adaptive = { rate_step = 0.5 }
        sources.busy = { rate = 20, importance = 4 }
        sources.quiet = { rate = 20 }
        stages = [{ name = 'high', feature = 'x' }]",
    );
    let (decisions, _gateway) = (chains.decisions("watch"), chains.gateway());
    let _agents = [("busy", 1.0), ("quiet", 0.0)]
        .map(|(source, x)| chains.agent(source, &chains.rows(source, &[x])));
    // By the median gap, which a busy machine's pauses do not move.
    let rate_of = |source: &str, recent: &[Value]| {
        let keys: Vec<u64> = recent.iter().filter(|it| it["by"] == source).map(key_of).collect();
        let mut gaps: Vec<u64> = keys.windows(2).map(|pair| pair[1] - pair[0]).collect();
        gaps.sort_unstable();
        gaps.get(gaps.len() / 2).map_or(0.0, |gap_us| 1e6 / *gap_us as f64)
    };
    // The cheapest cuts of 80 and 20 a second to a total of 40 leave 32 and 8.
    let mut all = Vec::new();
    decisions.json_until("32 and 8 items a second", |decision| {
        all.push(decision.clone());
        let recent = &all[all.len().saturating_sub(60)..];
        (rate_of("busy", recent) - 32.0).abs() < 2.0 && (rate_of("quiet", recent) - 8.0).abs() < 0.5
    });
}
