//! A site's `features`: sensors by name, and tables that ask for something computed.

use fogline_core::time::SECOND_US;
use fogline_core::window::{Feature, Operation, Window};
use fogline_host::settings::{Origin, Section, SettingsError, Value, duration_text};
use fogline_host::wording::quoted;

use super::columns::ColumnName;

const KEYS: [&str; 5] = ["input", "rate", "window", "operation", "band"];
const MAX_RATE_HZ: f64 = 100_000.0;
/// The lowest edge of a band, as a share of the rate.
const LOWEST_EDGE: f64 = 1e-5;

#[derive(Clone, Copy, PartialEq)]
enum OperationChoice {
    Plain(Operation),
    Band,
    TimeOfDay,
}

const CHOICES: [(&str, OperationChoice); 8] = [
    ("mean", OperationChoice::Plain(Operation::Mean)),
    ("spread", OperationChoice::Plain(Operation::Spread)),
    ("minimum", OperationChoice::Plain(Operation::Minimum)),
    ("maximum", OperationChoice::Plain(Operation::Maximum)),
    ("slope", OperationChoice::Plain(Operation::Slope)),
    ("rms", OperationChoice::Plain(Operation::Rms)),
    ("band-energy", OperationChoice::Band),
    ("time-of-day", OperationChoice::TimeOfDay),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FeatureSettings {
    /// `None` for the time of day.
    pub sensor: Option<String>,
    pub window: Option<Window>,
    /// What the window does, in words.
    pub manner: String,
}

impl FeatureSettings {
    pub fn read_list(
        list: &Value,
        most: usize,
        period_us: u64,
    ) -> Result<Vec<Self>, SettingsError> {
        let items = match list.list(1..=most) {
            Ok(items) => items,
            // A list of names is the usual case, so the complaint speaks of those.
            Err(error) => return Err(list.distinct_texts(1..=most).err().unwrap_or(error)),
        };
        let mut features = Vec::new();
        for item in items {
            let named = match item.any_section() {
                Ok(_) => read_table(&item.section(&KEYS)?, period_us)?,
                Err(_) => vec![Self { sensor: Some(item.text()?), ..Self::default() }],
            };
            for feature in named {
                if features.contains(&feature) {
                    return Err(
                        item.error(format!("`features` has {} twice", quoted(&feature.name())))
                    );
                } else if features.len() == most {
                    return Err(item.error(format!("`features` has more than the limit of {most}")));
                }
                features.push(feature);
            }
        }
        Ok(features)
    }

    pub fn sensor(&self) -> Option<&str> {
        self.sensor.as_deref()
    }

    /// The same, of a sensor with another name.
    pub fn renamed(&self, rename: impl Fn(&str) -> String) -> Self {
        Self { sensor: self.sensor().map(rename), ..self.clone() }
    }

    /// It differs for any two features that do.
    pub fn name(&self) -> String {
        match (self.sensor(), self.window) {
            (Some(sensor), None) => sensor.to_owned(),
            (Some(sensor), Some(_)) => format!("{sensor} ({})", self.manner),
            (None, _) => "(time-of-day)".to_owned(),
        }
    }

    pub fn as_role(&self) -> Feature<'_> {
        match (self.sensor(), self.window) {
            (Some(sensor), None) => Feature::Sensor(sensor),
            (Some(sensor), Some(window)) => Feature::Window(sensor, window),
            (None, _) => Feature::TimeOfDay,
        }
    }
}

/// The columns that a site reads for its sensors, each once.
pub(crate) fn columns_of<'a>(
    site: &str,
    sensors: impl Iterator<Item = &'a str>,
    origin: &Origin,
) -> Vec<ColumnName> {
    let mut columns: Vec<ColumnName> = Vec::new();
    for sensor in sensors {
        if columns.iter().all(|column| column.name != sensor) {
            columns.push(ColumnName::of_feature(site, sensor, origin));
        }
    }
    columns
}

