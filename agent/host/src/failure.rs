//! How a command ends when it cannot do its job.

use std::fmt::Display;
use std::io;
use std::io::Write;
use std::process::ExitCode;

/// A message for the user, and whose fault it is.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The user's files or flags are wrong: exit status 2.
    #[error("{0}")]
    BadInput(String),
    /// Anything else: exit status 1.
    #[error("{0}")]
    Other(String),
    /// Whoever read the output has stopped, as `head` does. That is no error.
    #[error("the output was closed")]
    OutputClosed,
}

impl Failure {
    /// The user's fault.
    pub fn bad_input(cause: impl Display) -> Self {
        Self::BadInput(cause.to_string())
    }

    /// A failure to write to `what`.
    pub fn writing(what: impl Display, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::OutputClosed,
            _ => Self::Other(format!("cannot write {what}: {error}")),
        }
    }

    /// Tells the user of a failure, if there was one, and gives the exit status.
    pub fn report(outcome: Result<(), Self>) -> ExitCode {
        let (status, message) = match outcome {
            Ok(()) | Err(Self::OutputClosed) => return ExitCode::SUCCESS,
            Err(Self::BadInput(message)) => (2, message),
            Err(Self::Other(message)) => (1, message),
        };
        // With standard error gone, the status is all that is left to say it with.
        let _ = writeln!(io::stderr(), "error: {message}");
        ExitCode::from(status)
    }
}
