//! The example in deploy/, as it is shipped.

use fogline_host::onnx::testing::mean_brightness;
use fogline_tests::{Process, gateway};

use super::deployment::{ChainDeployment, grey};

const DEPLOYMENT: &str = include_str!("../../../deploy/cameras.toml");
const DEVICE_FILE: &str = include_str!("../../../deploy/cameras-device.toml");

#[test]
fn the_cameras_example_passes_check_and_reports_a_picture_from_its_device_file() {
    let chains = ChainDeployment::new(&DEPLOYMENT[DEPLOYMENT.find("[tasks.").expect("a task")..]);
    // It stands in for the user's classifier.
    chains.folder.write("person.onnx", mean_brightness(3, 224, 224));
    let shipped = chains.folder.write("cameras.toml", DEPLOYMENT);
    assert!(Process::start(gateway().arg("check").arg(shipped)).wait().success());

    let (decisions, _gateway) = (chains.decisions("people"), chains.gateway());
    chains.pictures("incoming", [grey(255)]);
    // The other devices would reach for cameras.
    let _agents = ["gate", "server"].map(|device| chains.agent(device, DEVICE_FILE));
    let decision = decisions.next_json();
    assert_eq!([&decision["by"], &decision["outcome"]], ["gate", "passed"], "{decision}");
}
