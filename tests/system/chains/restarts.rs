//! Items that are under way when the gateway stops, or the chain changes.

use std::collections::BTreeSet;

use fogline_tests::{Client, Process, wait_for};

use super::deployment::{ChainDeployment, counts_line, grey, take};

const FILES: u8 = 40;
/// The worker answers this many, and then waits for a file named `go`.
const ANSWERED: usize = 10;

/// A folder that is used as a queue, whose pictures have all been sent to a stage that is stuck.
struct Backlog {
    chains: ChainDeployment,
    decisions: Client,
    gateway: Process,
    door: Process,
    _worker: Process,
}

impl Backlog {
    fn start() -> Self {
        let chains = ChainDeployment::new(
            "[tasks.watch]
            kind = 'chain'
            deadline = '10m'
            sources.door.rate = 100
            stages = [{ name = 'read', program = 'read', timeout = '5m', workers = ['worker'] }]",
        );
        let wait =
            format!("while count >= {ANSWERED} and not os.path.exists('go'): time.sleep(0.01)");
        let read = chains.program("read", &[&wait, "answer(score=1, text=str(payload[-1]))"]);
        let (decisions, sent) =
            (chains.decisions("watch"), Client::connect(chains.port, "f1/plant/door/u/#"));
        let (gateway, worker) = (chains.gateway(), chains.agent("worker", &read));
        let file = chains.pictures("door", (0..FILES).map(grey)).replace(" }", ", delete = true }");
        let (door, last) = (chains.agent("door", &file), grey(FILES - 1));
        while !sent.next().1.windows(last.len()).any(|bytes| bytes == last) {}
        let backlog = Self { chains, decisions, gateway, door, _worker: worker };
        backlog.wait_for_files(usize::from(FILES) - ANSWERED);
        backlog
    }

    fn wait_for_files(&self, count: usize) {
        let files = || self.chains.folder.path("door").read_dir().expect("a folder").count();
        assert_eq!(wait_for("deletions", || Some(files()).filter(|left| *left <= count)), count);
    }

    /// Lets the worker go on, and sees each picture pass once and its file go.
    fn finish(&mut self) {
        self.chains.folder.write("go", "");
        let decisions = take(&self.decisions, FILES.into());
        decisions.iter().for_each(|it| assert_eq!(it["outcome"], "passed", "{it}"));
        let levels: BTreeSet<u8> =
            decisions.iter().filter_map(|it| it["text"].as_str()?.parse().ok()).collect();
        assert_eq!(levels, (0..FILES).collect());
        self.wait_for_files(0);
        self.gateway.stop();
        self.door.stop();
    }
}

#[test]
fn a_restart_of_the_gateway_costs_no_queued_item_and_no_file_goes_before_its_decision() {
    let mut backlog = Backlog::start();
    backlog.gateway.stop();
    backlog.gateway = backlog.chains.gateway();
    backlog.finish();
    assert_eq!(counts_line(&backlog.gateway, "door"), "passed 40");
    assert_eq!(backlog.door.number_after(r#"by source "door": "#), 40);
    assert_eq!(backlog.door.number_after("undecided: "), 0);
    for file in backlog.chains.folder.path("gateway-state").read_dir().expect("a folder") {
        let stored = std::fs::read(file.expect("a file").path()).expect("its bytes");
        assert!(!stored.windows(10).any(|bytes| bytes == b"P5 8 8 255"), "a picture is stored");
    }
}

#[test]
fn kill_9_of_the_gateway_costs_no_queued_item() {
    let mut backlog = Backlog::start();
    backlog.gateway.kill();
    backlog.gateway = backlog.chains.gateway();
    backlog.finish();
}

#[test]
fn a_reload_that_changes_a_stage_costs_no_queued_item() {
    let mut backlog = Backlog::start();
    backlog.chains.edit("timeout = '5m'", "timeout = '4m', threshold = 0.25");
    backlog.gateway.signal("HUP");
    backlog.gateway.wait_for_line("its definition has changed");
    backlog.finish();
    assert_eq!(counts_line(&backlog.gateway, "door"), "passed 40");
}

#[test]
fn when_the_source_restarts_too_its_items_are_lost_and_their_files_are_taken_anew() {
    let mut backlog = Backlog::start();
    backlog.gateway.stop();
    backlog.door.stop();
    assert_eq!(backlog.door.number_after("undecided: "), 30);
    backlog.gateway = backlog.chains.gateway();
    let file = "sources.door = { folder = 'door', existing = true, delete = true }";
    backlog.door = backlog.chains.agent("door", file);
    backlog.finish();
    let counts = counts_line(&backlog.gateway, "door");
    assert!(counts.starts_with("passed 40, lost "), "{counts}");
}
