//! What the fuzz targets need of the core.

use alloc::vec::Vec;

use crate::snapshot::CHECKSUM;

/// A snapshot with its checksum put right, so that a fuzzer's changes reach the parser behind it.
pub fn reseal(snapshot: &[u8]) -> Vec<u8> {
    let body = snapshot.split_last_chunk::<4>().map_or(snapshot, |(body, _)| body);
    [body, &CHECKSUM.checksum(body).to_le_bytes()].concat()
}
