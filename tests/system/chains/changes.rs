//! Labels, a crash of the gateway, and a changed deployment.

use fogline_tests::{Client, Process, is_running, wait_for};
use serde_json::{Value, json};

use super::deployment::{ChainDeployment, score, take};
use crate::site::labels_learned;

/// Labels items as wanted above 0.3, and returns each receipt's outcome.
fn label(chains: &ChainDeployment, decisions: &[Value]) -> Vec<Value> {
    let receipts = Client::connect(chains.port, "fogline/plant/receipts/watch");
    for decision in decisions {
        let (by, key) = (&decision["by"], &decision["key"]);
        let label = json!({ "by": by, "key": key, "class": score(decision, 0) > 0.3 });
        receipts.publish("fogline/plant/labels/watch", label.to_string());
    }
    take(&receipts, decisions.len()).iter().map(|receipt| receipt["outcome"].clone()).collect()
}

#[test]
fn labels_move_a_played_sources_threshold_and_both_survive_kill_9() {
    let chains = ChainDeployment::new(
        "[tasks.watch]
        kind = 'chain'
        deadline = '1m'
        source = 'place'
        sources.door.rate = 100
        stages = [{ name = 'high', feature = 'x', threshold = 0.8 }]",
    );
    let rows = "place,x\ndoor,0.125\nyard,0.25\ndoor,0.5\ndoor,0.875\n";
    let mut door = chains.agent_command("door", "");
    let _door = Process::start(door.arg("--play").arg(chains.folder.write("rows.csv", rows)));
    let (decisions, mut gateway) = (chains.decisions("watch"), chains.gateway());
    let expect_threshold = |decisions: &[Value], threshold: f64, status: &str| {
        assert!(decisions.iter().any(|it| score(it, 0) == 0.5));
        for it in decisions {
            assert_ne!(score(it, 0), 0.25, "that row is another source's");
            assert_eq!(it["outcome"] == "passed", score(it, 0) >= threshold, "{it}");
            assert_eq!(it["status"], status);
        }
    };
    let first = take(&decisions, 60);
    expect_threshold(&first, 0.8, "warming-up");
    assert_eq!(label(&chains, &first), ["learned"; 60]);
    gateway.kill();

    let (decisions, mut gateway) = (chains.decisions("watch"), chains.gateway());
    expect_threshold(&take(&decisions, 60), 0.3, "ok");
    assert_eq!(label(&chains, &first), ["duplicate"; 60]);
    assert_eq!(labels_learned(&mut gateway), 60);
}

#[test]
fn sighup_changes_a_chains_stages_and_sources_and_ends_the_programs_that_it_drops() {
    let chains = ChainDeployment::new(
        "[tasks.watch]
        kind = 'chain'
        deadline = '1m'
        sources.door = { rate = 50, device = 'meters' }
        stages = [{ name = 'judge', program = 'old', inputs = ['x'], workers = ['worker'] }]",
    );
    let programs = chains
        .program("old", &["note('old', os.getpid())", "answer(score=1, text='old')"])
        + &chains.program("new", &["answer(score=1, text='new')"]);
    let (decisions, mut gateway) = (chains.decisions("watch"), chains.gateway());
    let rows = chains.rows("door", &[1.0]) + &chains.rows("alley", &[2.0]);
    let _agents = [chains.agent("worker", &programs), chains.agent("meters", &rows)];
    let before = take(&decisions, 5);
    before.iter().for_each(|decision| assert_eq!(decision["text"], "old"));

    // The new source takes the old one's number.
    chains.edit("stages = [", "sources.alley = { rate = 50, device = 'meters' }\nstages = [");
    chains.edit("stages = [", "stages = [{ name = 'high', feature = 'x', on_source = true }, ");
    chains.edit("'old'", "'new'");
    gateway.signal("HUP");
    for (source, x) in [("alley", 2.0), ("door", 1.0)] {
        let decision = decisions.json_until(source, |it| it["by"] == source && it["text"] == "new");
        assert_eq!(decision["scores"], json!([x, 1.0]));
    }
    let old = chains.note("old").parse().expect("an id");
    wait_for("the old program to end", || (!is_running(old)).then_some(()));
    assert_eq!(label(&chains, &before), ["learned"; 5]);

    chains.edit("program = 'new'", "programme = 'new'");
    gateway.signal("HUP");
    gateway.wait_for_line("The deployment goes on as it was");
    assert_eq!(chains.decisions("watch").next_json()["text"], "new");
    gateway.stop();
}
