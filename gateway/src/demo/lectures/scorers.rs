//! The programs of the lectures' stages. They speak the protocol that any stage's program does.

use std::io;
use std::io::{BufRead, Read, Write};
use std::process::Command;

use clap::ValueEnum;
use image::DynamicImage;
use serde::Deserialize;
use serde_json::{Value, json};

use super::tools;

/// A pixel within this many grey levels of the median is background.
const BACKGROUND_LEVELS: u8 = 12;
/// Fewer lines count as this many, since Tesseract may read a chart's bars as a line of brackets.
const LEAST_LINES: usize = 5;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum DemoScorer {
    /// The share of the picture that is plain background
    Slide,
    /// The number of words that Tesseract reads, which are passed on
    Text,
    /// The share of those lines that have a program's punctuation
    Code,
}

#[derive(Deserialize)]
struct ScorerRequest {
    bytes: u64,
    text: Option<String>,
}

impl DemoScorer {
    /// Answers requests until the input ends.
    pub fn serve(self, mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
        loop {
            let (mut line, mut payload) = (String::new(), Vec::new());
            if input.read_line(&mut line)? == 0 {
                return Ok(());
            }
            let ScorerRequest { bytes, text } = serde_json::from_str(&line)?;
            input.by_ref().take(bytes).read_to_end(&mut payload)?;
            let answer = self.answer(&payload, &text.unwrap_or_default());
            writeln!(output, "{}", answer.unwrap_or_else(|cause| json!({ "error": cause })))?;
            output.flush()?;
        }
    }

    fn answer(self, payload: &[u8], text: &str) -> Result<Value, String> {
        let picture = || image::load_from_memory(payload).map_err(|error| error.to_string());
        Ok(match self {
            Self::Slide => json!(background(&picture()?).1),
            Self::Text => {
                let text = read(&picture()?)?;
                let words = text.split(|letter: char| !letter.is_alphabetic());
                json!({ "score": words.filter(|word| word.len() >= 3).count(), "text": text })
            }
            Self::Code => {
                let lines = text.lines().filter(|line| !line.trim().is_empty()).count();
                let code = text.lines().filter(|line| is_code(line)).count();
                json!(code as f64 / lines.max(LEAST_LINES) as f64)
            }
        })
    }
}

pub(super) fn is_code(line: &str) -> bool {
    line.contains(['=', ';', '(', ')', '{', '}'])
}

/// Its grey level, and its share of the picture. Scaling down first averages grain away.
fn background(picture: &DynamicImage) -> (u8, f64) {
    let mut levels = picture.thumbnail_exact(96, 54).into_luma8().into_raw();
    let count = levels.len();
    let median = *levels.select_nth_unstable(count / 2).1;
    let plain = levels.iter().filter(|level| level.abs_diff(median) <= BACKGROUND_LEVELS);
    (median, plain.count() as f64 / count as f64)
}

fn read(picture: &DynamicImage) -> Result<String, String> {
    let mut page = picture.grayscale();
    // Tesseract would read light text twice, the second time inverted.
    if background(picture).0 < 128 {
        page.invert();
    }
    let mut tesseract = Command::new("tesseract");
    // On a few busy cores its threads only wait for each other.
    tesseract.env("OMP_THREAD_LIMIT", "1").args(["stdin", "stdout", "--psm", "6"]);
    tools::run(&mut tesseract, |input| {
        writeln!(input, "P5\n{} {}\n255", page.width(), page.height())?;
        input.write_all(page.into_luma8().as_raw())
    })
}
