//! Golden results of seeded replays, for every kind of task and every method.
//!
//! Any change of a decision, a byte count or a printed word fails here. If it is meant, run with
//! `FOGLINE_NEW_GOLDEN=1` and commit `tests/golden`, so that the change shows in review.

mod recordings;
mod transcript;

use transcript::Transcript;

const OFFICE: &str = "
    kind = 'fusion'
    period = '60s'
    time = 'time'
    sites.air = { features = ['co2', 'temperature'], device = 'pi' }
    sites.desk = { features = ['light'], device = 'pi' }
    sites.door = { features = ['sound'] }";
const LATE_AND_LOSSY: &str = "--label-delay 30 --loss 0.1 --skip 100 --seed 7";

fn task(keys: &str, recording: &str) -> Transcript {
    Transcript::new(&format!("name = 'golden'\n[tasks.test]\n{keys}"), recording)
}

fn office(keys: &str) -> Transcript {
    let classes = "classes = ['empty', 'working', 'meeting']\nlabel = 'class'";
    task(&format!("{OFFICE}\n{classes}\n{keys}"), &recordings::office())
}

fn clouds(method: &str) -> Transcript {
    let keys = format!(
        "kind = 'fusion'
        classes = [0, 1, 2]
        period = '1s'
        label = 'class'
        method = '{method}'
        batch = 200
        sites = {{ a.features = ['a'], b.features = ['b'], c.features = ['c'], d.features = ['d'] }}"
    );
    task(&keys, &recordings::clouds())
}

fn road(method: &str) -> Transcript {
    let site = |place| {
        let keys = format!("features = ['v{place}'], label = 'c{place}', position = {place}");
        let direction = if place < 4 { "rising" } else { "falling" };
        format!("sites.s{place} = {{ {keys}, direction = '{direction}' }}\n")
    };
    let sites: String = (0..5).map(site).collect();
    let keys = "kind = 'peers'\nperiod = '60s'\ntime = 'time'\nrange = 1.5";
    task(&format!("{keys}\nmethod = '{method}'\n{sites}"), &recordings::road())
}

/// The workers can take fewer items than the sources send, so the scheduler matters.
fn chain(scheduler: &str) -> Transcript {
    let keys = format!(
        "kind = 'chain'
        scheduler = '{scheduler}'
        deadline = '8s'
        source = 'source'
        label = 'wanted'
        sources = {{ door = {{ rate = 2, importance = 4 }}, yard = {{}}, gate = {{}} }}
        stages = [
            {{ name = 'motion', feature = 'motion', on_source = true }},
            {{ name = 'shape', feature = 'shape', workers = ['w1', 'w2'], service_time = '600ms', threshold = 20 }},
        ]"
    );
    task(&keys, &recordings::items())
}

fn fusion_method(method: &str, variation: &str) {
    office(&format!("method = '{method}'"))
        .print("check test.toml")
        .replay("")
        .replay(LATE_AND_LOSSY)
        .replay(variation)
        .replay("--set horizon=5m --label-delay 3")
        .assert_golden(&format!("fusion-{method}"));
}

#[test]
fn fusion_by_codes() {
    fusion_method("codes", "--set batch_delay=5m");
}

#[test]
fn fusion_by_delta() {
    fusion_method("delta", "--set deadband=0.5");
}

#[test]
fn fusion_by_raw() {
    fusion_method("raw", "--set label_window=20 --label-delay 25");
}

#[test]
fn fusion_by_votes() {
    fusion_method("votes", "--set sites.air.private=true");
}

#[test]
fn fusion_by_hdsm() {
    fusion_method("hdsm", "--set aggregation=voting");
}

#[test]
fn fusion_by_podsm() {
    fusion_method("podsm", "--set aggregation=stacking");
}

#[test]
fn trouble_sites_under_hdsm() {
    clouds("hdsm")
        .replay("")
        .replay(&format!("--set trouble_factor=2 --set aggregation=stacking {LATE_AND_LOSSY}"))
        .assert_golden("trouble-sites-hdsm");
}

#[test]
fn trouble_sites_under_podsm() {
    clouds("podsm")
        .replay("")
        .replay("--set gate=published")
        .replay(LATE_AND_LOSSY)
        .assert_golden("trouble-sites-podsm");
}

#[test]
fn events() {
    office("events = { classes = ['meeting'], confirm = '2m', hold = '10m' }")
        .replay("")
        .replay("--set events=false")
        .print("replay test.toml rows.csv --label-delay 10")
        .assert_golden("fusion-events");
}

#[test]
fn labels_from_a_log() {
    let keys = "classes = ['free', 'used']\nunlabelled = { class = 'free', after = '1h' }";
    let mut transcript = task(&format!("{OFFICE}\n{keys}"), &recordings::office());
    transcript.input("log.csv", &recordings::bookings());
    transcript
        .replay("--labels log.csv")
        .replay("--labels log.csv --label-delay 90")
        .replay("--labels log.csv --set method=votes --loss 0.1")
        .print("replay test.toml rows.csv --labels log.csv")
        .init("--labels log.csv")
        .assert_golden("fusion-label-log");
}

