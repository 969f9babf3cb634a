//! Child processes, which never outlive their test.

use std::io::Read;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use crate::{Scratch, wait_for};

/// The gateway that was built beside this test, or is in `FOGLINE_PROGRAMS`.
pub fn gateway() -> Command {
    built("fogline-gateway")
}

/// The agent that was built beside this test, or is in `FOGLINE_PROGRAMS`.
pub fn agent() -> Command {
    built("fogline-agent")
}

fn built(name: &str) -> Command {
    let test = std::env::current_exe().expect("the test's own path");
    let beside = test.ancestors().nth(2).expect("a folder of the target");
    let chosen = std::env::var_os("FOGLINE_PROGRAMS").filter(|folder| !folder.is_empty());
    let program = chosen.as_ref().map_or(beside, Path::new).join(name);
    assert!(program.exists(), "{} is not built: pass --workspace to cargo", program.display());
    let mut command = Command::new(program);
    // One that is not started as a `Process` has nowhere to keep state, and least of all the real home.
    command.env_remove("FOGLINE_LOG").env("XDG_STATE_HOME", "/dev/null");
    command
}

/// A running program. Its output is kept, and shown if the test fails.
pub struct Process {
    child: Child,
    output: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
    state_home: Option<Scratch>,
}

impl Process {
    /// Starts a command. What it keeps by default goes to a temporary folder, which ends with it.
    pub fn start(command: &mut Command) -> Self {
        let state_home = Scratch::default();
        let mut process = Self::spawn(command.env("XDG_STATE_HOME", state_home.path("")));
        process.state_home = Some(state_home);
        process
    }

    /// Starts a command with this `HOME` and `XDG_STATE_HOME`, or without.
    pub fn start_at_home(
        command: &mut Command,
        home: Option<&Path>,
        state_home: Option<&Path>,
    ) -> Self {
        command.env_remove("HOME").env_remove("XDG_STATE_HOME");
        command.envs(home.map(|path| ("HOME", path)));
        Self::spawn(command.envs(state_home.map(|path| ("XDG_STATE_HOME", path))))
    }

    fn spawn(command: &mut Command) -> Self {
        // Not a file, which a test of a full disk would silence too.
        let (mut pipe, sink) = std::io::pipe().expect("a pipe");
        command.stdin(Stdio::null()).stdout(sink.try_clone().expect("a handle")).stderr(sink);
        let child = command.spawn().unwrap_or_else(|error| {
            panic!("cannot start {command:?}: {error}. tests/run installs what is needed")
        });
        // The pipe ends only when the command has let go of it too.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let output = Arc::new(Mutex::new(Vec::new()));
        let (kept, mut chunk) = (Arc::clone(&output), [0; 4096]);
        let reader = std::thread::spawn(move || {
            while let Ok(bytes @ 1..) = pipe.read(&mut chunk) {
                kept.lock().expect("the output").extend(&chunk[..bytes]);
            }
        });
        Self { child, output, reader: Some(reader), state_home: None }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// All the lines that it has written so far, to either stream.
    pub fn output(&self) -> String {
        let output = self.output.lock().expect("the output");
        let end = output.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        String::from_utf8_lossy(&output[..end]).into_owned()
    }

    /// How many of those have some text in them.
    pub fn count_lines(&self, text: &str) -> usize {
        self.output().lines().filter(|line| line.contains(text)).count()
    }

    /// Waits for a line with some text in it, and returns the number that follows the text.
    #[track_caller]
    pub fn number_after(&self, text: &str) -> usize {
        let line = self.wait_for_line(text);
        let mut words = line.split(text).skip(1).flat_map(|rest| rest.split([' ', ';']));
        words.next().and_then(|word| word.parse().ok()).expect("a number")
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
        let status = wait_for("the process to end", || self.status());
        self.reader.take().map(JoinHandle::join);
        status
    }

    /// Asks it to end, and sees that it ends well.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal("TERM");
        assert!(self.wait().success());
    }

    /// Ends it as `kill -9` does.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        self.reader.take().map(JoinHandle::join);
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
