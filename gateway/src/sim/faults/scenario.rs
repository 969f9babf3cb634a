//! What a seed stands for: a task, and the kinds of fault that it meets.

use std::sync::Arc;

use fastrand::Rng;
use fogline_core::internal::{Class, Schedule};
use fogline_core::{Key, Reading, SensorId, Sensors};

use crate::deployment::Deployment;
use crate::fusion::Method;
use crate::sim::testing::deployment;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Loss,
    Duplication,
    Reordering,
    Garbage,
    /// Packets vanish, and nobody is told.
    Partition,
    BrokerOutage,
    DeviceCrash,
    /// A device stands still, its monotonic clock too.
    DeviceFreeze,
    GatewayCrash,
    GatewayClockJump,
    FailedWrite,
    Reload,
}

impl Fault {
    const ALL: [Self; 12] = {
        use Fault::*;
        [
            Loss,
            Duplication,
            Reordering,
            Garbage,
            Partition,
            BrokerOutage,
            DeviceCrash,
            DeviceFreeze,
            GatewayCrash,
            GatewayClockJump,
            FailedWrite,
            Reload,
        ]
    };
}

#[derive(Clone, Debug)]
pub(super) struct Scenario {
    pub method: Method,
    period_ms: u64,
    wait_ms: u64,
    batch_ms: u64,
    commit_slots: u64,
    /// Each trial has only some, since a fault that is always there hides others.
    pub faults: Vec<Fault>,
}

fn pick<T: Copy>(dice: &mut Rng, options: &[T]) -> T {
    options[dice.usize(..options.len())]
}

impl Scenario {
    pub fn draw(seed: u64) -> Self {
        let dice = &mut Rng::with_seed(seed);
        let period_ms = pick(dice, &[400, 1_000, 60_000]);
        Self {
            method: pick(dice, &Method::NAMED).1,
            period_ms,
            wait_ms: pick(dice, &[period_ms / 2, 3 * period_ms]),
            batch_ms: pick(dice, &[0, 0, 2 * period_ms]),
            commit_slots: pick(dice, &[1, 10]),
            faults: Fault::ALL.into_iter().filter(|_| dice.bool()).collect(),
        }
    }

    pub fn has(&self, fault: Fault) -> bool {
        self.faults.contains(&fault)
    }

    /// Whether a device can be wrong about the time without any way of knowing.
    pub fn misleads_devices(&self) -> bool {
        self.has(Fault::DeviceFreeze) || self.has(Fault::GatewayClockJump)
    }

    /// Edition 1 has other settings than 0, and 2 another class too.
    pub fn deployment(&self, edition: u8) -> Arc<Deployment> {
        let Self { method, period_ms, wait_ms, batch_ms, commit_slots, .. } = self;
        deployment(&format!(
            "method = '{}'
            classes = ['p', 'q', 'r'{}]
            period = '{period_ms}ms'
            wait = '{wait_ms}ms'
            batch_delay = '{batch_ms}ms'
            heartbeat = '{}ms'
            [store]
            commit_interval = '{}ms'
            keep_for = '{}ms'",
            method.name(),
            if edition == 2 { ", 'a'" } else { "" },
            period_ms * (5 + u64::from(edition)),
            period_ms * commit_slots,
            period_ms * 50,
        ))
    }
}

pub(super) fn truth(key: Key) -> Class {
    Class((key.0 / 4 % 3) as u8)
}

/// Sensors that follow the true time, whichever slot a device believes it to be.
#[derive(Default)]
pub(super) struct Scene {
    slot: Key,
}

impl Scene {
    /// The feature `noise` is the slot, modulo this.
    pub const STAMPS: u64 = 4_096;

    pub fn set_time(&mut self, schedule: &Schedule, unix_us: u64) {
        self.slot = schedule.slot_at(unix_us + schedule.period_us / 2);
    }
}

impl Sensors for Scene {
    fn find(&mut self, feature: &str) -> Option<SensorId> {
        Some(SensorId((feature == "noise").into()))
    }

    fn read(&mut self, SensorId(is_stamp): SensorId, _: Key) -> Reading {
        let wobble = (self.slot.0 % 7) as f32 / 200.0;
        Reading::new(if is_stamp == 1 {
            (self.slot.0 % Self::STAMPS) as f32
        } else {
            f32::from(truth(self.slot).0) + wobble
        })
    }
}
