//! `check`, `plan` and `replay` do not succeed on a chain that cannot work.

use fogline_host::onnx::testing::{F32, Graph, logistic, means};
use fogline_tests::{Scratch, gateway};

/// A chain with one stage, and a recording for it.
fn folder(stage: &str) -> Scratch {
    let folder = Scratch::default();
    folder.write(
        "x.toml",
        format!(
            "name = 'x'\n[tasks.t]\nkind = 'chain'\ndeadline = '5s'\nsources.s.rate = 1\nstages = [{{ name = 'risk', {stage} }}]"
        ),
    );
    folder.write("rows.csv", format!("a,b,c\n{}", "-1,-2,-3\n".repeat(20)));
    folder
}

/// The exit status, standard output and standard error.
fn run(folder: &Scratch, arguments: &str) -> (Option<i32>, String, String) {
    let mut command = gateway();
    let output = command.current_dir(folder.path("")).args(arguments.split(' ')).output();
    let output = output.expect("a gateway");
    let text = |bytes| String::from_utf8(bytes).expect("UTF-8");
    (output.status.code(), text(output.stdout), text(output.stderr))
}

#[test]
fn a_model_whose_output_cannot_be_used_is_refused_at_load() {
    for (model, cause) in [
        (means(F32, &[1, 3], &[0]), "has 3 values. Say which is the score with `class`"),
        (logistic(&[f32::NAN; 3], 0.0), "is not a finite number for any trial input"),
    ] {
        let folder = folder("model = 'm.onnx', inputs = ['a', 'b', 'c']");
        folder.write("m.onnx", model);
        for command in ["check x.toml", "replay x.toml rows.csv"] {
            let (status, _, error) = run(&folder, command);
            assert_eq!(status, Some(2), "{command}: {error}");
            assert!(
                error.contains(r#"x.toml:6: stage "risk""#) && error.contains(cause),
                "{error}"
            );
        }
    }
}

#[test]
fn a_replay_fails_if_a_stage_fails_on_every_item_and_not_if_it_fails_on_some() {
    for place in ["", ", on_source = true", ", workers = ['w']"] {
        let folder = folder(&format!("model = 'm.onnx', inputs = ['a']{place}"));
        let root = Graph::default().input("x", F32, &[1]).node("Sqrt", &["x"], "y", &[]);
        folder.write("m.onnx", root.output("y", F32).model());
        let (status, out, error) = run(&folder, "replay x.toml rows.csv --decisions out.csv");
        assert_eq!((status, out.as_str()), (Some(1), ""), "{error}");
        assert!(
            error.contains(r#"stage "risk" failed on every item: the model's output"#),
            "{error}"
        );
        assert!(!folder.path("out.csv").exists());

        folder.write("rows.csv", "a\n-1\n4\n-1\n");
        let (status, _, error) = run(&folder, "replay x.toml rows.csv");
        assert!(status == Some(0) && error.contains("has no decision"), "{error}");
    }
}

#[test]
fn a_replay_fails_if_a_program_never_answers_rightly() {
    let folder = folder("program = 'p', inputs = ['a'], workers = ['w']");
    folder.write(
        "pi.toml",
        "programs.p.command = ['sh', '-c', 'while read -r line; do echo oops; done']",
    );
    let (status, _, error) = run(&folder, "replay x.toml rows.csv --config pi.toml");
    assert!(status == Some(1) && error.contains(r#"stage "risk" failed on every item"#), "{error}");
}

#[test]
fn a_replay_in_which_every_item_expires_says_so() {
    let folder = folder("feature = 'a', service_time = '9s'");
    let (_, _, error) = run(&folder, "replay x.toml rows.csv");
    assert!(error.contains("no item was decided in time"), "{error}");
}

#[test]
fn plan_fails_when_no_plan_is_feasible_and_still_says_what_to_change() {
    let folder = folder("feature = 'a', service_time = '500ms'");
    assert_eq!(run(&folder, "plan x.toml").0, Some(0));
    for flags in ["", " --json", " --set scheduler=turns"] {
        let (status, out, error) =
            run(&folder, &format!("plan x.toml --set deadline=100ms{flags}"));
        assert!(status == Some(1) && error.contains("has no feasible plan"), "{error}");
        assert!(out.contains("Raise its `deadline`"), "{out}");
    }
}
