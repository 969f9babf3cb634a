//! The structures that no sample happens to have. The store's tests migrate the samples.

use fogline_learn::stored::Persistent;
use fogline_learn::{AdaptiveForest, Ensemble};
use serde_cbor::Value;

use super::transcoder::{Layout, Transcoder};
use super::values::map;
use super::{chain, fusion, learn, state};
use crate::kinds::fusion::Pairs;

/// Of a sequence of numbers and flags.
fn transcoded(layout: &Layout, words: &str) -> Vec<u8> {
    let encode = |word: &str| match word.parse::<bool>() {
        Ok(flag) => serde_cbor::to_vec(&flag).unwrap(),
        Err(_) => serde_cbor::to_vec(&word.parse::<u64>().unwrap()).unwrap(),
    };
    let old: Vec<u8> = words.split_whitespace().flat_map(encode).collect();
    Transcoder::run(&old, layout).ok().unwrap()
}

/// What `T`'s stored type keeps of that.
fn migrated<T: Persistent>(layout: &Layout, words: &str) -> Value {
    let new = transcoded(layout, words);
    serde_cbor::value::to_value(serde_cbor::from_slice::<T::Stored<'_>>(&new).unwrap()).unwrap()
}

/// The value at a path of names and indices, as JSON.
fn at(value: &Value, path: &str) -> String {
    let part = path.split('/').fold(value, |value, step| match value {
        Value::Map(fields) => &fields[&Value::Text(step.to_owned())],
        Value::Array(items) => &items[step.parse::<usize>().unwrap()],
        _ => panic!("{value:?} has no {step}"),
    });
    serde_json::to_string(part).unwrap()
}

#[test]
fn a_barred_pair_keeps_its_detectors() {
    let pairs = migrated::<Pairs>(&fusion::PAIRS, "0  1  3 4  1 2 1 0 2  0 7");
    let row = r#"[[3,4],[{"rows":[[1,0]],"observations":2},{"rows":[],"observations":7}]]"#;
    assert_eq!(at(&pairs, "barred/1"), row);
}

#[test]
fn a_background_tree_is_kept() {
    let member = "0  true 1 false 5 6 7 true  0 0  0 0  8 9 ";
    let forest = migrated::<AdaptiveForest>(&learn::ADAPTIVE_FOREST, &(member.repeat(10) + "1"));
    assert_eq!(at(&forest, "members/10/1/splits/1"), "[5,6.0,7,true]");
}

#[test]
fn a_tree_that_was_being_built_keeps_its_window_and_seed() {
    let forests = "0 0 0 0  2  true 50 99 ".repeat(3);
    let words = format!("true  0 0 0  {forests}  0 0  0 0  0 0 1  4");
    let ensemble = migrated::<Ensemble>(&learn::ENSEMBLE, &words);
    assert_eq!(at(&ensemble, "trained/forests/2/pending"), r#"{"rng":{"seed":99},"window":50}"#);
}

#[test]
fn a_chains_early_labels_are_kept() {
    let early = "1  2  1 10 20 true 1 false false false false";
    let words = format!("1 {} 0 0 0  0  {early}  0 0 0  0 false 0", "0 ".repeat(10));
    let engine = serde_cbor::from_slice(&transcoded(&chain::ENGINE, &words)).unwrap();
    let definition =
        map([("kind", "chain".to_owned().into()), ("schedule", map([("period_us", 1.into())]))]);
    let (_, past) = state::split(&definition, &Value::Null, engine).ok().unwrap();
    assert_eq!(past.subjects[&2].labels, [(10..20, 1)]);
}

#[test]
fn a_count_beyond_the_input_is_refused() {
    let huge = serde_cbor::to_vec(&u32::MAX).unwrap();
    assert!(Transcoder::run(&huge, &Layout::List(&Layout::Item)).is_err());
}
