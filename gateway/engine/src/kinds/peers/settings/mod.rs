//! A peers task's part of the deployment file.

mod site;
mod stored;

use std::collections::BTreeMap;

use fogline_core::kinds::peers::{AlarmDirection, ErrorCosts, PeersRole};
use fogline_core::time::SECOND_US;
use fogline_host::models::Models;
use fogline_host::settings::{Section, SettingsError, Value};
use fogline_host::wording::{did_you_mean, quoted};

pub(super) use self::site::{LimitSettings, PeersSiteSettings, RoadPlace};
use self::site::{cell_of, read_trouble};
use super::neighbourhood::Neighbourhoods;
use super::roles::site_id;
use crate::settings::{Classes, ColumnName, Columns, SCHEDULE_KEYS, TimeColumns, columns_of};
use crate::task::group_by_device;

const KEYS: [&str; 16] = [
    "method",
    "sites",
    "sites_from",
    "time",
    "label",
    "label_window",
    "watch_for",
    "range",
    "relay",
    "false_alarm_rate",
    "detect_within",
    "beta",
    "miss_cost",
    "false_alarm_cost",
    "averaging",
    "shared_label",
];
const MAX_SITES: usize = 10_000;
const MAX_LABEL_WINDOW: u32 = 1_000_000;

#[derive(Clone, Debug, Default)]
pub struct PeersSettings {
    /// By name.
    pub sites: Vec<PeersSiteSettings>,
    pub(super) is_published: bool,
    pub(super) false_alarm_rate: f32,
    pub(super) costs: ErrorCosts,
    /// Whether every site has the same label, and keeps only its own weight.
    pub(super) shares_label: bool,
    pub(super) relays: bool,
    /// How far downstream a site watches.
    pub(super) range: f64,
    pub label_window: u32,
    pub time_zone: String,
    pub classes: Classes,
    /// For scoring only.
    pub detect_within_us: u64,
    time: Option<TimeColumns>,
    /// The files of its sites' models.
    pub models: Models,
}

