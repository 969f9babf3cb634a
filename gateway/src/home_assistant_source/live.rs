//! Follows the entities that tasks read, and connects again whenever that breaks.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use fogline_core::Instant;
use fogline_core::delivery::Backoff;
use fogline_core::time::SECOND_US;
use fogline_io::inputs::FedFeature;
use fogline_io::process::Monotonic;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{info, warn};

use super::client::{Client, SourceError};
use super::state::EntityState;
use crate::deployment_file::{EntityFeature, HomeAssistantSource};

const RETRIES: Backoff = Backoff { first_us: SECOND_US / 2, cap_us: 10 * SECOND_US };
/// Home Assistant reports each refused login to its users, and may ban the address.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(900);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SourceStatus {
    pub is_connected: bool,
    /// How many times it has connected. Each may have left a gap.
    pub connections: u64,
    pub error: Option<String>,
    pub is_importing: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct EntityEvent {
    #[serde(rename = "a")]
    added: BTreeMap<String, EntityState>,
    #[serde(rename = "c")]
    changed: BTreeMap<String, Change>,
    #[serde(rename = "r")]
    removed: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    #[serde(rename = "+")]
    set: EntityState,
    #[serde(rename = "-")]
    unset: Removals,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Removals {
    #[serde(rename = "a")]
    attributes: Vec<String>,
}

/// By entity: each feature, with the attribute that it is of.
pub(super) struct FollowedEntities<'a>(BTreeMap<&'a str, Vec<(Option<&'a str>, &'a FedFeature)>>);

impl<'a> FollowedEntities<'a> {
    pub fn new(features: &'a [FedFeature]) -> Self {
        let mut entities = BTreeMap::<_, Vec<_>>::new();
        for feature in features {
            if let Some(EntityFeature { entity, attribute }) = EntityFeature::parse(feature.name())
            {
                entities.entry(entity).or_default().push((attribute, feature));
            }
        }
        Self(entities)
    }

    fn of(&self, entity: &str) -> impl Iterator<Item = (Option<&'a str>, &'a FedFeature)> {
        self.0.get(entity).into_iter().flatten().copied()
    }

    pub fn handle(&self, now: Instant, EntityEvent { added, changed, removed }: EntityEvent) {
        for (entity, state) in &added {
            self.of(entity).for_each(|(attribute, it)| {
                it.set(now, &state.text(attribute).unwrap_or_default())
            });
        }
        for (entity, Change { set, unset }) in &changed {
            for (attribute, feature) in self.of(entity) {
                let is_unset = unset.attributes.iter().any(|it| Some(it.as_str()) == attribute);
                if let Some(text) = set.text(attribute).or(is_unset.then(Default::default)) {
                    feature.set(now, &text);
                }
            }
        }
        for (_, feature) in removed.iter().flat_map(|entity| self.of(entity)) {
            feature.mark_gone("Home Assistant no longer has that entity");
        }
    }
}

/// Sets the features until it is dropped. They are missing while there is no connection.
pub(crate) async fn follow(
    source: &HomeAssistantSource,
    (features, clock): (&[FedFeature], Monotonic),
    status: &watch::Sender<SourceStatus>,
) -> Infallible {
    let (entities, mut failures) = (FollowedEntities::new(features), 0_u8);
    loop {
        let Err(error) = listen(source, (&entities, clock), status).await;
        let SourceStatus { is_connected: was_connected, error: last, .. } = status.borrow().clone();
        if last != Some(error.to_string()) {
            warn!("{}: {error}. It is tried again", source.url);
        }
        if was_connected {
            features.iter().for_each(|it| it.mark_gone("Home Assistant is not connected"));
        }
        failures = if was_connected { 0 } else { failures.saturating_add(1) };
        status.send_modify(|it| (it.is_connected, it.error) = (false, Some(error.to_string())));
        let usual = Duration::from_micros(RETRIES.delay_us(failures));
        sleep(if matches!(error, SourceError::Token) { PAUSE_AFTER_REFUSAL } else { usual }).await;
    }
}

async fn listen(
    source: &HomeAssistantSource,
    (entities, clock): (&FollowedEntities<'_>, Monotonic),
    status: &watch::Sender<SourceStatus>,
) -> Result<Infallible, SourceError> {
    let (mut client, ids) = (Client::connect(source).await?, Vec::from_iter(entities.0.keys()));
    // An empty list would subscribe to all.
    if !ids.is_empty() {
        client
            .ask::<IgnoredAny>(json!({ "type": "subscribe_entities", "entity_ids": ids }))
            .await?;
        let first = client.next_event().await?;
        entities.handle(clock.now(), first);
    }
    info!("following {} entities of Home Assistant at {}", ids.len(), source.url);
    status.send_modify(|it| {
        (it.is_connected, it.connections, it.error) = (true, it.connections + 1, None)
    });
    loop {
        let event = client.next_event().await?;
        entities.handle(clock.now(), event);
    }
}
