//! Each fault is named, and stops nothing else.

use fogline_host::onnx::testing::{logistic, mean_brightness};
use fogline_tests::{Client, Process};
use serde_json::Value;

use super::deployment::{ChainDeployment, counts_line, grey, take};

/// A task that shares its devices with the one at fault.
const BYSTANDER: &str = "[tasks.bystander]
    kind = 'chain'
    deadline = '1m'
    sources.meter = { rate = 20, device = 'camera' }
    stages = [{ name = 'high', feature = 'x', workers = ['worker'] }]
    [tasks.watch]
    kind = 'chain'";

#[track_caller]
fn expect_bystander_to_go_on(chains: &ChainDeployment) {
    let decisions = take(&chains.decisions("bystander"), 5);
    decisions.iter().for_each(|it| assert_eq!(it["outcome"], "passed", "{it}"));
}

#[track_caller]
fn expect_words(text: &str, words: &[&str]) {
    words.iter().for_each(|word| assert!(text.contains(word), "no {word:?} in {text:?}"));
}

/// The outcomes of the next decisions in the order of capture, and the errors among them.
#[track_caller]
fn outcomes(decisions: &Client, count: usize) -> (Vec<Value>, Vec<String>) {
    let mut decisions = take(decisions, count);
    decisions.sort_by_key(|decision| (decision["by"].to_string(), decision["key"].as_u64()));
    let errors = decisions.iter().filter_map(|decision| decision["error"].as_str());
    let errors = errors.map(str::to_owned).collect();
    (decisions.iter().map(|decision| decision["outcome"].clone()).collect(), errors)
}

