//! The layouts of the learners.

use super::transcoder::Layout::{self, *};
use super::transcoder::Number::*;
use super::transcoder::{Fields, Transcoded, Transcoder};

pub(super) const RNG: Layout = Struct(&[("seed", Item)]);

pub(super) const ADWIN: Layout = Struct(&[("rows", List(&List(&Item))), ("observations", Item)]);

pub(super) const SPREADS: Layout = Core(&List(&Array(3, &Item)));

/// The classes' weights, and the Gaussians.
const NAIVE_BAYES: Layout = Core(&Tuple(&[List(&Item), List(&Array(3, &Item))]));

pub(super) const MIXER: Layout =
    Struct(&[("losses", Packed(F32)), ("weights", Packed(F32)), ("sharpness", Item)]);

pub(super) const ENSEMBLE: Layout = Custom(|t| {
    t.out.map(1)?;
    match t.input.bool()? {
        true => t.field("trained", &EXPERTS),
        false => t.field("untrained", &Struct(&[("seed", Item)])),
    }
});

const EXPERTS: Layout = Struct(&[
    ("examples", Struct(&[("readings", Packed(F32)), ("labels", Packed(U8)), ("next", Item)])),
    ("forests", Array(3, &ROLLING_FOREST)),
    ("linear", Struct(&[("spreads", SPREADS), ("weights", Packed(F32))])),
    ("bayes", NAIVE_BAYES),
    ("mixer", MIXER),
    ("rng", RNG),
]);

const ROLLING_FOREST: Layout = Struct(&[
    ("trees", TREES),
    ("labels_since_start", Item),
    ("pending", Optional(&Struct(&[("window", Item), ("rng", RNG)]))),
]);

const TREES: Layout = Struct(&[
    ("roots", Table(&[("node", Item), ("count", Item)])),
    ("nodes", Custom(tree_nodes)),
    ("counts", List(&Item)),
    ("gains", Packed(F32)),
]);

/// A list of nodes becomes an array for each field.
fn tree_nodes(t: &mut Transcoder<'_>) -> Transcoded {
    let (nodes, mut thresholds) = (t.count()?, Vec::new());
    let mut arrays = ["columns", "to_lower", "leaves"].map(|name| (name, Vec::new()));
    for _ in 0..nodes {
        t.pack(F32, &mut thresholds)?;
        arrays.iter_mut().try_for_each(|(_, array)| t.convert_into(array, &Item))?;
    }
    t.out.map(4)?.str("thresholds")?.bytes(&thresholds)?;
    for (name, array) in arrays {
        t.out.str(name)?.array(nodes as u64)?;
        t.append(&array);
    }
    Ok(())
}

pub(super) const ADAPTIVE_FOREST: Layout =
    Struct(&[("members", Custom(|t| t.table(10, MEMBER))), ("rng", RNG)]);

const MEMBER: Fields = &[
    ("tree", Custom(hoeffding_tree)),
    ("background", Optional(&Custom(hoeffding_tree))),
    ("warning", ADWIN),
    ("drift", ADWIN),
    ("right", Item),
    ("seen", Item),
];

const SPLIT: Fields =
    &[("feature", Item), ("threshold", Item), ("below", Item), ("missing_goes_above", Item)];

const LEAF: Fields = &[
    ("features", List(&Item)),
    ("class_weights", Packed(F64)),
    ("bayes", NAIVE_BAYES),
    ("ranges", Packed(F32Pair)),
    ("weight_since_attempt", Item),
];

/// A list of nodes becomes their flags, a table of splits and a table of leaves.
fn hoeffding_tree(t: &mut Transcoder<'_>) -> Transcoded {
    let nodes = t.count()?;
    let mut tables = [("splits", SPLIT, 0, Vec::new()), ("leaves", LEAF, 0, Vec::new())];
    t.out.map(3)?.str("is_leaf")?.array(nodes as u64)?;
    for _ in 0..nodes {
        let is_leaf = t.input.bool()?;
        t.out.bool(is_leaf)?;
        let (_, fields, count, rows) = &mut tables[usize::from(is_leaf)];
        *count += 1;
        t.divert(rows, |t| t.row(fields))?;
    }
    for (name, fields, count, rows) in tables {
        t.out.str(name)?;
        t.table_head(count, fields)?;
        t.append(&rows);
    }
    Ok(())
}
