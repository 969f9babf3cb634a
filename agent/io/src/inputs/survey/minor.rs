//! Tells from its name a value that says little about a room: a counter, or the sender's own health.

const MINOR_WORDS: [&str; 44] = [
    "address",
    "batt",
    "battery",
    "calibration",
    "class",
    "count",
    "counter",
    "crc",
    "date",
    "elapsed",
    "energy",
    "factor",
    "firmware",
    "heap",
    "id",
    "ip",
    "label",
    "link",
    "linkquality",
    "load",
    "lqi",
    "mac",
    "mem",
    "memory",
    "mic",
    "outage",
    "period",
    "rssi",
    "seq",
    "sequence",
    "signal",
    "sleep",
    "snr",
    "tamper",
    "time",
    "timestamp",
    "today",
    "total",
    "ts",
    "uptime",
    "version",
    "voltage",
    "wifi",
    "yesterday",
];
/// Objects that hold nothing else.
const MINOR_OBJECTS: [&str; 4] = ["device", "sys", "update", "wifi"];
/// A count of these is no counter.
const PEOPLE: [&str; 6] = ["occupancy", "occupant", "occupants", "people", "person", "target"];
const SECRET_WORDS: [&str; 8] =
    ["auth", "code", "key", "pass", "password", "pin", "secret", "token"];

/// The name is a field's or a feature's. What is before its last `/` names a device or a room.
pub fn is_minor_name(name: &str) -> bool {
    let path = name.rsplit('/').next().unwrap_or(name);
    let (objects, key) = path.rsplit_once('.').unwrap_or(("", path));
    has_word(objects, &MINOR_OBJECTS) || has_word(key, &MINOR_WORDS) && !has_word(key, &PEOPLE)
}

pub(super) fn is_secret_name(name: &str) -> bool {
    has_word(name, &SECRET_WORDS)
}

/// Words are parted by marks, digits, and capitals as in `UptimeSec`.
fn has_word(name: &str, among: &[&str]) -> bool {
    let mut spaced = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        if before.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(letter.to_ascii_lowercase());
    }
    spaced.split(|c: char| !c.is_alphabetic()).any(|word| among.contains(&word))
}
