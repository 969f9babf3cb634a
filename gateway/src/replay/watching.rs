//! Looks at a replay's gateway, as the page looks at a live one.

use fogline_engine::kinds::peers::Weights;
use fogline_engine::monitor::TaskView;

use super::player::Player;

/// A question and its answer for each peer that a site can have, with some to spare.
const WEIGHING_TRIPS: u64 = 600;

impl Player {
    /// Gives the gateway a monitor, which changes no decision and no byte.
    pub fn watch(&mut self) {
        self.world.gateway.watch(self.world.now, |_| Vec::new());
    }

    pub fn sight(&mut self, decider: usize) -> Option<TaskView<'_>> {
        self.world.gateway.sight(self.world.now, (0, decider))
    }

    #[cfg(test)]
    pub fn devices(&self) -> Vec<fogline_engine::devices::DeviceStatus> {
        self.world.gateway.devices(self.world.now.instant, true)
    }

    /// Asks a peers site's device, off the meter, and lets the time pass that this takes.
    pub fn fetch_weights(&mut self, site: usize) -> Option<Weights> {
        (self.world.network.metered, self.world.network.loss) = (false, 0.0);
        let until_us = self.world.now.unix_us + WEIGHING_TRIPS * self.world.network.latency_us;
        self.world.gateway.inquire(self.world.now, (0, site));
        while !self.sight(site)?.monitor.peers()?.has_weights(site)
            && self.world.step(until_us, &mut self.tape)
        {}
        self.sight(site)?.weights()
    }
}
