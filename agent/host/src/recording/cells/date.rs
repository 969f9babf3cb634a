//! Dates and times of day, as people write them.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::words::is_among;

const LONGEST_BYTES: usize = 64;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

impl DateOrder {
    pub const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];
}

/// A date, and perhaps a time of day and an offset.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Written {
    /// What it means in each order.
    meanings: [Option<DateTime>; 3],
    /// Whether the order is plain from a year or a month's name, so that no setting applies.
    pub is_plain: bool,
    /// Dates with points between their parts start with the day, wherever they are in use.
    pub has_points: bool,
    pub offset: Option<Offset>,
}

impl Written {
    pub fn parse(text: &str) -> Option<Self> {
        Self::iso(text).or_else(|| Self::informal(text))
    }

    pub fn in_order(&self, order: DateOrder) -> Option<DateTime> {
        self.meanings[order as usize]
    }

    fn iso(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let offset = pieces.to_numeric_offset();
        let meaning = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
        (offset.is_some() || pieces.time_zone_annotation().is_none()).then_some(Self {
            meanings: [Some(meaning); 3],
            is_plain: true,
            has_points: false,
            offset,
        })
    }

    fn informal(text: &str) -> Option<Self> {
        if text.len() > LONGEST_BYTES {
            return None;
        }
        let mut rest = text;
        let mut parts = [take_part(&mut rest); 3];
        if place_among(parts[0], &WEEKDAYS).is_some() {
            parts[0] = take_part(&mut rest);
        }
        let has_points = rest.starts_with('.');
        parts[1] = take_part(&mut rest);
        parts[2] = take_part(&mut rest);
        let [first, second, third] = parts;
        let (since_midnight, offset) = match rest.trim_start_matches([' ', ',', 'T', '_', ':', '-'])
        {
            "" => (jiff::SignedDuration::ZERO, None),
            clock => time_of_day(clock)?,
        };
        let meaning = |year, month, day| {
            date(year, month, day)?.to_datetime(Time::midnight()).checked_add(since_midnight).ok()
        };
        let is_named = |part| place_among(part, &MONTHS).is_some();
        let plain = match () {
            () if first.len() == 4 && !is_named(first) => Some(meaning(first, second, third)),
            () if is_named(first) => Some(meaning(third, first, second)),
            () if is_named(second) => Some(meaning(third, second, first)),
            () => None,
        };
        let meanings = plain.map_or_else(
            || {
                [
                    meaning(third, second, first),
                    meaning(third, first, second),
                    meaning(first, second, third),
                ]
            },
            |meaning| [meaning; 3],
        );
        let is_plain = plain.is_some();
        meanings.iter().any(Option::is_some).then_some(Self {
            meanings,
            is_plain,
            has_points,
            offset,
        })
    }
}

pub(crate) fn is_time_of_day(text: &str) -> bool {
    time_of_day(text).is_some()
}

/// The next run of digits or of letters.
fn take_part<'a>(rest: &mut &'a str) -> &'a str {
    let text = rest.trim_start_matches([' ', ',', '/', '-', '.']);
    let is_digits = text.starts_with(|first: char| first.is_ascii_digit());
    let belongs = |c: char| if is_digits { c.is_ascii_digit() } else { c.is_ascii_alphabetic() };
    let (part, after) = text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()));
    *rest = after;
    part
}

/// A name may be cut to three letters or more.
fn place_among(part: &str, names: &[&str]) -> Option<usize> {
    let starts =
        |name: &&str| name.get(..part.len()).is_some_and(|start| start.eq_ignore_ascii_case(part));
    names.iter().position(starts).filter(|_| part.len() >= 3)
}

fn date(year: &str, month: &str, day: &str) -> Option<Date> {
    let small = |part: &str| part.parse().ok().filter(|_| part.len() <= 2);
    let year = match (year.len(), year.parse().ok()?) {
        (4, year) => year,
        (2, year @ 70..) => 1900 + year,
        (2, year) => 2000 + year,
        _ => return None,
    };
    let month =
        small(month).or_else(|| place_among(month, &MONTHS).map(|place| place as i8 + 1))?;
    Date::new(year, month, small(day)?).ok()
}

/// Such as `8:15`, `08.15.00`, `8:15:00.25 PM` or `24:00 +0100`.
fn time_of_day(text: &str) -> Option<(jiff::SignedDuration, Option<Offset>)> {
    let end = text.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(text.len());
    let (clock, suffix) = (&text[..end], text[end..].trim_start());
    let mut parts = clock.splitn(4, [':', '.', ',']);
    let mut next = |most: i64| {
        let part = parts.next()?;
        Some(part.parse().ok().filter(|number| part.len() <= 2 && *number <= most))
    };
    let (mut hour, minute, second) = (next(24)??, next(59)??, next(60));
    // `8.15` is a number, and `08:15.5` is a spreadsheet's minutes and seconds.
    let marks = clock.bytes().filter(|byte| !byte.is_ascii_digit()).take(2).collect::<Vec<_>>();
    if !matches!(&marks[..], b":" | b"::" | b"..") {
        return None;
    }
    let fraction: f64 =
        parts.next().map_or(Ok(0.0), |digits| format!("0.{digits}").parse()).ok()?;
    let half = suffix.get(..2).filter(|half| is_among(half, &["am", "pm"]));
    if let Some(half) = half {
        hour = Some(hour).filter(|hour| *hour <= 12)? % 12
            + if is_among(half, &["pm"]) { 12 } else { 0 };
    }
    let zone = suffix[half.map_or(0, str::len)..].trim_start();
    let offset = if zone.is_empty() { None } else { Some(offset(zone)?) };
    let seconds = (hour * 60 + minute) * 60 + second.unwrap_or(Some(0))?;
    let micros = seconds * 1_000_000 + (fraction * 1e6).round() as i64;
    (seconds <= 86_400).then(|| (jiff::SignedDuration::from_micros(micros), offset))
}

/// Names such as `CST` mean several zones, so only UTC's are known.
fn offset(zone: &str) -> Option<Offset> {
    let number =
        ["UTC", "GMT", "Z"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone);
    // Go writes the zone's name after the number.
    match number.split(' ').next()? {
        "" => number.is_empty().then_some(Offset::UTC),
        number => Pieces::parse(&format!("2000-01-01T00:00{number}"))
            .ok()
            .filter(|_| number.starts_with(['+', '-']))?
            .to_numeric_offset(),
    }
}
