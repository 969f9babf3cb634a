//! A port's or a program's stream. Its messages must not depend on where a read ends.

#![no_main]

use fogline_fuzz::input;
use fogline_io::inputs::fuzzing::pieces;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (_, reads) = input::split(input);
    assert_eq!(pieces(&reads), pieces(&[&reads.concat()]));
});
