//! All of a role's features, from the driver's sensors to a reading for each.

use bytemuck::{Pod, Zeroable};

use super::band::Filter;
use super::feature::{Feature, Operation, Window};
use super::sampler::{LoadedSampler, Sampler};
use crate::built_in::WINDOWS;
use crate::delivery::Clock;
use crate::learn::Reading;
use crate::sensors::{SensorId, Sensors};
use crate::storage::Storage;
use crate::time::{Key, Schedule, Zone};
use crate::wire::Refusal;

/// Where one feature comes from.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct FeatureSource {
    sensor: SensorId,
    kind: u16,
}

const SENSOR: u16 = 0;
const WINDOW: u16 = 1;
const TIME_OF_DAY: u16 = 2;

pub(crate) struct FeatureExtractor<S: Storage> {
    sources: S::Slice<FeatureSource>,
    readings: S::Slice<Reading>,
    samplers: S::Slice<Sampler>,
    /// The samplers' blocks and filters, one sampler after another.
    blocks: S::Slice<f64>,
    filters: S::Slice<Filter>,
}

crate::stored!(FeatureExtractor<S: Storage> { samplers, blocks, filters });

impl<S: Storage> FeatureExtractor<S> {
    /// It is of no use until it is [attached](Self::attach).
    pub fn new<'r>(storage: &mut S, features: impl Iterator<Item = Feature<'r>>) -> Self {
        let (mut width, mut samplers, mut words, mut filters) = (0, 0, 0, 0);
        for feature in features {
            width += 1;
            if WINDOWS && let Feature::Window(_, window) = feature {
                let sampler = Sampler::new(0, window);
                samplers += 1;
                words += sampler.words();
                filters += usize::from(sampler.has_filter());
            }
        }
        Self {
            sources: storage.take(width),
            readings: storage.take(width),
            samplers: storage.take(samplers),
            blocks: storage.take(words),
            filters: storage.take(filters),
        }
    }

    /// Sets up the features that it was sized for, unless the driver lacks a sensor.
    pub fn attach<'r>(
        &mut self,
        features: impl Iterator<Item = Feature<'r>>,
        sensors: &mut impl Sensors,
    ) -> Result<(), Refusal> {
        let mut found = 0;
        let (mut samplers, mut filters) = (self.samplers.iter_mut(), self.filters.iter_mut());
        for (place, (source, feature)) in self.sources.iter_mut().zip(features).enumerate() {
            let mut sensor = SensorId(0);
            if let Some(name) = feature.sensor() {
                sensor = sensors.find(name).ok_or(Refusal::NoSuchSensor { feature: found })?;
                found += 1;
            }
            let kind = match feature {
                Feature::Sensor(_) => SENSOR,
                Feature::Window(..) => WINDOW,
                Feature::TimeOfDay => TIME_OF_DAY,
            };
            *source = FeatureSource { sensor, kind };
            if WINDOWS
                && let Feature::Window(_, window) = feature
                && let Some(sampler) = samplers.next()
            {
                *sampler = Sampler::new(place, window);
                (sampler.sensor, sampler.batch_us) = (sensor, sensors.batch_us(sensor));
            }
            if WINDOWS
                && let Feature::Window(_, Window { operation: Operation::Band { low, high }, .. }) =
                    feature
                && let Some(filter) = filters.next()
            {
                *filter = Filter::new(low, high);
            }
        }
        Ok(())
    }

    /// The sensor of each feature.
    pub fn sensors(&self) -> impl DoubleEndedIterator<Item = SensorId> {
        self.sources.iter().map(|source| source.sensor)
    }

    fn windows(&mut self) -> impl Iterator<Item = LoadedSampler<'_>> {
        load(&mut self.samplers, &mut self.blocks, &mut self.filters)
    }

    /// Takes over each window that an earlier role of the same period had too.
    pub fn inherit<'r>(
        &mut self,
        old: &mut Self,
        features: impl Iterator<Item = Feature<'r>>,
        old_place_of: impl Fn(Feature<'r>) -> Option<usize>,
    ) {
        let windows = features.filter(|feature| matches!(feature, Feature::Window(..)));
        for (mut window, place) in self.windows().zip(windows.map(old_place_of)) {
            if let Some(old) = old.windows().find(|old| Some(old.sampler.feature as usize) == place)
            {
                window.inherit(&old);
            }
        }
    }

    /// When the next samples for a slot are due.
    pub fn due_us(&self, key: Key, schedule: &Schedule) -> Option<u64> {
        self.samplers
            .iter()
            .filter(|_| WINDOWS)
            .filter_map(|sampler| sampler.due_us(key, schedule))
            .min()
    }

    /// Takes a slot's samples, as far as they are due at this Unix time.
    pub fn sample(
        &mut self,
        key: Key,
        time: (Clock, u64),
        schedule: &Schedule,
        sensors: &mut impl Sensors,
    ) {
        self.windows().for_each(|mut window| window.sample(key, time, schedule, sensors));
    }

    /// The features of a slot that has begun, and has been sampled since.
    pub fn read(
        &mut self,
        key: Key,
        schedule: &Schedule,
        zone: Option<Zone>,
        sensors: &mut impl Sensors,
    ) -> &[Reading] {
        let mut windows = load(&mut self.samplers, &mut self.blocks, &mut self.filters);
        for (reading, source) in self.readings.iter_mut().zip(self.sources.iter()) {
            *reading = match source.kind {
                SENSOR => Some(sensors.read(source.sensor, key)),
                WINDOW => windows.next().map(|window| window.value(schedule)),
                _ => zone.map(|zone| Reading::new(zone.hours_at(schedule.start_us(key)))),
            }
            .unwrap_or_default();
        }
        &self.readings
    }
}

fn load<'a>(
    samplers: &'a mut [Sampler],
    mut blocks: &'a mut [f64],
    mut filters: &'a mut [Filter],
) -> impl Iterator<Item = LoadedSampler<'a>> {
    samplers.iter_mut().filter(|_| WINDOWS).map_while(move |sampler| {
        let filter = sampler.has_filter().then(|| filters.split_off_first_mut()).flatten();
        Some(LoadedSampler { blocks: blocks.split_off_mut(..sampler.words())?, filter, sampler })
    })
}
