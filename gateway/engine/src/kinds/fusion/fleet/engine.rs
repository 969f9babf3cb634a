//! A fleet's engine, which hands each message and label to the engine of its room.

use std::collections::BTreeMap;
use std::ops::Range;

use fogline_core::Key;
use fogline_core::kinds::fusion::Up;
use fogline_core::wire::decode;

use super::timers::RoomTimers;
use crate::clock::Now;
use crate::devices::Rejection;
use crate::kinds::fusion::room::{Room, RoomLayout, SiteAddress};
use crate::kinds::fusion::settings::FusionSettings;
use crate::labels::{Claim, Outcomes};
use crate::task::{Context, TaskEngine};

pub(crate) struct Fleet<R: Room> {
    pub(super) rooms: Box<[R]>,
    /// A room without sites. It keeps the model that is shared, and lends it to the room at work.
    pub(super) shared: R,
    pub(super) shares_model: bool,
    /// Whether its one room is the task itself.
    pub(super) is_plain: bool,
    /// Learned by rooms that are gone.
    pub(super) earlier_labels: u64,
    room_at: BTreeMap<SiteAddress, usize>,
    pub(super) timers: RoomTimers,
}

impl<R: Room> Fleet<R> {
    pub fn new(settings: &FusionSettings, build: impl Fn(&RoomLayout) -> R) -> Self {
        let layouts = settings.layouts();
        let mut room_at = BTreeMap::new();
        for (room, layout) in layouts.iter().enumerate() {
            room_at.extend(layout.addresses.iter().map(|seat| (*seat, room)));
        }
        Self {
            rooms: layouts.iter().map(&build).collect(),
            shared: build(&RoomLayout::vacant(settings)),
            shares_model: settings.shares_model(),
            is_plain: settings.fleet.is_none(),
            earlier_labels: 0,
            room_at,
            timers: RoomTimers::new(layouts.len()),
        }
    }

    /// Has a room do something with the model that is its own or lent to it.
    fn with_model<T>(&mut self, room: usize, work: impl FnOnce(&mut R) -> T) -> T {
        let engine = &mut self.rooms[room];
        if !self.shares_model {
            return work(engine);
        }
        engine.swap_model(&mut self.shared);
        let result = work(engine);
        engine.swap_model(&mut self.shared);
        result
    }

    /// The same, for an event after which the room may have something to decide.
    fn notify<T>(&mut self, room: usize, event: impl FnOnce(&mut R) -> T) -> T {
        self.wake(room);
        self.with_model(room, event)
    }

    /// A plain task's room needs no timer, since it is asked every time.
    fn wake(&mut self, room: usize) {
        if !self.is_plain {
            self.timers.set_due(room);
        }
    }
}

impl<R: Room> TaskEngine for Fleet<R> {
    fn handle_restart(&mut self) {
        (0..self.rooms.len()).for_each(|room| self.notify(room, R::handle_restart));
    }

    fn handle_joined(&mut self, member: usize, context: &mut Context<'_>) {
        let addresses = SiteAddress { member, seat: 0 }..=SiteAddress { member, seat: u8::MAX };
        let mut rooms: Vec<usize> = self.room_at.range(addresses).map(|(_, room)| *room).collect();
        rooms.dedup();
        for room in rooms {
            self.notify(room, |room| room.handle_joined(member, context));
        }
    }

    fn handle_message(
        &mut self,
        member: usize,
        key: Key,
        message: &[u8],
        context: &mut Context<'_>,
    ) -> Result<(), Rejection> {
        let room = if self.is_plain {
            0
        } else {
            let seat = SiteAddress { member, seat: decode::<Up<'_>>(message)?.seat() };
            *self.room_at.get(&seat).ok_or(Rejection::Malformed)?
        };
        self.with_model(room, |room| room.handle_message(member, key, message, context))?;
        self.wake(room);
        Ok(())
    }

    fn handle_label(
        &mut self,
        rooms: &[u16],
        keys: Range<Key>,
        claim: Claim,
        context: &mut Context<'_>,
    ) -> Outcomes {
        let mut outcomes = Outcomes::default();
        let rooms = if self.is_plain { &[0] } else { rooms };
        for room in rooms.iter().map(|&room| usize::from(room)) {
            if room < self.rooms.len() {
                outcomes +=
                    self.with_model(room, |it| it.handle_label(keys.clone(), claim, context));
            }
        }
        outcomes
    }

    fn handle_clock_jump(&mut self, before_us: u64, context: &mut Context<'_>) {
        for room in 0..self.rooms.len() {
            self.notify(room, |room| room.handle_clock_jump(before_us, context));
        }
    }

    fn advance(&mut self, context: &mut Context<'_>) {
        if self.is_plain {
            return self.rooms[0].advance(context);
        }
        for room in self.timers.due(context.now.unix_us) {
            self.with_model(room, |room| room.advance(context));
            self.timers.set(room, self.rooms[room].poll_timeout(context.now));
            context.note_change();
        }
    }

    fn poll_timeout(&self, now: Now) -> Option<u64> {
        if self.is_plain { self.rooms[0].poll_timeout(now) } else { self.timers.next_us() }
    }

    fn labels_learned(&self) -> u64 {
        self.earlier_labels + self.rooms.iter().map(R::labels_learned).sum::<u64>()
    }
}
