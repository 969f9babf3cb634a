use fastrand::Rng;

use super::combinations;
use crate::kinds::chain::planner::points::frontier::ErrorModel;
use crate::kinds::chain::planner::points::{
    Point, ScoredItem, Search, cuts, direct, product, survey,
};

const OPEN: f32 = f32::NEG_INFINITY;
const SHUT: f32 = f32::INFINITY;

fn example(scores: &[f32], truths: &[bool]) -> ScoredItem {
    ScoredItem {
        scores: scores.to_vec(),
        sent: scores.len() as u8,
        audit: 0.05,
        label: Some(!truths.contains(&false)),
        truths: truths.iter().copied().map(Some).collect(),
    }
}

/// Items that ran every stage, some only as audits. Scores are coarse, so that many are tied.
fn stream(rng: &mut Rng, items: usize, stages: usize, is_nested: bool) -> Vec<ScoredItem> {
    let item = |_| {
        let mut truths: Vec<bool> = (0..stages).map(|_| rng.f32() < 0.8).collect();
        for stage in (1..stages).filter(|_| is_nested) {
            truths[stage] &= truths[stage - 1];
        }
        let score = |truth: &bool| f32::from(rng.u8(..30) + 12 * u8::from(*truth));
        let scores: Vec<f32> = truths.iter().map(score).collect();
        ScoredItem { sent: rng.u8(1..=stages as u8), audit: 0.25, ..example(&scores, &truths) }
    };
    (0..items).map(item).collect()
}

/// G, F and each stage's reach.
type Outcome = (f64, f64, Vec<f64>);

/// The weight at `stage` of the examples that meet a condition.
fn weigh(examples: &[ScoredItem], stage: usize, is_counted: impl Fn(&ScoredItem) -> bool) -> f64 {
    let weight = |example: &ScoredItem| if usize::from(example.sent) > stage { 1.0 } else { 4.0 };
    examples.iter().filter(|example| is_counted(example)).map(weight).sum()
}

fn counted(
    examples: &[ScoredItem],
    thresholds: &[f32],
    label: impl Fn(&ScoredItem) -> bool,
) -> Outcome {
    let stages = thresholds.len();
    let passes = |e: &ScoredItem, stages| (0..stages).all(|s: usize| e.scores[s] >= thresholds[s]);
    let total = weigh(examples, stages - 1, |_| true);
    let share = |passed| weigh(examples, stages - 1, |e| passes(e, passed)) / total;
    let true_passes = weigh(examples, stages - 1, |e| passes(e, stages) && label(e)) / total;
    (true_passes, share(stages), (0..stages).map(share).collect())
}

fn multiplied(examples: &[ScoredItem], thresholds: &[f32], is_nested: bool) -> Outcome {
    let (mut g, mut f, mut reach) = (1.0, 1.0, Vec::new());
    for (s, threshold) in thresholds.iter().enumerate() {
        let class = |truth| weigh(examples, s, |e| e.truths[s] == Some(truth));
        let passed =
            |truth| weigh(examples, s, |e| e.truths[s] == Some(truth) && e.scores[s] >= *threshold);
        let given = weigh(examples, s, |e| !is_nested || s == 0 || e.truths[s - 1] == Some(true));
        let (p, pd, pf) =
            (class(true) / given, passed(true) / class(true), passed(false) / class(false));
        reach.push(f);
        f = if is_nested { g * p * pd + (f - g * p) * pf } else { f * (p * pd + (1.0 - p) * pf) };
        g *= p * pd;
    }
    (g, f, reach)
}

fn assert_predicts(point: &Point, (true_passes, passes, reach): &Outcome) {
    let filtered = point.filters.iter().fold((1.0, 1.0), |(true_passes, passes), filter| {
        (true_passes * filter.true_passes, passes * filter.passes)
    });
    let found = [point.true_passes, point.passes, filtered.0, filtered.1];
    let expected = [true_passes, passes, true_passes, passes].into_iter().chain(reach);
    let mut pairs = found.iter().chain(&point.reach).zip(expected);
    assert!(pairs.all(|(a, b)| (a - b).abs() < 1e-9), "{point:?} against {true_passes} {passes}");
}

#[test]
fn the_worked_example_holds_for_both_kinds_of_concept() {
    // Each run is a count of items, their score and their truth.
    let column = |runs: &[(usize, f32, bool)]| -> Vec<(f32, bool)> {
        runs.iter().flat_map(|&(count, score, truth)| vec![(score, truth); count]).collect()
    };
    let first = column(&[(90, 1.0, true), (10, 0.0, true), (10, 1.0, false), (90, 0.0, false)]);
    let independent = [(64, 1.0, true), (16, 0.0, true), (6, 1.0, false), (114, 0.0, false)];
    let nested = [(32, 1.0, true), (8, 0.0, true), (8, 1.0, false), (152, 0.0, false)];
    for (search, second, passes, utility) in
        [(Search::Independent, independent, 0.175, 0.1285), (Search::Nested, nested, 0.16, 0.136)]
    {
        let examples: Vec<_> = (first.iter().zip(column(&second)))
            .map(|(first, second)| example(&[first.0, second.0], &[first.1, second.1]))
            .collect();
        let points = survey(search, examples.iter(), &[Some(1.0); 2], 0.5).unwrap();
        let [point] = &points[..] else { panic!("{points:?}") };
        assert_predicts(point, &(0.144, passes, vec![1.0, 0.5]));
        assert!((point.utility(0.5) - utility).abs() < 1e-9 && (point.prior - 0.2).abs() < 1e-9);
    }
}

