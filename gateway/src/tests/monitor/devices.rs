use fogline_core::Reading;
use fogline_engine::devices::DeviceState;
use fogline_engine::devices::DeviceState::*;
use fogline_engine::testing::deployment;

use super::*;

#[test]
fn a_device_goes_from_live_to_quiet_to_stale_to_dead_and_a_blank_sensor_is_stale_at_once() {
    let folder = folder();
    let mut rig = start(&deployment("method = 'delta'\nheartbeat = '10m'"), &folder, 0);
    let first =
        |rig: &Rig| rig.devices().into_iter().map(|it| (it.state, it.reason)).next().unwrap();
    assert_eq!(first(&rig), (Dead, "it has not connected since the gateway started".to_owned()));
    let mut slot = FIRST_KEY;
    let mut after = |rig: &mut Rig, slots, a: f32| -> (DeviceState, String) {
        for _ in 0..slots {
            rig.sense(slot, [a, 1.0, 1.0, 1.0, 1.0].map(Reading::new).into());
            slot += 1;
        }
        first(rig)
    };
    assert_eq!(after(&mut rig, 1, 1.0).0, Live);
    assert_eq!(after(&mut rig, 6, 1.0).0, Quiet);
    let blank = after(&mut rig, 1, f32::NAN);
    assert_eq!(blank, (Stale, "site \"a\" gave no reading for the last decision".to_owned()));
    assert_eq!(after(&mut rig, 1, 9.0).0, Live);
    rig.freeze(0);
    assert_eq!(after(&mut rig, 12, 9.0), (Stale, "its heartbeat is overdue".to_owned()));
    assert_eq!(after(&mut rig, 20, 9.0), (Dead, "it has missed 3 heartbeats".to_owned()));
    assert!(rig.devices()[1..].iter().all(|device| device.state <= Quiet));
}
