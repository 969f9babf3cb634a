//! Listens to the topics of devices that cannot run Fogline, on one connection for each broker.

use std::collections::BTreeMap;
use std::time::Duration;

use fogline_host::logging::Throttle;
use tracing::{error, info, warn};

use super::availability::says_online;
use super::router::{Arrival, InputRouter};
use super::settings::Subscription;
use super::stop::Stop;
use crate::mqtt::{BrokerAddress, Connection, Incoming, Session};
use crate::process::Monotonic;

/// A dead connection must be noticed well within a value's maximum age.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

/// It has an id of its own, so that it never displaces an agent.
pub(super) fn session(filters: Vec<String>) -> Session {
    let client_id = format!("fogline-in-{:08x}", fastrand::u32(..));
    Session { client_id, keep_alive: KEEP_ALIVE, filters, will: None }
}

/// The inputs of one broker.
#[derive(Default)]
pub(super) struct Listener {
    devices: Vec<MqttDevice>,
    routes: BTreeMap<String, Vec<TopicRoute>>,
}

struct MqttDevice {
    router: InputRouter,
    is_offline: bool,
    unclear_answers: Throttle,
}

impl MqttDevice {
    fn handle_availability(&mut self, topic: &str, payload: &[u8]) {
        let answer = says_online(payload);
        self.is_offline = answer == Some(false);
        if self.is_offline {
            self.router.mark_gone("Its device is offline");
        }
        // An empty message only clears a retained one.
        if answer.is_none()
            && !payload.is_empty()
            && let Some(so_far) = self.unclear_answers.admit()
        {
            warn!(
                so_far,
                "input {:?} takes its device to be online, since a message on {topic:?} says neither online nor offline, true nor false. Check `availability`",
                self.router.input.name
            );
        }
    }
}

/// What a topic carries, and the index of its device.
#[derive(Clone, Copy)]
enum TopicRoute {
    Values(usize),
    Availability(usize),
}

impl Listener {
    pub fn add(&mut self, subscription: &Subscription, router: InputRouter) {
        let place = self.devices.len();
        self.devices.push(MqttDevice {
            router,
            is_offline: false,
            unclear_answers: Throttle::default(),
        });
        self.routes.entry(subscription.topic.clone()).or_default().push(TopicRoute::Values(place));
        if let Some(topic) = &subscription.availability {
            self.routes.entry(topic.clone()).or_default().push(TopicRoute::Availability(place));
        }
    }

    pub fn handle_message(&mut self, arrival: Arrival, topic: &str, payload: &[u8]) {
        for route in self.routes.get(topic).into_iter().flatten() {
            match *route {
                TopicRoute::Values(place) => {
                    let device = &mut self.devices[place];
                    if !(device.is_offline && arrival.is_retained) {
                        device.router.handle_message(arrival, payload);
                    }
                }
                TopicRoute::Availability(place) => {
                    self.devices[place].handle_availability(topic, payload)
                }
            }
        }
    }

    /// On a runtime of its own, so that a flood of messages takes no time from the device's loop.
    pub fn run(mut self, broker: BrokerAddress, clock: Monotonic, stop: &Stop) {
        match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                runtime.block_on(self.listen(broker, clock, stop));
                runtime.shutdown_background();
            }
            Err(cause) => error!("cannot listen to {broker}: {cause}"),
        }
        self.devices.iter().for_each(|device| device.router.log_counts());
    }

    async fn listen(&mut self, broker: BrokerAddress, clock: Monotonic, stop: &Stop) {
        let session = session(self.routes.keys().cloned().collect());
        let mut connection = Connection::open_leniently(broker.clone(), session);
        loop {
            match tokio::select! { () = stop.requested() => return, it = connection.next() => it } {
                Incoming::Message { topic, payload, retained } => {
                    let arrival = Arrival { is_retained: retained, ..Arrival::live(clock) };
                    self.handle_message(arrival, &topic, &payload);
                }
                Incoming::Connected => {
                    info!("inputs are listening to {} topics of {broker}", self.routes.len());
                }
                Incoming::Disconnected | Incoming::Refused => {}
            }
        }
    }
}
