use fogline_core::time::SECOND_US;
use fogline_engine::monitor::Rollups;
use fogline_engine::testing::deployment;

use super::*;

const HOUR_US: u64 = 3_600 * SECOND_US;
const MONTH_US: u64 = 31 * 24 * HOUR_US;

#[test]
fn forty_days_leave_a_month_of_history_which_outlasts_a_restart() {
    let (deployment, folder) = (deployment("period = '2h'\nmethod = 'raw'"), folder());
    let mut rig = Rig::start(&deployment, folder.path(), 240_000).unwrap().watched();
    rig.play(
        (240_000..).zip(rows(0..480)).map(|(key, it)| Record { key: fogline_core::Key(key), ..it }),
    );
    let (before, recent) = (json(rig.view(0).history(MONTH_US)), rig.view(0).status().accuracy);
    assert!(
        (370.0..=373.0).contains(&sum(&before["scored"]))
            && before["scored"].as_array().unwrap().len() <= 241
    );
    rig.checkpoint();
    drop(rig);
    let database = rusqlite::Connection::open(folder.path().join("gateway.db")).unwrap();
    let stored: i64 =
        database.query_row("SELECT count(*) FROM rollups", [], |row| row.get(0)).unwrap();
    assert!((744..=745 + 145).contains(&stored), "{stored}");
    let mut rig = Rig::start(&deployment, folder.path(), 240_480).unwrap().watched();
    // Only the newest decisions have a confidence, and that is in memory.
    let without_confidence = |mut history: serde_json::Value| {
        let timeline = history["timeline"].as_array_mut().unwrap();
        timeline.iter_mut().for_each(|stretch| _ = stretch["confidence"].take());
        history
    };
    assert_eq!(without_confidence(json(rig.view(0).history(MONTH_US))), without_confidence(before));
    assert_eq!(rig.view(0).status().accuracy, recent);
}

#[test]
fn a_power_cut_costs_the_charts_at_most_ten_minutes() {
    let (deployment, folder) = (deployment(""), folder());
    start(&deployment, &folder, 0).play(rows(0..57));
    let history = json(start(&deployment, &folder, 57).view(0).history(HOUR_US * 2));
    assert!((47.0..=57.0).contains(&sum(&history["scored"])), "{history}");
}

#[test]
fn a_spell_with_a_wrong_date_wipes_nothing_and_no_tier_grows() {
    let start_us = 500_000 * HOUR_US;
    let mut rollups = Rollups::new(SECOND_US, 0, start_us);
    let hours = (0..800).chain([-500_000, 600_000]).chain(800..810);
    for now_us in hours.map(|hour: i64| start_us.saturating_add_signed(hour * HOUR_US as i64)) {
        rollups.at(now_us, now_us, |bucket| bucket.counts.bytes += 1);
    }
    let buckets = &rollups.tier_for(start_us + 810 * HOUR_US, MONTH_US).buckets;
    assert!(buckets.len() <= 745 && buckets.range(500_000..500_810).count() >= 744);
}
