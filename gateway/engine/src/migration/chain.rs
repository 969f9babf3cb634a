//! The layouts of a chain task.

use super::shared::{BASELINES, MARK, MARK_RUNS};
use super::transcoder::Layout::{self, *};
use super::transcoder::Number::*;
use super::transcoder::{Malformed, Transcoded, Transcoder};

pub(super) const SETTINGS: Layout = ArrayStruct(&[
    ("sources", List(&SOURCE)),
    ("stages", List(&STAGE)),
    ("scheduler", Named(&["continuous", "turns"])),
    ("is_shared", Item),
    ("is_nested", Item),
    ("audit", Item),
    ("label_window", Item),
    ("queue_items", Item),
    ("queue_bytes", Item),
    ("switch_us", Item),
    ("discharge_rate", Item),
    ("latency_us", Item),
    ("adaptive", ADAPTIVE),
    ("source_column", Item),
]);

const SOURCE: Layout = ArrayStruct(&[
    ("name", Item),
    ("device", Item),
    ("rate", Item),
    ("max_rate", Item),
    ("importance", Item),
    ("theta", Item),
    ("deadline_us", Item),
    ("thresholds", Item),
    ("has_own_scoring", Item),
]);

const STAGE: Layout = ArrayStruct(&[
    ("role", Core(&Item)),
    ("placement", Custom(placement)),
    ("service_us", Item),
    ("threshold", Item),
    ("is_learned", Item),
    ("has_truth", Item),
    ("needs_payload", Item),
    ("timeout_us", Item),
]);

fn placement(t: &mut Transcoder<'_>) -> Transcoded {
    match (t.count()?, t.input.u8()?) {
        (1, 0) => _ = t.out.str("source")?,
        (1, 1) => _ = t.out.str("gateway")?,
        (2, 2) => t.convert(&Struct(&[("workers", Item)]))?,
        _ => return Err(Malformed),
    }
    Ok(())
}

const ADAPTIVE: Layout = ArrayStruct(&[
    ("theta_step", Item),
    ("rate_step", Item),
    ("max_rate_factor", Item),
    ("half_life_us", Item),
]);

pub(super) const ENGINE: Layout = Struct(&[("histories", List(&HISTORY))]);

pub(super) const HISTORY: Layout = Struct(&[
    ("counts", COUNTS),
    ("labels_learned", Item),
    ("run", Item),
    ("next_serial", Item),
    ("recent", RECENT),
    ("early_labels", Table(&[("target", Item), ("runs", MARK_RUNS)])),
    ("labelled", Table(&[("key", Item), EXAMPLE, ("measured", Item)])),
    ("stage_labelled", Table(&[("key", Item), EXAMPLE])),
    ("fully_scored", Table(&[EXAMPLE])),
    ("baselines", BASELINES),
]);

const COUNTS: Layout = Struct(&[
    ("passed", Item),
    ("rejected", Item),
    ("late", Item),
    ("expired", Item),
    ("overflowed", Item),
    ("failed", Item),
    ("lost", Item),
    ("labelled", Item),
    ("true_passes", Item),
    ("false_passes", Item),
]);

const RECENT: Layout = Table(&[
    ("key", Item),
    ("marks", List(&MARK)),
    ("outcome sent scores audit", Custom(item_result)),
    ("baselines", Item),
]);

fn item_result(t: &mut Transcoder<'_>) -> Transcoded {
    match t.input.bool()? {
        true => t.convert(&Flattened(&[Item, Item, Packed(F32), Item]))?,
        false => _ = t.out.null()?.u8(0)?.bytes(&[])?.f32(0.0)?,
    }
    Ok(())
}

const EXAMPLE: (&str, Layout) = ("scores sent audit label stage_labels", Custom(example));

fn example(t: &mut Transcoder<'_>) -> Transcoded {
    const VALUES: &[Layout] = &[Packed(F32), Item, Item, Optional(&Item), List(&Optional(&Item))];
    VALUES.iter().try_for_each(|value| t.convert(value))
}
