//! Reads one channel of a device, in whole units: degrees, percent, volts, amperes, watts.

use std::io::ErrorKind;
use std::path::Path;

use fogline_host::wording::{did_you_mean, quoted};

use super::chips::{attribute, entries};
use crate::inputs::settings::Bus;

/// The channels in a device's folder.
pub fn list_channels(bus: Bus, folder: &Path) -> Vec<String> {
    let channel = |file: &String| match bus {
        Bus::Iio => {
            let rest = file.strip_prefix("in_")?;
            rest.strip_suffix("_input").or(rest.strip_suffix("_raw")).map(str::to_owned)
        }
        Bus::Hwmon => file.strip_suffix("_input").map(str::to_owned),
        Bus::OneWire => (file == "w1_slave").then(|| "temp".to_owned()),
    };
    let mut channels: Vec<_> = entries(folder).iter().filter_map(channel).collect();
    channels.sort();
    channels.dedup();
    channels
}

pub fn read_channel(bus: Bus, folder: &Path, channel: &str) -> Result<f64, String> {
    let value = match bus {
        Bus::Iio => read_iio(folder, channel)?,
        Bus::Hwmon if number(folder, &format!("{channel}_fault")) == Ok(Some(1.0)) => {
            return Err(format!("The driver reports a fault of {channel}"));
        }
        Bus::Hwmon => number(folder, &format!("{channel}_input"))?,
        Bus::OneWire => return read_thermometer(&folder.join("w1_slave")),
    };
    let value = value.ok_or_else(|| {
        let advice = did_you_mean(channel, list_channels(bus, folder).iter().map(String::as_str));
        format!("{} has no channel {}. {advice}", folder.display(), quoted(channel))
    })?;
    Ok(value / parts_of_a_unit(bus, kind_of(channel)))
}

/// `voltage` for `voltage0`, and `accel` for `accel_x`.
fn kind_of(channel: &str) -> &str {
    channel.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or(channel)
}

fn parts_of_a_unit(bus: Bus, kind: &str) -> f64 {
    match (bus, kind) {
        (
            Bus::Iio,
            "temp" | "humidityrelative" | "voltage" | "altvoltage" | "current" | "power",
        )
        | (Bus::Hwmon, "temp" | "humidity" | "in" | "curr") => 1e3,
        (Bus::Hwmon, "power" | "energy") => 1e6,
        _ => 1.0,
    }
}

fn read_iio(folder: &Path, channel: &str) -> Result<Option<f64>, String> {
    if let Some(value) = number(folder, &format!("in_{channel}_input"))? {
        return Ok(Some(value));
    }
    let Some(raw) = number(folder, &format!("in_{channel}_raw"))? else { return Ok(None) };
    // The channel's own, or else the one that its type shares, or all inputs, or the whole device.
    let kind = kind_of(channel);
    let shared =
        if channel.contains('-') { format!("in_{kind}-{kind}_") } else { format!("in_{kind}_") };
    let owners = [format!("in_{channel}_"), shared, "in_".to_owned(), String::new()];
    let factor = |name: &str| {
        owners
            .iter()
            .find_map(|owner| number(folder, &format!("{owner}{name}")).transpose())
            .transpose()
    };
    Ok(Some((raw + factor("offset")?.unwrap_or(0.0)) * factor("scale")?.unwrap_or(1.0)))
}

fn read_thermometer(path: &Path) -> Result<f64, String> {
    let shown = path.display();
    let text = attribute(path).map_err(|error| format!("Cannot read {shown}: {error}"))?;
    let check = text.lines().next().unwrap_or_default();
    // A data line that is shorted to ground reads as zeros, whose checksum is right.
    if !check.ends_with("YES") || check.starts_with("00 00 00 00 00 00 00 00 00") {
        return Err(format!(
            "{shown} fails its check. Look at the wiring and the pull-up resistor"
        ));
    }
    let millidegrees = text.rsplit_once("t=").and_then(|(_, number)| number.parse::<f64>().ok());
    Ok(millidegrees.ok_or_else(|| format!("{shown} has no temperature"))? / 1e3)
}

/// `None` if there is no such file.
fn number(folder: &Path, file: &str) -> Result<Option<f64>, String> {
    let path = folder.join(file);
    match attribute(&path) {
        Ok(text) => {
            text.parse().map(Some).map_err(|_| format!("{} holds no number", path.display()))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(format!("Cannot read {}: {error}", path.display())),
    }
}
