//! One device at work. In each turn it takes a frame, does what is due, sends, and may save.

use embedded_hal::digital::OutputPin;
use embedded_hal::i2c::I2c;
use fogline_core::cable::{
    BoardHello, CablePacket, Chunk, LoopStats, PIECE_BYTES, ToBoard, ToBridge,
};
use fogline_core::time::SECOND_US;
use fogline_core::{Arena, Audience, Device, Event, Instant};

use crate::app::Board;
use crate::line::Inbox;
use crate::senses::Wait;
use crate::{Chip, Flash, Serial};

/// Why a device makes way for another.
#[derive(Clone, Copy)]
pub(crate) enum Ending {
    /// The bridge has put a newer one in the flash.
    GivenSnapshot,
    /// The next must start empty.
    GivenAnotherRole,
}

pub(crate) struct Life<'a, 'm, B, const SITES: usize> {
    board: &'a mut B,
    device: &'a mut Device<Arena<'m, SITES>>,
    boot: u32,
    /// The turn at hand, as far as it has come.
    turn: LoopStats,
    ending: Option<Ending>,
    greeted_at: Option<Instant>,
    /// When the present interval between saves began. `None` if one is due at once.
    saved_at: Option<Instant>,
}

impl<
    'a,
    'm,
    C: Chip,
    S: Serial,
    F: Flash,
    I: I2c,
    L: OutputPin,
    const FRAME: usize,
    const SITES: usize,
