//! The words in a column's name, and names that are safe in a topic and as a TOML key.

use fogline_host::recording::folded;

/// It leaves room for a number within the 64 bytes of a name.
const MAX_NAME_BYTES: usize = 56;
/// Home Assistant puts one before each entity's name.
const DOMAINS: [&str; 17] = [
    "sensor",
    "binary_sensor",
    "input_boolean",
    "input_number",
    "input_select",
    "switch",
    "light",
    "number",
    "cover",
    "person",
    "climate",
    "humidifier",
    "water_heater",
    "media_player",
    "device_tracker",
    "lock",
    "fan",
];

/// Its runs of letters and digits, in lower case.
pub(super) fn words(name: &str) -> Vec<String> {
    let name = folded(name);
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_owned).collect()
}

pub(super) fn has_word(name: &str, among: &[&str]) -> bool {
    words(name).iter().any(|word| among.contains(&word.as_str()))
}

pub(super) fn without_domain(name: &str) -> &str {
    name.split_once('.')
        .filter(|(domain, _)| DOMAINS.contains(domain))
        .map_or(name, |(_, rest)| rest)
}

/// Its words with `-` between them, or `otherwise` if it has none.
pub(super) fn safe(name: &str, otherwise: &str) -> String {
    let name = words(name).join("-");
    let name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].trim_end_matches('-');
    if name.is_empty() { otherwise } else { name }.to_owned()
}

/// For a site that has only this feature.
pub(crate) fn site_name(feature: &str) -> String {
    safe(without_domain(feature), "site")
}
