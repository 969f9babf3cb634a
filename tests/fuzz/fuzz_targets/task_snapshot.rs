//! A task's snapshot, and any steps after it. The gateway then goes on from there.

#![no_main]

use fogline_core::fuzzing::reseal;
use fogline_fuzz::{Fixture, cbor, input};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (method, parts) = input::split(input);
    let parts: Vec<_> = parts.into_iter().map(reseal).collect();
    let mut fixture = Fixture::new(method);
    if fixture.gateway.recover(&parts[0], &parts[1..]).is_ok() {
        fixture.label_all();
        fixture.connect();
        fixture.assert_alive();
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], len: usize, max_len: usize, seed: u32| {
    cbor::mutate(data, len, max_len, seed)
});
