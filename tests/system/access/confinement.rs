//! What accounts can and cannot do. Each claim is tested on both brokers.

use std::fs;

use fogline_tests::{Process, wait_for};

use super::secured::{BrokerKind, SecuredDeployment, decision};
use crate::all_kinds::DEVICES;
use crate::site::key_of;

macro_rules! on_both_brokers {
    ($($claim:ident),*) => {
        mod on_mosquitto {
            $(#[test] fn $claim() { super::$claim(super::BrokerKind::Mosquitto) })*
        }
        mod on_the_embedded_broker {
            $(#[test] fn $claim() { super::$claim(super::BrokerKind::Embedded) })*
        }
    };
}

on_both_brokers!(
    all_three_kinds_of_task_work_over_tls_and_no_password_is_shown_or_stored,
    a_device_that_publishes_as_another_or_labels_without_leave_changes_nothing,
    a_renewed_or_revoked_account_is_thrown_out_and_a_board_comes_in_under_its_bridge
);

fn all_three_kinds_of_task_work_over_tls_and_no_password_is_shown_or_stored(kind: BrokerKind) {
    let mut secured = SecuredDeployment::start(kind);
    let (agents, anna) =
        (DEVICES.map(|device| secured.agent(device)), secured.listen("clients/anna"));
    let mut speaks_5 = secured.tool("mosquitto_sub", "clients/anna");
    decision(&Process::start(speaks_5.args(["-V", "5", "-v", "-t", "#"])), "use", |_| true);
    let whole = decision(&anna, "use", |it| it["missing"].is_null());
    // Without its neighbour's vote it would be degraded.
    decision(&anna, "leaks/near", |it| it["status"] == "ok");
    decision(&anna, "watch", |it| it["outcome"] == "passed");
    let flags = format!("1 --task use --key {}", key_of(&whole));
    let (said, _) = secured.label(&format!("{flags} --config access/clients/anna/client.toml"));
    assert!(said.contains("1 learned"), "{said}");
    assert!(secured.label(&flags).0.contains("1 duplicate"));

    let processes = [&secured.gateway, &agents[0], &agents[1]];
    let mut seen = Vec::from_iter(
        processes.map(|it| fs::read(format!("/proc/{}/cmdline", it.id())).expect("its arguments")),
    );
    secured.gateway.stop();
    seen.extend([&secured.gateway, &agents[0], &agents[1]].map(|it| it.output().into_bytes()));
    let stored = fs::read_dir(secured.setup.folder.path("state")).expect("a store").flatten();
    seen.extend(stored.filter_map(|file| fs::read(file.path()).ok()));
    let seen = String::from_utf8_lossy(&seen.concat()).into_owned();
    for account in ["gateway", "devices/near", "devices/far"] {
        assert!(!seen.contains(&secured.password(account)), "{account}");
    }
}

fn a_device_that_publishes_as_another_or_labels_without_leave_changes_nothing(kind: BrokerKind) {
    let secured = SecuredDeployment::start(kind);
    let (agents, eye) =
        (DEVICES.map(|device| secured.agent(device)), secured.listen("clients/eye"));
    let overheard = secured.listen("devices/near");
    let key = key_of(&decision(&eye, "use", |it| it["missing"].is_null()));
    let votes = eye.wait_for_line("f1/works/far/p/");
    let channel = votes
        .split("f1/works/far/p/")
        .nth(1)
        .and_then(|it| it.split(' ').next())
        .expect("a channel");

    let publish = |topic: &str, payload: &str, flags: &[&str]| {
        let mut command = secured.tool("mosquitto_pub", "devices/near");
        assert!(
            command
                .args(["-t", topic, "-m", payload])
                .args(flags)
                .status()
                .expect("mosquitto_pub")
                .success()
        );
    };
    let forged = format!(r#"{{"id":"forged","key":{key},"class":"0"}}"#);
    for topic in [
        "f1/works/far/u/0",
        "f1/works/far/d/0",
        "f1/works/near/d/0",
        &format!("f1/works/far/p/{channel}"),
        "fogline/works/decisions/leaks/far",
        "fogline/works/decisions/use",
        "fogline/works/labels/use",
        "fogline/works/receipts/use",
        "fogline/works/claims",
    ] {
        publish(topic, &forged, &["-i", "fogline:works:far"]);
    }
    let mut dying = secured.tool("mosquitto_sub", "devices/near");
    dying.args([
        "-d",
        "-t",
        "#",
        "--will-topic",
        "f1/works/far/u/0",
        "--will-payload",
        "forged",
        "-v",
    ]);
    Process::start(&mut dying).wait_for_line("received CONNACK");
    let duplicate = Process::start(&mut secured.agent_command("near", "--device far"));
    let (said, is_done) = secured.label(&format!(
        "0 --task use --key {key} --timeout 3s --config access/devices/near/device.toml"
    ));
    assert!(!is_done && said.contains(r#"May "device.near@works" label this task?"#), "{said}");
    duplicate.wait_for_line("mqtts://");

    // The same tool does get through on the device's own topic.
    publish("f1/works/near/u/0", "honest", &[]);
    eye.wait_for_line("f1/works/near/u/0 honest");
    assert_eq!(eye.count_lines("forged"), 0);
    assert!(!duplicate.output().contains("has its role") && !agents[1].output().contains("WARN"));
    assert_eq!(
        secured.gateway.count_lines("has left") + secured.gateway.count_lines("take turns"),
        0
    );
    let (said, _) = secured.label(&format!("1 --task use --key {key}"));
    assert!(said.contains("1 learned"), "{said}");

    overheard.wait_for_line("f1/works/far/p/");
    for hidden in ["f1/works/far/u/", "f1/works/far/d/", "fogline/works/"] {
        assert_eq!(overheard.count_lines(hidden), 0, "{hidden}");
    }
}

fn a_renewed_or_revoked_account_is_thrown_out_and_a_board_comes_in_under_its_bridge(
    kind: BrokerKind,
) {
    let secured = SecuredDeployment::start(kind);
    // As on a real device, each has a copy of its folder.
    let copy = |device: &str| {
        let folder =
            |suffix| secured.setup.folder.path(&format!("access/devices/{device}{suffix}"));
        fs::create_dir_all(folder("-copy")).expect("a folder");
        for file in ["password", "ca.pem", "device.toml"] {
            fs::copy(folder("").join(file), folder("-copy").join(file)).expect("a copy");
        }
    };
    DEVICES.into_iter().for_each(copy);
    let [near, far] = ["near-copy", "far-copy"].map(|device| secured.agent(device));
    near.wait_for_line("has its role");
    far.wait_for_line("has its role");

    secured.provision("near --renew");
    near.wait_for_line(r#"it refuses the user name or the password of "device.near@works""#);
    copy("near");
    wait_for("the new password to be used", || {
        (near.count_lines("connected to") > 1).then_some(())
    });
    assert_eq!(far.count_lines("connected to"), 1);

    secured.provision("far --revoke");
    far.wait_for_line(r#"it refuses the user name or the password of "device.far@works""#);
    secured.provision("near --board far");
    Process::start(&mut secured.agent_command("near", "--device far"))
        .wait_for_line("has its role");

    // Devices need nothing for the broker's new certificate, and the gateway finds its new password.
    secured.provision("--renew");
    wait_for("the gateway's return", || {
        (secured.gateway.count_lines("connected to") > 1).then_some(())
    });
    Process::start(&mut secured.agent_command("near-copy", "--device far"))
        .wait_for_line("has its role");
}
