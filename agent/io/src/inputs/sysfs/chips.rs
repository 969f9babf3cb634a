//! Finds a device's folder by its name.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use fogline_host::wording::{did_you_mean, listed, quoted};

use crate::inputs::settings::{Bus, Chip};

/// An attribute is at most a page long.
const MAX_ATTRIBUTE_BYTES: u64 = 4_096;
/// The 1-Wire families that Linux's thermometer driver serves.
const THERMOMETERS: [&str; 5] = ["10-", "22-", "28-", "3b-", "42-"];

pub fn attribute(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    File::open(path)?.take(MAX_ATTRIBUTE_BYTES).read_to_string(&mut text)?;
    Ok(text.trim_matches(['\n', '\0', ' ']).to_owned())
}

/// The names in a folder, in order. There are none if it cannot be listed.
pub fn entries(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|it| it.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// Every device of a bus, with its folder. Those that share a name say where they are.
pub fn list_chips(root: &Path, bus: Bus) -> Vec<(Chip, PathBuf)> {
    let named = named(root, bus);
    let chip = |(name, folder): &(String, PathBuf)| {
        let namesakes = || named.iter().filter(|(other, place)| other == name && place != folder);
        let is_own =
            |part: &String| namesakes().all(|(_, namesake)| !real_parts(namesake).contains(part));
        let numbered = ["hwmon", "iio:device"];
        let is_lasting = |part: &String| !numbered.iter().any(|prefix| part.starts_with(prefix));
        let mut parts = real_parts(folder).into_iter().rev().filter(is_own).peekable();
        let own_folder = parts.peek().cloned();
        let at = namesakes().next().and_then(|_| parts.find(is_lasting).or(own_folder));
        (Chip { bus, name: name.clone(), at }, folder.clone())
    };
    named.iter().map(chip).collect()
}

pub fn find(root: &Path, chip: &Chip) -> Result<PathBuf, String> {
    let named = named(root, chip.bus);
    let is_placed =
        |folder: &Path| chip.at.as_ref().is_none_or(|at| real_parts(folder).contains(at));
    let mut matches = named.iter().filter(|(name, folder)| *name == chip.name && is_placed(folder));
    let (bus, name) = (chip.bus.key(), quoted(&chip.name));
    match (matches.next(), matches.next()) {
        // The link may pass to another device at any time, but the real path cannot.
        (Some((_, folder)), None) => Ok(folder.canonicalize().unwrap_or_else(|_| folder.clone())),
        (Some(_), Some(_)) => {
            let namesakes =
                list_chips(root, chip.bus).into_iter().filter(|(it, _)| it.name == chip.name);
            let places: Vec<_> = namesakes.filter_map(|(it, _)| it.at).collect();
            let places = listed(places.iter().map(String::as_str));
            Err(format!("There are several {bus} devices {name}. Set `at` to one of {places}"))
        }
        (None, _) => Err(match &chip.at {
            Some(at) => format!("There is no {bus} device {name} at {}", quoted(at)),
            None => {
                let advice = did_you_mean(&chip.name, named.iter().map(|(name, _)| name.as_str()));
                format!("There is no {bus} device {name}. {advice}")
            }
        }),
    }
}

fn named(root: &Path, bus: Bus) -> Vec<(String, PathBuf)> {
    let devices = root.join(match bus {
        Bus::Iio => "bus/iio/devices",
        Bus::Hwmon => "class/hwmon",
        Bus::OneWire => "bus/w1/devices",
    });
    let device = |entry: String| {
        let folder = devices.join(&entry);
        let name = match bus {
            Bus::OneWire => THERMOMETERS.iter().any(|it| entry.starts_with(it)).then_some(entry)?,
            Bus::Iio if !entry.starts_with("iio:device") => return None,
            Bus::Iio | Bus::Hwmon => attribute(&folder.join("name")).ok()?,
        };
        Some((name, folder))
    };
    entries(&devices).into_iter().filter_map(device).collect()
}

/// The real path names the wires that lead to a device, such as `i2c-1` and `1-0076`.
fn real_parts(folder: &Path) -> Vec<String> {
    let real = folder.canonicalize().unwrap_or_default();
    real.iter().map(|part| part.to_string_lossy().into_owned()).collect()
}
