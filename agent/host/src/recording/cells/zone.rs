//! Time zones, as they stand after a time or in a column's name.

use jiff::civil::{DateTime, date};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};

use super::CellError;
use super::words::is_among;

/// Those that have one meaning in logs, by minutes east of UTC. `CST` and `IST` have several.
const ABBREVIATIONS: [(i32, &[&str]); 21] = [
    (-600, &["HST"]),
    (-540, &["AKST"]),
    (-480, &["PST", "AKDT"]),
    (-420, &["MST", "PDT"]),
    (-360, &["MDT"]),
    (-300, &["EST", "CDT"]),
    (-240, &["EDT"]),
    (-180, &["ADT", "BRT"]),
    (0, &["WET"]),
    (60, &["CET", "MEZ", "BST", "WEST", "WAT"]),
    (120, &["CEST", "MESZ", "EET", "SAST", "CAT"]),
    (180, &["EEST", "MSK", "EAT"]),
    (420, &["WIB"]),
    (480, &["AWST", "HKT", "SGT"]),
    (540, &["JST", "KST"]),
    (570, &["ACST"]),
    (600, &["AEST"]),
    (630, &["ACDT"]),
    (660, &["AEDT"]),
    (720, &["NZST"]),
    (780, &["NZDT"]),
];
const UTC_NAMES: [&str; 2] = ["utc", "gmt"];

#[derive(Clone, Debug)]
pub(crate) enum WrittenZone {
    Offset(Offset),
    Named(TimeZone),
    /// Or two, as in `EST/EDT`.
    Abbreviation(String),
}

impl WrittenZone {
    /// Such as `Z`, `+01:00`, `GMT-5`, `CET` or `Europe/Berlin`.
    pub fn parse(text: &str) -> Option<Self> {
        let after_utc = text.split_at_checked(3).filter(|(name, _)| is_among(name, &UTC_NAMES));
        match after_utc.map_or(text, |(_, number)| number) {
            "" | "Z" if !text.is_empty() => Some(Self::Offset(Offset::UTC)),
            number if number.starts_with(['+', '-']) => offset(number).map(Self::Offset),
            name if name.split('/').all(|it| usual_offset(it).is_some() || it == "CST") => {
                Some(Self::Abbreviation(name.to_owned()))
            }
            name if name.contains('/') => TimeZone::get(name).ok().map(Self::Named),
            name => ((3..=4).contains(&name.len())
                && name.bytes().all(|it| it.is_ascii_uppercase()))
            .then(|| Self::Abbreviation(name.to_owned())),
        }
    }

    /// The zone of a column such as `Date Time, GMT+02:00` or `time_utc`.
    pub fn in_name(name: &str) -> Option<Self> {
        let name = name.replace('\u{2212}', "-").replace(" +", "+").replace(" -", "-");
        let phrases = name.split([' ', ',', '(', ')', '[', ']']);
        let words = phrases.flat_map(|phrase| [phrase].into_iter().chain(phrase.split(['_', '.'])));
        // A name in capitals, such as `DATE`, is no zone.
        let is_zone = |zone: &Self| !matches!(zone, Self::Abbreviation(it) if usual_offset(it).is_none() && !it.contains('/'));
        words.filter(|word| *word != "Z").filter_map(Self::parse).find(is_zone)
    }

    /// Whether it is an abbreviation that `zone` has in winter or in summer.
    pub fn is_short_for(&self, zone: &TimeZone, local: DateTime) -> bool {
        matches!(self, Self::Abbreviation(name) if own_offset(name, zone, local).is_some())
    }

    /// `own` is the deployment's zone, whose abbreviations come before the usual ones.
    pub fn resolve(&self, own: &TimeZone, local: DateTime) -> Result<TimeZone, CellError> {
        match self {
            Self::Offset(offset) => Ok(TimeZone::fixed(*offset)),
            Self::Named(zone) => Ok(zone.clone()),
            Self::Abbreviation(name) if name.contains('/') && self.is_short_for(own, local) => {
                Ok(own.clone())
            }
            Self::Abbreviation(name) => {
                let offset = own_offset(name, own, local).or_else(|| usual_offset(name));
                offset.map(TimeZone::fixed).ok_or_else(|| {
                    CellError::Ambiguous(format!(
                        r#"is in {name}, which is short for several zones or for none. Set `time_zone` (--time-zone of `init`) to the one that is meant, such as "America/Chicago""#
                    ))
                })
            }
        }
    }
}

/// Such as `+01:00`, `+0100` or `-5`.
fn offset(number: &str) -> Option<Offset> {
    let mut number = number.to_owned();
    if number.find(':').unwrap_or(number.len()) == 2 {
        number.insert(1, '0');
    }
    ["%:::z", "%z"].iter().find_map(|format| BrokenDownTime::parse(format, &number).ok()?.offset())
}

fn own_offset(name: &str, zone: &TimeZone, local: DateTime) -> Option<Offset> {
    [1, 7].into_iter().find_map(|month| {
        let time = zone.to_timestamp(date(local.year(), month, 1).into()).ok()?;
        let info = zone.to_offset_info(time);
        name.split('/').any(|it| it == info.abbreviation()).then(|| info.offset())
    })
}

fn usual_offset(name: &str) -> Option<Offset> {
    let (minutes, _) = ABBREVIATIONS.iter().find(|(_, names)| names.contains(&name))?;
    Offset::from_seconds(minutes * 60).ok()
}
