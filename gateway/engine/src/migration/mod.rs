//! Converts a task snapshot of format version 1, which has its fields by position, to version 2.
//!
//! Both layouts are frozen, so this uses no live or stored type and need never change. It checks
//! only the structure. The values are checked when the result is restored, as any snapshot's are.

mod chain;
mod fusion;
mod learn;
mod peers;
mod shared;
#[cfg(test)]
mod tests;
mod transcoder;

use fogline_core::RestoreError;
use fogline_core::snapshot::Format;

use self::shared::{LINK, SCHEDULE, UNLABELLED};
use self::transcoder::Layout::{self, *};
use self::transcoder::{Malformed, Transcoded, Transcoder};

const VERSION_1: Format = Format { name: "task", version: 1 };

/// The body of version 2, from a snapshot of version 1. It is at most a fixed multiple of the size.
pub fn from_version_1(snapshot: &[u8]) -> Result<Vec<u8>, RestoreError> {
    let body = VERSION_1.open_body(snapshot)?;
    Transcoder::run(body, &Custom(task)).map_err(|Malformed| RestoreError::Mismatch)
}

fn task(t: &mut Transcoder<'_>) -> Transcoded {
    t.out.map(4)?;
    t.field("name", &Item)?;
    t.field("schedule", &SCHEDULE)?;
    let (settings, engine) = match t.input.clone().str()? {
        "fusion" => (&fusion::SETTINGS, &fusion::ENGINE),
        "peers" => (&peers::SETTINGS, &peers::ENGINE),
        "chain" => (&chain::SETTINGS, &chain::ENGINE),
        _ => return Err(Malformed),
    };
    t.field("kind", &Item)?;
    // Version 1 has the kind's settings before the last field of the definition.
    let mut converted = Vec::new();
    t.convert_into(&mut converted, settings)?;
    t.field("unlabelled", &UNLABELLED)?;
    t.append(&converted);
    t.convert(engine)?;
    t.convert(&RUNNER)
}

const RUNNER: Layout = Struct(&[
    ("teaching", Struct(&[("teacher", Item), ("since_us", Item)])),
    ("alarms", Table(&[("subject", Item), ("class", Item), ("opened", Item)])),
    ("head_starts", List(&Item)),
    ("links", Custom(links)),
]);

/// Their number was not stored, and they fill the rest.
fn links(t: &mut Transcoder<'_>) -> Transcoded {
    t.out.begin_array()?;
    while t.bytes_left() > 0 {
        t.convert(&LINK)?;
    }
    t.out.end()?;
    Ok(())
}
