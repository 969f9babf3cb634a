//! A broker's stream. Its frames must not depend on where a read ends.

#![no_main]

use fogline_io::mqtt::fuzzing::frames;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((cut, stream)) = input.split_first() else { return };
    let (first, second) = stream.split_at(stream.len().min(usize::from(*cut)));
    assert_eq!(frames(first, second), frames(stream, &[]));
});