#[test]
fn a_model_of_the_wrong_shape_is_named_wherever_it_runs_and_its_items_expire() {
    for (workers, place) in [(", workers = ['worker']", r#""worker""#), ("", "the gateway")] {
        let chains = ChainDeployment::new(&format!(
            "{BYSTANDER}
            deadline = '500ms'
            sources.meter = {{ rate = 20, device = 'camera' }}
            stages = [{{ name = 'risk', model = 'risk.onnx', inputs = ['x']{workers} }}]"
        ));
        chains.folder.write("risk.onnx", logistic(&[1.0; 3], 0.0));
        let (gateway, _worker) = (chains.gateway(), chains.agent("worker", ""));
        let _camera = chains.agent("camera", &chains.rows("meter", &[1.0]));
        let line = gateway.wait_for_line(&format!(r#"stage "risk" on {place} cannot run"#));
        expect_words(&line, &["ERROR", "has the shape [N, 3]", "gives it 1 feature"]);
        assert_eq!(chains.decisions("watch").next_json()["outcome"], "expired");
        expect_bystander_to_go_on(&chains);
    }
}

#[test]
fn a_corrupt_picture_fails_alone_on_its_source_at_the_gateway_and_on_a_worker() {
    for place in [", on_source = true", "", ", workers = ['worker']"] {
        let chains = ChainDeployment::new(&format!(
            "{BYSTANDER}
            deadline = '1m'
            sources.door = {{ rate = 50, device = 'camera' }}
            sources.yard = {{ rate = 50, device = 'camera' }}
            stages = [{{ name = 'changed', change = true{place} }}]"
        ));
        let (decisions, mut gateway) = (chains.decisions("watch"), chains.gateway());
        let file = chains.pictures("door", [grey(0), b"no picture at all".to_vec(), grey(200)])
            + &chains.pictures("yard", [grey(0), grey(200)])
            + &chains.rows("meter", &[1.0]);
        let _agents = [chains.agent("camera", &file), chains.agent("worker", "")];
        let (outcomes, errors) = outcomes(&decisions, 5);
        assert_eq!(outcomes, ["passed", "failed", "passed", "passed", "passed"]);
        for text in [&errors[0], &gateway.wait_for_line(r#"source "door" has no decision"#)] {
            expect_words(text, &[r#"stage "changed""#, "is not a JPEG, PNG"]);
        }
        expect_bystander_to_go_on(&chains);
        gateway.stop();
        assert_eq!(counts_line(&gateway, "door"), "passed 2, failed 1");
    }
}

#[test]
fn a_program_that_crashes_fails_that_item_with_its_last_words_and_is_started_again() {
    let chains = ChainDeployment::new(&format!(
        "{BYSTANDER}
        deadline = '1m'
        sources.door = {{ rate = 50, device = 'camera' }}
        sources.yard = {{ rate = 50, device = 'camera' }}
        stages = [{{ name = 'read', program = 'read', workers = ['worker'] }}]"
    ));
    let read = chains.program(
        "read",
        &[
            "if payload[-1] == 13: sys.exit('an unlucky picture')",
            "answer(error='too dark') if payload[-1] == 0 else answer(score=1)",
        ],
    );
    let (decisions, gateway) = (chains.decisions("watch"), chains.gateway());
    let _worker = chains.agent("worker", &read);
    // One source's failures must not use up the log's patience with another's.
    let file = chains.pictures("door", [grey(1)])
        + &chains.pictures("yard", [0; 4].map(grey))
        + &chains.rows("meter", &[1.0]);
    let _camera = chains.agent("camera", &file);
    assert_eq!(outcomes(&decisions, 5).0, ["passed", "failed", "failed", "failed", "failed"]);

    chains.pictures("door", [13, 2].map(grey));
    let (outcomes, errors) = outcomes(&decisions, 2);
    assert_eq!(outcomes, ["failed", "passed"]);
    for text in [&errors[0], &gateway.wait_for_line(r#"source "door" has no decision"#)] {
        expect_words(text, &[r#"stage "read""#, "exited with status 1", "an unlucky picture"]);
    }
    gateway.wait_for_line(r#"stage "read" on "worker" failed"#);
    expect_bystander_to_go_on(&chains);
}

#[test]
fn a_run_of_items_that_crash_a_program_after_its_time_is_up_keeps_it_from_no_other() {
    let chains = ChainDeployment::new(
        "[tasks.watch]
        kind = 'chain'
        deadline = '10m'
        sources.door.rate = 50
        stages = [{ name = 'read', program = 'read', timeout = '10ms', workers = ['worker'] }]",
    );
    // It reads a request and its payload's 75 bytes, whose last is the letter y or n.
    let read = r#"programs.read.command = ['sh', '-c', 'while read line; do case $(head -c 75) in *y) echo 1;; *) sleep 0.05; exit 1;; esac; done']"#;
    let (decisions, _gateway) = (chains.decisions("watch"), chains.gateway());
    let door = chains.pictures("door", b"nnnnnnny".map(grey));
    let _agents = [chains.agent("worker", read), chains.agent("door", &door)];
    // Rests that doubled with each of those crashes would take minutes.
    let last = decisions.json_until("the last item", |decision| decision["outcome"] != "failed");
    assert_eq!(last["outcome"], "passed");
}

#[test]
fn a_worker_without_its_program_or_onnx_runtime_says_so_and_another_does_the_work() {
    let chains = ChainDeployment::new(&format!(
        "{BYSTANDER}
        deadline = '1m'
        sources.door = {{ rate = 50, device = 'camera' }}
        stages = [
            {{ name = 'bright', model = 'bright.onnx', image = {{ size = [4, 4] }}, workers = ['worker', 'spare'] }},
            {{ name = 'read', program = 'read', workers = ['worker', 'spare'] }},
        ]"
    ));
    chains.folder.write("bright.onnx", mean_brightness(3, 4, 4));
    let (decisions, gateway) = (chains.decisions("watch"), chains.gateway());
    let mut worker = chains.agent_command("worker", &chains.program("reed", &["answer(score=1)"]));
    let _worker =
        Process::start(worker.env("FOGLINE_ONNXRUNTIME", chains.folder.path("absent.so")));
    let file = chains.pictures("door", (0..5).map(grey)) + &chains.rows("meter", &[1.0]);
    let _camera = chains.agent("camera", &file);
    let cause_at =
        |stage| gateway.wait_for_line(&format!(r#"stage "{stage}" on "worker" cannot run"#));
    expect_words(&cause_at("bright"), &["ONNX Runtime", "deploy/install-onnxruntime"]);
    expect_words(&cause_at("read"), &[r#"has no program "read""#, r#"Did you mean "reed"?"#]);
    expect_bystander_to_go_on(&chains);

    let _spare = chains.agent("spare", &chains.program("read", &["answer(score=1)"]));
    assert_eq!(outcomes(&decisions, 5).0, ["passed"; 5]);
}

#[test]
fn a_recording_that_is_slow_to_open_holds_up_no_other_source() {
    let chains = ChainDeployment::new(&format!(
        "{BYSTANDER}
        deadline = '1m'
        sources.slow = {{ rate = 20, device = 'camera' }}
        stages = [{{ name = 'high', feature = 'x' }}]"
    ));
    let made = std::process::Command::new("mkfifo").arg(chains.folder.path("slow.csv")).status();
    assert!(made.is_ok_and(|status| status.success()));
    let file = chains.rows("meter", &[1.0]) + "sources.slow.recording = 'slow.csv'";
    let (gateway, _worker) = (chains.gateway(), chains.agent("worker", ""));
    let mut camera = chains.agent("camera", &file);
    gateway.wait_for_line(r#"task="watch""#);
    expect_bystander_to_go_on(&chains);
    camera.stop();
    assert_eq!(camera.number_after(r#"by source "slow": "#), 0);
}

#[test]
fn a_feed_that_cannot_open_is_named_on_both_sides_and_tried_again() {
    let chains = ChainDeployment::new(
        "[tasks.watch]
        kind = 'chain'
        deadline = '1m'
        sources.door = {}
        stages = [{ name = 'changed', change = true }]",
    );
    let (decisions, gateway) = (chains.decisions("watch"), chains.gateway());
    let door = chains.agent("door", "sources.door = { folder = 'late', existing = true }");
    let line = door.wait_for_line(r#"source "door": cannot read the folder"#);
    assert_eq!(line.matches("source").count(), 1, "{line}");
    gateway.wait_for_line(r#"source "door" has no decision: cannot read the folder"#);

    chains.pictures("late", [grey(0)]);
    let decision = decisions.json_until("the picture", |it| it["outcome"] != "failed");
    assert_eq!(decision["outcome"], "passed");
}

#[test]
fn a_misspelt_feature_fails_only_its_source_until_a_reload_puts_it_right() {
    let chains = ChainDeployment::new(&format!(
        "{BYSTANDER}
        deadline = '1m'
        sources.door = {{ rate = 20, device = 'camera' }}
        stages = [{{ feature = 'x', name = 'mine' }}]"
    ));
    let (decisions, gateway) = (chains.decisions("watch"), chains.gateway());
    let file = chains.rows("meter", &[1.0]) + &chains.rows("door", &[1.0]);
    let (mut camera, _worker) = (chains.agent("camera", &file), chains.agent("worker", ""));
    assert_eq!(decisions.next_json()["outcome"], "passed");

    chains.edit("{ feature = 'x'", "{ feature = 'xx'");
    gateway.signal("HUP");
    let failed = decisions.json_until("a failure", |it| it["outcome"] == "failed");
    expect_words(failed["error"].as_str().unwrap_or_default(), &[r#"the task reads "xx""#]);
    expect_bystander_to_go_on(&chains);

    chains.edit("{ feature = 'xx'", "{ feature = 'x'");
    gateway.signal("HUP");
    decisions.json_until("a pass", |it| it["outcome"] == "passed");
    camera.stop();
}
