//! Runs the gateway's commands, and compares what they print with a file in `tests/golden`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use fogline_tests::{Scratch, gateway};
use serde_json::Value;

/// The keys of a report that are measured on the real clock.
const TIMED_KEYS: [&str; 2] = ["critical_path_us", "between_completions_us"];
/// The columns of a decisions file whose values are counted.
const COUNTED_COLUMNS: [&str; 5] = ["by", "class", "status", "in_incident", "outcome"];

/// Commands and their output. They run in a scratch folder, so no path of the machine shows.
#[derive(Default)]
pub struct Transcript {
    folder: Scratch,
    text: String,
}

impl Transcript {
    /// Starts with `test.toml` and `rows.csv`.
    pub fn new(deployment: &str, recording: &str) -> Self {
        let mut transcript = Self::default();
        transcript.folder.write("test.toml", deployment);
        transcript.input("rows.csv", recording);
        transcript
    }

    /// Writes a file. Its digest tells a changed generator from a changed product.
    pub fn input(&mut self, name: &str, contents: &str) {
        self.folder.write(name, contents);
        self.digest(name, contents);
    }

    /// Records all that a command prints. The arguments are split at spaces.
    pub fn print(&mut self, arguments: &str) -> &mut Self {
        let output = self.run(arguments);
        self.text += &output;
        self
    }

    /// Records what `init` prints, and makes it the deployment.
    pub fn init(&mut self, flags: &str) -> &mut Self {
        let deployment = self.run(&format!("init rows.csv {flags}"));
        self.folder.write("test.toml", &deployment);
        self.text += &deployment;
        self
    }

    /// Records a replay's JSON report, and a summary of its decisions. Labels come at once, unless
    /// the flags say otherwise.
    pub fn replay(&mut self, flags: &str) -> &mut Self {
        let delay = if flags.contains("--label-delay") { "" } else { "--label-delay 0" };
        let arguments =
            format!("replay test.toml rows.csv --json --decisions out.csv {flags} {delay}");
        let report: BTreeMap<String, Value> =
            serde_json::from_str(&self.run(&arguments)).expect("a JSON object");
        for (key, value) in &report {
            match value {
                _ if TIMED_KEYS.contains(&key.as_str()) => self.line(format!("{key}: (timed)")),
                Value::Array(items) if !items.is_empty() => {
                    items.iter().for_each(|item| self.line(format!("{key}[]: {item}")));
                }
                Value::Object(fields)
                    if fields.values().any(|it| it.is_object() || it.is_array()) =>
                {
                    fields.iter().for_each(|(name, it)| self.line(format!("{key}.{name}: {it}")));
                }
                _ => self.line(format!("{key}: {value}")),
            }
        }
        let decisions = fs::read_to_string(self.folder.path("out.csv")).expect("the decisions");
        self.summarise(&decisions);
        self
    }

    /// Compares with `tests/golden/NAME.txt`, which `FOGLINE_NEW_GOLDEN=1` writes first.
    #[track_caller]
    pub fn assert_golden(&self, name: &str) {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("golden/{name}.txt"));
        if std::env::var_os("FOGLINE_NEW_GOLDEN").is_some_and(|value| value == "1") {
            fs::write(&path, &self.text).expect("a writable tree");
        }
        let golden = fs::read_to_string(&path).unwrap_or_default();
        let same =
            golden.lines().zip(self.text.lines()).take_while(|(old, new)| old == new).count();
        let [old, new] =
            [&golden, &self.text].map(|text| text.lines().nth(same).unwrap_or("(end)"));
        assert!(
            golden == self.text,
            "tests/golden/{name}.txt:{} differs\n  golden: {old}\n  now:    {new}\n\
             Run with FOGLINE_NEW_GOLDEN=1, and `git diff` shows every change.",
            same + 1
        );
    }

    /// Records the command and its warnings, and returns its standard output.
    fn run(&mut self, arguments: &str) -> String {
        let mut command = gateway();
        command.current_dir(self.folder.path("")).args(arguments.split_whitespace());
        // Log lines start with the time.
        let output = command.env("FOGLINE_LOG", "off").output().expect("a gateway");
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{arguments}: {errors}");
        self.line(format!("\n$ fogline-gateway {}", arguments.trim_end()));
        errors.lines().for_each(|line| self.line(format!("stderr: {line}")));
        String::from_utf8(output.stdout).expect("UTF-8")
    }

    fn summarise(&mut self, decisions: &str) {
        self.digest("out.csv", decisions);
        let mut lines = decisions.lines();
        let header = lines.next().expect("a header");
        self.line(format!("  header: {header}"));
        self.line(format!("  last: {}", lines.clone().last().expect("a decision")));
        let columns = header.split(',').enumerate();
        for (place, name) in columns.filter(|(_, name)| COUNTED_COLUMNS.contains(name)) {
            let mut counts = BTreeMap::<&str, usize>::new();
            for line in lines.clone() {
                *counts.entry(line.split(',').nth(place).expect("a cell")).or_default() += 1;
            }
            self.line(format!("  {name}: {counts:?}"));
        }
    }

    fn digest(&mut self, name: &str, contents: &str) {
        let hash = contents.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        self.line(format!("{name}: {} lines, FNV-1a {hash:016x}", contents.lines().count()));
    }

    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").expect("room");
    }
}
