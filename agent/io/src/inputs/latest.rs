//! One feature's latest value, and how long it may still be used. It reads no clock.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fogline_core::{Instant, Key, Reading, Tick};
use fogline_host::pulses::PulseDetector;
use fogline_host::recording::word_reading;
use fogline_host::settings::duration_text;

use super::jitter_buffer::{JitterBuffer, RateMismatch};
use super::message::{Datum, UsualUnit};
use super::settings::{FieldSettings, Flow, Renew};

/// A slower window watches a level, and is better served by the latest value than by a queue.
const SLOWEST_STREAMED_HZ: f32 = 20.0;
/// Of different rates at once. Beyond it the oldest goes, which an earlier role most likely left.
const MAX_BUFFERS: usize = 8;
/// The same, of different periods.
const MAX_PERIODS: usize = 8;

/// A reading, with its text if it is a word.
#[derive(Clone, Debug, Default)]
pub struct SensedValue {
    pub reading: Reading,
    pub word: Option<Arc<str>>,
}

/// The last slot of one period that was read, when the one before it was, and when it was itself.
#[derive(Clone, Copy)]
struct SlotRead {
    key: Key,
    after: Instant,
    at: Instant,
}

/// A value, and what is known of its age.
#[derive(Clone, Copy, Debug)]
pub(super) struct ValueUpdate<'a> {
    pub datum: &'a Datum,
    /// `None` if it is unknown, and the value is to count as new.
    pub age_us: Option<u64>,
    /// It may be a repeat from a sender's cache.
    pub is_echo: bool,
    /// It is from the broker's store, and may well have been seen before.
    pub is_retained: bool,
}

/// What the log should say, once.
#[derive(Debug, PartialEq)]
pub(super) enum Staleness {
    Stale(String),
    Fresh,
}

/// Why a value was taken as missing, though its sender did not say that it was.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Invalid {
    #[error("{0} is one of its sentinels")]
    Sentinel(f64),
    #[error("{0} is outside its range")]
    OutOfRange(f64),
    #[error("it is text that is not among its `values`, where numbers are expected")]
    Word,
    #[error("it has another unit than the values before it, and units are not converted")]
    OtherUnit,
}

pub(super) struct LatestValue {
    feature: FieldSettings,
    latest: Reading,
    word: Option<Arc<str>>,
    pulses: PulseDetector<SensedValue>,
    reads: Vec<SlotRead>,
    /// The same exactly, and unscaled, if it is a whole number.
    id: Option<u64>,
    /// Whether a role has read it as the id of its records.
    pub is_record_id: bool,
    unit: UsualUnit,
    /// `None` until the first value.
    expires: Option<Instant>,
    /// Why nothing newer has come, if that is known.
    stale_cause: Option<String>,
    is_reported_stale: bool,
    /// One for each rate at which windows sample it.
    buffers: Vec<JitterBuffer>,
}

/// Shared by its input's thread and the device's. Neither holds it over any I/O.
#[derive(Clone)]
pub(super) struct SharedValue(Arc<Mutex<LatestValue>>);

