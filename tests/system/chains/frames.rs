//! What crosses the network, and what does not.

use std::collections::BTreeSet;

use fogline_tests::Client;
use serde_json::Value;

use super::deployment::{ChainDeployment, counts_line, picture, take};

const LARGE: &str = "[tasks.watch]
    kind = 'chain'
    deadline = '10m'
    sources.door.rate = 10
    sources.yard.rate = 10
    stages = [
        { name = 'sum', program = 'sum', workers = ['first'] },
        { name = 'quote', program = 'quote', payload = false, workers = ['second'] },
    ]";

fn noise(side: usize, seed: u64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    picture(side, || rng.u8(..))
}

fn large_frames_and_text_arrive_intact(chains: &ChainDeployment) {
    let mut gateway = chains.gateway();
    let decisions = chains.decisions("watch");
    let sum = "answer(score=1, text=f\"{item['source']} {len(payload)} {zlib.crc32(payload)}\")";
    let quote = "answer(score=1, text=f\"«{item['text']}» {len(payload)}\")";
    let mut agents = vec![
        chains.agent("first", &chains.program("sum", &[sum])),
        chains.agent("second", &chains.program("quote", &[quote])),
    ];
    let mut expected = BTreeSet::new();
    for (source, seeds) in [("door", [1, 2]), ("yard", [3, 4])] {
        let frames = seeds.map(|seed| noise(2_100, seed));
        for frame in &frames {
            let mut sum = flate2::Crc::new();
            sum.update(frame);
            assert!(frame.len() > 4 << 20);
            expected.insert(format!("«{source} {} {}» 0", frame.len(), sum.sum()));
        }
        agents.push(chains.agent(source, &chains.pictures(source, frames)));
    }
    let text = |decision: &Value| decision["text"].as_str().unwrap_or_default().to_owned();
    assert_eq!(take(&decisions, 4).iter().map(text).collect::<BTreeSet<_>>(), expected);
    gateway.stop();
    assert_eq!(["door", "yard"].map(|source| counts_line(&gateway, source)), ["passed 2"; 2]);
}

#[test]
fn frames_of_over_4_mb_and_the_text_about_them_cross_mosquitto_intact() {
    large_frames_and_text_arrive_intact(&ChainDeployment::new(LARGE));
}

#[test]
fn frames_of_over_4_mb_and_the_text_about_them_cross_the_embedded_broker_intact() {
    large_frames_and_text_arrive_intact(&ChainDeployment::embedded(LARGE));
}

#[test]
fn a_frame_that_has_not_changed_never_leaves_its_source() {
    const FRAME_BYTES: usize = 200 * 200;
    let chains = ChainDeployment::new(
        "[tasks.watch]
        kind = 'chain'
        deadline = '10m'
        audit = 1.0
        sources.door.rate = 50
        stages = [
            { name = 'changed', change = true, on_source = true },
            { name = 'look', program = 'look', workers = ['worker'] },
        ]",
    );
    let everything = Client::connect(chains.port, "#");
    let frames = [0, 120, 240].into_iter().flat_map(|level| vec![picture(200, || level); 10]);
    let (mut gateway, _door) =
        (chains.gateway(), chains.agent("door", &chains.pictures("door", frames)));
    let _worker = chains.agent("worker", &chains.program("look", &["answer(score=1)"]));
    let (mut decided, mut door_bytes) = (0, 0);
    while decided < 30 {
        let (topic, payload) = everything.next();
        decided += usize::from(topic == "fogline/plant/decisions/watch");
        door_bytes += if topic.contains("/door/") { payload.len() } else { 0 };
    }
    // On a busy machine one may be sent twice.
    assert!((3..=6).contains(&(door_bytes / FRAME_BYTES)), "{door_bytes} bytes");
    gateway.stop();
    assert_eq!(counts_line(&gateway, "door"), "passed 3, rejected 27");
}
