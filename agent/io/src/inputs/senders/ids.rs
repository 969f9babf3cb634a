//! The fields of a message that say which device sent it.

use fogline_host::recording::is_device_id;

use crate::inputs::message::{Datum, MessageField};

const MAX_IDS: usize = 16;
const MAX_ID_BYTES: usize = 255;

// All of these are in lower case, without `_` and `-`.
const COUNTERS: [&str; 7] = ["id", "idx", "uid", "uuid", "serial", "serialnumber", "sn"];
const NAMES: [&str; 6] = ["location", "name", "probe", "room", "sensor", "station"];
/// Objects whose fields describe the sender of the readings beside them.
const HOLDERS: [&str; 7] =
    ["device", "deviceinfo", "enddeviceids", "meta", "metadata", "sensor", "tags"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum IdKind {
    Device,
    /// Some senders number their messages under this name.
    MaybeCounter,
    /// Some senders give a reading this name.
    MaybeReading,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id {
    pub name: String,
    pub value: String,
    pub kind: IdKind,
    /// The length of the part of its name that the fields which it identifies start with.
    scope_bytes: usize,
}

impl Id {
    /// So `Wifi.Channel` or `rxInfo[0].channel` says nothing of a temperature beside them.
    pub fn identifies(&self, field: &str) -> bool {
        field.starts_with(&self.name[..self.scope_bytes]) && field != self.name
    }

    pub(super) fn pair(&self) -> (&str, &str) {
        (&self.name, &self.value)
    }
}

/// A message's first few, sorted by name.
pub(crate) fn ids_of(fields: &[MessageField]) -> Vec<Id> {
    let mut ids: Vec<_> = fields.iter().filter_map(id_in).take(MAX_IDS).collect();
    ids.sort();
    ids.dedup_by(|a, b| a.name == b.name);
    ids
}

fn id_in(field: &MessageField) -> Option<Id> {
    let (parent, key) = if field.is_tag { ("", &*field.name) } else { split_path(&field.name) };
    let is_holder = |key| is_among(key, &HOLDERS);
    let (outer, holder) = split_path(parent.trim_end_matches('.'));
    let kind = match key {
        _ if is_among(key, &COUNTERS) => IdKind::MaybeCounter,
        _ if field.is_tag || holder == "tags" => IdKind::Device,
        _ if is_among(key, &NAMES) => IdKind::MaybeReading,
        _ if is_device_id(key) || is_among(key, &["model"]) => IdKind::Device,
        _ => return None,
    };
    let is_fraction = field.datum.number().is_some_and(|it| it.is_finite() && it.fract() != 0.0);
    if matches!(field.datum, Datum::Flag(_)) || is_fraction && !field.is_tag {
        return None;
    }
    let value =
        field.datum.text().filter(|value| is_writable(value) && is_writable(&field.name))?;
    let scope_bytes = if is_holder(holder) { outer.len() } else { parent.len() };
    Some(Id { name: field.name.clone(), value, kind, scope_bytes })
}

/// The part up to and with the last dot, and the key after it.
fn split_path(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('.').map_or(0, |dot| dot + 1))
}

fn is_among(key: &str, names: &[&str]) -> bool {
    let plain = key.bytes().filter(|byte| !b"_- ".contains(byte)).map(|it| it.to_ascii_lowercase());
    names.iter().any(|name| plain.clone().eq(name.bytes()))
}

/// Whether a `where` can have it, and a terminal can show it safely.
fn is_writable(text: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&text.len())
        && !text.contains(char::is_control)
        && !text.contains("{each}")
}

pub(crate) fn is_next_count(before: &str, after: &str) -> bool {
    let next = before.parse::<u64>().ok().and_then(|count| count.checked_add(1));
    next.is_some() && next == after.parse().ok()
}

pub(crate) fn is_uuid(value: &str) -> bool {
    let mut digits = value.chars().filter(|c| *c != '-');
    digits.clone().count() == 32 && digits.all(|c| c.is_ascii_hexdigit())
}
