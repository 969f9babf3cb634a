//! Writes inputs as TOML that loads as it is, whatever their senders call them.

use std::collections::BTreeSet;
use std::fmt;

use toml_edit::{DocumentMut, Table, Value, value};

use crate::inputs::settings::{MAX_FEATURES, MAX_INPUTS};

/// Leaves room within a name's limit for a field and a number.
const MAX_SLUG_CHARS: usize = 60;

/// An input to suggest.
#[derive(Default)]
pub struct ListingEntry {
    pub name: String,
    /// Its keys other than `features`.
    pub keys: Table,
    pub features: Vec<Found>,
}

#[derive(Default)]
pub struct Found {
    pub name: String,
    pub field: String,
    /// Whether it is the flag of a battery device, which reports seldom.
    pub is_battery_flag: bool,
    /// Its value now, or why it has none.
    pub remark: String,
}

#[derive(Default)]
pub struct Listing {
    /// Each is an input or a comment, and is followed by a blank line.
    blocks: Vec<String>,
    inputs: BTreeSet<String>,
    features: BTreeSet<String>,
    left_out: usize,
}

/// Whether a device file can name this, and a terminal can show it safely.
pub(super) fn is_nameable(text: &str) -> bool {
    (1..=255).contains(&text.len()) && !text.contains(char::is_control) && !text.contains("{each}")
}

impl Listing {
    pub fn add(&mut self, ListingEntry { name, mut keys, mut features }: ListingEntry) {
        features.retain(|found| is_nameable(&found.field));
        if features.is_empty() {
            return;
        }
        if self.inputs.len() == MAX_INPUTS || self.features.len() + features.len() > MAX_FEATURES {
            self.left_out += 1;
            return;
        }
        let input = unique(&mut self.inputs, slug(&name).unwrap_or_else(|| "input".to_owned()));
        let mut table = Table::new();
        table.set_dotted(true);
        for Found { name, field, is_battery_flag, remark } in features {
            let name = slug(&name).map_or_else(|| input.clone(), |name| format!("{input}/{name}"));
            let feature = match is_battery_flag {
                true => {
                    Value::from_iter([("field", &*field), ("renew", "messages"), ("max_age", "2h")])
                }
                false => field.into(),
            };
            let remark = format!("  # {}", remark.replace(char::is_control, " "));
            table[&unique(&mut self.features, name)] = value(feature.decorated(" ", remark));
        }
        keys["features"] = table.into();
        let mut inputs = Table::from_iter([(input, keys)]);
        inputs.set_implicit(true);
        self.blocks.push(DocumentMut::from(Table::from_iter([("inputs", inputs)])).to_string());
    }

    pub fn comment(&mut self, lines: &[&str]) {
        self.blocks.push(lines.iter().map(|line| format!("# {line}\n")).collect());
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.blocks.iter().try_for_each(|block| writeln!(f, "{block}"))?;
        match self.left_out {
            _ if self.blocks.is_empty() => {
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
