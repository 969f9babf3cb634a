//! The agent refuses bad flags and files before it connects anywhere.

use std::process::Command;

/// Standard error, of a run that must end with status 2.
#[track_caller]
fn refusal(broker: &str, device: &str, recording: &str) -> String {
    let folder = tempfile::tempdir().expect("a temporary folder");
    std::fs::write(folder.path().join("rows.csv"), recording).expect("room for a file");
    let output = Command::new(env!("CARGO_BIN_EXE_fogline-agent"))
        .args([
            "run",
            "--broker",
            broker,
            "--deployment",
            "office",
            "--device",
            device,
            "--play",
            "rows.csv",
        ])
        .current_dir(&folder)
        .env("XDG_STATE_HOME", folder.path())
        .output()
        .expect("an agent");
    assert_eq!(output.status.code(), Some(2));
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
fn a_bad_recording_is_named_with_its_line() {
    assert!(
        refusal("mqtt://127.0.0.1:1", "air", "a,b\n1,2\n3\n")
            .contains("rows.csv:3: the row has 1 fields")
    );
}

#[test]
fn a_name_cannot_hold_a_wildcard() {
    assert!(refusal("mqtt://127.0.0.1:1", "a/#", "a\n1\n").contains("no space, /, +, # or $"));
}

#[test]
fn a_password_in_the_url_is_not_repeated() {
    let message = refusal("mqtt://me:hunter2@127.0.0.1:1", "air", "a\n1\n");
    assert!(message.contains("--broker") && !message.contains("hunter2"), "{message}");
}
