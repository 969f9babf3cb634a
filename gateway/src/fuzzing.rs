//! What the fuzz targets need of the gateway: a handle on it that takes and gives only bytes.

use fogline_core::{Instant, RestoreError};
use fogline_engine::batch::Written;
use fogline_engine::clock::Now;
use fogline_engine::gateway::Gateway;
use fogline_engine::runner::RecoveredTask;
use fogline_engine::task::Output;
use fogline_host::settings::Document;
use fogline_host::stages::{StageOrder, StageReport};

use crate::deployment_file::DeploymentFile;
use crate::store::ScratchStore;

/// A gateway with a journal. Its clock moves only when it is told to.
pub struct FuzzedGateway {
    machine: Gateway,
    now: Now,
    /// How many decisions it has made.
    pub decisions: u64,
}

impl FuzzedGateway {
    /// A gateway of a deployment, or what is wrong with that.
    pub fn new(deployment: &str, unix_us: u64) -> Result<Self, String> {
        let deployment = Document::parse("fuzz.toml", deployment)
            .and_then(|document| DeploymentFile::from_document(&document))
            .map_err(|error| error.to_string())?;
        let mut machine = Gateway::new(&deployment.deployment, 0, 0);
        let now = Now { instant: Instant::default(), unix_us };
        machine.keep_journal(now);
        Ok(Self { machine, now, decisions: 0 })
    }

    /// Has the first task go on from a snapshot and the steps after it, as the store does.
    pub fn recover(&mut self, snapshot: &[u8], steps: &[Vec<u8>]) -> Result<(), RestoreError> {
        let mut recovered = RecoveredTask::open(snapshot)?;
        // A damaged row is passed over.
        steps.iter().for_each(|steps| _ = recovered.redo(steps));
        self.machine.recover(self.now, 0, recovered, None);
        Ok(())
    }

    /// The snapshots and the steps that a clean stop would store now.
    pub fn store(&mut self) -> [Vec<Vec<u8>>; 2] {
        let batch = self.machine.poll_last_write(self.now);
        let snapshots = batch.snapshots.iter().map(|row| row.state.clone()).collect();
        let steps = batch.records.iter().map(|row| row.steps.clone()).collect();
        self.machine.handle_written(self.now, batch, Ok(Written::default()));
        [snapshots, steps]
    }

    /// Ends every session, and invites the devices.
    pub fn handle_connected(&mut self) {
        self.machine.handle_connected(self.now);
    }

    /// Takes a message from the broker.
    pub fn handle_publication(&mut self, topic: &str, payload: &[u8]) {
        self.machine.handle_publication(self.now, topic, payload, false);
    }

    /// Moves both clocks on, and does what is due.
    pub fn handle_elapsed(&mut self, elapsed_us: u64) {
        self.now.instant = self.now.instant.after(elapsed_us);
        self.now.unix_us += elapsed_us;
        self.machine.handle_timeout(self.now);
        // From the readings that have not been handed to a store.
        if let Some(relearning) = self.machine.poll_relearning(self.now) {
            self.machine.handle_relearned(self.now, relearning.run(&mut ScratchStore::in_memory()));
        }
    }

    /// Has `stage` do all that waits for the stages at the gateway.
    pub fn work(&mut self, stage: impl Fn(StageOrder) -> StageReport) {
        while let Some((post, order)) = self.machine.poll_order(self.now) {
            self.machine.handle_report(self.now, post, stage(order));
        }
    }

    /// The next topic and payload for the broker.
    pub fn poll_publication(&mut self) -> Option<(String, Vec<u8>)> {
        if let Some(transmit) = self.machine.poll_transmit(self.now) {
            return Some((self.machine.topic_of(&transmit), transmit.packet));
        }
        std::iter::from_fn(|| self.machine.poll_output().map(|output| self.publish(&output)))
            .flatten()
            .next()
    }

    fn publish(&mut self, output: &Output) -> Option<(String, Vec<u8>)> {
        if let Output::Decision { decision, .. } = output {
            assert!((0.0..=1.0).contains(&decision.confidence()), "{decision:?}");
            self.decisions += 1;
        }
        self.machine.publication_of(output)
    }
}
