//! ONNX models as the classifiers of sites, in replay and live.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;

use fogline_host::onnx::testing::logistic;
use fogline_tests::{Mosquitto, Scratch, gateway, replay};
use serde_json::{Value, json};

use crate::site::{QUICK, Site};

const NO_LABELS: &str = "--label-delay 100000";
const FUSION: &str = "kind = 'fusion'\nclasses = ['0', '1']";
const SITE: &str = "features = ['a', 'b'], model = 'm.onnx'";

/// The class is whether a exceeds b, in runs of 25 rows. Neither column tells that alone.
fn folder() -> Scratch {
    let (folder, mut rng) = (Scratch::default(), fastrand::Rng::with_seed(1));
    let rows = (0..600).fold("a,b,class\n".to_owned(), |mut rows, row| {
        let (class, b) = (u8::from(row % 100 >= 75), 10.0 * rng.f64());
        let a = b + (f64::from(class) - 0.5) * (1.0 + rng.f64());
        writeln!(rows, "{a:.3},{b:.3},{class}").expect("room");
        rows
    });
    folder.write("rows.csv", rows);
    folder.write("m.onnx", logistic(&[6.0, -6.0], 0.0));
    folder
}

fn deployment(folder: &Scratch, task: &str, site: &str) -> PathBuf {
    let text = format!(
        "name = 'x'\n[tasks.t]\nperiod = '1s'\nlabel = 'class'\nsites.s = {{ {site} }}\n{task}"
    );
    folder.write("x.toml", text)
}

fn report(folder: &Scratch, task: &str, site: &str, flags: &str) -> Value {
    replay(&deployment(folder, task, site), &folder.path("rows.csv"), flags)
}

fn accuracy(folder: &Scratch, task: &str, site: &str, flags: &str) -> f64 {
    report(folder, task, site, flags)["accuracy"].as_f64().expect("a number")
}

/// The exit status, and all that it printed.
fn outcome(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().expect("a gateway");
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

#[test]
fn a_site_that_votes_with_its_model_is_right_before_any_label_and_stays_so() {
    let folder = folder();
    for method in ["votes", "hdsm", "podsm"] {
        for labels in [NO_LABELS, ""] {
            let flags = format!("--set method={method} {labels}");
            assert_eq!(accuracy(&folder, FUSION, SITE, &flags), 1.0, "{flags}");
        }
    }
    let logit = format!("{SITE}, output = 'logit', logits = true");
    assert_eq!(accuracy(&folder, FUSION, &logit, &format!("--set method=votes {NO_LABELS}")), 1.0);
}

#[test]
fn labels_overrule_a_model_that_is_wrong() {
    let folder = folder();
    folder.write("m.onnx", logistic(&[-6.0, 6.0], 0.0));
    assert_eq!(accuracy(&folder, FUSION, SITE, &format!("--set method=votes {NO_LABELS}")), 0.0);
    assert!(accuracy(&folder, FUSION, SITE, "--set method=votes --skip 200") > 0.98);
}

#[test]
fn scores_travel_in_place_of_the_features_where_the_gateway_learns() {
    let folder = folder();
    for method in ["codes", "raw", "delta"] {
        let flags = format!("--set method={method} --skip 200");
        assert!(accuracy(&folder, FUSION, SITE, &flags) > 0.99, "{method}");
    }
    folder.write("m.onnx", logistic(&[0.0, 0.0], 0.0));
    assert!(accuracy(&folder, FUSION, SITE, "--set method=raw --skip 200 --label-delay 40") < 0.8);
}

#[test]
fn a_peers_site_detects_with_its_model_before_any_label() {
    let folder = folder();
    let graded = report(&folder, "kind = 'peers'\nfalse_alarm_rate = 0.05", SITE, NO_LABELS);
    assert_eq!((&graded["detected"], &graded["false_alarm_rate"]), (&json!(1.0), &json!(0.0)));
    assert_eq!(accuracy(&folder, "kind = 'peers'\nmethod = 'published'", SITE, NO_LABELS), 1.0);
}

#[test]
fn check_and_replay_refuse_a_model_that_does_not_fit_and_check_says_that_no_board_runs_one() {
    let folder = folder();
    let check = |task, site| outcome(gateway().arg("check").arg(deployment(&folder, task, site)));
    let (status, table) = check(FUSION, SITE);
    assert!(status == Some(0) && table.contains("needs ONNX"), "{table}");
    folder.write("wild.onnx", logistic(&[1.0], 7.0));
    folder.write("nan.onnx", logistic(&[f32::NAN], 0.0));
    for (task, site, cause) in [
        (FUSION, "features = ['a'], model = 'm.onnx'", "gives it 1 features"),
        (FUSION, "features = ['a'], model = 'wild.onnx', output = 'logit'", "set logits = true"),
        (FUSION, "features = ['a', 'b'], model = 'm.onnx', output = 'logit'", "set logits = true"),
        (FUSION, "features = ['a'], model = 'nan.onnx'", "not a finite number"),
        (FUSION, "features = ['a'], logits = true", "the site has no `model`"),
        ("kind = 'peers'", "features = ['a', 'b']", "give this one a `model`"),
        ("kind = 'fusion'\nclasses = [0, 1, 2]", SITE, "a width of 2, but the task has 3 classes"),
    ] {
        let mut replay = gateway();
        replay.arg("replay").args(["x.toml", "rows.csv"].map(|name| folder.path(name)));
        for (status, said) in [check(task, site), outcome(&mut replay)] {
            assert!(
                status == Some(2) && said.contains("x.toml:5") && said.contains(cause),
                "{said}"
            );
        }
    }
}

#[test]
fn a_replay_fails_if_a_sites_model_fails_on_every_row() {
    let folder = folder();
    // Its logit looks like a probability for small inputs only.
    folder.write("m.onnx", logistic(&[0.1, 0.1], 0.5));
    folder.write("rows.csv", format!("a,b,class\n{}", "50,60,0\n70,80,1\n".repeat(10)));
    for task in [FUSION, "kind = 'peers'"] {
        let path = deployment(&folder, task, &format!("{SITE}, output = 'logit'"));
        let (status, said) =
            outcome(gateway().arg("replay").arg(path).arg(folder.path("rows.csv")));
        assert!(status == Some(1) && said.contains(r#"site "s" failed on every row"#), "{said}");
    }
}

#[test]
fn an_agent_fetches_its_model_follows_a_changed_file_and_outlives_a_bad_one() {
    let site = Site::new(&format!(
        "{QUICK}\nmethod = 'votes'\nsites.co2.model = 'm.onnx'\nsites.humidity.device = 'co2'"
    ));
    site.folder.write("m.onnx", logistic(&[1.0, 1.0], 0.0));
    let _broker = Mosquitto::start(site.port);
    let client = site.decisions();
    let (server, mut agent, _other) =
        (site.gateway(), site.agent("co2"), site.agent("temperature"));
    assert!(agent.wait_for_line("site \"co2\" counts as missing").contains("has the shape [N, 2]"));
    client.json_until("a decision without the site", |it| it["missing"] == json!(["co2"]));

    site.folder.write("m.onnx", logistic(&[20.0], -22.0));
    server.signal("HUP");
    client.json_until("an answer", |it| it["status"] == "ok");
    assert!(site.score() >= 80);

    agent.stop();
    client.json_until("the agent's absence", |it| it["missing"] == json!(["co2", "humidity"]));
    let again = site.agent("co2");
    client.json_until("its return", |it| it["status"] == "ok");
    assert_eq!((agent.count_lines("fetched model"), again.count_lines("fetched model")), (2, 0));
}
