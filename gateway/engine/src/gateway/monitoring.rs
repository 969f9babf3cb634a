//! Gives the tasks their monitors, feeds those, and shows what they have.

use std::fmt;
use std::fmt::Write;

use fogline_core::Channel;
use fogline_core::delivery::Delivery;
use fogline_core::wire::{Direction, Topic};
use fogline_host::traffic::Traffic;
use fogline_host::wording::{did_you_mean, quoted};

use super::machine::{Gateway, memberships};
use crate::clock::{Now, seconds};
use crate::deployment::Deployment;
use crate::devices::Presence;
use crate::monitor::{BrokerStatus, Monitor, Overview, RollupRow, TaskView};
use crate::runner::TaskRunner;
use crate::task::Decision;

/// It is as long in any direction.
fn topic_bytes(deployment: &str, device: &str, channel: Channel) -> usize {
    struct Length(usize);
    impl Write for Length {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 += text.len();
            Ok(())
        }
    }
    let mut length = Length(0);
    let _ = write!(length, "{}", Topic { deployment, device, direction: Direction::Up, channel });
    length.0
}

impl TaskRunner {
    pub fn tell_time(&mut self, now: Now) {
        if let Some(monitor) = &mut self.monitor {
            monitor
                .handle_time(now, |member| self.roster.get(member).presence() == Presence::Present);
        }
    }

    pub(super) fn tell_decision(&mut self, decision: &Decision) {
        self.monitor.iter_mut().for_each(|monitor| monitor.handle_decision(&self.plan, decision));
    }

    pub fn tell_away(&mut self, member: usize) {
        self.monitor.iter_mut().for_each(|monitor| monitor.handle_away(member));
    }
}

impl Gateway {
    /// Has every task monitored that is not yet, going on from the roll-ups that are `stored` under its name.
    pub fn watch(&mut self, now: Now, mut stored: impl FnMut(&str) -> Vec<RollupRow>) {
        self.is_watched = true;
        let name = &self.deployment.name;
        let tasks = self.tasks[..self.deployment.tasks.len()].iter_mut();
        for task in tasks.filter(|task| task.monitor.is_none()) {
            let topic_bytes = |device: &str| topic_bytes(name, device, task.plan.id.into());
            let mut monitor = Monitor::new(&task.plan, task.engine.as_ref(), now, topic_bytes);
            monitor.restore(&stored(&task.plan.name));
            task.monitor = Some(Box::new(monitor));
        }
    }

    /// What to subscribe to in order to hear the votes of peers, if there is a page to show them on.
    pub(super) fn vote_filters(&self) -> impl Iterator<Item = String> {
        let Deployment { name, tasks, .. } = &*self.deployment;
        (tasks.iter().filter(|task| task.peers().is_some() && self.is_watched))
            .map(move |task| Topic::neighbour(name, "+", task.id.into()).to_string())
    }

    fn packet_bytes(&self, device: usize, channel: Channel, payload_bytes: usize) -> u64 {
        let topic_bytes =
            topic_bytes(&self.deployment.name, &self.deployment.devices[device], channel);
        Traffic::publish(topic_bytes, payload_bytes).bytes
    }

    /// Counts a packet to or from a device. One of its control channel counts for its first task.
    pub(super) fn weigh(
        &mut self,
        now: Now,
        device: usize,
        channel: Channel,
        payload_bytes: usize,
    ) {
        if !self.is_watched {
            return;
        }
        let bytes = self.packet_bytes(device, channel, payload_bytes);
        let task = match channel.task() {
            Some(_) => self.membership(device, channel).map(|(task, _)| &mut self.tasks[task]),
            None => memberships(&mut self.tasks, device).next().map(|(task, _)| task),
        };
        if let Some(task) = task {
            task.tell_time(now);
            task.monitor.iter_mut().for_each(|monitor| monitor.handle_traffic(bytes));
        }
    }

    /// Takes a packet that a device has sent to its neighbours. No engine hears of it.
    pub fn handle_votes(&mut self, now: Now, device: usize, channel: Channel, packet: &[u8]) {
        if !self.is_watched {
            return;
        }
        let bytes = self.packet_bytes(device, channel, packet.len());
        if let Some((task, member)) = self.membership(device, channel) {
            let task = &mut self.tasks[task];
            task.tell_time(now);
            task.monitor.iter_mut().for_each(|monitor| monitor.handle_votes(member, packet, bytes));
            task.roster.touch(member).reported_at = Some(now.instant);
        }
    }

    /// A task's place, and that of one of its deciders or else of the first. An error has advice.
    pub fn locate(&self, task: &str, by: Option<&str>) -> Result<(usize, usize), String> {
        let Some(place) = self.deployment.task(task) else {
            let names = self.deployment.tasks.iter().map(|task| task.name.as_str());
            return Err(format!(
                "there is no task {}. {}",
                quoted(task),
                did_you_mean(task, names)
            ));
        };
        let TaskRunner { plan, monitor, .. } = &self.tasks[place];
        let names = plan.deciders();
        let by = by.unwrap_or(names[0]);
        let decider =
            monitor.as_ref().and_then(|monitor| monitor.decider(by)).ok_or_else(|| {
                format!(
                    "nothing in that task is called {}. {}",
                    quoted(by),
                    did_you_mean(by, names.iter().copied())
                )
            })?;
        Ok((place, decider))
    }

    /// `None` unless the gateway is [watching](Self::watch).
    pub fn sight(&mut self, now: Now, (task, decider): (usize, usize)) -> Option<TaskView<'_>> {
        let task = &mut self.tasks[task];
        task.tell_time(now);
        Some(TaskView {
            plan: &task.plan,
            engine: task.engine.as_ref(),
            monitor: task.monitor.as_deref()?,
            alarms: &task.alarms,
            decider,
            now_us: now.unix_us,
        })
    }

    pub fn overview(&mut self, now: Now, broker: BrokerStatus) -> Overview {
        let tasks = 0..self.deployment.tasks.len();
        Overview {
            tasks: tasks.filter_map(|task| Some(self.sight(now, (task, 0))?.status())).collect(),
            devices: self.devices(now.instant, broker.connected),
            deployment: self.deployment.name.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            time_s: seconds(now.unix_us),
            broker,
        }
    }

    /// Asks a peers site for its weights, unless it has just been asked.
    pub fn inquire(&mut self, now: Now, (task, site): (usize, usize)) {
        let TaskRunner { plan, monitor, roster, .. } = &mut self.tasks[task];
        if let Some(peers) = monitor.as_mut().and_then(|monitor| monitor.peers_mut())
            && let Some((member, question)) = peers.poll_question(site, now.instant)
            && roster.get(member).is_expected()
        {
            let key = plan.schedule.slot_at(now.unix_us);
            roster.touch(member).link.send(now.instant, Delivery::Latest, key, &question);
        }
    }
}
