//! Deployments that are refused, and the schedules of those that are not.

use fogline_engine::deployment::Deployment;
use fogline_engine::kinds::chain::{ChainSettings, Forecast};
use fogline_host::settings::Document;
use serde_json::{Value, json};

use crate::deployment_file::DeploymentFile;

fn read(task: &str) -> Result<Deployment, String> {
    let text = format!("name = 'test'\n[tasks.watch]\nkind = 'chain'\n{task}");
    fogline_engine::testing::read("test.toml", &text)
}

fn forecast(task: &str) -> Value {
    let deployment = read(task).unwrap();
    json!(Forecast::of("watch", deployment.tasks[0].settings_as::<ChainSettings>().unwrap()))
}

#[test]
fn a_mistake_is_refused_with_its_line_and_cause() {
    let feature = "name = 'a', feature = 'x'";
    #[rustfmt::skip]
    let mistakes = [
        ("", "name = 'a'", ":6: stage \"a\" needs exactly one of"),
        ("", "name = 'a', feature = 'x', change = true", "exactly one of"),
        ("", "name = 'a', feature = 'x', output = 'p'", "has `feature`, so it takes no `output`"),
        ("", "name = 'a', feature = 'x', treshold = 1", "Did you mean \"threshold\""),
        ("", "name = 'a', feature = 'x', crop = [0, 0, 1, 1]", "looks at no picture"),
        ("", "name = 'a', change = true, crop = [0.5, 0, 0.5, 1]", "[left, top, right, bottom]"),
        ("", "name = 'a', program = 'ocr'", "needs `workers`"),
        ("", "name = 'a', program = '/bin/sh', workers = ['w']", "cannot go in"),
        ("", "name = 'a', model = 'absent.onnx', inputs = ['x']", "absent.onnx: cannot read it"),
        ("", "name = 'a', feature = 'x', workers = ['w', 'w']", "twice"),
        ("", "name = 'a', feature = 'x', workers = ['w'], on_source = true", "either"),
        ("", "name = 'a', feature = 'x' }, { name = 'a', feature = 'y'", "two stages are called"),
        ("", "name = 'a', feature = 'x' }, { name = 'b', feature = 'y', on_source = true", "only the first"),
        ("rate = -1", feature, ":5: `rate` must be a number from 0 to 1000"),
        ("importance = 0", feature, "`importance` must be"),
        ("stages.b.threshold = 1", feature, "unknown key \"b\""),
        ("stages.a.class = 1", feature, "has no model"),
        ("crop = [0, 0, 1, 1]", feature, "no stage looks at one"),
    ];
    for (source, stage, complaint) in mistakes {
        let task = format!("deadline = '1s'\nsources.s = {{ {source} }}\nstages = [{{ {stage} }}]");
        let error = read(&task).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}

const CAMERAS: &str = "
    scheduler = 'turns'
    discharge_rate = 10
    latency = '300ms'
    switch_time = '200ms'
    sources = { alley = { rate = 1 }, street = { rate = 2 }, square = { rate = 6, importance = 4 }, off = { rate = 0 } }
    stages = [{ name = 'motion', feature = 'motion', service_time = '100ms' }]";

#[test]
fn rates_that_do_not_fit_are_reallocated() {
    let plan = forecast(&format!("deadline = '4s'{CAMERAS}"));
    assert_eq!((&plan["feasible"], &plan["cycle_s"]), (&json!(true), &json!(3.8)));
    let turn = |name: &str| {
        ["quota", "rate", "worst_delay_s"].map(|key| plan["sources"][name][key].as_f64().unwrap())
    };
    assert_eq!(
        ["alley", "street", "square", "off"].map(turn),
        [[3.0, 0.789474, 4.0], [4.0, 1.052632, 3.9], [16.0, 4.210526, 2.7], [0.0; 3]]
    );
}

#[test]
fn the_deadline_that_an_infeasible_plan_asks_for_is_the_least_that_works() {
    let plan = |deadline| forecast(&format!("deadline = '{deadline}'{CAMERAS}"));
    assert!(plan("1s")["reason"].as_str().unwrap().contains("Raise its `deadline` to 2.2 s"));
    assert_eq!(
        ["2199ms", "2200ms"].map(|it| plan(it)["feasible"].as_bool()),
        [Some(false), Some(true)]
    );
}

#[test]
fn a_continuous_chain_is_infeasible_only_where_no_threshold_could_help() {
    let reason = |deadline: &str, first: &str| {
        let task = format!(
            "deadline = '{deadline}'\nsources.s.rate = 10
            stages = [{{ name = 'a', feature = 'x', service_time = '{first}' }}, {{ name = 'b', feature = 'y', service_time = '1s' }}]"
        );
        forecast(&task)["reason"].as_str().map(str::to_owned)
    };
    assert_eq!(reason("2s", "100ms"), None);
    assert!(reason("2s", "200ms").unwrap().contains("can take only 50.00% of them"));
    assert!(reason("1s", "100ms").unwrap().contains("the stages take 1.1 s together"));
}

#[test]
fn an_override_finds_a_stage_by_its_name() {
    let text = "name = 'test'\n[tasks.watch]\nkind = 'chain'\ndeadline = '1s'\nsources.a = {}
        stages = [{ name = 'one', feature = 'x' }, { name = 'two', feature = 'y' }]";
    let mut document = Document::parse("test.toml", text).unwrap();
    let mut set = |change: &str| document.set(&["tasks", "watch"], &change.parse().unwrap());
    set("stages.two.service_time=2s").unwrap();
    let refusal = set("stages.three.learn=false").unwrap_err().to_string();
    assert!(refusal.ends_with("\"stages\" has nothing named \"three\""), "{refusal}");
    let deployment = DeploymentFile::from_document(&document).unwrap().deployment;
    let stages = &deployment.tasks[0].settings_as::<ChainSettings>().unwrap().stages;
    assert_eq!([stages[0].service_us, stages[1].service_us], [1_000, 2_000_000]);
}
