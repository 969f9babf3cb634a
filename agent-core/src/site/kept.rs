//! What a device's sites keep when their role changes.

/// What was taken over from an earlier role.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SitesKept {
    /// Sites that keep their models, and sites that start afresh.
    pub kept: u16,
    pub reset: u16,
    /// Whether the spooled messages mean the same under the new role.
    pub keeps_spool: bool,
}
