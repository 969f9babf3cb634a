//! The benchmarks' load generator, whose figures mean nothing unless a gateway understands it.

use std::time::Duration;

use fogline_tests::{
    Load, Mosquitto, Plant, Process, Scratch, Shape, Speech, free_port, gateway, replay, wait_for,
};

#[test]
fn generated_devices_get_right_decisions_and_their_labels_are_learned() {
    let plant = Plant { shape: Shape::SharedFleet, devices: 16, period: Duration::from_millis(20) };
    let (port, folder) = (free_port(), Scratch::default());
    let (deployment, state) =
        (folder.write("plant.toml", plant.deployment(port)), folder.path("state"));
    let recording = folder.write("past.csv", plant.recording(50));
    replay(&deployment, &recording, &format!("--state-dir {}", state.display()));
    let _broker = Mosquitto::start(port);
    let _gateway =
        Process::start(gateway().arg("run").arg(deployment).arg("--state-dir").arg(state));
    let load = Load {
        plant,
        speech: Speech::Fogline,
        warm_up: Duration::from_millis(200),
        duration: Duration::from_secs(1),
        labels_a_second: 20,
        read_pause: Duration::ZERO,
    };
    // A busy machine may be too late for a whole run.
    let outcome = wait_for("a run with decisions and receipts", || {
        let outcome = load.offer(port, || ()).expect("a load");
        (outcome.decided >= 100 && outcome.learned > 0).then_some(outcome)
    });
    assert_eq!((outcome.offered, outcome.labels), (200, 20));
    // Guessing gets a half, and the best rule 99%.
    assert!(outcome.right * 10 >= outcome.decided * 8, "{outcome:?}");
}
