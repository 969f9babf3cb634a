//! The packets that wait for a client's socket, in bounded memory.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;

use super::limits::{MAX_BACKLOG_BYTES, MAX_TOTAL_BACKLOG_BYTES, SMALL_BACKLOG_BYTES};

/// Small packets share a write of up to this size.
const CHUNK_BYTES: usize = 32 << 10;

pub(super) struct Outbox {
    state: Mutex<State>,
    has_changed: Notify,
    /// Of all outboxes.
    total_bytes: Arc<AtomicUsize>,
}

#[derive(Default)]
struct State {
    chunks: VecDeque<Vec<u8>>,
    /// Includes the chunk that is being written.
    bytes: usize,
    /// Of the answers that were taken without room, since the last write.
    excess_bytes: usize,
    is_closed: bool,
}

impl Outbox {
    pub fn new(total_bytes: Arc<AtomicUsize>) -> Self {
        Self { state: Mutex::default(), has_changed: Notify::new(), total_bytes }
    }

    /// Takes a PUBLISH if there is room. Returns whether it did.
    pub fn push_message(&self, packet: &[u8]) -> bool {
        let mut state = self.state();
        let has_room = self.has_room(&state, packet);
        if has_room {
            self.push(&mut state, packet);
        }
        has_room
    }

    /// Takes any other packet, which cannot be left out. `false` if the connection must end.
    pub fn push_answer(&self, packet: &[u8]) -> bool {
        let mut state = self.state();
        if !self.has_room(&state, packet) {
            state.excess_bytes += packet.len();
        }
        self.push(&mut state, packet);
        state.excess_bytes <= SMALL_BACKLOG_BYTES
    }

    /// Has [`send_to`](Self::send_to) return once everything is sent.
    pub fn close(&self, last_packet: &[u8]) {
        let mut state = self.state();
        state.is_closed = true;
        self.push(&mut state, last_packet);
    }

    /// After an error it discards, since what the client sent before it left must still be read.
    pub async fn send_to(&self, mut socket: impl AsyncWrite + Unpin) {
        let mut is_broken = false;
        loop {
            let (chunk, is_closed) = {
                let mut state = self.state();
                (state.chunks.pop_front(), state.is_closed)
            };
            match chunk {
                Some(chunk) => {
                    is_broken = is_broken
                        || socket.write_all(&chunk).await.is_err()
                        || socket.flush().await.is_err();
                    let mut state = self.state();
                    (state.bytes, state.excess_bytes) = (state.bytes - chunk.len(), 0);
                    self.total_bytes.fetch_sub(chunk.len(), Ordering::Relaxed);
                }
                None if is_closed => break,
                None => self.has_changed.notified().await,
            }
        }
        let _ = socket.shutdown().await;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has_room(&self, state: &State, packet: &[u8]) -> bool {
        let total = self.total_bytes.load(Ordering::Relaxed) + packet.len();
        state.bytes < SMALL_BACKLOG_BYTES
            || (state.bytes + packet.len() <= MAX_BACKLOG_BYTES && total <= MAX_TOTAL_BACKLOG_BYTES)
    }

    fn push(&self, state: &mut State, packet: &[u8]) {
        match state.chunks.back_mut().filter(|last| last.len() + packet.len() <= CHUNK_BYTES) {
            Some(last) => last.extend_from_slice(packet),
            None => state.chunks.push_back(packet.to_vec()),
        }
        state.bytes += packet.len();
        self.total_bytes.fetch_add(packet.len(), Ordering::Relaxed);
        self.has_changed.notify_one();
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.total_bytes.fetch_sub(self.state().bytes, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stalled_clients_share_one_limit_and_leave_room_for_the_others() {
        let (total, packet) = (Arc::default(), vec![0; 1 << 20]);
        let outboxes = [(); 4].map(|()| Outbox::new(Arc::clone(&total)));
        let fill = |outbox: &Outbox| (0..99).filter(|_| outbox.push_message(&packet)).count();
        assert_eq!(outboxes.each_ref().map(fill), [24, 24, 16, 1]);
        drop(outboxes);
        assert_eq!(total.load(Ordering::Relaxed), 0);
    }

    #[test]
    fn a_full_outbox_takes_only_so_many_answers() {
        let outbox = Outbox::new(Arc::default());
        assert!(outbox.push_message(&vec![0; MAX_BACKLOG_BYTES]));
        let taken = (0..MAX_BACKLOG_BYTES).take_while(|_| outbox.push_answer(&[0; 2])).count();
        assert_eq!(taken, SMALL_BACKLOG_BYTES / 2);
    }
}
