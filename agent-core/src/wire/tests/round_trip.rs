//! Every message is written and read as the reference says.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_cbor::Value;

use super::catalogue::{Check, Row, Wire, check_every_table, check_every_tagged_table};
use super::seeded;
use crate::cbor::Unreadable;
use crate::cbor::{decode, to_vec};

#[test]
fn every_message_is_written_as_its_golden_bytes_and_read_from_them() {
    struct Golden;
    impl Check for Golden {
        fn table<T: Wire>(&mut self, rows: Vec<Row<T>>) {
            for Row { example, bytes, .. } in rows {
                assert_eq!(to_vec(&example), bytes, "{example:?}");
                assert_eq!(decode(bytes), Ok(example));
            }
        }
    }
    check_every_table(&mut Golden);
}

#[test]
fn any_message_reads_back_the_same_and_is_an_array_to_serde_cbor() {
    struct RoundTrip;
    impl Check for RoundTrip {
        fn table<T: Wire>(&mut self, rows: Vec<Row<T>>) {
            for row in rows {
                let outcome = TestRunner::new(seeded()).run(&row.arbitrary, |message| {
                    let bytes = &*to_vec(&message).leak();
                    prop_assert_eq!(decode(bytes), Ok(message));
                    prop_assert!(matches!(serde_cbor::from_slice(bytes), Ok(Value::Array(_))));
                    Ok(())
                });
                outcome.unwrap();
            }
        }
    }
    check_every_table(&mut RoundTrip);
}

#[test]
fn a_message_that_is_cut_short_or_followed_by_a_byte_is_malformed() {
    struct Exact;
    impl Check for Exact {
        fn table<T: Wire>(&mut self, rows: Vec<Row<T>>) {
            for Row { bytes, .. } in rows {
                for len in 0..bytes.len() {
                    assert_eq!(decode::<T>(&bytes[..len]), Err(Unreadable::Malformed));
                }
                assert_eq!(decode::<T>([bytes, &[0]].concat().leak()), Err(Unreadable::Malformed));
            }
        }
    }
    check_every_table(&mut Exact);
}

#[test]
fn no_two_kinds_of_message_share_a_tag() {
    struct Tags(BTreeSet<Value>);
    impl Check for Tags {
        fn table<T: Wire>(&mut self, rows: Vec<Row<T>>) {
            let tag =
                |row: &Row<T>| serde_cbor::from_slice::<Vec<Value>>(row.bytes).unwrap().remove(0);
            for tag in rows.iter().map(tag).collect::<BTreeSet<_>>() {
                assert!(self.0.insert(tag.clone()), "{tag:?} is used twice");
            }
        }
    }
    check_every_tagged_table(&mut Tags(BTreeSet::new()));
}