> Life<'a, 'm, Board<C, S, F, I, L, FRAME>, SITES>
{
    pub fn new(
        board: &'a mut Board<C, S, F, I, L, FRAME>,
        device: &'a mut Device<Arena<'m, SITES>>,
    ) -> Self {
        let (boot, saved_at) = (board.greeting.boot, Some(board.begin_turn()));
        Self {
            board,
            device,
            boot,
            turn: LoopStats::default(),
            ending: None,
            greeted_at: None,
            saved_at,
        }
    }

    #[inline(never)]
    pub fn run(&mut self, inbox: &mut Inbox<FRAME>) -> Ending {
        self.identify();
        loop {
            let now = self.board.begin_turn();
            let idle =
                LoopStats { at: now, connection: self.turn.connection, ..LoopStats::default() };
            self.turn = idle;
            let Board { serial, health, .. } = self.board;
            if let Some(frame) = inbox.poll(serial, &mut health.damaged_frames) {
                self.turn.frame = Some(frame.checksum);
                if let Ok(message) = &frame.message() {
                    self.handle_message(message);
                }
            }
            self.follow_bridge();
            let deferred_to = self.do_what_is_due();
            let has_sent = self.transmit();
            self.handle_events();
            if let Some(ending) = self.ending {
                return ending;
            }
            let interval_us = u64::from(self.board.greeting.save_every_s) * SECOND_US;
            if self.saved_at.is_none_or(|at| now.since(at) >= interval_us) {
                self.save();
            }
            if self.board.greeting.wants_turns && (has_sent || self.turn != idle) {
                self.turn.took_us = self.board.begin_turn().since(now) as u32;
                self.board.send(&ToBridge::Turn(self.turn));
            }
            self.board.sleep(now, deferred_to.or(self.device.poll_timeout()));
        }
    }

    #[inline(never)]
    fn handle_message(&mut self, message: &ToBoard<'_>) {
        let now = self.turn.at;
        match *message {
            ToBoard::Greeting(greeting) => {
                (self.board.greeting, self.greeted_at) = (greeting, Some(now));
                self.device.assume_time(now, greeting.unix_us);
                self.identify();
                if greeting.wants_role {
                    self.send_role();
                }
            }
            ToBoard::Packet(CablePacket { is_sideways: true, channel, bytes }) => {
                self.device.handle_neighbour_packet(now, channel, bytes);
            }
            ToBoard::Packet(CablePacket { channel, bytes, .. }) => {
                self.device.handle_packet(now, channel, bytes, &mut self.board.senses);
            }
            ToBoard::Feed { key, readings } => {
                self.board.senses.feed.handle_readings(key, readings)
            }
            ToBoard::Read { offset } => self.send_piece(offset),
            ToBoard::Write(piece) => self.take_piece(piece),
        }
    }

    fn has_role(&self) -> bool {
        self.device.roles().next().is_some()
    }

    fn identify(&mut self) {
        self.board.identify(Some(self.boot), self.has_role());
    }

    fn has_bridge(&self) -> bool {
        self.greeted_at.is_some_and(|at| self.turn.at.since(at) < BoardHello::SILENCE_US)
    }

    fn follow_bridge(&mut self) {
        let connection = self.board.greeting.connection.filter(|_| self.has_bridge());
        if core::mem::replace(&mut self.turn.connection, connection) != connection {
            self.device.handle_disconnected();
            if connection.is_some() {
                self.device.handle_connected(self.turn.at);
            }
        }
    }

    /// Returns when to try again, if it must wait for a slot's readings.
    #[inline(never)]
    fn do_what_is_due(&mut self) -> Option<Instant> {
        let now = self.turn.at;
        self.device.poll_timeout().filter(|due| *due <= now)?;
        if let Some(key) = self.device.due_key(now).filter(|_| self.has_bridge()) {
            match self.board.senses.feed.wait_for(key, now) {
                Wait::Over => {}
                Wait::Until(then) => return Some(then),
                Wait::Ask => {
                    self.board.send(&ToBridge::Want { key });
                    return Some(now);
                }
            }
        }
        self.board.senses.begin_beat();
        self.device.handle_timeout(now, &mut self.board.senses);
        self.turn.timed_out = true;
        let is_lit = self.device.decided().is_some_and(|class| class.index() > 0);
        let _ = self.board.led.set_state(is_lit.into());
        None
    }

    /// Returns whether there was a packet.
    #[inline(never)]
    fn transmit(&mut self) -> bool {
        let (mut buffer, mut has_sent) = ([0; FRAME], false);
        while let Some(transmit) = self.device.poll_transmit(self.turn.at, &mut buffer) {
            self.board.send(&ToBridge::Packet(CablePacket {
                is_sideways: transmit.audience == Audience::Neighbours,
                channel: transmit.channel,
                bytes: buffer.get(..transmit.len).unwrap_or_default(),
            }));
            has_sent = true;
        }
        while let Some(verdict) = self.device.poll_verdict() {
            self.board.send(&verdict.for_bridge());
        }
        has_sent
    }

    fn handle_events(&mut self) {
        while let Some(event) = self.device.poll_event() {
            match event {
                Event::Joined { new_role: true, .. } => {
                    self.send_role();
                    self.saved_at = None;
                }
                Event::NeedsNewArena => self.ending = Some(Ending::GivenAnotherRole),
                _ => {}
            }
        }
    }

    fn send_role(&mut self) {
        if let Some((channel, role)) = self.device.roles().next() {
            self.board.send(&ToBridge::Role { channel, role });
        }
    }

    /// A device without a role saves nothing, so that it cannot bury what an earlier one learned.
    #[inline(never)]
    fn save(&mut self) {
        self.saved_at = Some(self.turn.at);
        if self.has_role() {
            self.board.snapshots.begin(self.device.save(&mut []));
            self.device.save_onto(&mut |bytes| self.board.snapshots.append(bytes));
            self.turn.saved = self.commit();
        }
    }

    fn commit(&mut self) -> bool {
        let is_saved = self.board.snapshots.commit();
        self.board.health.failed_saves += u32::from(!is_saved);
        is_saved
    }

    fn send_piece(&mut self, offset: u32) {
        if offset == 0 {
            self.save();
        }
        // Another save would change the snapshot in the middle of being read.
        self.saved_at = Some(self.turn.at);
        let Board { snapshots, serial, .. } = self.board;
        let snapshot = snapshots.snapshot_before(u32::MAX).map_or(&[][..], |(_, bytes)| bytes);
        let rest = snapshot.get(offset as usize..).unwrap_or_default();
        let bytes = rest.get(..PIECE_BYTES).unwrap_or(rest);
        let piece = Chunk { offset, total: snapshot.len() as u32, bytes };
        crate::line::send::<FRAME>(serial, &ToBridge::Piece(piece));
    }

    fn take_piece(&mut self, Chunk { offset, total, bytes }: Chunk<'_>) {
        self.saved_at = Some(self.turn.at);
        let snapshots = &mut self.board.snapshots;
        if offset == 0 {
            snapshots.begin(total as usize);
        }
        if offset as usize == snapshots.appended() {
            snapshots.append(bytes);
        }
        let next = snapshots.appended() as u32;
        self.board.send(&ToBridge::Written { next });
        if next == total && self.commit() {
            self.ending = Some(Ending::GivenSnapshot);
        }
    }
}
