//! The stored form of a peers task's settings. What only a replay needs is left out.

use fogline_core::RestoreError;
use fogline_core::kinds::peers::{AlarmDirection, ErrorCosts};
use fogline_core::snapshot::{Restored, require};
use fogline_learn::stored::{Persistent, Table};
use fogline_learn::stored_row;
use serde::{Deserialize, Serialize};

use super::site::ConditionSettings;
use super::{LimitSettings, PeersSettings, PeersSiteSettings, RoadPlace};
use crate::settings::{Classes, SiteModel, StoredFeature, StoredSiteModel, stored_choice};

#[derive(Serialize, Deserialize)]
pub struct StoredPeersSettings<'a> {
    sites: Table<'a, StoredSite<'a>>,
    is_published: bool,
    false_alarm_rate: f32,
    beta: f32,
    miss_cost: f32,
    false_alarm_cost: f32,
    averaging: bool,
    shares_label: bool,
    relays: bool,
    range: f64,
    label_window: u32,
    time_zone: String,
    classes: Vec<String>,
}

impl Persistent for PeersSettings {
    type Stored<'a> = StoredPeersSettings<'a>;

    fn to_stored(&self) -> StoredPeersSettings<'_> {
        StoredPeersSettings {
            sites: Table::of(self.sites.iter().map(StoredSite::of)),
            is_published: self.is_published,
            false_alarm_rate: self.false_alarm_rate,
            beta: self.costs.beta,
            miss_cost: self.costs.miss,
            false_alarm_cost: self.costs.false_alarm,
            averaging: self.costs.averaging,
            shares_label: self.shares_label,
            relays: self.relays,
            range: self.range,
            label_window: self.label_window,
            time_zone: self.time_zone.clone(),
            classes: self.classes.to_stored(),
        }
    }

    fn restore(&mut self, stored: StoredPeersSettings<'_>) -> Restored {
        *self = Self {
            sites: stored.sites.into_iter().map(StoredSite::restore).collect::<Result<_, _>>()?,
            is_published: stored.is_published,
            false_alarm_rate: stored.false_alarm_rate,
            costs: ErrorCosts {
                beta: stored.beta,
                miss: stored.miss_cost,
                false_alarm: stored.false_alarm_cost,
                averaging: stored.averaging,
            },
            shares_label: stored.shares_label,
            relays: stored.relays,
            range: stored.range,
            label_window: stored.label_window,
            time_zone: stored.time_zone,
            classes: Classes::from_stored(stored.classes)?,
            ..Self::default()
        };
        require(self.is_sound())
    }
}

stored_choice!(StoredDirection for AlarmDirection { Fall, Rise });

stored_row! {
    struct StoredSite<'a> {
        name: String,
        device: String,
        features: Table<'a, StoredFeature>,
        model: Option<StoredSiteModel>,
        watch_for: StoredDirection,
        decides: Option<bool>,
        place: Option<StoredPlace>,
        listens_to: Vec<String>,
        limit: Option<StoredLimit>,
    }
}

#[derive(Serialize, Deserialize)]
struct StoredPlace {
    road: String,
    position: f64,
    is_rising: bool,
}

impl<'a> StoredSite<'a> {
    fn of(site: &'a PeersSiteSettings) -> Self {
        let place =
            |RoadPlace { road, position, is_rising }| StoredPlace { road, position, is_rising };
        Self {
            name: site.name.clone(),
            device: site.device.clone(),
            features: StoredFeature::table(&site.features),
            model: site.model.as_ref().map(SiteModel::to_stored),
            watch_for: site.trouble.into(),
            decides: site.decides,
            place: site.place.clone().map(place),
            listens_to: site.listens_to.clone(),
            limit: site.watch.clone().map(StoredLimit::of),
        }
    }

    fn restore(self) -> Result<PeersSiteSettings, RestoreError> {
        let place =
            |StoredPlace { road, position, is_rising }| RoadPlace { road, position, is_rising };
        Ok(PeersSiteSettings {
            name: self.name,
            device: self.device,
            features: StoredFeature::restore_all(self.features)?,
            model: self.model.map(SiteModel::from_stored).transpose()?,
            trouble: self.watch_for.into(),
            decides: self.decides,
            place: self.place.map(place),
            listens_to: self.listens_to,
            watch: self.limit.map(StoredLimit::restore),
            ..PeersSiteSettings::default()
        })
    }
}

#[derive(Serialize, Deserialize)]
struct StoredLimit {
    baseline_slots: u32,
    settle_slots: u32,
    hold_slots: u32,
    deviations: f32,
    limit: Option<f32>,
    condition: Option<StoredCondition>,
}

#[derive(Serialize, Deserialize)]
struct StoredCondition {
    feature: String,
    threshold: f32,
    is_above: bool,
}

impl StoredLimit {
    fn of(live: LimitSettings) -> Self {
        let LimitSettings { baseline_slots, settle_slots, hold_slots, deviations, limit, .. } =
            live;
        let condition = live.condition.map(|ConditionSettings { feature, threshold, is_above }| {
            StoredCondition { feature, threshold, is_above }
        });
        Self { baseline_slots, settle_slots, hold_slots, deviations, limit, condition }
    }

    fn restore(self) -> LimitSettings {
        let Self { baseline_slots, settle_slots, hold_slots, deviations, limit, .. } = self;
        let condition = self.condition.map(|StoredCondition { feature, threshold, is_above }| {
            ConditionSettings { feature, threshold, is_above }
        });
        LimitSettings { baseline_slots, settle_slots, hold_slots, deviations, limit, condition }
    }
}
