//! A mutator for inputs that hold CBOR.
//!
//! A small number takes one byte and a large one nine, so changing bytes seldom makes one the other.

const EXTREMES: [&[u8]; 10] = [
    b"\x00",
    b"\x18\xff",
    b"\x19\xff\xff",
    b"\x1a\xff\xff\xff\xff",
    b"\x1b\x00\x07\xff\xff\xff\xff\xff\xff",
    b"\x1b\x7f\xff\xff\xff\xff\xff\xff\xff",
    b"\x1b\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\x20",
    // NaN and infinity.
    b"\xfa\x7f\xc0\x00\x00",
    b"\xfa\x7f\x80\x00\x00",
];

/// Half of the time, takes some byte for the head of a number and puts an extreme in its place.
pub fn mutate(data: &mut [u8], len: usize, max_len: usize, seed: u32) -> usize {
    let mut dice = fastrand::Rng::with_seed(seed.into());
    if len == 0 || dice.bool() {
        return libfuzzer_sys::fuzzer_mutate(data, len, max_len);
    }
    let start = dice.usize(..len);
    let width = match data[start] & 0x1f {
        size @ 24..=27 => 1 << (size - 24),
        _ => 0,
    };
    let rest = &data[len.min(start + 1 + width)..len];
    let mut changed = [&data[..start], EXTREMES[dice.usize(..EXTREMES.len())], rest].concat();
    changed.truncate(max_len);
    data[..changed.len()].copy_from_slice(&changed);
    changed.len()
}
