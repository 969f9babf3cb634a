//! The demo, as a new user meets it.

use fogline_tests::{Process, gateway, wait_for};

fn address_of(demo: &Process) -> String {
    let line = demo.wait_for_line("mqtt://");
    line.split([' ', ',']).find(|word| word.starts_with("mqtt://")).expect("an address").to_owned()
}

#[test]
fn two_demos_find_a_port_each_say_that_they_are_simulated_and_show_progress() {
    let mut first = Process::start(gateway().arg("demo"));
    let first_address = address_of(&first);
    let second = Process::start(gateway().args(["demo", "office"]));
    assert_ne!(first_address, address_of(&second));
    for demo in [&first, &second] {
        demo.wait_for_line("simulated");
        wait_for("two lines of progress", || {
            demo.output()
                .lines()
                .filter(|line| line.starts_with("day ") && line.contains('%'))
                .nth(1)
                .map(drop)
        });
    }
    first.signal("INT");
    assert!(first.wait().success());
    first.wait_for_line("minutes were decided");
}

#[test]
fn a_demo_with_a_duration_ends_by_itself() {
    let mut demo = Process::start(gateway().args(["demo", "--duration", "100ms"]));
    assert!(demo.wait().success());
}

#[test]
fn the_freeway_has_collisions_and_its_sites_raise_an_alarm() {
    let mut demo = Process::start(gateway().args(["demo", "freeway"]));
    for text in ["simulated", "(a collision at mile", "minutes after the collision"] {
        demo.wait_for_line(text);
    }
    demo.stop();
    demo.wait_for_line("Collisions: ");
}
