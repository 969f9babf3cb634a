//! No bytes crash a decoder, and whatever one accepts is a message that could have been sent.

use super::catalogue::{Check, Row, Wire, check_every_table};
use super::envelope::GOLDEN;
use super::hex;
use crate::cbor::{decode, to_vec};
use crate::garbage::damaged_versions;
use crate::wire::envelope::Envelope;

#[test]
fn a_decoder_refuses_garbage_or_reads_a_message_that_is_stable() {
    struct Garbage;
    impl Check for Garbage {
        fn table<T: Wire>(&mut self, rows: Vec<Row<T>>) {
            for bytes in rows.iter().flat_map(|row| damaged_versions(row.bytes)) {
                // Bytes are compared, because NaN does not equal itself.
                if let Ok(once) = decode::<T>(bytes.leak()).map(|message| to_vec(&message)) {
                    let twice = decode::<T>(once.clone().leak()).map(|message| to_vec(&message));
                    assert_eq!(twice, Ok(once));
                }
            }
        }
    }
    check_every_table(&mut Garbage);
}

#[test]
fn an_envelope_that_is_accepted_holds_all_the_reliable_messages_it_claims() {
    let mut accepted = 0;
    for packet in GOLDEN.iter().flat_map(|(_, _, bytes)| damaged_versions(&hex(bytes))) {
        if let Ok(envelope) = Envelope::decode(&packet) {
            assert!(envelope.items().count() >= envelope.header.reliable.into(), "{packet:02x?}");
            accepted += 1;
        }
    }
    assert!(accepted > 100);
}

#[test]
fn a_million_levels_of_nesting_are_skipped_without_a_stack() {
    let nested = [vec![0x81; 1_000_000], vec![0]].concat();
    let packet = [hex("86 01 00 00 00 00"), nested.clone()].concat();
    let messages: Vec<_> = Envelope::decode(&packet).unwrap().items().map(|item| item.1).collect();
    assert!(messages == [&nested]);

    let goodbye = [hex("83 01 07"), nested].concat();
    assert_eq!(decode(&goodbye), Ok(crate::wire::control::FromDevice::Goodbye { boot: 7 }));
}
