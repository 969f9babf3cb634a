//! Bad input for tests.

/// CBOR heads that open an array, a map, a tag or a string of unstated length.
const OPENERS: [u8; 6] = [0x81, 0x9f, 0xa1, 0xbf, 0xc1, 0x5f];
/// Heads of a number, a string, an array and a map that are followed by eight bytes.
const WIDE_HEADS: [u8; 5] = [0x1b, 0x3b, 0x5b, 0x9b, 0xbb];

/// Mutations of a valid packet, deep nesting and huge lengths inside it, and plain noise. They are
/// the same on every run.
pub fn damaged_versions(valid: &[u8]) -> Vec<Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(valid.iter().copied().map(u64::from).sum());
    let replaced = |at: usize, with: &[u8]| [&valid[..at], with, &valid[at + 1..]].concat();
    let mut versions = Vec::new();
    for (at, byte) in valid.iter().enumerate() {
        versions.push(valid[..at].to_vec());
        versions.push(replaced(at, &[]));
        versions.extend((0..8).map(|bit| replaced(at, &[byte ^ 1 << bit])));
        versions.extend(OPENERS.map(|head| replaced(at, &[head; 10_000])));
        versions.extend(WIDE_HEADS.map(|head| replaced(at, &[&[head][..], &[0xff; 8]].concat())));
    }
    for _ in 0..300 {
        let mut mutated = valid.to_vec();
        (0..rng.usize(1..4)).for_each(|_| mutated[rng.usize(..valid.len())] = rng.u8(..));
        versions.push(mutated);
        versions.push((0..rng.usize(..40)).map(|_| rng.u8(..)).collect());
    }
    versions
}