#[test]
fn every_setting_on_the_grid_is_matched_or_beaten_by_a_point_that_is_rightly_predicted() {
    let mut rng = Rng::with_seed(1);
    let searches = [Search::Labels, Search::Verdict, Search::Independent, Search::Nested];
    for (round, search) in searches.into_iter().cycle().take(48).enumerate() {
        let (stages, theta) = (1 + round / 4 % 3, 2.0 * rng.f64());
        let examples = stream(&mut rng, 80, stages, search == Search::Nested);
        let mut fixed: Vec<_> = (0..stages).map(|_| (rng.u8(..4) == 0).then_some(15.0)).collect();
        if search == Search::Verdict {
            fixed[stages - 1] = Some(25.0);
        }
        let outcome = |thresholds: &[f32]| match search {
            Search::Labels => counted(&examples, thresholds, |e| e.label.unwrap()),
            Search::Verdict => counted(&examples, thresholds, |e| e.scores[stages - 1] >= 25.0),
            _ => multiplied(&examples, thresholds, search == Search::Nested),
        };
        let grid = combinations(&match search {
            Search::Labels | Search::Verdict => {
                direct::SettingCounts::new(search, examples.iter(), &fixed).unwrap().cuts().to_vec()
            }
            _ => product::Curves::new(search, examples.iter(), &fixed).unwrap().cuts().to_vec(),
        });
        let points = survey(search, examples.iter(), &fixed, theta).unwrap();
        points.iter().for_each(|point| assert_predicts(point, &outcome(&point.thresholds)));
        for thresholds in &grid {
            let (true_passes, passes, reach) = outcome(thresholds);
            assert!(points.iter().any(|point| {
                point.utility(theta) >= true_passes - theta * (passes - true_passes) - 1e-9
                    && point.reach.iter().zip(&reach).all(|(own, other)| *own <= other + 1e-9)
            }));
        }
        if let Some(free) = fixed.iter().position(Option::is_none) {
            assert!(points.iter().any(|p| p.thresholds[free] == SHUT && p.passes == 0.0));
        }
    }
}

#[test]
fn an_audited_item_stands_for_all_those_that_were_stopped() {
    // The first stage stopped 200 items, of which 40 were positive. One in twenty ran on.
    let sent = example(&[1.0, 1.0], &[true, true]);
    let audited = |truth| ScoredItem { sent: 1, ..example(&[0.0, 1.0], &[true, truth]) };
    let stopped = ScoredItem { label: Some(false), ..example(&[0.0], &[true]) };
    let examples =
        [vec![sent; 50], vec![audited(true); 2], vec![audited(false); 8], vec![stopped; 190]];
    for search in [Search::Labels, Search::Independent, Search::Nested] {
        let points = survey(search, examples.iter().flatten(), &[Some(OPEN); 2], 0.5).unwrap();
        assert_predicts(&points[0], &(0.36, 1.0, vec![1.0, 1.0]));
    }
    let points = survey(Search::Labels, examples.iter().flatten(), &[None; 2], 0.5).unwrap();
    assert_eq!((points[0].thresholds[0], points[0].utility(0.5)), (1.0, 0.2));
}

#[test]
fn five_positives_are_needed_and_unusable_examples_do_not_count() {
    let good = example(&[1.0, 1.0], &[true, true]);
    let mut examples = vec![
        example(&[1.0], &[true]),
        example(&[1.0, f32::NAN], &[true, true]),
        example(&[1.0, 0.0], &[true, false]),
        ScoredItem { sent: 1, audit: 0.0, ..good.clone() },
        ScoredItem { label: None, truths: Vec::new(), ..example(&[1.0, 0.0], &[]) },
        ScoredItem::default(),
    ];
    for positives in 1..=5 {
        examples.push(good.clone());
        for search in [Search::Labels, Search::Verdict, Search::Independent, Search::Nested] {
            let points = survey(search, examples.iter(), &[None, Some(0.5)], 0.5);
            assert_eq!(points.is_some(), positives == 5, "{search:?}");
        }
    }
    assert_eq!(survey(Search::Verdict, examples.iter(), &[None; 2], 0.5), None);
    assert_eq!(survey(Search::Labels, examples.iter(), &[], 0.5), None);
}

#[test]
fn cuts_are_open_the_weighted_quantiles_of_the_positives_and_shut_at_the_first_free_stage() {
    let positives = || (1..=5).map(|score| (score as f32, if score == 5 { 12.0 } else { 1.0 }));
    let at = |fixed: &[Option<f32>]| cuts::cuts(Search::Labels, fixed, 1, positives()).unwrap();
    assert_eq!(at(&[Some(0.0), None]), [OPEN, 1.0, 2.0, 3.0, 4.0, 5.0, SHUT]);
    assert_eq!(at(&[None; 4]), [OPEN, 1.0, 3.0, 4.0, 5.0]);
    assert_eq!(at(&[None, Some(7.0)]), [7.0]);
}

#[test]
fn eight_free_stages_can_be_surveyed() {
    let examples = stream(&mut Rng::with_seed(1), 300, 8, false);
    let points = survey(Search::Labels, examples.iter(), &[None; 8], 0.5).unwrap();
    assert_predicts(&points[0], &counted(&examples, &points[0].thresholds, |e| e.label.unwrap()));
    assert!(points[0].utility(0.5) > 0.0);
}

#[test]
fn without_labels_the_first_stage_saves_work_and_keeps_a_margin_below_the_positives() {
    let item = |score: u8| example(&[f32::from(score), f32::from(score >= 60)], &[]);
    let examples: Vec<_> = (0..100).map(item).collect();
    let points = survey(Search::Verdict, examples.iter(), &[None, Some(0.5)], 0.5).unwrap();
    assert_eq!((&points[0].thresholds[..], points[0].true_passes), (&[50.0, 0.5][..], 0.4));
    assert_eq!(points[1].thresholds, [61.0, 0.5]);
}
