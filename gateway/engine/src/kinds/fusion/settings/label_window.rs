//! How many records a task keeps for their labels, unless it says so itself.

use fogline_core::time::SECOND_US;

use super::FusionSettings;
use super::method::FusionMethod;

/// A week of minutes.
pub(super) const USUAL_LABEL_WINDOW: u32 = 10_080;
pub(super) const MAX_LABEL_WINDOW: u32 = 1_000_000;
/// However large the deployment.
const LEAST_LABEL_WINDOW: usize = 256;
/// What a task with a short period may spend on keeping more than the usual.
const TASK_BYTES: usize = 7_000_000;

impl FusionSettings {
    /// About what one slot's records take, packed, in all rooms together.
    pub fn slot_bytes(&self) -> usize {
        let (sites, classes, width) = (self.sites.len(), self.classes.len(), self.width());
        let record_bytes = match self.method.family() {
            FusionMethod::Codes => 16 + 5 * classes + 4 * sites + 4 * width,
            FusionMethod::Votes => 20 + 30 * classes + (3 + 5 * classes) * sites + width,
            _ => 32 + 16 * sites + 5 * width,
        };
        record_bytes * self.rooms().len().max(1)
    }

    /// A week of records, as far as that is cheap, and in no more than `share_bytes`. Sites that
    /// learn have to keep theirs too, so a short period gets them no more. The share never cuts
    /// into `needed_us`.
    pub(super) fn usual_label_window(
        &self,
        period_us: u64,
        share_bytes: usize,
        needed_us: u64,
    ) -> u32 {
        if self.ids.is_some() {
            return USUAL_LABEL_WINDOW;
        }
        let week =
            (7 * 86_400 * SECOND_US / period_us).min((TASK_BYTES / self.slot_bytes()) as u64);
        let wanted = if self.method.label_batch().is_some() { 0 } else { week as u32 };
        let needed =
            (needed_us / period_us).min(MAX_LABEL_WINDOW.into()) as usize + LEAST_LABEL_WINDOW;
        let affordable = (share_bytes / self.slot_bytes()).max(needed);
        (wanted.max(USUAL_LABEL_WINDOW) as usize).min(affordable) as u32
    }

    /// Whether the size of the deployment has left it fewer records than is usual.
    pub fn has_short_window(&self) -> bool {
        self.label_window < USUAL_LABEL_WINDOW
    }
}