#[test]
fn a_fleet_with_a_column_for_each_room() {
    let keys = "
        kind = 'fusion'
        classes = [0, 1]
        period = '60s'
        time = 'time'
        each = ['lab', 'hall', 'attic']
        label = '{each}_used'
        common = ['weather']
        sites.air = { features = ['{each}/co2'], device = 'bridge' }
        sites.desk = { features = ['{each}/light'], device = '{each}-pi' }
        sites.weather = { features = ['outside'], device = 'bridge' }";
    task(keys, &recordings::wide_fleet())
        .print("check test.toml")
        .replay("")
        .replay("--set share_model=true")
        .replay(&format!("--set share_model=true --set horizon=3m {LATE_AND_LOSSY}"))
        .print("replay test.toml rows.csv")
        .assert_golden("fleet-wide");
}

#[test]
fn a_fleet_with_a_row_for_each_room() {
    let keys = "
        kind = 'fusion'
        classes = [0, 1]
        period = '60s'
        time = 'time'
        each = ['lab', 'hall', 'attic']
        each_column = 'room'
        label = 'used'
        sites.air = { features = ['co2'], device = '{each}-air' }
        sites.desk = { features = ['light'], device = '{each}-desk' }";
    task(keys, &recordings::long_fleet())
        .replay("")
        .replay("--set method=votes --label-delay 30")
        .replay("--set method=podsm")
        .assert_golden("fleet-long");
}

#[test]
fn records_with_ids() {
    let keys = "
        kind = 'fusion'
        classes = ['good', 'bad']
        period = '1s'
        wait = '1m'
        id = 'serial'
        label = 'class'
        time = 'time'
        sites = { press.features = ['force'], oven.features = ['heat'] }";
    task(keys, &recordings::parts())
        .replay("")
        .replay(LATE_AND_LOSSY)
        .print("replay test.toml rows.csv")
        .assert_golden("fusion-ids");
}

#[test]
fn computed_features() {
    let keys = "
        kind = 'fusion'
        classes = [0, 1]
        period = '1s'
        label = 'class'
        sites.motor.features = [
            { input = 'accel', rate = 32, operation = ['spread', 'minimum', 'maximum', 'rms'] },
            { input = 'accel', rate = 32, operation = 'band-energy', band = [6, 10] },
            { input = 'accel', window = '10s', operation = ['mean', 'slope'] },
            { operation = 'time-of-day' },
        ]";
    task(keys, &recordings::vibration())
        .print("check test.toml")
        .replay("")
        .replay("--set method=votes")
        .assert_golden("fusion-windows");
}

fn peers_method(method: &str, variation: &str) {
    road(method)
        .print("check test.toml")
        .replay("--set relay=false")
        .replay("--set relay=true")
        .replay(LATE_AND_LOSSY)
        .replay(variation)
        .print("replay test.toml rows.csv --label-delay 15")
        .assert_golden(&format!("peers-{method}"));
}

#[test]
fn peers_by_the_graded_method() {
    peers_method(
        "graded",
        "--set false_alarm_rate=0.05 --set unlabelled={class=0,after='30m'} --label-delay 40",
    );
}

#[test]
fn peers_by_the_published_method() {
    peers_method("published", "--set averaging=false --set miss_cost=5 --set beta=0.6");
}

#[test]
fn peers_with_a_shared_label() {
    let keys = "
        kind = 'peers'
        period = '60s'
        method = 'published'
        shared_label = true
        label = 'c1'
        sites.a = { features = ['v0'], listens_to = ['b'] }
        sites.b = { features = ['v1'], listens_to = ['a'] }";
    task(keys, &recordings::road()).replay("").assert_golden("peers-shared-label");
}

#[test]
fn peers_that_go_by_a_limit() {
    let keys = "
        kind = 'peers'
        period = '60s'
        sites.fixed = { features = ['v0'], label = 'c0', limit = 70, hold = '3m' }
        sites.learned = { features = ['v1'], label = 'c1', baseline = '1h', hold = '3m', while = 'v4 > 92' }";
    task(keys, &recordings::road()).replay("").assert_golden("peers-limits");
}

fn chain_scheduler(scheduler: &str) {
    chain(scheduler)
        .print("check test.toml")
        .print("plan test.toml")
        .print("plan test.toml --json")
        .replay("")
        .replay(LATE_AND_LOSSY)
        .replay("--set configuration=shared --set adaptive=true")
        .replay(
            "--set stages.motion.label=moves --set stages.shape.label=wanted --set concepts=nested",
        )
        .replay("--label-delay 5000")
        .print("replay test.toml rows.csv")
        .assert_golden(&format!("chain-{scheduler}"));
}

#[test]
fn a_chain_that_serves_continuously() {
    chain_scheduler("continuous");
}

#[test]
fn a_chain_that_serves_in_turns() {
    chain_scheduler("turns");
}

#[test]
fn what_init_prints_and_how_it_replays() {
    for (name, recording, flags) in [
        ("office", recordings::office(), ""),
        ("rooms", recordings::wide_fleet(), "--label lab_used --time-zone Europe/Berlin"),
        ("semicolons", recordings::office().replace(',', ";").replace('.', ","), "--decimal ,"),
    ] {
        Transcript::new("", &recording)
            .init(flags)
            .print("check test.toml")
            .print("replay test.toml rows.csv")
            .assert_golden(&format!("init-{name}"));
    }
}
