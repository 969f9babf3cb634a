//! Keeps a stage's program running, and holds it to one answer for each request.

use std::time::Instant;

use fogline_core::kinds::chain::{Scored, StageFault};

use super::programs::ProgramSettings;
use super::protocol;
use super::protocol::ProgramAnswer;
use crate::subprocess::Subprocess;
use crate::wording::quoted;

const MAX_ANSWER_BYTES: usize = 1 << 20;

pub(super) struct Program {
    settings: ProgramSettings,
    /// `None` after a fault, until the next request.
    child: Option<Subprocess>,
}

impl Program {
    pub fn start(settings: &ProgramSettings) -> Result<Self, String> {
        Ok(Self { child: Some(spawn(settings)?), settings: settings.clone() })
    }

    pub fn name(&self) -> &str {
        &self.settings.name
    }

    pub fn ask(&mut self, request: &[u8]) -> Result<Scored, StageFault> {
        let child = self.child.take().map_or_else(|| spawn(&self.settings), Ok);
        let mut child = child.map_err(StageFault::of_worker)?;
        let name = quoted(self.name());
        // After any fault its streams are out of step, so it is dropped, and thereby killed.
        let answer = self.exchange_lines(&mut child, request).map_err(|cause| {
            StageFault::of_worker(child.with_stderr(&format!("the program {name} {cause}")))
        })?;
        self.child = Some(child);
        match answer {
            ProgramAnswer::Scored(scored) => Ok(scored),
            ProgramAnswer::Refused(cause) => {
                Err(StageFault::of_item(format!("the program {name} refused the item: {cause}")))
            }
        }
    }

    /// The error is the text after "the program ".
    fn exchange_lines(
        &self,
        child: &mut Subprocess,
        mut unsent: &[u8],
    ) -> Result<ProgramAnswer, String> {
        let deadline = Instant::now() + self.settings.timeout;
        let mut output = Vec::new();
        // It would be taken for the answer about this item.
        child.read_ready(&mut output);
        refuse_unasked(&output)?;
        loop {
            child.exchange(&mut unsent, &mut output).map_err(|ending| ending.how)?;
            let written = output.trim_ascii_start();
            if let Some(end) = written.iter().position(|byte| *byte == b'\n') {
                let answer = protocol::answer(&written[..end])?;
                refuse_unasked(&written[end..])?;
                if unsent.is_empty() {
                    return Ok(answer);
                }
            }
            if output.len() > MAX_ANSWER_BYTES {
                return Err(format!("wrote a line of more than {} MiB", MAX_ANSWER_BYTES >> 20));
            }
            if self.settings.is_cancelled() {
                return Err("is no longer wanted".to_owned());
            }
            if Instant::now() >= deadline {
                let timeout = humantime::format_duration(self.settings.timeout);
                return Err(match unsent {
                    [] => format!(
                        "gave no answer within {timeout}. It must end its line and flush it, or needs a longer `timeout`"
                    ),
                    _ => format!(
                        "did not read its input within {timeout}. It must read the request and all of its `bytes`"
                    ),
                });
            }
        }
    }
}

fn spawn(settings: &ProgramSettings) -> Result<Subprocess, String> {
    Subprocess::spawn(&mut settings.command()).map_err(|error| {
        format!(
            "the program {} cannot start: {}: {error}. Check its `command` in the device file",
            quoted(&settings.name),
            settings.executable.display()
        )
    })
}

fn refuse_unasked(output: &[u8]) -> Result<(), String> {
    match output.trim_ascii() {
        [] => Ok(()),
        extra => Err(format!(
            "printed {} unasked. It must print one line for each request, and log only to standard error",
            quoted(&String::from_utf8_lossy(extra))
        )),
    }
}
