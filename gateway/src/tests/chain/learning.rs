//! Operating points and rates follow the stream.

use super::*;

/// The last stage can take 40% of the items.
const TWO_STAGES: &str = "
    deadline = '20s'
    sources = { a = { rate = 5 }, b = { rate = 5 } }
    stages = [
        { name = 'cheap', feature = 'x' },
        { name = 'dear', feature = 'y', threshold = 2, workers = ['w'], service_time = '250ms' },
    ]";

#[test]
fn each_source_gets_its_own_thresholds_within_the_capacity_and_beats_a_shared_setting() {
    let run = |keys| play(&format!("{keys}\n{TWO_STAGES}"), 1_500, two_sources(3_000, 5.0, true));
    let (own, shared) = (run(""), run("configuration = 'shared'"));
    assert!(figure(&own, "/utility") > 0.15, "{own}");
    assert!(figure(&own, "/utility") > 1.5 * figure(&shared, "/utility"), "{shared}");
    assert!(figure(&own, "/on_time") > 0.99 && figure(&own, "/stage_share/dear") < 0.4);
    let gap =
        figure(&own, "/sources/b/thresholds/dear") - figure(&own, "/sources/a/thresholds/dear");
    assert!((4.0..6.0).contains(&gap), "{gap}");
    assert_eq!(shared["sources"]["a"]["thresholds"], shared["sources"]["b"]["thresholds"]);
}

#[test]
fn thresholds_follow_a_source_whose_scores_move() {
    let rows = two_sources(2_000, 0.0, true).chain(two_sources(6_000, 5.0, true));
    let report = play(TWO_STAGES, 7_000, rows);
    assert!(figure(&report, "/sources/b/utility") > 0.15, "{report}");
}

#[test]
fn with_no_labels_the_last_stage_teaches_the_first() {
    let options = ReplayOptions { skip: 1_500, ..ReplayOptions::default() };
    let (report, scored_rows) = finish(start(TWO_STAGES, options), two_sources(3_000, 0.0, false));
    assert_eq!(report["sources"]["a"]["taught_by"], "last-stage");
    assert_eq!(report["sources"]["a"]["thresholds"]["dear"], 2.0);
    assert!(figure(&report, "/on_time") > 0.99 && figure(&report, "/stage_share/dear") < 0.4);
    let rows = two_sources(3_000, 0.0, false).zip(&scored_rows).skip(1_500);
    let hits = rows.filter(|(row, _)| row.readings[1].get() >= Some(2.0));
    let kept: Vec<bool> =
        hits.map(|(_, scored)| outcome_of(scored) == ItemOutcome::Passed).collect();
    assert!(kept.iter().filter(|is_kept| **is_kept).count() * 10 > kept.len() * 7, "{report}");
}

#[test]
fn stages_with_their_own_labels_are_set_by_the_product_model() {
    for (concepts, is_nested) in [("independent", false), ("nested", true)] {
        let task = format!(
            "concepts = '{concepts}'
            deadline = '5s'
            sources.a.rate = 10
            stages = [
                {{ name = 'slide', feature = 'x', label = 'is_slide' }},
                {{ name = 'code', feature = 'y', label = 'is_code' }},
            ]"
        );
        let mut rng = SeededRng::new(5);
        let rows = (0..2_000).map(|_| {
            let is_slide = rng.0.f64() < 0.5;
            let is_code = rng.0.f64() < 0.4 && (is_slide || !is_nested);
            let scores =
                [is_slide, is_code].map(|truth| 10.0 + 4.0 * f64::from(truth) + rng.normal());
            row(0, &scores, &[None, Some(is_slide), Some(is_code)])
        });
        let report = play(&task, 1_000, rows);
        assert_eq!(report["sources"]["a"]["taught_by"], "stage-labels");
        // A chain that made no mistake would have 0.5 × 0.4.
        assert!(figure(&report, "/utility") > 0.16, "{report}");
    }
}

#[test]
fn a_source_with_too_few_positives_borrows_unless_it_has_its_own_thresholds() {
    let task = "
        deadline = '5s'
        sources = { a = {}, b = {}, c = { stages.only.threshold = 7 } }
        stages = [{ name = 'only', feature = 'x' }]";
    let rows = (0..600).map(|place| {
        let is_wanted = place % 6 == 0;
        row(place % 3, &[if is_wanted { 20.0 } else { 1.0 }], &[Some(is_wanted), None])
    });
    let sources = &play(task, 0, rows)["sources"];
    let threshold = |source: &str| sources[source]["thresholds"]["only"].as_f64();
    assert_eq!(["a", "b", "c"].map(threshold), [Some(20.0), Some(20.0), Some(7.0)]);
}

#[test]
fn detections_raise_a_source_and_the_others_slow_down_by_importance_until_it_is_calm() {
    for scheduler in ["continuous", "turns"] {
        let task = format!(
            "scheduler = '{scheduler}'
            adaptive.half_life = '2m'
            discharge_rate = 6.2
            latency = '10ms'
            deadline = '30s'
            sources = {{ hot = {{ rate = 2 }}, minor = {{ rate = 2 }}, vital = {{ rate = 2, importance = 10 }} }}
            stages = [{{ name = 'only', feature = 'x', learn = false }}]"
        );
        let rows = |count, hot_score| {
            (0..count).map(move |at| {
                row(at % 3, &[if at % 3 == 0 { hot_score } else { 0.0 }], &[None; 2])
            })
        };
        let rates = |report: &Value| {
            ["hot", "minor", "vital"].map(|it| figure(report, &format!("/sources/{it}/rate")))
        };
        let excited = play(&task, 0, rows(300, 1.0));
        let [hot, minor, vital] = rates(&excited);
        assert!(
            hot > 2.3 && minor < 1.8 && minor < vital && hot + minor + vital <= 6.21,
            "{excited}"
        );
        assert!(figure(&excited, "/sources/hot/theta") < 0.25);
        let calm = play(&task, 0, rows(300, 1.0).chain(rows(4_500, 0.0)));
        assert_eq!(rates(&calm), [2.0; 3], "{scheduler}");
    }
}
