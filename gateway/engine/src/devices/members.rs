//! A task's members, with a note of which have changed, so that a packet costs the same among a
//! thousand devices as among three.

use std::collections::VecDeque;

use fogline_core::time::sooner;
use fogline_core::wire::{FromGateway, TaskId, to_vec};
use fogline_core::{Channel, Instant};

use super::member::Member;

pub struct Members {
    /// By rising device.
    members: Vec<Member>,
    /// Those that may have something to send, each once.
    touched: VecDeque<usize>,
    is_touched: Vec<bool>,
    /// No later than any untouched member's timeout.
    wake_up: Option<Instant>,
}

impl Members {
    pub fn new(members: Vec<Member>) -> Self {
        Self {
            touched: VecDeque::new(),
            is_touched: vec![false; members.len()],
            wake_up: None,
            members,
        }
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// Takes over the members of an equal task, whose devices may have had other numbers.
    pub fn adopt(&mut self, old: Self) {
        for (place, mut member) in old.members.into_iter().enumerate() {
            member.device = self.members[place].device;
            *self.touch(place) = member;
        }
    }

    /// The members that are not expected.
    pub fn absent(&self) -> Vec<u16> {
        (0..)
            .zip(&self.members)
            .filter(|(_, member)| !member.is_expected())
            .map(|(place, _)| place)
            .collect()
    }

    pub fn await_storage(&mut self) {
        self.members.iter_mut().for_each(|member| member.link.await_storage());
    }

    pub fn handle_storing(&mut self) {
        self.members.iter_mut().for_each(|member| member.link.handle_storing());
    }

    pub fn handle_stored(&mut self) {
        (0..self.len()).for_each(|member| self.touch(member).link.handle_stored());
    }

    pub fn get(&self, member: usize) -> &Member {
        &self.members[member]
    }

    pub fn member_on(&self, device: usize) -> Option<usize> {
        self.members.binary_search_by_key(&device, |member| member.device).ok()
    }

    /// A member to change.
    pub fn touch(&mut self, member: usize) -> &mut Member {
        if !std::mem::replace(&mut self.is_touched[member], true) {
            self.touched.push_back(member);
        }
        &mut self.members[member]
    }

    pub fn dismiss_all(&mut self, invite_at: Option<Instant>) {
        (0..self.members.len()).for_each(|member| self.touch(member).dismiss(invite_at));
    }

    /// Wakes the members that are due, and returns those that have just fallen silent.
    pub fn handle_timeout(&mut self, now: Instant) -> Vec<usize> {
        let mut silent = Vec::new();
        if self.wake_up.take_if(|at| *at <= now).is_some() {
            for member in 0..self.members.len() {
                match self.members[member].poll_timeout() {
                    Some(at) if at <= now => {
                        silent.extend(self.touch(member).poll_silence(now).then_some(member))
                    }
                    later => self.wake_up = sooner(self.wake_up, later),
                }
            }
        }
        silent
    }

    pub fn poll_transmit(
        &mut self,
        now: Instant,
        task: TaskId,
        buffer: &mut [u8],
    ) -> Option<GatewayTransmit> {
        while let Some(&place) = self.touched.front() {
            let member = &mut self.members[place];
            let device = member.device;
            if member.poll_invitation(now) {
                return Some(GatewayTransmit {
                    device,
                    channel: Channel::CONTROL,
                    packet: to_vec(&FromGateway::Invite),
                });
            }
            if let Some(len) = member.link.poll_transmit(now, buffer) {
                return Some(GatewayTransmit {
                    device,
                    channel: task.into(),
                    packet: buffer[..len].to_vec(),
                });
            }
            self.wake_up = sooner(self.wake_up, member.poll_timeout());
            self.is_touched[place] = false;
            self.touched.pop_front();
        }
        None
    }

    /// Only right once [`poll_transmit`](Self::poll_transmit) has returned `None`.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.wake_up
    }
}

/// A packet for a device.
#[derive(Debug)]
pub struct GatewayTransmit {
    pub device: usize,
    pub channel: Channel,
    pub packet: Vec<u8>,
}
