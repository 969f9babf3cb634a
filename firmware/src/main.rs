//! A link check: the core's [`Device`] in a bare Cortex-M0 image. **It runs on no board.**
//!
//! It shows that the core links without `std` or an allocator, and what that costs in flash and
//! static RAM. The loop is a real driver's, but its peripherals are the stand-ins of [`opaque`].
//! Any role may arrive over the port, so the whole fusion site is in the image. Snapshots are not.

#![no_std]
#![no_main]

mod opaque;

use cortex_m_rt::entry;
use fogline_core::{Arena, Capacity, Device};
use panic_halt as _;

const MEMORY_WORDS: usize = Capacity::BOARD.memory_bytes as usize / size_of::<u64>();
const PACKET_BYTES: usize = Capacity::BOARD.packet_bytes as usize;

#[entry]
fn main() -> ! {
    // Static, so that the linker counts them. `entry` turns each into a plain `&mut`.
    static mut MEMORY: [u64; MEMORY_WORDS] = [0; MEMORY_WORDS];
    static mut PACKET: [u8; PACKET_BYTES] = [0; PACKET_BYTES];

    let mut device = Device::new(Arena::<1>::new(MEMORY), Capacity::BOARD, opaque::boot_number());
    let mut sensors = opaque::Inputs;
    device.handle_connected(opaque::now());
    loop {
        while let Some(transmit) = device.poll_transmit(opaque::now(), PACKET) {
            opaque::send(transmit.channel, &PACKET[..transmit.len]);
        }
        while let Some(event) = device.poll_event() {
            opaque::show(event);
        }
        opaque::sleep_until(device.poll_timeout());
        match opaque::receive(PACKET) {
            Some((channel, packet)) => {
                device.handle_packet(opaque::now(), channel, packet, &mut sensors);
            }
            None => device.handle_timeout(opaque::now(), &mut sensors),
        }
    }
}