impl PeersSettings {
    pub fn keys() -> Vec<&'static str> {
        [&SCHEDULE_KEYS[..], &KEYS].concat()
    }

    pub fn read(
        task: &Section<'_>,
        period_us: u64,
        time_zone: &str,
    ) -> Result<Self, SettingsError> {
        let mut models = Models::new();
        let sites = read_sites(task, period_us, &mut models)?;
        let is_published = task.or("method", false, |method| {
            method.choice(&[("graded", false), ("published", true)])
        })?;
        let is_on_road = sites.iter().any(|site| site.place.is_some());
        let cost = |key| task.or(key, 1.0, |cost| cost.number(1e-3..=1e3)).map(|cost| cost as f32);
        let label_window =
            task.or("label_window", 10_080, |window| window.count(1..=MAX_LABEL_WINDOW))?;
        let settings = Self {
            false_alarm_rate: task.or("false_alarm_rate", 0.01, |rate| rate.number(1e-6..=0.5))?
                as f32,
            costs: ErrorCosts {
                beta: task.or("beta", 0.7, |beta| beta.number(0.01..=100.0))? as f32,
                miss: cost("miss_cost")?,
                false_alarm: cost("false_alarm_cost")?,
                averaging: task.or("averaging", true, Value::flag)?,
            },
            shares_label: task.or("shared_label", false, Value::flag)?,
            relays: task.or("relay", is_published && is_on_road, Value::flag)?,
            range: if is_on_road { task.require("range", "4.0")?.number(0.0..=1e12)? } else { 0.0 },
            detect_within_us: task.or(
                "detect_within",
                (600 * SECOND_US).max(period_us),
                |within| within.duration_us(period_us..=1_000_000 * period_us),
            )?,
            time: TimeColumns::read(task.get("time"))?,
            time_zone: time_zone.to_owned(),
            classes: Classes::no_and_yes(),
            sites,
            models,
            is_published,
            label_window,
        };
        settings.check(task).map(|()| settings)
    }

    fn check(&self, task: &Section<'_>) -> Result<(), SettingsError> {
        if let Some(shared) = task.get("shared_label").filter(|_| {
            self.shares_label
                && !(self.is_published && self.sites.iter().all(PeersSiteSettings::learns))
        }) {
            return Err(shared.error("`shared_label` needs method = \"published\", and sites that all decide and have no limit"));
        }
        let mut ids = BTreeMap::new();
        for site in &self.sites {
            if let Some(twin) = ids.insert(site_id(&site.name), &site.name) {
                let clash = if *twin == site.name {
                    "is there twice".to_owned()
                } else {
                    format!("hashes to the same id as {}", quoted(twin))
                };
                return Err(site
                    .origin
                    .error(format!("site {} {clash}. Rename one", quoted(&site.name))));
            }
            if let Some(unknown) = site.listens_to.iter().find(|name| self.site(name).is_none()) {
                let advice =
                    did_you_mean(unknown, self.sites.iter().map(|site| site.name.as_str()));
                return Err(site.origin.error(format!(
                    "site {} listens to {}, which is no site of this task. {advice}",
                    quoted(&site.name),
                    quoted(unknown)
                )));
            }
        }
        if let Some((device, _)) =
            self.sites_by_device().iter().find(|(_, sites)| sites.len() > PeersRole::MAX_SITES)
        {
            return Err(task.error(format!(
                "device {} has more than the limit of {} sites",
                quoted(device),
                PeersRole::MAX_SITES
            )));
        }
        let neighbourhoods = Neighbourhoods::new(self);
        let is_crowded = |site: &usize| neighbourhoods.peers(*site).len() > PeersRole::MAX_PEERS;
        let Some(crowded) = (0..self.sites.len()).find(is_crowded) else { return Ok(()) };
        let PeersSiteSettings { name, origin, .. } = &self.sites[crowded];
        Err(origin.error(format!(
            "site {} would hear more than the limit of {} sites. Shorten `range`, or turn `relay` off",
            quoted(name),
            PeersRole::MAX_PEERS
        )))
    }

    pub(super) fn is_sound(&self) -> bool {
        (1..=MAX_SITES).contains(&self.sites.len())
            && (1..=MAX_LABEL_WINDOW).contains(&self.label_window)
            && self.classes == Classes::no_and_yes()
    }

    pub fn method_name(&self) -> &'static str {
        if self.is_published { "published" } else { "graded" }
    }

    /// A site's place.
    pub fn site(&self, name: &str) -> Option<usize> {
        self.sites.binary_search_by(|site| site.name.as_str().cmp(name)).ok()
    }

    /// Each device's sites. Devices are in the order of members, and sites in that of seats.
    pub(super) fn sites_by_device(&self) -> BTreeMap<&str, Vec<usize>> {
        group_by_device(self.sites.iter().map(|site| site.device.as_str()))
    }

    pub fn columns(&self) -> Columns {
        let features = self
            .sites
            .iter()
            .flat_map(|site| columns_of(&site.name, site.sensor_names(), &site.origin));
        let labels = self.sites.iter().map(|site| site.label.clone().filter(|_| site.decides()));
        Columns {
            features: features.collect(),
            labels: labels.collect(),
            time: self.time.clone(),
            ..Columns::default()
        }
    }

    /// A device can be owed a run of labels for every slot of the window, at worst.
    pub fn spool_bytes(&self) -> usize {
        24 * self.label_window as usize + (16 << 10)
    }

    /// The sites that a label is for, when it names one or none.
    pub fn sites_named(&self, by: Option<&str>) -> Result<Vec<u16>, String> {
        let deciders = || (0..).zip(&self.sites).filter(|(_, site)| site.decides());
        match by.map(|name| (name, self.site(name).filter(|&site| self.sites[site].decides()))) {
            Some((name, None)) => Err(format!(
                "`by` is {}, which is no site that decides. {}",
                quoted(name),
                did_you_mean(name, deciders().map(|(_, site)| site.name.as_str()))
            )),
            Some((_, Some(site))) if !self.shares_label => Ok(vec![site as u16]),
            None if !self.shares_label && deciders().count() > 1 => {
                Err("it needs `by`, the site that it is for, or `position` and `direction`"
                    .to_owned())
            }
            _ => Ok(deciders().map(|(place, _)| place).collect()),
        }
    }

    /// The sites that watch a place.
    pub fn sites_watching(
        &self,
        road: Option<&str>,
        position: f64,
        direction: &str,
    ) -> Result<Vec<u16>, String> {
        let is_rising = RoadPlace::DIRECTIONS
            .iter()
            .find(|(name, _)| *name == direction)
            .ok_or("`direction` must be \"rising\" or \"falling\"")?
            .1;
        let mut roads =
            self.sites.iter().filter_map(|site| Some(site.place.as_ref()?.road.as_str()));
        let first_road =
            roads.next().ok_or("no site of this task has a `position`. Name the site with `by`")?;
        let road = road
            .or(roads.all(|road| road == first_road).then_some(first_road))
            .ok_or("it needs `road`, since the task has several")?;
        let there = RoadPlace { road: road.to_owned(), position, is_rising };
        let watches = |here: &RoadPlace| {
            here.is_rising == is_rising
                && here.ahead(&there).is_some_and(|ahead| (0.0..=self.range).contains(&ahead))
        };
        let sites: Vec<u16> = (0..)
            .zip(&self.sites)
            .filter(|(_, site)| site.decides() && site.place.as_ref().is_some_and(watches))
            .map(|(place, _)| place)
            .collect();
        if sites.is_empty() {
            Err(format!(
                "no site watches that place: none that decides is within {} upstream of it",
                self.range
            ))
        } else {
            Ok(sites)
        }
    }
}

fn read_sites(
    task: &Section<'_>,
    period_us: u64,
    models: &mut Models,
) -> Result<Vec<PeersSiteSettings>, SettingsError> {
    let listed =
        task.or("sites_from", Vec::new(), |file| file.entries_from_csv(MAX_SITES, cell_of))?;
    let written = match task.get("sites") {
        None if !listed.is_empty() => &[],
        _ => task
            .require("sites", r#"{ north = { features = ["speed"] } }"#)?
            .entries(usize::from(listed.is_empty())..=MAX_SITES - listed.len())?,
    };
    let trouble = task.or("watch_for", AlarmDirection::Fall, read_trouble)?;
    let mut sites: Vec<_> = written
        .iter()
        .chain(&listed)
        .map(|site| PeersSiteSettings::read(site, trouble, period_us, models))
        .collect::<Result<_, _>>()?;
    let common_label = ColumnName::read(task.get("label"))?;
    let has_labels = sites.iter().any(|site| site.label.is_some());
    for site in &mut sites {
        site.label = site.label.take().or(common_label.clone());
        // A live deployment need name no columns at all.
        site.decides.get_or_insert(site.label.is_some() || site.watch.is_some() || !has_labels);
        if site.watch.is_some() && !site.decides() {
            return Err(site.origin.error(format!(
                "site {} goes by a limit, and so must decide",
                quoted(&site.name)
            )));
        }
    }
    sites.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(sites)
}
