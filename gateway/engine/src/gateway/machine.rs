//! The machine that drivers own. It answers hellos, and hands everything else to its task.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fogline_core::model::ModelTransfer;
use fogline_core::time::sooner;
use fogline_core::wire::{
    Abilities, Envelope, FromDevice, FromGateway, PROTOCOL_VERSION, Unreadable, decode, to_vec,
};
use fogline_core::{Capacity, Channel, Instant};

use crate::clock::{Now, Stopwatch};
use crate::deployment::Deployment;
use crate::devices::{GatewayTransmit, RateLimit, Rejection};
use crate::journal::Journal;
use crate::runner::{Outputs, TaskRunner};
use crate::task::{Notice, Output, TaskPlan};

/// Smaller epochs would encode shorter, and make traffic depend on luck.
const FIRST_EPOCH: u16 = 256;

/// What a device's hellos have shown.
#[derive(Clone, Copy, Debug)]
pub(super) struct HelloState {
    boot: u32,
    sent_at: Instant,
    previous_boot: Option<u32>,
    epoch: u16,
    hellos_allowed: RateLimit,
    pub fetches_allowed: RateLimit,
}

/// After each `handle_*` call, drain [`poll_transmit`](Self::poll_transmit) and
/// [`poll_output`](Self::poll_output), then sleep until [`poll_timeout`](Self::poll_timeout).
pub struct Gateway {
    pub deployment: Arc<Deployment>,
    /// The deployment's, and then its lookouts.
    pub tasks: Vec<TaskRunner>,
    /// The place of each channel's task, so that a packet costs the same among many tasks as with one.
    pub(super) task_on: BTreeMap<Channel, usize>,
    /// The places of the tasks that have a teacher.
    pub(super) taught: Vec<usize>,
    pub(super) seed: u64,
    /// Whether its tasks are monitored.
    pub(super) is_watched: bool,
    pub journal: Option<Journal>,
    pub(super) strangers_allowed: RateLimit,
    suspicions_allowed: RateLimit,
    pub(super) callers: Vec<Option<HelloState>>,
    pub(super) first_epoch: u16,
    /// Answers on devices' control channels.
    pub(super) replies: VecDeque<GatewayTransmit>,
    pub outputs: Outputs,
    pub(super) rejections: BTreeMap<Rejection, u64>,
    buffer: Box<[u8]>,
}

impl Gateway {
    /// `seed` fixes every decision. `boot` should differ from that of the last start.
    pub fn new(deployment: &Arc<Deployment>, seed: u64, boot: u16) -> Self {
        let task = |plan: &TaskPlan, place| {
            TaskRunner::new(Arc::new(plan.clone()), place, &deployment.devices, seed)
        };
        let lookouts = (deployment.lookouts.iter())
            .map(|it| TaskRunner { overheard: Some(Vec::new()), ..task(&it.plan, it.task) });
        let own = deployment.tasks.iter().zip(0..).map(|(plan, place)| task(plan, place));
        let tasks: Vec<TaskRunner> = own.chain(lookouts).collect();
        let is_taught = |place: &usize| tasks[*place].plan.labelling.teacher.is_some();
        Self {
            task_on: tasks.iter().map(|task| task.plan.id.into()).zip(0..).collect(),
            taught: (0..tasks.len()).filter(is_taught).collect(),
            tasks,
            seed,
            is_watched: false,
            journal: None,
            strangers_allowed: RateLimit::HELLOS,
            suspicions_allowed: RateLimit::SUSPICIONS,
            callers: vec![None; deployment.devices.len()],
            first_epoch: boot.max(FIRST_EPOCH),
            deployment: Arc::clone(deployment),
            replies: VecDeque::new(),
            outputs: VecDeque::new(),
            rejections: BTreeMap::new(),
            buffer: vec![0; Capacity::HOST.packet_bytes as usize].into(),
        }
    }

    /// Only before the task has had a message.
    pub fn replace_engine(&mut self, task: usize, engine: Box<dyn crate::task::TaskEngine>) {
        self.tasks[task].engine = engine;
    }

    /// Has decisions say what they cost.
    pub fn set_stopwatch(&mut self, stopwatch: Option<Stopwatch>) {
        self.tasks.iter_mut().for_each(|task| task.stopwatch = stopwatch);
    }

