//! An input for the fixture: a byte that picks the method, and then parts with a mark between them.
//!
//! Unlike lengths, marks stay right when the fuzzer inserts or removes bytes.

use crate::METHODS;

const MARK: &[u8] = b"\n--\n";

/// The method's place in [`METHODS`], and at least one part.
pub fn split(input: &[u8]) -> (usize, Vec<&[u8]>) {
    let (method, mut rest) = input.split_first().unwrap_or((&0, &[]));
    let mut parts = Vec::new();
    while let Some(end) = rest.windows(MARK.len()).position(|window| window == MARK) {
        parts.push(&rest[..end]);
        rest = &rest[end + MARK.len()..];
    }
    parts.push(rest);
    (usize::from(*method) % METHODS.len(), parts)
}

pub fn join(method: usize, parts: &[Vec<u8>]) -> Vec<u8> {
    [&[method as u8][..], &parts.join(MARK)].concat()
}
