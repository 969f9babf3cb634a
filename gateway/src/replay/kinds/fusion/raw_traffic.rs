//! The same slots by method `raw`, played only to weigh their traffic.
//!
//! That does not depend on what is read or decided, so the twin's sensors are blank and its gateway
//! only acknowledges. Nor does it depend on who sends, unless packets are lost or records have ids.
//! So one device stands in for all whose sites are as wide as its own.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fogline_core::Key;
use fogline_core::kinds::KindRole;
use fogline_core::snapshot::{Loader, Restored, Saver, Stored};
use fogline_engine::clock::Now;
use fogline_engine::deployment::Deployment;
use fogline_engine::devices::Rejection;
use fogline_engine::labels::{Claim, Outcomes};
use fogline_engine::task::{Context, DeviceRole, Inspect, TaskEngine, TaskPlan};

use crate::replay::player::{Matcher, Player};
use crate::sim::RowSensors;

pub(super) struct RawTraffic {
    player: Player,
    /// Until the first slot: a twin with every device, for the welcomes, which are all different.
    opening: Option<Player>,
    has_ids: bool,
}

impl RawTraffic {
    pub fn new(real: &Player, raw: TaskPlan) -> Self {
        let (mut whole, has_ids) = (Deployment::clone(&real.deployment), raw.shape.has_ids());
        whole.tasks = vec![raw];
        let null_player = |deployment: Deployment| {
            let mut player = Player::new(&Arc::new(deployment), real.options);
            player.world.gateway.task_mut(0).engine = Box::new(NullEngine);
            player.tape = if has_ids { real.tape.clone() } else { RowSensors::blank() };
            player
        };
        if has_ids || real.options.loss > 0.0 {
            return Self { player: null_player(whole), opening: None, has_ids };
        }
        let (mut reduced, kinds) = (whole.clone(), kinds(&whole.tasks[0].roles));
        reduced.tasks[0].roles = kinds.iter().map(|alike| alike[0].clone()).collect();
        reduced.devices = kinds.iter().map(|alike| alike[0].device.clone()).collect();
        let mut player = null_player(reduced);
        for (place, alike) in kinds.iter().enumerate() {
            let names = alike.iter().map(|role| role.device.as_str());
            player.world.network.weigh_as(place, &whole.name, names);
        }
        Self { player, opening: (real.options.skip == 0).then(|| null_player(whole)), has_ids }
    }

    /// Plays the slot that the real player has just played.
    pub fn follow(&mut self, key: Key, real: &Player) {
        self.player.cue(key, &mut NullEngine);
        if let Some(mut opening) = self.opening.take() {
            opening.cue(key, &mut NullEngine);
            self.player.world.network.published = opening.world.network.published;
        }
        let mut readings = Vec::new();
        if self.has_ids {
            self.player.tape.ids.clone_from(&real.tape.ids);
            readings.clone_from(&real.tape.readings);
        }
        self.player.play(key, readings, &mut NullEngine);
        self.player.rows = real.rows;
    }

    pub fn bytes(&self) -> u64 {
        self.player.world.network.traffic().bytes
    }
}

/// The roles that send alike, in the order of the first of each kind.
fn kinds(roles: &[DeviceRole]) -> Vec<Vec<&DeviceRole>> {
    let widths = |role: &DeviceRole| {
        let KindRole::Fusion(role) = role.role()?.duty else { return None };
        Some(Vec::from_iter(role.sites.iter().map(|it| (it.features.len(), it.model.is_some()))))
    };
    let mut by_widths = BTreeMap::<_, Vec<_>>::new();
    roles.iter().for_each(|role| by_widths.entry(widths(role)).or_default().push(role));
    let mut kinds = Vec::from_iter(by_widths.into_values());
    kinds.sort_by_key(|alike| &alike[0].device);
    kinds
}

/// An engine, and a matcher, that take no notice of anything.
struct NullEngine;

impl TaskEngine for NullEngine {
    fn handle_restart(&mut self) {}

    fn handle_joined(&mut self, _: usize, _: &mut Context<'_>) {}

    fn handle_message(
        &mut self,
        _: usize,
        _: Key,
        _: &[u8],
        _: &mut Context<'_>,
    ) -> Result<(), Rejection> {
        Ok(())
    }

    fn handle_label(
        &mut self,
        _: &[u16],
        _: Range<Key>,
        _: Claim,
        _: &mut Context<'_>,
    ) -> Outcomes {
        Outcomes::default()
    }

    fn handle_clock_jump(&mut self, _: u64, _: &mut Context<'_>) {}

    fn advance(&mut self, _: &mut Context<'_>) {}

    fn poll_timeout(&self, _: Now) -> Option<u64> {
        None
    }

    fn labels_learned(&self) -> u64 {
        0
    }
}

impl Matcher for NullEngine {}

impl Inspect for NullEngine {}

impl Stored for NullEngine {
    fn save(&self, _: &mut Saver<'_>) {}

    fn restore(&mut self, _: &mut Loader<'_>) -> Restored {
        Ok(())
    }
}
