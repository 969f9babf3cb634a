//! The core's device, on a host.

use fogline_core::wire::Abilities;
use fogline_core::{Capacity, Device, Heap};

/// A device's snapshot.
pub fn snapshot(device: &Device<Heap>) -> Vec<u8> {
    let mut bytes = vec![0; device.save(&mut [])];
    device.save(&mut bytes);
    bytes
}

/// A device without a role, for a host that runs chains and models.
pub fn host_device(boot: u32) -> Device<Heap> {
    Device::new(Heap, Capacity::HOST, boot)
        .with_abilities(Abilities::CHAIN)
        .with_abilities(Abilities::MODELS)
}
