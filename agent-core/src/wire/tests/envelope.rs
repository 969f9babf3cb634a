//! The envelope's bytes.

use proptest::collection::vec;
use proptest::prelude::*;
use serde_cbor::Value;

use super::{hex, seeded};
use crate::cbor::Unreadable;
use crate::cbor::to_vec;
use crate::time::Key;
use crate::wire::envelope::{
    Envelope, EnvelopeEntry, EnvelopeHeader, MAX_HEADER_BYTES, MAX_KEY_BYTES,
};

const PLAIN: EnvelopeHeader = EnvelopeHeader {
    epoch: 300,
    sequence: 5,
    acknowledged: 24,
    unstored: 0,
    reliable: 0,
    wants_ack: false,
    saw_gap: false,
    from_oldest: false,
};
const LABEL: &[u8] = &[0x82, 0x09, 0x01];
const VOTE: &[u8] = &[0x82, 0x08, 0x02];

pub const GOLDEN: [(EnvelopeHeader, &[EnvelopeEntry<'_>], &str); 7] = [
    (PLAIN, &[], "84 19012c 05 1818 00"),
    (EnvelopeHeader { wants_ack: true, ..PLAIN }, &[], "84 19012c 05 1818 01"),
    (EnvelopeHeader { saw_gap: true, ..PLAIN }, &[], "84 19012c 05 1818 02"),
    (EnvelopeHeader { unstored: 3, ..PLAIN }, &[], "84 19012c 05 1818 1a00180000"),
    (EnvelopeHeader { from_oldest: true, ..PLAIN }, &[], "84 19012c 05 1818 04"),
    (
        EnvelopeHeader { reliable: 2, ..PLAIN },
        &[(Key(1000), LABEL), (Key(1001), LABEL), (Key(999), VOTE)],
        "8a 19012c 05 1818 10 1903e8 820901 01 820901 21 820802",
    ),
    // Steps between keys wrap, and take up to 64 bits.
    (
        PLAIN,
        &[(Key(u64::MAX), VOTE), (Key(1 << 32), VOTE), (Key(1 << 32), VOTE)],
        "8a 19012c 05 1818 00 20 820802 1b0000000100000001 820802 00 820802",
    ),
];

/// Encodes into the room that the link reckons with.
fn encode(header: EnvelopeHeader, items: &[EnvelopeEntry<'_>]) -> Vec<u8> {
    let bodies: usize = items.iter().map(|(_, message)| MAX_KEY_BYTES + message.len()).sum();
    let mut packet = vec![0; MAX_HEADER_BYTES + bodies];
    let len = Envelope::encode(&mut packet, header, items.len(), items.iter().copied());
    packet[..len].to_vec()
}

fn open(packet: &[u8]) -> Result<(EnvelopeHeader, Vec<EnvelopeEntry<'_>>), Unreadable> {
    Envelope::decode(packet).map(|envelope| (envelope.header, envelope.items().collect()))
}

#[test]
fn an_envelope_is_written_as_its_golden_bytes_and_read_from_them() {
    for (header, items, bytes) in GOLDEN {
        assert_eq!(encode(header, items), hex(bytes));
        assert_eq!(open(&hex(bytes)), Ok((header, items.to_vec())));
    }
}

#[test]
fn an_envelope_that_is_cut_short_or_miscounted_is_refused_whole() {
    for (_, _, bytes) in GOLDEN {
        let bytes = hex(bytes);
        for len in 0..bytes.len() {
            assert_eq!(open(&bytes[..len]), Err(Unreadable::Malformed));
        }
    }
    let more_reliable_than_messages = "86 01 00 00 10 00 820901";
    let more_messages_than_fields = "84 01 00 00 00 00 820901";
    let key_without_message = "85 01 00 00 00 00";
    for bytes in [more_reliable_than_messages, more_messages_than_fields, key_without_message] {
        assert_eq!(open(&hex(bytes)), Err(Unreadable::Malformed), "{bytes}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_envelope_reads_back_the_same_and_serde_cbor_finds_its_fields(
        (epoch, sequence, acknowledged, unstored) in any::<(u16, u32, u32, u32)>(),
        [wants_ack, saw_gap, from_oldest] in any::<[bool; 3]>(),
        reliable in 0..150_u16,
        messages in vec(any::<(u64, [u32; 2])>(), 0..150),
    ) {
        let reliable = reliable.min(messages.len() as u16);
        let header = EnvelopeHeader {
            epoch, sequence, acknowledged, unstored, reliable, wants_ack, saw_gap, from_oldest,
        };
        let encoded: Vec<_> = messages.iter().map(|(key, body)| (Key(*key), to_vec(body))).collect();
        let items: Vec<_> = encoded.iter().map(|(key, body)| (*key, &body[..])).collect();
        let packet = encode(header, &items);
        prop_assert_eq!(serde_cbor::from_slice::<Vec<Value>>(&packet)?.len(), 4 + 2 * items.len());
        prop_assert_eq!(open(&packet), Ok((header, items)));
    }
}
