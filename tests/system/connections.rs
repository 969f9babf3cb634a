//! Brokers that do not let a client stay.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use fogline_tests::{Mosquitto, Process, wait_for};

use crate::site::{QUICK, Site};

#[test]
fn a_closed_port_is_logged_ever_more_seldom_and_tried_until_it_opens() {
    let site = Site::new(QUICK);
    let processes = [site.gateway(), site.agent("co2")];
    for process in &processes {
        process.wait_for_line("attempts=8");
        assert_eq!(process.count_lines("no connection"), 4);
    }
    let _broker = Mosquitto::start(site.port);
    processes[0].wait_for_line("device \"co2\" has joined");
}

#[test]
fn a_port_that_accepts_and_then_drops_is_tried_ever_more_slowly() {
    const ACCEPTED: [u8; 4] = [0x20, 2, 0, 0];
    let site = Site::new(QUICK);
    let listener = TcpListener::bind(("127.0.0.1", site.port)).unwrap();
    listener.set_nonblocking(true).unwrap();
    let agent = site.agent("co2");
    let visit = |_| {
        let (mut stream, _) = wait_for("a connection", || listener.accept().ok());
        stream.set_nonblocking(false).unwrap();
        assert!(stream.read(&mut [0; 256]).unwrap() > 0);
        stream.write_all(&ACCEPTED).unwrap();
        Instant::now()
    };
    let visits: Vec<_> = (0..8).map(visit).collect();
    // Lower bounds only, which a busy machine cannot break.
    for (failures, pair) in visits.windows(2).enumerate() {
        assert!(pair[1] - pair[0] >= Duration::from_millis(50 << failures), "after {failures}");
    }
    agent.wait_for_line("attempts=8");
    assert_eq!([agent.count_lines("WARN"), agent.count_lines("connected to")], [4, 3]);
}

#[test]
fn a_copied_identity_is_named_on_both_sides() {
    let site = Site::new(QUICK);
    let _broker = Mosquitto::start(site.port);
    let (gateway, _agents) = (site.gateway(), site.agents());
    site.whole_decisions(1);
    let elsewhere = Site::new(QUICK);
    let mut duplicate = Process::start(&mut elsewhere.agent_command("co2", site.port));
    duplicate.wait_for_line("Is another process also running as \"fogline:office:co2\"?");
    gateway.wait_for_line("take turns at being device \"co2\". Was its identity copied?");
    duplicate.kill();
    site.label_until(&site.decisions(), "ok", &[]);
}