impl SharedValue {
    pub fn new(feature: FieldSettings) -> Self {
        Self(Arc::new(Mutex::new(LatestValue {
            feature,
            latest: Reading::MISSING,
            word: None,
            pulses: PulseDetector::default(),
            reads: Vec::new(),
            id: None,
            is_record_id: false,
            unit: UsualUnit::default(),
            expires: None,
            stale_cause: None,
            is_reported_stale: false,
            buffers: Vec::new(),
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, LatestValue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl LatestValue {
    pub fn offer(&mut self, now: Instant, offer: ValueUpdate<'_>) -> Result<(), Invalid> {
        let age_us = offer.age_us.unwrap_or(0);
        let Some(life_us) = self.feature.max_age_us.checked_sub(age_us) else {
            let age = duration_text(age_us / 1_000 * 1_000);
            self.note_cause(format!("The last value was {age} old when it came"));
            return Ok(());
        };
        if offer.is_retained && self.expires > Some(now.after(life_us)) {
            return Ok(());
        }
        let has_quantities = self.pulses.has_quantities();
        let converted = convert(&self.feature, offer.datum, has_quantities, &mut self.unit);
        let reading = *converted.as_ref().unwrap_or(&Reading::MISSING);
        let id = offer.datum.id().filter(|_| converted.is_ok());
        self.buffers.iter_mut().for_each(|buffer| buffer.push(now, reading));
        let needs_change = offer.age_us.is_none()
            || match self.feature.renew {
                Renew::Messages => false,
                Renew::Reports => offer.is_echo,
                Renew::Changes => true,
            };
        if needs_change && self.expires.is_some() && (reading, id) == (self.latest, self.id) {
            self.note_cause("Its sender only repeats itself".to_owned());
            return Ok(());
        }
        (self.latest, self.expires, self.stale_cause) = (reading, Some(now.after(life_us)), None);
        self.id = id;
        self.word = match offer.datum {
            Datum::Text(text) if reading.is_word() => Some(text.trim().into()),
            _ => None,
        };
        self.pulses
            .add(now.as_micros(), reading, || SensedValue { reading, word: self.word.clone() });
        converted.map(drop)
    }

    /// Notes a likely cause, for when the value goes stale.
    pub fn note_cause(&mut self, cause: String) {
        self.stale_cause = Some(cause);
    }

    /// One sample failed. The value is missing, though not yet stale.
    pub fn miss(&mut self, cause: String) {
        (self.latest, self.id) = (Reading::MISSING, None);
        self.note_cause(cause);
    }

    /// The sensor is known to be gone, so its value is stale at once.
    pub fn mark_gone(&mut self, cause: String) {
        self.expires = Some(Instant::default());
        self.miss(cause);
    }

    pub fn has_had_a_value(&self) -> bool {
        self.expires.is_some()
    }

    /// For people. Unlike [`read`](Self::read), it leaves a change of staleness to be logged.
    pub fn text(&self, now: Instant) -> Option<String> {
        self.expires.filter(|expires| now < *expires)?;
        match self.latest.is_word() {
            true => self.word.as_deref().map(str::to_owned),
            false => self.latest.get().map(|value| value.to_string()),
        }
    }

    pub fn read_id(&mut self, now: Instant) -> Option<u64> {
        self.is_record_id = true;
        self.id.filter(|_| self.expires.is_some_and(|expires| now < expires))
    }

    /// The sample for a window's tick, or `None` if the latest value serves.
    pub fn sample(&mut self, tick: Tick) -> Option<(Reading, Option<RateMismatch>)> {
        let sender_hz = match self.feature.flow {
            Flow::Stated(rate_hz) => rate_hz,
            Flow::Streamed if tick.rate_hz >= SLOWEST_STREAMED_HZ => tick.rate_hz.into(),
            Flow::Streamed | Flow::Occasional => return None,
        };
        let known = self.buffers.iter().position(|buffer| buffer.tick_hz == tick.rate_hz);
        let place = known.unwrap_or_else(|| {
            if self.buffers.len() == MAX_BUFFERS {
                self.buffers.remove(0);
            }
            self.buffers.push(JitterBuffer::new(tick.rate_hz, sender_hz));
            self.buffers.len() - 1
        });
        let (reading, mismatch) = self.buffers[place].sample(tick);
        Some((if self.is_reported_stale { Reading::MISSING } else { reading }, mismatch))
    }

    /// The value that counts for a slot, given the `latest` that [`read`](Self::read) gave.
    pub fn for_slot(&mut self, now: Instant, key: Key, latest: Reading) -> SensedValue {
        let same_period = self.reads.iter().position(|it| key == it.key || key == it.key.next());
        let read = match same_period.map(|place| self.reads.remove(place)) {
            Some(last) if last.key == key => last,
            last => SlotRead { key, after: last.map_or(now, |last| last.at), at: now },
        };
        self.reads.truncate(MAX_PERIODS - 1);
        self.reads.insert(0, read);
        let word = || self.word.clone().filter(|_| latest.is_word());
        let pulse = self.pulses.pulse_after(read.after.as_micros()).cloned();
        pulse.unwrap_or_else(|| SensedValue { reading: latest, word: word() })
    }

    /// The clock began when the input did.
    pub fn read(&mut self, now: Instant) -> (Reading, Option<Staleness>) {
        let first_due = Instant::from_micros(self.feature.max_age_us);
        let is_stale = now >= self.expires.unwrap_or(first_due);
        let change = (is_stale != self.is_reported_stale).then(|| match &self.stale_cause {
            _ if !is_stale => Staleness::Fresh,
            Some(cause) => Staleness::Stale(cause.clone()),
            None => Staleness::Stale(format!(
                "Nothing has come for {}",
                duration_text(self.feature.max_age_us)
            )),
        });
        self.is_reported_stale = is_stale;
        (if is_stale { Reading::MISSING } else { self.latest }, change)
    }
}

fn convert(
    feature: &FieldSettings,
    datum: &Datum,
    has_quantities: bool,
    usual_unit: &mut UsualUnit,
) -> Result<Reading, Invalid> {
    let listed = feature.values.iter().find(|(word, _)| match datum {
        Datum::Text(text) => word.eq_ignore_ascii_case(text.trim()),
        Datum::Flag(flag) => word.parse() == Ok(*flag),
        _ => false,
    });
    let Some((raw, unit)) = listed.map(|(_, it)| (*it, None)).or_else(|| datum.quantity()) else {
        return match datum {
            Datum::Text(text) if !has_quantities && !feature.expects_numbers() => {
                word_reading(text.trim()).ok_or(Invalid::Word)
            }
            _ => Err(Invalid::Word),
        };
    };
    let value = raw * feature.scale + feature.offset;
    if unit.is_some_and(|unit| !usual_unit.admits(unit)) {
        Err(Invalid::OtherUnit)
    } else if feature.sentinels.contains(&raw) {
        Err(Invalid::Sentinel(raw))
    } else if raw > Reading::LIMIT.into() && datum.id().is_some() {
        // No range reaches this far, but an id does.
        Ok(Reading::MISSING)
    } else if value.is_finite() && !feature.range.contains(&value) {
        Err(Invalid::OutOfRange(value))
    } else {
        Ok(Reading::new(value as f32))
    }
}