    /// Packets can now reach the broker.
    pub fn handle_connected(&mut self, now: Now) {
        self.tasks.iter_mut().for_each(|task| task.roster.dismiss_all(Some(now.instant)));
    }

    pub fn handle_disconnected(&mut self) {
        self.tasks.iter_mut().for_each(|task| task.roster.dismiss_all(None));
        self.tasks.iter_mut().for_each(|task| task.tuition.doubt(None));
    }

    /// Takes a packet from a device. What it cannot use is counted and changes nothing.
    pub fn handle_packet(&mut self, now: Now, device: usize, channel: Channel, packet: &[u8]) {
        self.weigh(now, device, channel, packet.len());
        let handled = match channel.task() {
            None => match decode(packet) {
                Ok(message) => return self.handle_control(now, device, message),
                Err(Unreadable::UnknownTag) => self.handle_fetch(now, device, packet),
                Err(Unreadable::Malformed) => Err(Rejection::Malformed),
            },
            Some(_) => self.handle_envelope(now, device, channel, packet),
        };
        handled.unwrap_or_else(|rejection| self.reject_from(device, rejection));
    }

    /// The task on a channel and a device's member number there, if it has a role in that.
    pub(super) fn membership(&self, device: usize, channel: Channel) -> Option<(usize, usize)> {
        let task = *self.task_on.get(&channel)?;
        Some((task, self.tasks[task].roster.member_on(device)?))
    }

    fn handle_envelope(
        &mut self,
        now: Now,
        device: usize,
        channel: Channel,
        packet: &[u8],
    ) -> Result<(), Rejection> {
        let envelope = Envelope::decode(packet)?;
        let (task, member) = self.membership(device, channel).ok_or(Rejection::Misaddressed)?;
        let task = &mut self.tasks[task];
        task.watch_clock(now, &mut self.outputs);
        let rejections = task.handle_envelope(
            now,
            member,
            &envelope,
            &mut self.suspicions_allowed,
            &mut self.outputs,
        );
        task.advance(now, &mut self.outputs);
        self.handle_lookouts();
        rejections.into_iter().for_each(|rejection| self.reject_from(device, rejection));
        Ok(())
    }

    fn handle_control(&mut self, now: Now, device: usize, message: FromDevice) {
        self.watch_clock(now);
        match message {
            FromDevice::Hello {
                boot,
                sent_at,
                oldest_version,
                newest_version,
                capacity,
                abilities,
            } => {
                let epoch = match self.admit(now, device, boot, sent_at) {
                    Ok(epoch) => epoch,
                    Err(rejection) => return self.reject_from(device, rejection),
                };
                // It is about to send its backlog, and should soon be able to forget that.
                self.journal.iter_mut().for_each(|journal| journal.is_hurried = true);
                let understood = (oldest_version..=newest_version).contains(&PROTOCOL_VERSION);
                let abilities = if understood { abilities } else { Abilities(0) };
                for (task, member) in memberships(&mut self.tasks, device) {
                    task.welcome(now, member, epoch, capacity, abilities, &mut self.outputs);
                    let welcome = FromGateway::Welcome {
                        boot,
                        hello_sent_at: sent_at,
                        version: PROTOCOL_VERSION,
                        task: task.plan.id,
                        epoch,
                        unix_us: now.unix_us,
                        role: &task.plan.roles[member].encoded,
                    };
                    self.replies.push_back(GatewayTransmit {
                        device,
                        channel: Channel::CONTROL,
                        packet: to_vec(&welcome),
                    });
                    if let Some((file, _)) = task.head_starts.of(member) {
                        let packet =
                            to_vec(&ModelTransfer::Offer { task: task.plan.id, file: *file });
                        self.replies.push_back(GatewayTransmit {
                            device,
                            channel: Channel::CONTROL,
                            packet,
                        });
                    }
                }
            }
            FromDevice::Goodbye { boot }
                if self.callers[device].is_some_and(|caller| caller.boot == boot) =>
            {
                memberships(&mut self.tasks, device)
                    .for_each(|(task, member)| task.handle_goodbye(now, member, &mut self.outputs));
            }
            FromDevice::Goodbye { .. } => self.reject_from(device, Rejection::Stale),
            FromDevice::Decline { task: id, refusal } => {
                if let Some((task, member)) =
                    memberships(&mut self.tasks, device).find(|(task, _)| task.plan.id == id)
                {
                    task.handle_decline(member, refusal, &mut self.outputs);
                }
            }
        }
        self.handle_timeout(now);
    }

