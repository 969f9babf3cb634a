//! What an input listens to.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use fogline_core::time::SECOND_US;
use fogline_host::settings::{Section, Value};
use fogline_host::wording::quoted;

use super::each::Each;
use super::{Read, broker};
use crate::inputs::message::WHOLE;
use crate::mqtt::BrokerAddress;

const MAX_WORDS: usize = 256;
const MAX_TERMUX_SENSORS: usize = 64;
const USUAL_BAUD: u32 = 115_200;
/// Three of Tasmota's reports.
const USUAL_MQTT_AGE_US: u64 = 900 * SECOND_US;
const USUAL_AGE_US: u64 = 30 * SECOND_US;

#[derive(Clone, Debug, PartialEq)]
pub enum InputSource {
    Mqtt(Subscription),
    Sysfs { chip: Chip, every_us: u64 },
    Serial { port: PathBuf, baud: u32 },
    Program { command: CommandLine, every_us: u64 },
    Stdin,
    Termux { sensors: Vec<String>, every_us: u64 },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Subscription {
    /// Without one, the broker on the command line.
    pub broker: Option<BrokerAddress>,
    pub topic: String,
    /// Where the device is said to be online or offline.
    pub availability: Option<String>,
    /// Whether a retained message without a time counts as new.
    pub trusts_retained: bool,
}

/// A device in sysfs, known by what does not change from boot to boot.
#[derive(Clone, Debug, PartialEq)]
pub struct Chip {
    pub bus: Bus,
    pub name: String,
    /// A part of its real path, which tells it from others of its name.
    pub at: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bus {
    Iio,
    Hwmon,
    OneWire,
}

#[derive(Clone, PartialEq)]
pub struct CommandLine {
    pub executable: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
}

#[derive(Clone, Copy)]
pub(super) enum InputKind {
    Mqtt,
    Sysfs(Bus),
    Serial,
    Program,
    Stdin,
    Termux,
}

impl Bus {
    pub const ALL: [Self; 3] = [Self::Iio, Self::Hwmon, Self::OneWire];

    /// Its key in the device file.
    pub fn key(self) -> &'static str {
        match self {
            Self::Iio => "iio",
            Self::Hwmon => "hwmon",
            Self::OneWire => "w1",
        }
    }
}

impl InputKind {
    fn all() -> impl Iterator<Item = Self> {
        let streams = [Self::Serial, Self::Program, Self::Stdin, Self::Termux];
        [Self::Mqtt].into_iter().chain(Bus::ALL.map(Self::Sysfs)).chain(streams)
    }

    pub fn of(entry: &Value) -> Read<Self> {
        let section = entry.section(&Self::all().flat_map(Self::keys).collect::<Vec<_>>())?;
        let present: Vec<_> =
            Self::all().filter(|kind| section.get(kind.key()).is_some()).collect();
        let [kind] = present[..] else {
            let keys: Vec<_> = Self::all().map(|kind| format!("`{}`", kind.key())).collect();
            let (name, keys) = (quoted(entry.key()), keys.join(", "));
            return Err(entry.error(format!("input {name} needs exactly one of {keys}")));
        };
        let mut foreign = Self::all().flat_map(Self::keys).filter(|key| !kind.keys().contains(key));
        match foreign.find_map(|key| section.get(key)) {
            Some(it) => Err(it.error(format!("`{}` does not go with `{}`", it.key(), kind.key()))),
            None => Ok(kind),
        }
    }

    fn key(self) -> &'static str {
        match self {
            Self::Mqtt => "mqtt",
            Self::Sysfs(bus) => bus.key(),
            Self::Serial => "serial",
            Self::Program => "command",
            Self::Stdin => "stdin",
            Self::Termux => "termux",
        }
    }

    pub fn keys(self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Self::Mqtt => &["broker", "availability", "retained", "columns", "time", "time_zone"],
            Self::Sysfs(Bus::OneWire) | Self::Termux => &["every"],
            Self::Sysfs(_) => &["every", "at"],
            Self::Serial => &["baud", "columns", "time", "time_zone"],
            Self::Program => &["every", "columns", "time", "time_zone"],
            Self::Stdin => &["columns", "time", "time_zone"],
        };
        [&[self.key(), "features", "each", "max_age", "renew", "rate"], own].concat()
    }
}

