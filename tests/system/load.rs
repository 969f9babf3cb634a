//! The benchmarks' load generator, whose figures mean nothing unless a gateway understands it.

use std::time::Duration;

use fogline_tests::{
    Mosquitto, OfferedLoad, Process, Protocol, Scratch, Shape, Topology, free_port, gateway, replay,
};

#[test]
fn generated_devices_get_right_decisions_and_their_labels_are_learned() {
    let topology =
        Topology { shape: Shape::SharedFleet, devices: 16, period: Duration::from_millis(20) };
    let (port, folder) = (free_port(), Scratch::default());
    // With the default wait, a busy machine would have records decided without their readings.
    let text = topology.deployment(port).replace("period =", "wait = '60s'\nperiod =");
    let (deployment, state) = (folder.write("plant.toml", text), folder.path("state"));
    let recording = folder.write("past.csv", topology.recording(50));
    replay(&deployment, &recording, &format!("--state-dir {}", state.display()));
    let _broker = Mosquitto::start(port);
    let _gateway =
        Process::start(gateway().arg("run").arg(deployment).arg("--state-dir").arg(state));
    let load = OfferedLoad {
        topology,
        protocol: Protocol::Fogline,
        spread: Duration::ZERO,
        warm_up: Duration::from_millis(200),
        duration: Duration::from_secs(1),
        labels_a_second: 20,
        read_pause: Duration::ZERO,
    };
    let outcome = load.run_to_completion(port).expect("a load");
    assert_eq!([outcome.offered, outcome.decided, outcome.labels, outcome.learned], [200; 4]);
    // Guessing gets a half, and the best rule 99%.
    assert!(outcome.right >= 160, "{outcome:?}");

    // How much of a paced run is in time depends on the machine, but its schedule does not.
    let paced = load.offer(port, || ()).expect("a load");
    assert_eq!((paced.offered, paced.labels), (200, 20));
}
