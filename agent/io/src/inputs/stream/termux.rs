//! An Android phone's sensors, through one `termux-sensor` process.

use std::process::Command;
use std::time::{Duration, Instant};

use fogline_host::subprocess::Subprocess;

use super::framing::{Framer, StreamChunk};
use super::{StreamReader, program};
use crate::inputs::message::MAX_MESSAGE_BYTES;
use crate::inputs::settings::CommandLine;

const PROGRAM: &str = "termux-sensor";
/// Without the Termux:API app, the program waits for ever.
const TIMEOUT: Duration = Duration::from_secs(5);

pub(super) fn read(
    reader: &mut StreamReader<'_>,
    sensors: &[String],
    every_us: u64,
) -> Result<(), String> {
    let arguments =
        vec!["-s".into(), sensors.join(","), "-d".into(), (every_us / 1_000).to_string()];
    let command = CommandLine { executable: PROGRAM.into(), arguments, folder: ".".into() };
    let outcome = program::read(reader, &command, Framer::objects());
    // The app would otherwise keep the sensors on, and drain the battery.
    ask(&["-c"]);
    match outcome {
        Ok(()) if !reader.stop.is_requested() => Err(format!(
            "{PROGRAM} has ended. Check the sensors' names against `fogline-agent sensors`"
        )),
        outcome => outcome,
    }
}

/// The JSON objects that one short run prints. There are none on anything but a phone.
pub fn objects(arguments: &[&str]) -> Vec<Vec<u8>> {
    let pieces = Framer::objects().cut(Default::default(), &ask(arguments).unwrap_or_default());
    let whole = |piece| if let StreamChunk::Whole(object) = piece { Some(object) } else { None };
    pieces.into_iter().filter_map(whole).collect()
}

/// What one short run prints, if it ends well.
fn ask(arguments: &[&str]) -> Option<Vec<u8>> {
    let mut child = Subprocess::spawn(Command::new(PROGRAM).args(arguments)).ok()?;
    let (began, mut output) = (Instant::now(), Vec::new());
    while began.elapsed() < TIMEOUT && output.len() <= MAX_MESSAGE_BYTES {
        if let Err(ending) = child.exchange(&mut &[][..], &mut output) {
            return ending.is_success.then_some(output);
        }
    }
    None
}
