//! Where state is kept when no flag names a folder, and how `export` and `backup` find it.

use std::process::Command;

use fogline_tests::{Mosquitto, Process, Scratch, agent, gateway};

use crate::site::{ONE_DEVICE, QUICK, Site};

fn gateway_command(site: &Site, flags: &[&str]) -> Command {
    let mut command = gateway();
    command.arg("run").arg(&site.deployment).args(flags);
    command
}

fn agent_command(site: &Site, flags: &[&str]) -> Command {
    let mut command = agent();
    command.args(["run", "--broker", &format!("mqtt://127.0.0.1:{}", site.port)]);
    command.args(["--deployment", "office", "--device", "co2", "--play"]).arg(&site.recording);
    command.args(flags);
    command
}

fn start(mut command: Command, home: &Scratch) -> Process {
    Process::start_at_home(&mut command, Some(&home.path("")), None)
}

/// The exit status and output of one of the gateway's commands.
fn finish(home: &Scratch, arguments: &[&str]) -> (Option<i32>, String) {
    let mut command = gateway();
    command.args(arguments).current_dir(home.path(""));
    let mut process = start(command, home);
    (process.wait().code(), process.output())
}

fn is_empty(folder: &Scratch) -> bool {
    folder.path("").read_dir().is_ok_and(|mut entries| entries.next().is_none())
}

#[test]
fn without_a_flag_both_programs_go_on_from_their_state_and_export_and_backup_find_it() {
    let (site, home) = (Site::embedded(&format!("{QUICK}\n{ONE_DEVICE}")), Scratch::default());
    let both =
        || [gateway_command(&site, &[]), agent_command(&site, &[])].map(|it| start(it, &home));
    let mut first = both();
    let taught = site.teach(20);
    for (process, folder) in first.iter_mut().zip(["gateway", "devices/co2"]) {
        let folder = home.path(".local/state/fogline/office").join(folder);
        process.wait_for_line(&format!("the state folder is {}", folder.display()));
        process.stop();
    }
    let [gateway, agent] = both();
    assert_eq!(gateway.number_after("restored, with "), 20);
    agent.wait_for_line("goes on from its saved state");

    let (status, rows) = finish(&home, &["export"]);
    assert_eq!(status, Some(0), "{rows}");
    taught.iter().for_each(|key| assert!(rows.contains(&key.to_string()), "no {key} in {rows}"));
    let (status, said) = finish(&home, &["backup", "copy"]);
    assert!(status == Some(0) && said.contains(r#"copy holds "occupancy""#), "{said}");
}

#[test]
fn xdg_state_home_comes_before_home_and_no_state_leaves_both_empty() {
    let site = Site::embedded(&format!("{QUICK}\n{ONE_DEVICE}"));
    let (home, state_home) = (Scratch::default(), Scratch::default());
    let run = |flags| {
        let both = [gateway_command(&site, flags), agent_command(&site, flags)].map(|mut it| {
            Process::start_at_home(&mut it, Some(&home.path("")), Some(&state_home.path("")))
        });
        site.teach(5);
        both.into_iter().for_each(|mut process| process.stop());
    };
    run(&["--no-state"]);
    assert!(is_empty(&home) && is_empty(&state_home));
    run(&[]);
    assert!(is_empty(&home));
    for file in ["gateway/gateway.db", "devices/co2/device.state"] {
        assert!(state_home.path("fogline/office").join(file).exists(), "no {file}");
    }
}

#[test]
fn having_no_home_or_giving_both_flags_is_an_error_that_names_both() {
    let site = Site::embedded(QUICK);
    let folder = site.state("unused");
    for flags in [&[][..], &["--no-state", "--state-dir", folder.to_str().unwrap()]] {
        for mut command in [gateway_command(&site, flags), agent_command(&site, flags)] {
            let mut process = Process::start_at_home(&mut command, None, None);
            assert_eq!(process.wait().code(), Some(2));
            let line = process.wait_for_line("error: ");
            assert!(line.contains("--state-dir") && line.contains("--no-state"), "{line}");
        }
    }
}

#[test]
fn among_several_gateways_export_names_the_choices_and_takes_a_file_or_a_name() {
    let (office, works, home) = (Site::new(QUICK), Site::embedded(QUICK), Scratch::default());
    let (status, said) = finish(&home, &["export"]);
    assert!(status == Some(2) && said.contains("no gateway has kept its state"), "{said}");

    let _broker = Mosquitto::start(office.port);
    office.edit("name = 'office'", "name = 'office'\ngateways.north.tasks = ['occupancy']");
    works.edit("'office'", "'works'");
    works.edit("occupancy", "leaks");
    for command in [gateway_command(&office, &["--gateway", "north"]), gateway_command(&works, &[])]
    {
        let mut gateway = start(command, &home);
        gateway.wait_for_line("is waiting for");
        gateway.stop();
    }
    for arguments in [&["export"][..], &["backup", "--deployment", "lab", "copy"]] {
        let (status, said) = finish(&home, arguments);
        assert_eq!(status, Some(2));
        for folder in ["office/gateways/north", "works/gateway"] {
            let folder = home.path(".local/state/fogline").join(folder);
            assert!(said.contains(&format!("--state-dir {}\n", folder.display())), "{said}");
        }
    }
    for (flag, value, task) in [
        ("--deployment", office.deployment.to_str().unwrap(), "occupancy"),
        ("--deployment", "works", "leaks"),
        ("--gateway", "north", "occupancy"),
    ] {
        let (status, said) = finish(&home, &["export", flag, value, "--task", task]);
        assert_eq!(status, Some(0), "{said}");
    }
}
