//! Groups features into sites, by the place that their names speak of.

use std::collections::{HashMap, HashSet};

use super::draft::SiteGuess;
use super::names::{safe, without_domain, words};

/// Every method takes this many.
const COMFORTABLE_SITES: usize = 64;
/// With the longest names, so many still fit in the packet that carries a role.
pub(super) const MAX_FEATURES: usize = 64;
const MAX_SITES: usize = 4_096;
/// What is measured, as against where.
const QUANTITIES: [&str; 42] = [
    "temp",
    "temperature",
    "hum",
    "humidity",
    "rh",
    "light",
    "lux",
    "illuminance",
    "co2",
    "co",
    "voc",
    "tvoc",
    "pm1",
    "pm2",
    "pm25",
    "pm10",
    "sound",
    "noise",
    "pir",
    "motion",
    "presence",
    "occupancy",
    "contact",
    "pressure",
    "power",
    "energy",
    "current",
    "voltage",
    "battery",
    "rssi",
    "speed",
    "flow",
    "volume",
    "level",
    "distance",
    "vibration",
    "moisture",
    "acc",
    "accel",
    "gyro",
    "mag",
    "rpm",
];
/// These say which aspect of a quantity it is, and name no place.
const ASPECTS: [&str; 14] =
    ["x", "y", "z", "min", "max", "mean", "avg", "std", "rms", "slope", "ratio", "raw", "c", "f"];

/// In the order of their first features.
pub(super) fn group(features: &[String]) -> Vec<SiteGuess> {
    let mut places: Vec<_> = features.iter().map(|feature| place_of(feature)).collect();
    join_to_shorter(&mut places);
    let mut groups = gather(features, &places);
    if groups.len() > COMFORTABLE_SITES {
        let is_too_many = groups.len() > MAX_SITES / 2;
        let lone = groups.iter().filter(|(_, features)| features.len() == 1 || is_too_many);
        let lone: HashSet<_> = lone.map(|(place, _)| place.clone()).collect();
        for place in places.iter_mut().filter(|place| lone.contains(&place.name)) {
            place.name = "other".to_owned();
        }
        groups = gather(features, &places);
    }
    let mut taken: HashSet<_> = groups.iter().map(|(place, _)| place.clone()).collect();
    let mut sites = Vec::new();
    for (place, features) in groups {
        for (part, features) in features.chunks(MAX_FEATURES).enumerate() {
            let numbered = || {
                (2..)
                    .map(|number| format!("{place}-{number}"))
                    .find(|name| taken.insert(name.clone()))
            };
            let name = (part > 0).then(numbered).flatten().unwrap_or_else(|| place.clone());
            sites.push(SiteGuess { name, features: features.to_vec() });
        }
    }
    sites
}

struct NamedPlace {
    name: String,
    /// Whether the column's name showed where the place ends and the quantity begins.
    is_sure: bool,
}

fn place_of(feature: &str) -> NamedPlace {
    let place = |name: &str, is_sure| NamedPlace { name: safe(name, "site"), is_sure };
    let name = without_domain(feature);
    let name = name.split(['(', '[']).next().filter(|name| !name.trim().is_empty()).unwrap_or(name);
    // The point of `PM2.5` is no step of a path.
    let is_step = |(at, mark): &(usize, &str)| {
        *mark == "/" || name[at + 1..].starts_with(char::is_alphabetic)
    };
    if let Some((end, _)) = name.rmatch_indices(['/', '.']).find(is_step) {
        return place(&name[..end], true);
    }
    let words = words(name);
    let is_quantity = |word: &String| QUANTITIES.contains(&word.as_str());
    match words.iter().position(is_quantity) {
        Some(0) => {
            let is_place = |word: &&String| !is_quantity(word) && !ASPECTS.contains(&word.as_str());
            let rest: Vec<_> = words
                .iter()
                .skip(1 + usize::from(words[0] == "pm2"))
                .filter(is_place)
                .cloned()
                .collect();
            place(&if rest.is_empty() { words[0].clone() } else { rest.join("-") }, true)
        }
        Some(quantity) => place(&words[..quantity].join("-"), true),
        None => {
            place(&words[..words.len().saturating_sub(1).max(1).min(words.len())].join("-"), false)
        }
    }
}

/// `kitchen_dew_point` is in `kitchen`, if other columns show that to be a place.
fn join_to_shorter(places: &mut [NamedPlace]) {
    let known: HashSet<_> = places.iter().map(|place| place.name.clone()).collect();
    for place in places.iter_mut().filter(|place| !place.is_sure) {
        let mut ends = place.name.rmatch_indices('-').map(|(end, _)| end);
        if let Some(end) = ends.find(|end| known.contains(&place.name[..*end])) {
            place.name.truncate(end);
        }
    }
}

fn gather(features: &[String], places: &[NamedPlace]) -> Vec<(String, Vec<String>)> {
    let (mut groups, mut numbers) = (Vec::<(String, Vec<String>)>::new(), HashMap::new());
    for (feature, place) in features.iter().zip(places) {
        let number = *numbers.entry(&place.name).or_insert_with(|| {
            groups.push((place.name.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[number].1.push(feature.clone());
    }
    groups
}