impl InputSource {
    pub(super) fn read(
        kind: InputKind,
        input: Section<'_>,
        each: &Each,
        brokers: &BTreeMap<String, BrokerAddress>,
        folder: &Path,
    ) -> Read<Self> {
        let value = input.require(kind.key(), "...")?;
        // A 1-Wire bus converts one temperature at a time, and takes most of a second for each.
        let usual_s = if matches!(kind, InputKind::Sysfs(Bus::OneWire)) { 10 } else { 1 };
        let every_us = input
            .or("every", usual_s * SECOND_US, |it| it.duration_us(1_000..=86_400 * SECOND_US))?;
        Ok(match kind {
            InputKind::Mqtt => Self::Mqtt(Subscription {
                broker: input.or("broker", None, |it| broker::choose(it, brokers).map(Some))?,
                topic: read_topic(value, each)?,
                availability: input
                    .or("availability", None, |it| read_topic(it, each).map(Some))?,
                trusts_retained: input.or("retained", false, Value::flag)?,
            }),
            InputKind::Sysfs(bus) => {
                let at = input.or("at", None, |it| each.text(it).map(Some))?;
                Self::Sysfs { chip: Chip { bus, name: each.text(value)?, at }, every_us }
            }
            InputKind::Serial => Self::Serial {
                port: folder.join(each.text(value)?),
                baud: input.or("baud", USUAL_BAUD, |it| it.count(50..=12_000_000))?,
            },
            InputKind::Program => {
                Self::Program { command: CommandLine::read(value, each, folder)?, every_us }
            }
            InputKind::Stdin if value.flag()? => Self::Stdin,
            InputKind::Stdin => return Err(value.error("`stdin` can only be true")),
            InputKind::Termux => {
                let sensors = value.distinct_texts(1..=MAX_TERMUX_SENSORS)?;
                if sensors.iter().any(|sensor| sensor.contains(',')) {
                    return Err(value.error(
                        "termux-sensor cannot take a name with a comma. A part of the name will do",
                    ));
                }
                Self::Termux { sensors, every_us }
            }
        })
    }

    pub(super) fn usual_max_age_us(&self) -> u64 {
        match self {
            Self::Mqtt(_) => USUAL_MQTT_AGE_US,
            Self::Serial { .. } | Self::Stdin => USUAL_AGE_US,
            Self::Sysfs { every_us, .. }
            | Self::Program { every_us, .. }
            | Self::Termux { every_us, .. } => USUAL_AGE_US.max(3 * every_us),
        }
    }

    /// Refuses a field that this source can never have.
    pub(super) fn check_field(&self, field: &str) -> Result<(), &'static str> {
        let is_channel = field.chars().all(|c| c.is_ascii_alphanumeric() || "_-&^+".contains(c));
        match self {
            Self::Sysfs { chip, .. } => match chip.bus {
                Bus::Iio if !is_channel => {
                    Err(r#"its field must be a channel, such as "temp" or "accel_x""#)
                }
                Bus::Hwmon if !is_channel => Err(r#"its field must be a channel, such as "temp1""#),
                Bus::OneWire if ![WHOLE, "temp"].contains(&field) => {
                    Err(r#"its field must be "temp""#)
                }
                _ => Ok(()),
            },
            Self::Termux { .. } if !field.contains(".values[") => Err(
                r#"its field must be a sensor's full name and a place, such as "ACME Light.values[0]""#,
            ),
            _ => Ok(()),
        }
    }

    /// What it reads, if two readers would each get a part of that.
    pub(super) fn sole_claim(&self) -> Option<String> {
        match self {
            Self::Serial { port, .. } => Some(port.display().to_string()),
            Self::Stdin => Some("standard input".to_owned()),
            Self::Termux { .. } => Some("termux-sensor".to_owned()),
            _ => None,
        }
    }
}

fn read_topic(value: &Value, each: &Each) -> Read<String> {
    let topic = each.text(value)?;
    if topic.contains("://") {
        return Err(value.error(format!("`{}` is a topic. A URL goes in `broker`", value.key())));
    }
    // A broker hangs up on a client that names a control character.
    if topic.contains(['+', '#']) || topic.contains(char::is_control) {
        return Err(value.error(format!(
            "{} must be one topic, with no +, # or control character. For several, use `each`",
            quoted(&topic)
        )));
    }
    Ok(topic)
}

impl CommandLine {
    fn read(value: &Value, each: &Each, folder: &Path) -> Read<Self> {
        let misshapen = || {
            value.error(format!(
                r#"`command` must be a list of 1 to {MAX_WORDS} words, such as ["python3", "read.py"]. No shell reads it"#
            ))
        };
        let words = value.list(1..=MAX_WORDS).map_err(|_| misshapen())?;
        let executable = match each.long_text(&words[0])? {
            word if word.is_empty() => return Err(misshapen()),
            word if word.contains('/') => folder.join(word),
            word => word.into(),
        };
        let arguments = words[1..].iter().map(|word| each.long_text(word)).collect::<Read<_>>()?;
        Ok(Self { executable, arguments, folder: folder.to_owned() })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.executable);
        command.args(&self.arguments).current_dir(&self.folder);
        command
    }
}

/// Arguments may hold a token.
impl fmt::Debug for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.executable.fmt(f)
    }
}
