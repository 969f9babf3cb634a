//! Finds and runs ffmpeg and Tesseract.

use std::io;
use std::io::Write;
use std::process::{Command, Stdio};

use fogline_host::failure::Failure;

/// Fails with a list of every missing tool.
pub(super) fn require() -> Result<(), Failure> {
    let ask = |program, question| run(Command::new(program).arg(question), |_| Ok(()));
    let mut missing = Vec::new();
    if ask("ffmpeg", "-version").is_err() {
        missing.push(("ffmpeg", "ffmpeg"));
    }
    match ask("tesseract", "--list-langs") {
        Err(_) => missing.push(("tesseract", "tesseract-ocr")),
        Ok(languages) if languages.lines().any(|language| language == "eng") => {}
        Ok(_) => missing.push(("Tesseract's English data", "tesseract-ocr-eng")),
    }
    let (names, packages): (Vec<_>, Vec<_>) = missing.into_iter().unzip();
    if names.is_empty() {
        return Ok(());
    }
    Err(Failure::Other(format!(
        "this demo needs {}, which it cannot find. On Debian or Ubuntu: sudo apt-get install {}",
        names.join(" and "),
        packages.join(" ")
    )))
}

/// Runs a program and returns its output. It would deadlock if that wrote much before reading all its input.
pub(super) fn run(
    command: &mut Command,
    feed: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<String, String> {
    let name = command.get_program().display().to_string();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| format!("{name} cannot start: {error}"))?;
    let fed = child.stdin.take().map_or(Ok(()), |mut input| feed(&mut input));
    let ended = child.wait_with_output().map_err(|error| format!("{name} is lost: {error}"))?;
    // Report the program's own error first, since it says more than a broken pipe.
    if !ended.status.success() {
        let words = String::from_utf8_lossy(&ended.stderr);
        return Err(format!("{name} failed ({}): {}", ended.status, words.trim()));
    }
    fed.map_err(|error| format!("{name} did not take its input: {error}"))?;
    Ok(String::from_utf8_lossy(&ended.stdout).into_owned())
}
