//! The layout of a whole task, which gives the definition, the settings, the engine and the runner.

use super::shared::{LINK, SCHEDULE, UNLABELLED};
use super::transcoder::Layout::{self, *};
use super::transcoder::{Malformed, Transcoded, Transcoder};
use super::{chain, fusion, peers};

pub(super) fn task(t: &mut Transcoder<'_>) -> Transcoded {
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
