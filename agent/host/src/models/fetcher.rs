//! Fetches the models that a device's roles name, one piece at a time.

use std::collections::BTreeSet;

use fogline_core::Instant;
use fogline_core::delivery::Backoff;
use fogline_core::model::{ModelFile, ModelTransfer};
use fogline_core::time::SECOND_US;
use fogline_core::wire::to_vec;
use tracing::{error, info};

use super::cache::ModelCache;
use super::{Models, describe_model};

const RETRIES: Backoff = Backoff { first_us: SECOND_US / 2, cap_us: 10 * SECOND_US };
/// A file that came wrong will probably come wrong again.
const PAUSE_AFTER_WRONG_HASH_US: u64 = 60 * SECOND_US;

pub struct ModelFetcher {
    cache: Box<dyn ModelCache>,
    models: Models,
    /// The first is being fetched.
    missing: BTreeSet<ModelFile>,
    received: Vec<u8>,
    ask_at: Instant,
    unanswered: u8,
}

impl ModelFetcher {
    pub fn new(cache: Box<dyn ModelCache>) -> Self {
        Self {
            cache,
            models: Models::new(),
            missing: BTreeSet::new(),
            received: Vec::new(),
            ask_at: Instant::default(),
            unanswered: 0,
        }
    }

    pub fn models(&self) -> &Models {
        &self.models
    }

    /// Lets go of every other file, and finds or fetches these.
    pub fn want(&mut self, now: Instant, files: impl Iterator<Item = ModelFile>) {
        let mut wanted: BTreeSet<ModelFile> = files.collect();
        self.models.retain(|file, _| wanted.remove(file));
        wanted.retain(|file| {
            let kept = self.cache.get(file).filter(|bytes| describe_model(bytes) == *file);
            kept.map(|bytes| self.models.insert(*file, bytes.into())).is_none()
        });
        if wanted.first() != self.missing.first() {
            self.received = Vec::new();
        }
        (self.missing, self.ask_at, self.unanswered) = (wanted, now, 0);
    }

    /// Any but the next piece is a repeat, and is ignored.
    pub fn handle_piece(&mut self, now: Instant, file: ModelFile, offset: u32, bytes: &[u8]) {
        let is_next = self.missing.first() == Some(&file) && offset as usize == self.received.len();
        if !is_next || bytes.is_empty() {
            return;
        }
        self.received.extend_from_slice(bytes);
        (self.ask_at, self.unanswered) = (now, 0);
        if self.received.len() < file.bytes as usize {
            return;
        }
        let whole = std::mem::take(&mut self.received);
        if describe_model(&whole) == file {
            info!("fetched model {file}, of {} bytes", file.bytes);
            self.missing.remove(&file);
            self.models.insert(file, whole.into());
            self.cache.put(&file, &self.models);
        } else {
            error!(
                "what came as model {file} has another hash, and is not used. It will be fetched again"
            );
            self.ask_at = now.after(PAUSE_AFTER_WRONG_HASH_US);
        }
    }

    pub fn poll_transmit(&mut self, now: Instant) -> Option<Vec<u8>> {
        let file = *self.missing.first().filter(|_| self.ask_at <= now)?;
        self.ask_at = now.after(RETRIES.delay_us(self.unanswered));
        self.unanswered = self.unanswered.saturating_add(1);
        Some(to_vec(&ModelTransfer::Fetch { file, offset: self.received.len() as u32 }))
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.missing.first().map(|_| self.ask_at)
    }
}

#[cfg(test)]
mod tests {
    use fogline_core::wire::decode;

    use super::*;
    use crate::models::cache::{FolderCache, NoCache};

    const START: Instant = Instant::from_micros(0);
    const MODEL: &[u8] = b"abcdef";

    fn wanting(cache: impl ModelCache + 'static) -> ModelFetcher {
        let mut library = ModelFetcher::new(Box::new(cache));
        library.want(START, [describe_model(MODEL)].into_iter());
        library
    }

    fn asked_offset(library: &mut ModelFetcher, now: Instant) -> Option<u32> {
        match decode(&library.poll_transmit(now)?) {
            Ok(ModelTransfer::Fetch { offset, .. }) => Some(offset),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_lost_piece_is_asked_for_again_and_a_repeated_one_is_ignored() {
        let (mut library, file) = (wanting(NoCache), describe_model(MODEL));
        assert_eq!(asked_offset(&mut library, START), Some(0));
        [0, 0].into_iter().for_each(|offset| library.handle_piece(START, file, offset, b"abc"));
        assert_eq!([(); 2].map(|()| asked_offset(&mut library, START)), [Some(3), None]);
        let later = library.poll_timeout().unwrap();
        assert_eq!(asked_offset(&mut library, later), Some(3));
        library.handle_piece(later, file, 3, b"def");
        assert_eq!((&library.models()[&file][..], library.poll_timeout()), (MODEL, None));
    }

    #[test]
    fn a_file_with_another_hash_is_not_used_and_is_fetched_afresh() {
        let mut library = wanting(NoCache);
        library.handle_piece(START, describe_model(MODEL), 0, b"abcdeX");
        assert!(library.models().is_empty());
        let later = library.poll_timeout().unwrap();
        assert_eq!(asked_offset(&mut library, later), Some(0));
    }

    #[test]
    fn a_kept_file_is_not_fetched_again_unless_it_is_damaged() {
        let (folder, file) = (tempfile::tempdir().unwrap(), describe_model(MODEL));
        let cache = || FolderCache::new(folder.path());
        wanting(cache()).handle_piece(START, file, 0, MODEL);
        assert_eq!(wanting(cache()).models().len(), 1);
        std::fs::write(folder.path().join(format!("models/{file}.onnx")), b"abcdeX").unwrap();
        assert_eq!(asked_offset(&mut wanting(cache()), START), Some(0));
    }
}
