//! The outer loop: a board waits for a bridge, restores a device, runs it, and starts again for a new role.

use embedded_hal::digital::OutputPin;
use embedded_hal::i2c::I2c;
use fogline_core::cable::{
    BoardHealth, BoardHello, BoardIdentity, CABLE_VERSION, ToBoard, ToBridge, frame_bytes,
};
use fogline_core::{Arena, Device, Instant};

use crate::cable::FrameReader;
use crate::device_loop::{DeviceLoop, Restart};
use crate::sensors::BoardSensors;
use crate::snapshots::SnapshotRing;
use crate::{Flash, Hardware, Mcu, Serial, cable};

/// Well within the watchdog's time.
const LONGEST_SLEEP_US: u64 = 1_000_000;

/// The state that is kept from one device to the next.
pub(crate) struct Board<C, S, F: Flash, I, L, const FRAME: usize> {
    /// The bridge's last greeting.
    pub greeting: BoardHello,
    pub health: BoardHealth,
    pub serial: S,
    pub led: L,
    pub snapshots: SnapshotRing<F>,
    pub sensors: BoardSensors<C, I>,
}

/// Runs a board, and never returns.
///
/// `SITES` is its model's, `FRAME` the [`frame_bytes`] of its capacity, and `memory` as large as that says.
pub fn run<const SITES: usize, const FRAME: usize, C: Mcu>(
    hardware: Hardware<C, impl Serial, impl Flash, impl I2c, impl OutputPin>,
    memory: &mut [u64],
) -> ! {
    const { assert!(SITES == C::MODEL.sites && FRAME == frame_bytes(C::MODEL.capacity)) };
    let capacity = C::MODEL.capacity;
    let mut board = Board::<_, _, _, _, _, FRAME> {
        greeting: BoardHello::default(),
        health: BoardHealth::default(),
        serial: hardware.serial,
        led: hardware.led,
        // A value takes at most 1.5 times as many bytes in CBOR as in memory.
        snapshots: SnapshotRing::new(hardware.flash, capacity.memory_bytes as usize * 3 / 2),
        sensors: BoardSensors::new(hardware.chip, hardware.i2c),
    };
    let mut frames = FrameReader::new();
    // Only generations before this one are restored.
    let mut limit = u32::MAX;
    board.await_greeting(&mut frames);
    loop {
        board.sensors.chip.feed_watchdog();
        board.sensors.forget_role();
        let mut device = Device::new(Arena::<SITES>::new(memory), capacity, board.greeting.boot);
        if let Some((generation, snapshot)) = board.snapshots.snapshot_before(limit)
            && device.restore_in_place(snapshot, &mut board.sensors).is_err()
        {
            limit = generation;
            continue;
        }
        limit = match DeviceLoop::new(&mut board, &mut device).run(&mut frames) {
            Restart::NewSnapshot => u32::MAX,
            Restart::NewRole => 0,
        };
        board.await_greeting(&mut frames);
    }
}

impl<C: Mcu, S: Serial, F: Flash, I: I2c, L: OutputPin, const FRAME: usize>
    Board<C, S, F, I, L, FRAME>
{
    /// Without a bridge a board has no date, and so no slots.
    fn await_greeting(&mut self, frames: &mut FrameReader<FRAME>) {
        self.send_identity(None, false);
        loop {
            let now = self.begin_iteration();
            let frame = frames.poll(&mut self.serial, &mut self.health.damaged_frames);
            if let Some(Ok(ToBoard::Greeting(greeting))) = frame.map(|frame| frame.message()) {
                self.greeting = greeting;
                return;
            }
            self.sleep(now, None);
        }
    }

    pub fn begin_iteration(&mut self) -> Instant {
        self.sensors.chip.feed_watchdog();
        Instant::from_micros(self.sensors.chip.now_us())
    }

    pub fn sleep(&mut self, now: Instant, wake_up: Option<Instant>) {
        let latest = now.after(LONGEST_SLEEP_US);
        self.sensors.chip.sleep_until(wake_up.map_or(latest, |at| at.min(latest)).as_micros());
    }

    pub fn send(&mut self, message: &ToBridge<'_>) {
        cable::send::<FRAME>(&mut self.serial, message);
    }

    pub fn send_identity(&mut self, boot: Option<u32>, has_role: bool) {
        self.send(&ToBridge::Identity(BoardIdentity {
            version: CABLE_VERSION,
            model: C::MODEL.name,
            id: self.sensors.chip.id(),
            capacity: C::MODEL.capacity,
            boot,
            has_role,
            health: BoardHealth { failed_sensors: self.sensors.failed, ..self.health },
        }));
    }
}
