//! More items than the stages can take.

use super::*;

fn unlabelled(sources: impl Iterator<Item = usize>) -> impl Iterator<Item = TableRow> {
    sources.map(|source| row(source, &[1.0, 1.0], &[None; 3]))
}

#[test]
fn at_three_times_capacity_what_is_served_is_on_time_and_the_important_source_loses_least() {
    let bottlenecks = [["100ms", "1ms"], ["1ms", "100ms"]];
    for (scheduler, [first, second]) in
        ["continuous", "turns"].into_iter().flat_map(|it| bottlenecks.map(|times| (it, times)))
    {
        let task = format!(
            "scheduler = '{scheduler}'
            deadline = '4s'
            sources = {{ a = {{ rate = 10 }}, b = {{ rate = 10, importance = 4 }}, c = {{ rate = 10 }} }}
            stages = [
                {{ name = 'one', feature = 'x', learn = false, service_time = '{first}' }},
                {{ name = 'two', feature = 'y', learn = false, service_time = '{second}', workers = ['w'] }},
            ]"
        );
        let report = play(&task, 0, unlabelled((0..3_000).map(|place| place % 3)));
        let on_time = |source| figure(&report, &format!("/sources/{source}/on_time"));
        assert!(figure(&report, "/served_on_time") >= 0.99, "{report}");
        assert!(figure(&report, "/on_time") > 0.27, "{report}");
        assert!(on_time("b") > 2.0 * on_time("a").max(on_time("c")), "{report}");
        assert!(on_time("a").min(on_time("c")) > 0.02, "{report}");
        let [passed, late, expired] =
            ["passed", "late", "expired"].map(|it| figure(&report, &format!("/items/{it}")));
        assert_eq!(passed + late + expired, 3_000.0);
    }
}

#[test]
fn a_flood_overflows_its_own_queue_and_costs_a_quiet_source_nothing() {
    // Rows come at 50 a second, and the stage takes 10.
    let task = "
        deadline = '60s'
        queue = 20
        sources = { loud = { rate = 25 }, quiet = { rate = 25 } }
        stages = [{ name = 'only', feature = 'x', service_time = '100ms' }]";
    let rows = (0..2_000).map(|place| row(usize::from(place % 20 == 0), &[1.0], &[None; 2]));
    let report = play(task, 0, rows);
    assert_eq!(figure(&report, "/sources/quiet/on_time"), 1.0);
    let loud = |count| figure(&report, &format!("/sources/loud/items/{count}"));
    assert!(loud("overflowed") > 1_500.0 && loud("overflowed") + loud("passed") == 1_900.0);
}

#[test]
fn a_near_deadline_goes_before_a_far_one() {
    let task = "
        time = 'time'
        sources = { patient = { deadline = '60s' }, urgent = { deadline = '350ms' } }
        stages = [{ name = 'only', feature = 'x', service_time = '100ms' }]";
    // Every two seconds, ten items of one come at once, and then two of the other.
    let rows = (0..240).map(|place| TableRow {
        key: Key(START.0 + place / 12 * 2_000_000 + place % 12),
        ..row(usize::from(place % 12 >= 10), &[1.0], &[None; 2])
    });
    assert_eq!(figure(&play(task, 0, rows), "/on_time"), 1.0);
}

#[test]
fn an_admitted_cycle_of_turns_keeps_every_deadline_and_its_gaps() {
    // Quotas of 4, 8 and 12 in 3.9 s, with worst delays of 4.0, 3.6 and 3.2 s.
    let task = |deadline: &str| {
        format!(
            "scheduler = 'turns'
            deadline = '{deadline}'
            discharge_rate = 10
            latency = '300ms'
            switch_time = '200ms'
            sources = {{ a = {{ rate = 1 }}, b = {{ rate = 2 }}, c = {{ rate = 3 }} }}
            stages = [{{ name = 'only', feature = 'x', service_time = '100ms' }}]"
        )
    };
    let rows = || (0..1_200).map(|place| row([2, 1, 2, 0, 2, 1][place % 6], &[1.0], &[None; 2]));
    assert_eq!(figure(&play(&task("4s"), 0, rows()), "/on_time"), 1.0);
    // The sources are told to slow down, but a recording cannot.
    assert!(figure(&play(&task("3s"), 0, rows()), "/on_time") < 0.95);
}

#[test]
fn a_gap_in_a_recording_makes_no_traffic_and_loses_no_item() {
    let task = "time = 'time'\ndeadline = '1s'\nsources.a = {}
        stages = [{ name = 'only', feature = 'x', workers = ['w'] }]";
    let run = |gap_us: u64| {
        let key = move |place: u64| Key(START.0 + place * 1_000_000 + place / 50 * gap_us);
        play(task, 0, (0..100).map(|it| TableRow { key: key(it), ..row(0, &[1.0], &[None; 2]) }))
    };
    let (close, apart) = (run(0), run(30 * 86_400_000_000));
    assert_eq!(figure(&apart, "/on_time"), 1.0);
    assert!(figure(&apart, "/bytes") < 1.05 * figure(&close, "/bytes"), "{apart}");
}