/// A feature for each of the table's operations and bands.
fn read_table(table: &Section<'_>, period_us: u64) -> Result<Vec<FeatureSettings>, SettingsError> {
    let listed = table.require("operation", "\"mean\"")?;
    let listed = listed.list(1..=CHOICES.len()).unwrap_or(std::slice::from_ref(listed));
    let choices: Vec<_> = listed
        .iter()
        .map(|it| Ok((it.text()?, it.choice(&CHOICES)?)))
        .collect::<Result<_, SettingsError>>()?;
    let has = |wanted| choices.iter().any(|(_, choice)| *choice == wanted);
    if has(OperationChoice::TimeOfDay) {
        let has_more = KEYS.iter().filter(|key| table.get(key).is_some()).count() > 1;
        if has_more || choices.len() > 1 {
            return Err(table.error(
                "the time of day has no input and no window. Write it alone, as { operation = \"time-of-day\" }",
            ));
        }
        return Ok(vec![FeatureSettings::default()]);
    }
    if let Some(band) = table.get("band").filter(|_| !has(OperationChoice::Band)) {
        return Err(band.error("`band` is for operation = \"band-energy\""));
    }
    let sensor = table.require("input", "\"acceleration\"")?.text()?;
    let per_slot = table.or("rate", 1, |rate| read_rate(rate, period_us))?;
    let rate_hz = f64::from(per_slot) * SECOND_US as f64 / period_us as f64;
    let (span_us, slots, skipped) =
        table.or("window", (period_us, 1, 0), |it| read_span(it, per_slot, period_us))?;
    let mut features = Vec::new();
    for (name, choice) in choices {
        let is_single = slots == 1 && per_slot - skipped == 1;
        let operations = match choice {
            OperationChoice::Plain(Operation::Spread | Operation::Slope)
            | OperationChoice::Band
                if is_single =>
            {
                return Err(table.error(format!(
                    "{} needs more than one sample. Give a `rate`, or a longer `window`",
                    quoted(&name)
                )));
            }
            OperationChoice::Plain(operation) => vec![(name, operation)],
            _ => read_bands(table.require("band", "[10, 50]")?, rate_hz)?,
        };
        features.extend(operations.into_iter().map(|(name, operation)| FeatureSettings {
            sensor: Some(sensor.clone()),
            window: Some(Window { per_slot, slots, skipped, operation }),
            manner: format!("{name} over {} at {} Hz", duration_text(span_us), rate_hz as f32),
        }));
    }
    Ok(features)
}

/// In samples a period.
fn read_rate(rate: &Value, period_us: u64) -> Result<u32, SettingsError> {
    let period_s = period_us as f64 / SECOND_US as f64;
    let samples = rate.number(0.0..=MAX_RATE_HZ)? * period_s;
    let whole = samples.round().max(1.0);
    if whole > Window::MAX_PER_SLOT.into() {
        return Err(rate.error(format!(
            "`rate` gives {whole} samples a period, and the limit is {}. Lower it, or shorten `period`",
            Window::MAX_PER_SLOT
        )));
    }
    // A third of a hertz can only be written nearly.
    if (samples / whole - 1.0).abs() > 1e-3 {
        return Err(rate.error(format!(
            "`rate` must give a whole number of samples in a period of {}, as rate = {} does",
            duration_text(period_us),
            (whole / period_s) as f32
        )));
    }
    Ok(whole as u32)
}

/// The length, the periods that it reaches into, and the samples of a period that it leaves out.
fn read_span(
    window: &Value,
    per_slot: u32,
    period_us: u64,
) -> Result<(u64, u32, u32), SettingsError> {
    let beat_us = period_us.div_ceil(per_slot.into());
    let span_us = window.duration_us(beat_us..=u64::from(Window::MAX_SLOTS) * period_us)?;
    let slots = span_us.div_ceil(period_us);
    if slots > 1 && slots * period_us != span_us {
        return Err(window.error(format!(
            "a `window` longer than the period must be a whole number of periods, such as \"{}\"",
            duration_text(slots * period_us)
        )));
    }
    let skipped = (slots * period_us - span_us) * u64::from(per_slot) / period_us;
    Ok((span_us, slots as u32, skipped as u32))
}

/// One pair of frequencies, or a list of pairs.
fn read_bands(value: &Value, rate_hz: f64) -> Result<Vec<(String, Operation)>, SettingsError> {
    let items = value.list(1..=256)?;
    let bands =
        if items[0].list(0..=usize::MAX).is_ok() { items } else { std::slice::from_ref(value) };
    let read = |band: &Value| {
        let edges = band.list(2..=2)?;
        let [low, high] = [edges[0].number(0.0..=1e9)?, edges[1].number(0.0..=1e9)?];
        let operation = Operation::band(low / rate_hz, high / rate_hz);
        let has_width = matches!(operation, Operation::Band { low, high } if low < high);
        if low < LOWEST_EDGE * rate_hz || high > rate_hz / 2.0 || !has_width {
            return Err(band.error(format!(
                "a `band` must rise from at least {} Hz to at most half the rate, {} Hz, and not from {low} to {high}",
                (LOWEST_EDGE * rate_hz) as f32,
                (rate_hz / 2.0) as f32
            )));
        }
        Ok((format!("energy from {low} to {high} Hz"), operation))
    };
    bands.iter().map(read).collect()
}
