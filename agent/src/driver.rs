//! Drives the core's device from tokio: MQTT and timers in, MQTT and saves out.

use std::pin::pin;

use fogline_core::internal::{Direction, Ledger, Topic};
use fogline_core::{Capacity, Device, Event, Heap, Refusal, Sensors};
use tracing::{error, info, warn};

use crate::link::{BrokerAddress, Connection, Incoming, Session};
use crate::process::{Monotonic, Throttle, unix_us};
use crate::store::Keeper;

/// Who a device is, and where it meets its gateway.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The broker.
    pub broker: BrokerAddress,
    /// The deployment's name.
    pub deployment: String,
    /// The device's name in it.
    pub device: String,
}

/// A device without a role.
pub fn new_device() -> Device<Heap> {
    Device::new(Heap, Capacity::HOST, fastrand::u32(..))
}

/// Runs a device until `stop`, or until it is given a role that its sensors cannot fill.
pub async fn drive(
    identity: &Identity,
    mut device: Device<Heap>,
    keeper: Option<Keeper>,
    sensors: &mut impl Sensors,
    stop: impl Future<Output = ()>,
) -> Result<(), Refusal> {
    let session =
        Session::of_device(&identity.deployment, &identity.device, device.goodbye().as_ref());
    let clock = Monotonic::counting_sleep();
    device.assume_time(clock.now(), unix_us());
    let mut driver = Driver {
        identity,
        device,
        connection: Connection::open(identity.broker.clone(), session),
        keeper,
        clock,
        packet: vec![0; Capacity::HOST.packet_bytes as usize],
        strangers: Throttle::default(),
        garbage: Throttle::default(),
    };
    let mut stop = pin!(stop);
    let outcome = loop {
        tokio::select! {
            () = &mut stop => break Ok(()),
            incoming = driver.connection.next() => driver.handle(incoming, sensors),
            () = clock.sleep_until(driver.device.poll_timeout()) => driver.device.handle_timeout(clock.now(), sensors),
            Some(keeper) = save_due(&mut driver.keeper) => keeper.save(&driver.device),
        }
        driver.transmit();
        if let Err(refusal) = driver.handle_events() {
            break Err(refusal);
        }
    };
    driver.close().await;
    outcome
}

async fn save_due(keeper: &mut Option<Keeper>) -> Option<&mut Keeper> {
    keeper.as_mut()?.due().await;
    keeper.as_mut()
}

struct Driver<'a> {
    identity: &'a Identity,
    device: Device<Heap>,
    connection: Connection,
    keeper: Option<Keeper>,
    clock: Monotonic,
    packet: Vec<u8>,
    strangers: Throttle,
    garbage: Throttle,
}

impl Driver<'_> {
    fn handle(&mut self, incoming: Incoming, sensors: &mut impl Sensors) {
        let now = self.clock.now();
        match incoming {
            Incoming::Connected => self.device.handle_connected(now),
            Incoming::Disconnected => self.device.handle_disconnected(),
            Incoming::Message { topic, payload, retained: false } => {
                let Some(Topic { channel, .. }) = Topic::parse(&topic) else { return };
                let unused = |device: &Device<Heap>| (device.malformed(), device.unknown());
                let before = unused(&self.device);
                self.device.handle_packet(now, channel, &payload, sensors);
                if unused(&self.device) != before
                    && let Some(so_far) = self.garbage.admit()
                {
                    warn!(so_far, "ignored a message on {topic:?} that this release cannot read");
                }
            }
            // The gateway retains nothing, so this is somebody else's, and old.
            Incoming::Message { retained: true, .. } | Incoming::Refused => {}
        }
    }

    fn transmit(&mut self) {
        let Identity { deployment, device, .. } = self.identity;
        while let Some(transmit) = self.device.poll_transmit(self.clock.now(), &mut self.packet) {
            let topic =
                Topic { deployment, device, direction: Direction::Up, channel: transmit.channel };
            self.connection.publish(topic.to_string(), self.packet[..transmit.len].to_vec());
        }
    }

    fn handle_events(&mut self) -> Result<(), Refusal> {
        let Identity { deployment, device, .. } = self.identity;
        while let Some(event) = self.device.poll_event() {
            match event {
                Event::Joined { new_role: true, .. } => {
                    info!("{device:?} has its role in {deployment:?}");
                    self.keeper.iter_mut().for_each(Keeper::handle_new_role);
                }
                Event::Joined { .. } => info!("{device:?} has rejoined {deployment:?}"),
                Event::RoleChanged { kept, reset, .. } => info!(
                    "{device:?} has a changed role. Sites that keep what they learned: {kept}; that start afresh: {reset}"
                ),
                Event::Declined(refusal @ Refusal::NoSuchSensor { .. }) => return Err(refusal),
                Event::Declined(refusal) => error!("{device:?} cannot take its role: {refusal}"),
                Event::Stranger if self.strangers.admit().is_some() => {
                    warn!(
                        "deployment {deployment:?} has no device {device:?}. Check --device against the deployment's sites"
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn close(self) {
        self.connection.close().await;
        if let Some(keeper) = self.keeper {
            keeper.close(&self.device).await;
        }
        for (Ledger { produced, held_back, dropped, .. }, spooled) in self.device.ledgers() {
            info!(
                "stopping. Readings taken: {produced}; held back: {held_back}; dropped: {dropped}; spooled: {spooled}"
            );
        }
    }
}
