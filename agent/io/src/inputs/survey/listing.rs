//! Writes inputs as TOML that loads as it is, whatever their senders call them.

use std::collections::BTreeSet;
use std::fmt;

use crate::inputs::settings::{MAX_FEATURES, MAX_INPUTS};

/// Leaves room within a name's limit for a field and a number.
const MAX_SLUG_CHARS: usize = 60;

/// An input to suggest.
#[derive(Default)]
pub struct ListingEntry {
    pub name: String,
    /// Whole lines of TOML.
    pub keys: Vec<String>,
    pub features: Vec<Found>,
}

#[derive(Default)]
pub struct Found {
    pub name: String,
    pub field: String,
    /// More keys of the feature's table.
    pub extra: Option<&'static str>,
    /// Its value now, or why it has none.
    pub remark: String,
}

#[derive(Default)]
pub struct Listing {
    lines: Vec<String>,
    inputs: BTreeSet<String>,
    features: BTreeSet<String>,
    left_out: usize,
}

/// A line that sets a key to some text.
pub(super) fn key(name: &str, text: &str) -> String {
    format!("{name} = {}", string(text))
}

/// Escaped so that it can neither end the string nor drive a terminal.
pub(super) fn string(text: &str) -> String {
    let escaped = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

/// Whether a device file can name this field or topic.
pub(super) fn is_nameable(text: &str) -> bool {
    (1..=255).contains(&text.len()) && !text.contains(char::is_control) && !text.contains("{each}")
}

impl Listing {
    pub fn add(&mut self, ListingEntry { name, keys, mut features }: ListingEntry) {
        features.retain(|found| is_nameable(&found.field));
        if features.is_empty() {
            return;
        }
        if self.inputs.len() == MAX_INPUTS || self.features.len() + features.len() > MAX_FEATURES {
            self.left_out += 1;
            return;
        }
        let input = unique(&mut self.inputs, slug(&name).unwrap_or_else(|| "input".to_owned()));
        self.lines.push(format!("[inputs.{input}]"));
        self.lines.extend(keys);
        for Found { name, field, extra, remark } in features {
            let name = slug(&name).map_or_else(|| input.clone(), |name| format!("{input}/{name}"));
            let name = string(&unique(&mut self.features, name));
            let value = match extra {
                Some(extra) => format!("{{ {}, {extra} }}", key("field", &field)),
                None => string(&field),
            };
            let remark = remark.replace(char::is_control, " ");
            self.lines.push(format!("features.{name} = {value}  # {remark}"));
        }
        self.lines.push(String::new());
    }

    pub fn comment(&mut self, lines: &[&str]) {
        self.lines.extend(lines.iter().map(|line| format!("# {line}")).chain([String::new()]));
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        match self.left_out {
            _ if self.lines.is_empty() => {
                writeln!(f, "# No sensors were found. To look on an MQTT broker, pass --broker.")
            }
            0 => Ok(()),
            count => writeln!(
                f,
                "# {count} more would not fit in one device file. Narrow the search with --topic."
            ),
        }
    }
}

fn slug(text: &str) -> Option<String> {
    let words: Vec<_> =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
    (!words.is_empty())
        .then(|| words.join("_").to_lowercase().chars().take(MAX_SLUG_CHARS).collect())
}

fn unique(taken: &mut BTreeSet<String>, name: String) -> String {
    let (mut candidate, mut number) = (name.clone(), 1);
    while !taken.insert(candidate.clone()) {
        number += 1;
        candidate = format!("{name}_{number}");
    }
    candidate
}
