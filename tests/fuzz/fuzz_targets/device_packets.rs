//! Packets to joined devices.

#![no_main]

use fogline_fuzz::{Fixture, Side, cbor, input};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (method, script) = input::split(input);
    let mut fixture = Fixture::joined(method);
    fixture.play(Side::Gateway, &script);
    fixture.assert_alive();
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], len: usize, max_len: usize, seed: u32| {
    cbor::mutate(data, len, max_len, seed)
});
