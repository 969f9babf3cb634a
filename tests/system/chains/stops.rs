//! What is left of an agent that has been stopped.

use std::process::Command;

use fogline_tests::{is_running, wait_for};

use super::deployment::ChainDeployment;

#[test]
fn no_program_and_no_ffmpeg_outlives_its_agent() {
    let chains = ChainDeployment::new(
        "[tasks.watch]
        kind = 'chain'
        deadline = '1m'
        sources.camera.rate = 10
        stages = [
            { name = 'busy', program = 'busy', on_source = true },
            { name = 'idle', program = 'idle', on_source = true },
        ]",
    );
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(["-loglevel", "error", "-f", "lavfi", "-i", "testsrc=duration=1:size=64x48"]);
    assert!(ffmpeg.arg(chains.folder.path("film.avi")).status().is_ok_and(|it| it.success()));
    // Neither would notice that its input has ended, and one has a child of its own.
    let file = "sources.camera = { video = 'film.avi', loop = true }
        programs.busy.command = ['sh', '-c', 'read line; sleep 100 & echo > working; wait']
        programs.idle.command = ['sleep', '100']";
    let (_gateway, mut camera) = (chains.gateway(), chains.agent("camera", file));
    chains.note("working");
    let family = wait_for("4 processes", || Some(camera.descendants()).filter(|it| it.len() == 4));
    camera.stop();
    wait_for("all to end", || (!family.iter().copied().any(is_running)).then_some(()));
}
