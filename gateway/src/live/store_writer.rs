//! Writes batches on another thread, so that a slow disk delays no decision.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fogline_engine::batch::{Batch, WriteError};
use fogline_engine::deployment::Deployment;
use tokio::task::JoinHandle;

use crate::store::Store;

type Written = (Batch, Result<(), WriteError>);

pub(super) struct StoreWriter {
    store: Arc<Mutex<Store>>,
    writing: Option<JoinHandle<Written>>,
}

impl StoreWriter {
    pub fn new(store: Store) -> Self {
        Self { store: Arc::new(Mutex::new(store)), writing: None }
    }

    /// It blocks while a batch is being written.
    pub fn store(&self) -> MutexGuard<'_, Store> {
        lock(&self.store)
    }

    pub fn start(&mut self, batch: Batch, deployment: &Arc<Deployment>) {
        let (store, deployment) = (Arc::clone(&self.store), Arc::clone(deployment));
        self.writing = Some(tokio::task::spawn_blocking(move || {
            let outcome = lock(&store).write(&batch, &deployment);
            (batch, outcome)
        }));
    }

    /// Waits for the batch that is being written, if there is one. It is safe to cancel.
    pub async fn finish(&mut self) -> Option<Written> {
        let written = self.writing.as_mut()?.await;
        self.writing = None;
        // Propagate a panic, so that a supervisor restarts the process and it does not run on without storing.
        Some(written.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic())))
    }
}

fn lock(store: &Mutex<Store>) -> MutexGuard<'_, Store> {
    store.lock().unwrap_or_else(PoisonError::into_inner)
}
