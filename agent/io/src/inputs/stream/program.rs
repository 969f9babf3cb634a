//! A program that prints readings, once or for as long as it runs.

use fogline_core::delivery::Backoff;
use fogline_core::time::SECOND_US;
use fogline_host::settings::duration_text;
use fogline_host::subprocess::Subprocess;

use super::StreamReader;
use super::framing::Framer;
use crate::inputs::settings::CommandLine;

pub(super) const RETRY: Backoff = Backoff { first_us: SECOND_US / 2, cap_us: 30 * SECOND_US };
/// A program has at least this long for its first reading.
const START_UP_US: u64 = 30 * SECOND_US;

/// Reads until a stop, or until the program ends or stalls. Errors leave out its arguments.
pub(super) fn read(
    reader: &mut StreamReader<'_>,
    command: &CommandLine,
    framer: Framer,
) -> Result<(), String> {
    let name = command.executable.display();
    let mut child = Subprocess::spawn(&mut command.command())
        .map_err(|error| format!("cannot run {name}: {error}"))?;
    let longest_age_us = reader.router.input.features.iter().map(|it| it.max_age_us).max();
    let timeout_us = SECOND_US.max(2 * longest_age_us.unwrap_or(0));
    let (began, mut output) = (reader.clock.now(), Vec::new());
    reader.framer = framer;
    while !reader.stop.is_requested() {
        output.clear();
        let outcome = child.exchange(&mut &[][..], &mut output);
        reader.take(&output);
        match outcome {
            Ok(()) => {}
            Err(ending) if ending.is_success => {
                // It was not cut off, so its last line is whole even without an end.
                reader.take(b"\n");
                break;
            }
            Err(ending) => return Err(child.with_stderr(&format!("{name} {}", ending.how))),
        }
        let has_begun = reader.router.last_new_value_at > began;
        let limit_us = if has_begun { timeout_us } else { timeout_us.max(START_UP_US) };
        if reader.silence_us(began) > limit_us {
            let cause = format!("{name} has printed nothing new for {}", duration_text(limit_us));
            return Err(child.with_stderr(&cause));
        }
    }
    Ok(())
}
