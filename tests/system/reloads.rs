//! A deployment that changes under a running system.

use fogline_tests::{Client, Mosquitto, Process};

use crate::site::{ONE_DEVICE, QUICK, Site, labels_learned};

fn keeps_what_applies_and_says_what_it_reset(apply: impl Fn(&Site, &mut Process)) {
    let site = Site::new(&format!("period = '10ms'\nwait = '1s'\n{ONE_DEVICE}"));
    let _broker = Mosquitto::start(site.port);
    let (mut gateway, agent) = (site.gateway(), site.agent("co2"));
    let taught = site.teach(300);

    // A new class comes first, so that the old ones are numbered anew.
    site.edit("['0', '1']", "['away', '1', '0']");
    site.edit("sites.humidity.features = ['Humidity']", "");
    site.edit("sites.humidity.device = 'co2'", "");
    apply(&site, &mut gateway);
    let said = gateway.wait_for_line("its definition has changed");
    assert!(said.contains("its model is derived again from the history"), "{said}");
    agent.wait_for_line("Sites that keep what they learned: 2; that start afresh: 0");
    assert!(site.score() >= 90);
    site.expect_outcome(taught.clone(), "duplicate");

    gateway.kill();
    let mut gateway = site.gateway();
    assert!(site.score() >= 90);
    site.expect_outcome(taught, "duplicate");
    assert_eq!(labels_learned(&mut gateway), 300);
    assert_eq!(gateway.count_lines("its definition has changed"), 0);
}

#[test]
fn sighup_with_a_changed_deployment_keeps_what_applies_and_says_what_it_reset() {
    keeps_what_applies_and_says_what_it_reset(|_, gateway| gateway.signal("HUP"));
}

#[test]
fn a_restart_with_a_changed_deployment_keeps_what_applies_and_says_what_it_reset() {
    keeps_what_applies_and_says_what_it_reset(|site, gateway| {
        gateway.kill();
        *gateway = site.gateway();
    });
}

#[test]
fn a_bad_deployment_leaves_the_old_one_running_and_the_store_as_it_was() {
    let site = Site::new(&format!("period = '10ms'\nwait = '1s'\n{ONE_DEVICE}"));
    let _broker = Mosquitto::start(site.port);
    let (mut gateway, _agent) = (site.gateway(), site.agent("co2"));
    site.teach(150);
    for (good, bad, complaint) in
        [("'office'", "'lab'", "needs a restart"), ("period", "peroid", "Did you mean")]
    {
        site.edit(good, bad);
        gateway.signal("HUP");
        assert!(gateway.wait_for_line(complaint).ends_with("The deployment goes on as it was"));
        assert!(site.score() >= 90);
        site.edit(bad, good);
    }
    gateway.kill();
    site.edit("period", "peroid");
    assert_eq!(site.gateway().wait().code(), Some(2));
    site.edit("peroid", "period");
    assert_eq!(site.gateway().number_after("restored, with "), 150);
}

#[test]
fn an_agent_outlasts_a_misspelt_feature_with_its_other_task_and_what_it_has_learned() {
    let site = Site::new(&format!(
        "{QUICK}\n{ONE_DEVICE}
        method = 'hdsm'
        [tasks.other]
        kind = 'fusion'
        classes = ['0', '1']
        {QUICK}
        sites.co2.features = ['Temperature']"
    ));
    let _broker = Mosquitto::start(site.port);
    let (gateway, mut agent) = (site.gateway(), site.agent("co2"));
    let listen = |task| Client::connect(site.port, &format!("fogline/office/decisions/{task}"));
    let next_whole =
        |client: &Client| client.json_until("every site", |it| it["missing"].is_null());
    let decisions = listen("occupancy");
    (0..150).for_each(|_| _ = site.label(&decisions, &next_whole(&decisions)));

    site.edit("['CO2']", "['C02']");
    gateway.signal("HUP");
    gateway.wait_for_line(r#"it has no sensor for "C02""#);
    assert!(agent.wait_for_line("declines its role").contains(r#"Did you mean "CO2"?"#));
    let other = listen("other");
    (0..20).for_each(|_| _ = next_whole(&other));

    site.edit("['C02']", "['CO2']");
    let decisions = listen("occupancy");
    gateway.signal("HUP");
    // Under this method the sites classify, so only what they have kept can be right.
    let right = (0..100).filter(|_| site.is_right(&next_whole(&decisions))).count();
    assert!(right >= 80, "{right} of 100");
    agent.stop();
    assert_eq!(agent.count_lines("has a changed role"), 0);
}
