//! Child processes, which never outlive their test.

use std::fs;
use std::process::{Child, Command, ExitStatus, Stdio};

use tempfile::NamedTempFile;

use crate::wait_for;

/// The gateway that was built beside this test.
pub fn gateway() -> Command {
    built("fogline-gateway")
}

/// The agent that was built beside this test.
pub fn agent() -> Command {
    built("fogline-agent")
}

fn built(name: &str) -> Command {
    let test = std::env::current_exe().expect("the test's own path");
    let program = test.ancestors().nth(2).expect("a folder of the target").join(name);
    assert!(program.exists(), "{} is not built: pass --workspace to cargo", program.display());
    let mut command = Command::new(program);
    command.env_remove("FOGLINE_LOG");
    command
}

/// A running program. Its output is kept, and shown if the test fails.
pub struct Process {
    child: Child,
    output: NamedTempFile,
}

impl Process {
    /// Starts a command.
    pub fn start(command: &mut Command) -> Self {
        let output = tempfile::Builder::new().append(true).tempfile().expect("a temporary file");
        let sink = || output.as_file().try_clone().expect("a second handle");
        let child = command.stdin(Stdio::null()).stdout(sink()).stderr(sink()).spawn();
        Self {
            child: child.unwrap_or_else(|error| {
                panic!("cannot start {command:?}: {error}. tests/run installs what is needed")
            }),
            output,
        }
    }

    /// All that it has written so far, to either stream.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path()).expect("the output")).into_owned()
    }

    /// Waits for a line with some text in it, and returns the line.
    #[track_caller]
    pub fn wait_for_line(&self, text: &str) -> String {
        wait_for(&format!("the output {text:?}"), || {
            self.output().lines().find(|line| line.contains(text)).map(str::to_owned)
        })
    }

    /// Sends a signal, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let sent = Command::new("sh")
            .args(["-c", r#"kill -s "$0" "$1""#, name, &self.child.id().to_string()])
            .status();
        assert!(sent.is_ok_and(|status| status.success()), "cannot send SIG{name}");
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the child's status")
    }

    /// Waits for it to end by itself.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("the process to end", || self.status())
    }

    /// Ends it as `kill -9` does.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- process {} wrote:\n{}", self.child.id(), self.output());
        }
    }
}
