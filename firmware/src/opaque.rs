//! Stand-ins for a timer, a byte port and sensors.
//!
//! They touch no hardware. Every value passes through [`black_box`], so the compiler must keep the
//! code for any input, and must produce every output.

use core::hint::black_box;

use fogline_core::{Channel, Event, Instant, Key, Reading, SensorId, Sensors};

pub fn boot_number() -> u32 {
    black_box(0)
}

pub fn now() -> Instant {
    Instant::from_micros(black_box(0))
}

pub fn sleep_until(wake_up: Option<Instant>) {
    black_box(wake_up);
}

pub fn show(event: Event) {
    black_box(event);
}

/// Writes the channel, the length and the packet to the port.
pub fn send(channel: Channel, packet: &[u8]) {
    let head = [channel.number(), packet.len() as u16].map(u16::to_le_bytes);
    for &byte in head.as_flattened().iter().chain(packet) {
        black_box(byte);
    }
}

/// Reads what [`send`] writes, if a whole packet is waiting and fits.
pub fn receive(buffer: &mut [u8]) -> Option<(Channel, &[u8])> {
    let channel = Channel::from_number(read_u16()?);
    let packet = buffer.get_mut(..read_u16()?.into())?;
    for byte in packet.iter_mut() {
        *byte = read_byte()?;
    }
    Some((channel, packet))
}

fn read_u16() -> Option<u16> {
    Some(u16::from_le_bytes([read_byte()?, read_byte()?]))
}

fn read_byte() -> Option<u8> {
    black_box(None)
}

pub struct Inputs;

impl Sensors for Inputs {
    fn find(&mut self, feature: &str) -> Option<SensorId> {
        black_box(feature);
        black_box(None)
    }

    fn read(&mut self, sensor: SensorId, _: Key) -> Reading {
        black_box(sensor);
        Reading::new(black_box(0.0))
    }
}
