//! Stored steps, after a sound snapshot. The gateway then goes on from there.

#![no_main]

use std::sync::LazyLock;

use fogline_core::fuzzing::reseal;
use fogline_fuzz::{Fixture, METHODS, cbor, input};

static SNAPSHOTS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    (0..METHODS.len()).map(|method| Fixture::joined(method).gateway.store()[0].remove(0)).collect()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (method, parts) = input::split(input);
    let steps: Vec<_> = parts.into_iter().map(reseal).collect();
    let mut fixture = Fixture::new(method);
    assert_eq!(fixture.gateway.recover(&SNAPSHOTS[method], &steps), Ok(()));
    fixture.connect();
    fixture.assert_alive();
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], len: usize, max_len: usize, seed: u32| {
    cbor::mutate(data, len, max_len, seed)
});