    /// The epoch for a hello's sessions, unless it is a repeat or has been overtaken.
    fn admit(
        &mut self,
        now: Now,
        device: usize,
        boot: u32,
        sent_at: Instant,
    ) -> Result<u16, Rejection> {
        let Some(last) = &mut self.callers[device] else {
            let first = HelloState {
                boot,
                sent_at,
                previous_boot: None,
                epoch: self.first_epoch,
                hellos_allowed: RateLimit::HELLOS,
                fetches_allowed: RateLimit::BULK,
            };
            return Ok(self.callers[device].insert(first).epoch);
        };
        if last.boot == boot && sent_at <= last.sent_at {
            return Err(Rejection::Duplicate);
        }
        if !last.hellos_allowed.admit(now.instant) {
            return Err(Rejection::Flood);
        }
        if last.previous_boot == Some(boot) {
            let notice = Notice::Twins { device: self.deployment.devices[device].clone() };
            self.outputs.push_back(Output::Notice { task: None, notice });
        }
        if last.boot != boot {
            last.previous_boot = Some(last.boot);
        }
        (last.boot, last.sent_at, last.epoch) =
            (boot, sent_at, last.epoch.wrapping_add(1).max(FIRST_EPOCH));
        Ok(last.epoch)
    }

    /// Does what is due. Calling it early is harmless.
    pub fn handle_timeout(&mut self, now: Now) {
        self.watch_clock(now);
        self.tasks.iter_mut().for_each(|task| task.advance(now, &mut self.outputs));
    }

    fn watch_clock(&mut self, now: Now) {
        self.tasks.iter_mut().for_each(|task| task.watch_clock(now, &mut self.outputs));
    }

    fn reject_from(&mut self, device: usize, rejection: Rejection) {
        self.reject(self.deployment.devices[device].clone(), rejection);
    }

    /// Counts a message that was not used.
    pub fn reject(&mut self, sender: String, rejection: Rejection) {
        *self.rejections.entry(rejection).or_default() += 1;
        self.outputs.push_back(Output::Notice {
            task: None,
            notice: Notice::Rejected { sender, rejection },
        });
    }

    pub fn rejections(&self) -> &BTreeMap<Rejection, u64> {
        &self.rejections
    }

    pub fn poll_transmit(&mut self, now: Now) -> Option<GatewayTransmit> {
        let transmit = self.replies.pop_front().or_else(|| {
            self.tasks.iter_mut().find_map(|task| {
                let id = task.plan.id;
                task.roster.poll_transmit(now.instant, id, &mut self.buffer)
            })
        })?;
        self.weigh(now, transmit.device, transmit.channel, transmit.packet.len());
        Some(transmit)
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        let output = self.outputs.pop_front()?;
        if let (Some(journal), Output::Decision { task, decision }) = (&mut self.journal, &output) {
            journal.add_decision(&self.tasks[*task], decision);
        }
        if let Output::Decision { task, decision } = &output {
            self.tasks[*task].tell_decision(decision);
        }
        self.learn_from(&output);
        if let Output::Notice { notice: Notice::Alarm(_), .. } = output {
            // After a power cut, an alarm must clear under the id with which it opened.
            self.journal.iter_mut().for_each(|journal| journal.is_hurried = true);
        }
        Some(output)
    }

    pub fn poll_timeout(&self, now: Now) -> Option<Instant> {
        let commit_at = self.journal.as_ref().and_then(|journal| journal.poll_timeout(&self.tasks));
        self.tasks.iter().map(|task| task.poll_timeout(now)).fold(commit_at, sooner)
    }
}

/// The tasks that a device has a role in, each with its member number there.
pub(super) fn memberships(
    tasks: &mut [TaskRunner],
    device: usize,
) -> impl Iterator<Item = (&mut TaskRunner, usize)> {
    tasks
        .iter_mut()
        .filter_map(move |task| task.roster.member_on(device).map(|member| (task, member)))
}
