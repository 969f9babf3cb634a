//! What a process has used, by the kernel's count. A megabyte is a million bytes.

use std::fs;

/// Linux reports times in these, whatever its own timer's rate.
const TICKS_A_SECOND: f64 = 100.0;

/// In user and kernel mode, of all its threads and none of its children.
pub fn cpu_s(id: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).expect("a running process");
    let (_, after_name) = stat.rsplit_once(')').expect("a name in brackets");
    let ticks = after_name.split_whitespace().skip(11).take(2);
    ticks.map(|ticks| ticks.parse::<f64>().expect("a time")).sum::<f64>() / TICKS_A_SECOND
}

/// The most that was ever resident.
pub fn peak_mb(id: u32) -> f64 {
    field_mb(&format!("/proc/{id}/status"), "VmHWM:")
}

pub fn field_mb(file: &str, field: &str) -> f64 {
    let text = fs::read_to_string(file).expect("a running process");
    let kib = text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    mb_of_kib(kib.and_then(|kib| kib.parse().ok()).expect("a size"))
}

pub fn mb_of_kib(kib: f64) -> f64 {
    kib * 1_024.0 / 1e6
}
