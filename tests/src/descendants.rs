//! The processes that a process has started.

use std::fs;

use crate::Process;

impl Process {
    /// The ids of its children, of theirs, and so on.
    pub fn descendants(&self) -> Vec<u32> {
        let entries = fs::read_dir("/proc").expect("/proc").flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let ancestors = |id| std::iter::successors(parent_of(id), |id| parent_of(*id));
        ids.filter(|id| ancestors(*id).any(|ancestor| ancestor == self.id())).collect()
    }
}

/// One that has ended and only waits to be reaped is not running.
pub fn is_running(id: u32) -> bool {
    status(id, "State:").is_some_and(|state| !state.starts_with('Z'))
}

fn parent_of(id: u32) -> Option<u32> {
    status(id, "PPid:")?.parse().ok()
}

fn status(id: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.trim().to_owned()))
}
