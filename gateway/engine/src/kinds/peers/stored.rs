//! The stored form of a peers task's state.

use fogline_core::Key;
use fogline_core::snapshot::{Restored, require};
use fogline_learn::stored::{Count, Persistent, Table};
use fogline_learn::stored_row;
use serde::{Deserialize, Serialize};

use super::engine::{PeersEngine, Progress, SiteLabels};
use crate::labels::{MarkRuns, StoredMarkRuns};

#[derive(Serialize, Deserialize)]
pub struct StoredPeers<'a> {
    sites: Table<'a, StoredSiteLabels<'a>>,
    first_key: Option<u64>,
    last_batch: Count,
    labels_learned: Count,
}

stored_row! {
    struct StoredSiteLabels<'a> {
        labels: StoredMarkRuns<'a>,
        unsent: StoredMarkRuns<'a>,
        last_heard: Option<u64>,
        in_incident: bool,
    }
}

impl Persistent for PeersEngine {
    type Stored<'a> = StoredPeers<'a>;

    fn to_stored(&self) -> StoredPeers<'_> {
        let sites = self.sites.iter().map(|site| StoredSiteLabels {
            labels: site.state.labels.to_stored(),
            unsent: site.state.unsent.to_stored(),
            last_heard: site.state.last_heard.map(|key| key.0),
            in_incident: site.state.in_incident,
        });
        StoredPeers {
            sites: Table::of(sites),
            first_key: self.progress.first_key.map(|key| key.0),
            last_batch: Count(self.progress.last_batch),
            labels_learned: Count(self.progress.labels_learned),
        }
    }

    fn restore(&mut self, stored: StoredPeers<'_>) -> Restored {
        let sites = stored.sites.into_iter();
        require(sites.len() == self.sites.len())?;
        for (site, stored) in self.sites.iter_mut().zip(sites) {
            site.state = SiteLabels {
                labels: MarkRuns::from_stored(stored.labels)?,
                unsent: MarkRuns::from_stored(stored.unsent)?,
                last_heard: stored.last_heard.map(Key),
                in_incident: stored.in_incident,
            };
        }
        self.progress = Progress {
            first_key: stored.first_key.map(Key),
            last_batch: stored.last_batch.0,
            labels_learned: stored.labels_learned.0,
        };
        Ok(())
    }
}
