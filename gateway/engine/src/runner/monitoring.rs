//! Feeds a task's monitor, and says how its devices are.

use fogline_core::Instant;

use super::TaskRunner;
use crate::clock::Now;
use crate::clock::seconds;
use crate::devices::{DeviceState, DeviceStatus, Presence};
use crate::task::Decision;

impl TaskRunner {
    pub fn report_time(&mut self, now: Now) {
        if let Some(monitor) = &mut self.monitor {
            monitor.handle_time(now, |member| {
                self.members.get(member).presence() == Presence::Present
            });
        }
    }

    pub(crate) fn report_decision(&mut self, decision: &Decision) {
        if let Some(monitor) = self.monitor.as_mut().filter(|_| !decision.is_late) {
            monitor.handle_decision(&self.plan, decision);
        }
    }

    pub fn report_away(&mut self, member: usize) {
        self.monitor.iter_mut().for_each(|monitor| monitor.handle_away(member));
    }

    pub(crate) fn add_health(&self, now: Instant, devices: &mut [DeviceStatus]) {
        let mut blank_sites = vec![None; self.members.len()];
        for (member, site) in self.monitor.iter().flat_map(|monitor| monitor.missing_sites()) {
            blank_sites[member] = Some(site);
        }
        for (place, blank_site) in blank_sites.into_iter().enumerate() {
            let member = self.members.get(place);
            let (state, reason) = member.health(now, self.plan.schedule, blank_site);
            let device = &mut devices[member.device];
            // Being quiet in one task does not make it less live.
            let is_worse = state.max(device.state) >= DeviceState::Stale && state > device.state;
            let is_livelier = (state, device.state) == (DeviceState::Live, DeviceState::Quiet);
            if device.reason.is_empty() || is_worse || is_livelier {
                (device.state, device.reason) = (state, reason);
            }
            let silent_s = member.heard_at().map(|at| seconds(now.since(at) / 1_000 * 1_000));
            device.silent_s = device.silent_s.into_iter().chain(silent_s).reduce(f64::min);
            device.readings.produced += u64::from(member.counts.produced);
            device.readings.held_back += u64::from(member.counts.held_back);
            device.readings.dropped += u64::from(member.counts.dropped);
        }
    }
}
