//! How one feature is made from a field.

use std::ops::RangeInclusive;

use fogline_core::time::SECOND_US;
use fogline_host::settings::{Origin, Section, Value};
use fogline_host::wording::quoted;

use super::Read;
use super::each::Each;
use super::source::{Bus, InputSource};
use crate::inputs::message::WHOLE;

const MAX_NAME_BYTES: usize = 255;
const MAX_LISTED: usize = 64;
const NUMBERS: RangeInclusive<f64> = -1e18..=1e18;
const AGES_US: RangeInclusive<u64> = 1_000..=366 * 86_400 * SECOND_US;
/// What a DS18B20 holds when it has just been powered, and what stands for one that is unplugged.
const THERMOMETER_SENTINELS: [f64; 2] = [85.0, -127.0];

#[derive(Clone, Debug)]
pub struct FieldSettings {
    pub name: String,
    pub origin: Origin,
    pub field: String,
    /// Words that stand for numbers.
    pub values: Vec<(String, f64)>,
    /// Values that mean "no value", before scaling.
    pub sentinels: Vec<f64>,
    pub scale: f64,
    pub offset: f64,
    /// After scaling.
    pub range: RangeInclusive<f64>,
    pub max_age_us: u64,
    pub renew: Renew,
    pub flow: Flow,
}

/// How its samples come, which matters to a window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    /// Now and then, so a window takes the latest.
    Occasional,
    /// In a stream, at whatever rate a fast window has.
    Streamed,
    /// At this many a second.
    Stated(f64),
}

/// What makes an unchanged value young again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Renew {
    /// Any message that has it.
    Messages,
    /// The same, but for those that are seen to come from a cache.
    Reports,
    /// Nothing.
    Changes,
}

impl FieldSettings {
    /// What an input's features have unless they say otherwise.
    pub(super) fn usual(input: Section<'_>, source: &InputSource) -> Read<Self> {
        let is_thermometer =
            matches!(source, InputSource::Sysfs { chip, .. } if chip.bus == Bus::OneWire);
        let plain = Self {
            name: String::new(),
            origin: input.origin().clone(),
            field: WHOLE.to_owned(),
            values: Vec::new(),
            sentinels: if is_thermometer { THERMOMETER_SENTINELS.into() } else { Vec::new() },
            scale: 1.0,
            offset: 0.0,
            range: NUMBERS,
            max_age_us: source.usual_max_age_us(),
            renew: Renew::Reports,
            flow: match source {
                InputSource::Serial { .. } | InputSource::Program { .. } | InputSource::Stdin => {
                    Flow::Streamed
                }
                _ => Flow::Occasional,
            },
        };
        plain.with_timing(input)
    }

    pub(super) fn read(
        entry: &Value,
        usual: &Self,
        source: &InputSource,
        each: &Each,
    ) -> Read<Self> {
        let name = each.fill(entry.key(), entry)?;
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control) {
            return Err(entry.error(format!(
                "a feature's name must be one line of 1 to {MAX_NAME_BYTES} bytes, not {}",
                quoted(&name)
            )));
        }
        let mut feature = Self { name, origin: entry.origin().clone(), ..usual.clone() };
        match entry.any_section() {
            Ok(_) => feature = feature.with_table(entry, each)?,
            Err(_) => feature.field = read_field(entry, each)?,
        }
        if feature.flow == Flow::Occasional && feature.field.contains("[*]") {
            feature.flow = Flow::Streamed;
        }
        source.check_field(&feature.field).map_err(|cause| entry.error(cause))?;
        Ok(feature)
    }

    fn with_table(self, entry: &Value, each: &Each) -> Read<Self> {
        let keys = [
            "field",
            "values",
            "sentinels",
            "scale",
            "offset",
            "range",
            "max_age",
            "renew",
            "rate",
        ];
        let table = entry.section(&keys)?;
        let number = |value: &Value| value.number(NUMBERS);
        let word = |entry: &Value| Ok((entry.key().to_owned(), number(entry)?));
        Self {
            field: table.or("field", self.field, |value| read_field(value, each))?,
            values: table.or("values", self.values, |words| {
                words.entries(0..=MAX_LISTED)?.iter().map(word).collect()
            })?,
            sentinels: table.or("sentinels", self.sentinels, |list| {
                list.list(0..=MAX_LISTED)?.iter().map(number).collect()
            })?,
            scale: table.or("scale", self.scale, number)?,
            offset: table.or("offset", self.offset, number)?,
            range: table.or("range", self.range, read_range)?,
            ..self
        }
        .with_timing(table)
    }

    fn with_timing(self, table: Section<'_>) -> Read<Self> {
        let choices = [
            ("messages", Renew::Messages),
            ("reports", Renew::Reports),
            ("changes", Renew::Changes),
        ];
        Ok(Self {
            max_age_us: table.or("max_age", self.max_age_us, |age| age.duration_us(AGES_US))?,
            renew: table.or("renew", self.renew, |value| value.choice(&choices))?,
            flow: table
                .or("rate", self.flow, |it| it.number(0.001..=100_000.0).map(Flow::Stated))?,
            ..self
        })
    }
}

fn read_field(value: &Value, each: &Each) -> Read<String> {
    let path = each.text(value)?;
    // As JSONPath writes them.
    Ok(match path.strip_prefix("$.").unwrap_or(&path) {
        "$" | "" => WHOLE.to_owned(),
        path => path.to_owned(),
    })
}

fn read_range(value: &Value) -> Read<RangeInclusive<f64>> {
    let ends = value.list(2..=2)?;
    let end = |place: usize| ends[place].number(f64::NEG_INFINITY..=f64::INFINITY);
    Some(end(0)?..=end(1)?)
        .filter(|range| !range.is_empty())
        .ok_or_else(|| value.error("`range` must have its lower end first"))
}
