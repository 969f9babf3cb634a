//! The sizes of the retained messages. The crate's router holds the messages, and has no limit in bytes.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mqtt5::broker::{BrokerEventHandler, DynamicStorage, RetainedSetEvent, StorageBackend};
use mqtt5::packet::publish::PublishPacket;
use mqtt5::topic_matches_filter;
use tokio::sync::watch;

use super::limits::{MAX_RETAINED_BYTES, MAX_RETAINED_BYTES_FOR_NEW, MESSAGE_OVERHEAD_BYTES};

pub(super) struct RetainedIndex {
    sizes: Mutex<Sizes>,
    changes: watch::Sender<()>,
    storage: Arc<DynamicStorage>,
}

/// In bytes, with the overhead of each message.
#[derive(Default)]
struct Sizes {
    by_topic: BTreeMap<String, usize>,
    total: usize,
}

impl Sizes {
    fn set(&mut self, topic: &str, bytes: usize) {
        let before = self.by_topic.insert(topic.to_owned(), bytes);
        self.total = self.total - before.unwrap_or(0) + bytes;
    }
}

impl RetainedIndex {
    pub fn new(storage: Arc<DynamicStorage>) -> Self {
        Self { sizes: Mutex::default(), changes: watch::Sender::new(()), storage }
    }

    /// Tells of each change after this call.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub fn has_room(&self, topic: &str, packet_bytes: usize) -> bool {
        let (sizes, bytes) = (self.sizes(), packet_bytes + MESSAGE_OVERHEAD_BYTES);
        match sizes.by_topic.get(topic) {
            Some(&before) => bytes <= before || sizes.total - before + bytes <= MAX_RETAINED_BYTES,
            None => sizes.total + bytes <= MAX_RETAINED_BYTES_FOR_NEW,
        }
    }

    /// Counts a message that is about to be retained, if there is room. Returns whether there is.
    pub fn admit(&self, publish: &PublishPacket) -> bool {
        if publish.payload.is_empty() {
            return true;
        }
        let (topic, bytes) = (&publish.topic_name, publish.body_encoded_size());
        let has_room = self.has_room(topic, bytes);
        if has_room {
            self.sizes().set(topic, bytes + MESSAGE_OVERHEAD_BYTES);
        }
        has_room
    }

    /// Counts a message that is retained whether or not there is room.
    pub fn count_at_least(&self, topic: &str, packet_bytes: usize) {
        let mut sizes = self.sizes();
        let before = sizes.by_topic.get(topic).copied().unwrap_or(0);
        sizes.set(topic, before.max(packet_bytes + MESSAGE_OVERHEAD_BYTES));
    }

    /// How many messages a filter matches, and their bytes.
    pub fn matching(&self, filter: &str) -> (usize, usize) {
        let prefix = filter.split(['+', '#']).next().unwrap_or(filter).trim_end_matches('/');
        let sizes = self.sizes();
        let later = sizes.by_topic.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        later
            .take_while(|(topic, _)| topic.starts_with(prefix))
            .filter(|(topic, _)| topic_matches_filter(topic, filter))
            .fold((0, 0), |(messages, total), (_, bytes)| (messages + 1, total + bytes))
    }

    fn sizes(&self) -> MutexGuard<'_, Sizes> {
        self.sizes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl BrokerEventHandler for RetainedIndex {
    fn on_retained_set<'a>(
        &'a self,
        event: RetainedSetEvent,
    ) -> Pin<Box<dyn Future<Output = ()> + Send + 'a>> {
        if event.cleared {
            let mut sizes = self.sizes();
            sizes.total -= sizes.by_topic.remove(&*event.topic).unwrap_or(0);
        }
        self.changes.send_replace(());
        // The router puts a second copy in the storage, which nothing reads.
        Box::pin(async move { _ = self.storage.remove_retained_message(&event.topic).await })
    }
}
