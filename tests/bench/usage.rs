//! What a process has used, by the kernel's count. A megabyte is a million bytes.

use std::fs;
use std::process::Command;

use fogline_tests::wait_for;

/// Linux reports times in these, whatever its own timer's rate.
const TICKS_A_SECOND: f64 = 100.0;

/// In user and kernel mode, of all its threads and none of its children.
pub fn cpu_s(id: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).expect("a running process");
    let (_, after_name) = stat.rsplit_once(')').expect("a name in brackets");
    let ticks = after_name.split_whitespace().skip(11).take(2);
    ticks.map(|ticks| ticks.parse::<f64>().expect("a time")).sum::<f64>() / TICKS_A_SECOND
}

/// The most that was ever resident. `None` once it has ended.
pub fn peak_mb(id: u32) -> Option<f64> {
    field_mb(&format!("/proc/{id}/status"), "VmHWM:")
}

/// Asks a process to end, and gives its peak with whatever it does on the way out.
pub fn last_peak_mb(id: u32) -> f64 {
    let mut peak = peak_mb(id).expect("a running process");
    let _ = Command::new("sh").args(["-c", r#"kill "$0""#, &id.to_string()]).status();
    wait_for("a process to end", || {
        peak_mb(id).map(|now| peak = peak.max(now)).is_none().then_some(peak)
    })
}

pub fn field_mb(file: &str, field: &str) -> Option<f64> {
    let text = fs::read_to_string(file).ok()?;
    let kib = text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next())?;
    kib.parse().ok().map(mb_of_kib)
}

pub fn mb_of_kib(kib: f64) -> f64 {
    kib * 1_024.0 / 1e6
}
