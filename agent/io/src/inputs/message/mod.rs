//! What a sensor says, in any format, as a flat list of named fields.
//!
//! No error here repeats a payload, which might hold a secret.

mod echo;
mod json;
mod row;
mod senml;

use fogline_host::recording::{is_missing, truth};

pub(super) use self::echo::EchoDetector;
use self::json::parse as parse_json;
pub(super) use self::row::RowHeader;

/// The name of the one field of a message that is a bare value.
pub(super) const WHOLE: &str = ".";
pub(super) const MAX_MESSAGE_BYTES: usize = 64 << 10;
const MAX_FIELDS: usize = 4_096;
/// No setting can name a longer field, so it is skipped.
const MAX_NAME_BYTES: usize = 255;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Datum {
    Number(f64),
    /// One that a float may not hold exactly.
    Long(u64),
    Flag(bool),
    Text(String),
    Missing,
}

/// When a value was measured, by its sender's account.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stamp {
    UnixUs(u64),
    BeforeSendingUs(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct MessageField {
    pub name: String,
    pub datum: Datum,
    pub stamp: Option<Stamp>,
    /// Whether it seems to come from a cache, and not from the sensor.
    pub is_echo: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum BadMessage {
    #[error("it is longer than the limit of {MAX_MESSAGE_BYTES} bytes")]
    TooLong,
    #[error("it has more fields than the limit of {MAX_FIELDS}")]
    TooWide,
    #[error("it is nested deeper than the limit of {}", json::MAX_DEPTH)]
    TooDeep,
    #[error("it is not valid JSON")]
    NotJson,
    #[error("it is not text. If it comes from a serial port, check `baud`")]
    NotText,
    #[error("it is not valid SenML: {0}")]
    NotSenml(&'static str),
    #[error("it has {found} cells where there are {expected} columns")]
    Ragged { found: usize, expected: usize },
    #[error("no header has named its cells. Set `columns`")]
    Unnamed,
}

impl MessageField {
    pub fn new(name: impl Into<String>, datum: Datum) -> Self {
        Self { name: name.into(), datum, stamp: None, is_echo: false }
    }

    /// Whether a feature's `field` means this one. In it, `[*]` stands for every place of a list.
    pub fn is_named(&self, path: &str) -> bool {
        let is_any_place = || {
            let (before, after) = path.split_once("[*]")?;
            let place = self.name.strip_prefix(before)?.strip_suffix(after)?;
            place.strip_prefix('[')?.strip_suffix(']')?.parse::<u32>().ok()
        };
        self.name == path || is_any_place().is_some()
    }
}

impl Datum {
    /// A float holds every whole number below this.
    const FIRST_LONG: u64 = 1 << f64::MANTISSA_DIGITS;

    /// As a record's id, unless it is no whole number, or may have been rounded.
    pub fn id(&self) -> Option<u64> {
        match self {
            Self::Number(number) => {
                Some(*number as u64).filter(|id| *id < Self::FIRST_LONG && *id as f64 == *number)
            }
            Self::Long(id) => Some(*id),
            Self::Text(text) => fogline_host::recording::parse_id(text),
            Self::Flag(_) | Self::Missing => None,
        }
    }

    /// NaN where it says that there is no value, and `None` for any other word.
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Long(number) => Some(*number as f64),
            Self::Flag(flag) => Some(f64::from(*flag)),
            Self::Text(text) => number_in(text.trim()),
            Self::Missing => Some(f64::NAN),
        }
    }
}

fn number_in(text: &str) -> Option<f64> {
    let meaning = || truth(text).map(f64::from).or(is_missing(text).then_some(f64::NAN));
    text.parse().ok().or_else(meaning)
}

/// Tells the format from the content. A header has no fields, and names those of later rows.
pub(super) fn decode(
    payload: &[u8],
    header: &mut RowHeader,
) -> Result<Vec<MessageField>, BadMessage> {
    if payload.len() > MAX_MESSAGE_BYTES {
        return Err(BadMessage::TooLong);
    }
    let fields = match str::from_utf8(payload) {
        Ok(text) => match text.trim_start_matches('\u{feff}').trim_matches([' ', '\r', '\n', '\0'])
        {
            text if text.trim_start().starts_with(['{', '[']) => match parse_json(text)? {
                serde_json::Value::Array(pack) if senml::is_pack(&pack) => senml::fields(&pack)?,
                tree => json::fields(&tree)?,
            },
            text => header.read(text)?,
        },
        // No text starts as a CBOR array does.
        Err(_) => senml::fields(&senml::from_cbor(payload).ok_or(BadMessage::NotText)?)?,
    };
    if fields.len() > MAX_FIELDS { Err(BadMessage::TooWide) } else { Ok(fields) }
}
