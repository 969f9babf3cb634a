//! A board's life: it waits for a bridge, restores a device, runs it, and starts again for a new role.

use embedded_hal::digital::OutputPin;
use embedded_hal::i2c::I2c;
use fogline_core::cable::{
    BoardHealth, BoardHello, BoardIdentity, CABLE_VERSION, ToBoard, ToBridge, frame_bytes,
};
use fogline_core::{Arena, Device, Instant};

use crate::line::Inbox;
use crate::senses::Senses;
use crate::snapshots::SnapshotRing;
use crate::turn::{Ending, Life};
use crate::{Chip, Flash, Parts, Serial, line};

/// Well within the watchdog's time.
const LONGEST_SLEEP_US: u64 = 1_000_000;

/// What outlasts a device.
pub(crate) struct Board<C, S, F: Flash, I, L, const FRAME: usize> {
    /// The bridge's last.
    pub greeting: BoardHello,
    pub health: BoardHealth,
    pub serial: S,
    pub led: L,
    pub snapshots: SnapshotRing<F>,
    pub senses: Senses<C, I>,
}

/// Runs a board for good.
///
/// `SITES` is its model's, `FRAME` the [`frame_bytes`] of its capacity, and `memory` as large as that says.
pub fn run<const SITES: usize, const FRAME: usize, C: Chip>(
    parts: Parts<C, impl Serial, impl Flash, impl I2c, impl OutputPin>,
    memory: &mut [u64],
) -> ! {
    const { assert!(SITES == C::MODEL.sites && FRAME == frame_bytes(C::MODEL.capacity)) };
    let capacity = C::MODEL.capacity;
    let mut board = Board::<_, _, _, _, _, FRAME> {
        greeting: BoardHello::default(),
        health: BoardHealth::default(),
        serial: parts.serial,
        led: parts.led,
        // CBOR makes no value of a model more than half as long again.
        snapshots: SnapshotRing::new(parts.flash, capacity.memory_bytes as usize * 3 / 2),
        senses: Senses::new(parts.chip, parts.i2c),
    };
    let mut inbox = Inbox::new();
    // Only generations before this one are restored.
    let mut limit = u32::MAX;
    board.await_greeting(&mut inbox);
    loop {
        board.senses.chip.feed_watchdog();
        board.senses.forget_role();
        let mut device = Device::new(Arena::<SITES>::new(memory), capacity, board.greeting.boot);
        if let Some((generation, snapshot)) = board.snapshots.snapshot_before(limit)
            && device.restore_in_place(snapshot, &mut board.senses).is_err()
        {
            limit = generation;
            continue;
        }
        limit = match Life::new(&mut board, &mut device).run(&mut inbox) {
            Ending::GivenSnapshot => u32::MAX,
            Ending::GivenAnotherRole => 0,
        };
        board.await_greeting(&mut inbox);
    }
}

impl<C: Chip, S: Serial, F: Flash, I: I2c, L: OutputPin, const FRAME: usize>
    Board<C, S, F, I, L, FRAME>
{
    /// Without a bridge a board has no date, and so no slots.
    #[inline(never)]
    fn await_greeting(&mut self, inbox: &mut Inbox<FRAME>) {
        self.identify(None, false);
        loop {
            let now = self.begin_turn();
            let frame = inbox.poll(&mut self.serial, &mut self.health.damaged_frames);
            if let Some(Ok(ToBoard::Greeting(greeting))) = frame.map(|frame| frame.message()) {
                self.greeting = greeting;
                return;
            }
            self.sleep(now, None);
        }
    }

    pub fn begin_turn(&mut self) -> Instant {
        self.senses.chip.feed_watchdog();
        Instant::from_micros(self.senses.chip.now_us())
    }

    pub fn sleep(&mut self, now: Instant, wake_up: Option<Instant>) {
        let latest = now.after(LONGEST_SLEEP_US);
        self.senses.chip.sleep_until(wake_up.map_or(latest, |at| at.min(latest)).as_micros());
    }

    pub fn send(&mut self, message: &ToBridge<'_>) {
        line::send::<FRAME>(&mut self.serial, message);
    }

    pub fn identify(&mut self, boot: Option<u32>, has_role: bool) {
        self.send(&ToBridge::Identity(BoardIdentity {
            version: CABLE_VERSION,
            model: C::MODEL.name,
            id: self.senses.chip.id(),
            capacity: C::MODEL.capacity,
            boot,
            has_role,
            health: BoardHealth { failed_sensors: self.senses.failed, ..self.health },
        }));
    }
}
