//! The layouts of a fusion task.

use super::learn::{ADAPTIVE_FOREST, ADWIN, ENSEMBLE, MIXER, RNG, SPREADS};
use super::shared::{BASELINES, FEATURES, MARK, MARK_RUNS, SITE_MODEL};
use super::transcoder::Layout::{self, *};
use super::transcoder::Number::*;
use super::transcoder::{Malformed, Transcoded, Transcoder};

pub(super) const SETTINGS: Layout = Struct(&[
    ("classes", List(&Item)),
    ("method", Noting(|shape, mut at| at.str().map(|it| shape.method = it.into()), &Item)),
    ("sites", Noting(|shape, mut at| at.u16().map(|it| shape.sites = it.into()), &SITES)),
    ("label_window", Item),
    ("memory_bytes", Item),
    ("deadband", Item),
    ("trouble", TROUBLE_SETTINGS),
    ("fleet", Noting(|shape, mut at| at.bool().map(|it| shape.is_fleet = it), &FLEET_SETTINGS)),
    ("horizon_slots", Item),
    ("ids", Noting(|shape, mut at| at.bool().map(|it| shape.has_ids = it), &ID_SETTINGS)),
    ("time_zone", Optional(&Item)),
]);

const SITES: Layout = Table(&[
    ("name", Item),
    ("device", Item),
    ("features", FEATURES),
    ("model", SITE_MODEL),
    ("private", Item),
]);

const TROUBLE_SETTINGS: Layout = Struct(&[
    ("factor", Item),
    ("batch", Item),
    ("feedback_interval", Item),
    (
        "aggregation",
        Noting(|shape, mut at| at.str().map(|it| shape.aggregation = it.into()), &Item),
    ),
    ("gate", Named(&["published", "bayes"])),
]);

const FLEET_SETTINGS: Layout = Optional(&Struct(&[("rooms", List(&Item)), ("shares_model", Item)]));

const ID_SETTINGS: Layout =
    Optional(&Struct(&[("sensors", List(&Item)), ("reuse_after_us", Item)]));

pub(super) const ENGINE: Layout = Custom(|t| {
    t.out.map(1)?;
    if t.shape.is_fleet { t.field("fleet", &Custom(fleet)) } else { t.field("plain", &ROOM) }
});

fn fleet(t: &mut Transcoder<'_>) -> Transcoded {
    let rooms = t.count()?;
    t.out.map(4)?.str("rooms")?;
    t.array(rooms, &ROOM)?;
    t.field("shared", &ROOM)?;
    t.field("earlier_labels", &Item)?;
    t.out.str("timers_us")?;
    t.array(rooms, &Item)
}

const ROOM: Layout = Custom(|t| t.convert(if t.shape.has_ids { &ID_ROOM } else { &SLOT_ROOM }));

const ID_ROOM: Layout = Struct(&[
    ("ensemble", ENSEMBLE),
    ("labels_by_class", List(&Item)),
    ("labels_learned", Item),
    ("parts", PARTS),
    ("absent", List(&Item)),
    ("reconnect_by_us", Optional(&Item)),
    ("is_paused", Item),
    ("baselines", BASELINES),
]);

const PARTS: Layout = Table(&[
    ("id", Item),
    ("slot", Item),
    ("deadline_us", Optional(&Item)),
    ("readings", Packed(F32)),
    ("is_reported", List(&Item)),
    ("opinions", Packed(F32)),
    ("mark", MARK),
    ("prediction", Optional(&Item)),
]);

const SLOT_ROOM: Layout = Struct(&[
    ("learner", Custom(learner)),
    ("started", Item),
    ("next_key", Optional(&Item)),
    ("inbox", Struct(&[("timelines", List(&PAGES)), ("future", List(&PAGES))])),
    ("history", RECORD_WINDOW),
    ("waiting_labels", MARK_RUNS),
    ("spools_due", Optional(&Item)),
    ("has_backfill", Item),
    ("unsent_labels", Table(&[("key", Item), ("class", Item)])),
    ("labels_learned", Item),
    ("labels_by_class", List(&Item)),
    ("baselines", BASELINES),
]);

const RECORD_WINDOW: Layout =
    Struct(&[("records", PAGES), ("future", PAGES), ("expired_through", Optional(&Item))]);

const PAGES: Layout = Table(&[("first present bytes", Flattened(&[Item, Item, Item]))]);

/// The reports within those pages.
pub(super) const CODE: Layout = Struct(&[("features", Item), ("code", Item)]);
pub(super) const BALLOT: Layout = Struct(&[("lags", List(&Item))]);

/// The records within those pages. They differ in what the learner kept.
pub(super) fn record_layout(method: &str) -> &'static Layout {
    const ABSENT: (&str, Layout) = ("absent", Optional(&List(&Item)));
    const PREDICTION: (&str, Layout) = ("prediction", Optional(&Item));
    const VOTE: Layout = Optional(&Array(2, &Item));
    const OF_VOTES: Layout =
        Tuple(&[Array(4, &List(&Item)), Optional(&Tuple(&[Item, Optional(&Item)]))]);
    const OF_TROUBLE_SITES: Layout = Core(&Tuple(&[Array(3, &Item), VOTE, Optional(&Item), VOTE]));
    match method {
        "votes" => &Struct(&[("memo", OF_VOTES), ABSENT, PREDICTION, ("mark", MARK)]),
        "hdsm" | "podsm" => {
            &Struct(&[("memo", OF_TROUBLE_SITES), ABSENT, PREDICTION, ("mark", MARK)])
        }
        _ => &Struct(&[("memo", Item), ABSENT, PREDICTION, ("mark", MARK)]),
    }
}

fn learner(t: &mut Transcoder<'_>) -> Transcoded {
    t.convert(match t.shape.method.as_str() {
        "codes" | "raw" | "delta" => &CODES,
        "votes" => &VOTES,
        "hdsm" | "podsm" => &TROUBLE_NETWORK,
        _ => return Err(Malformed),
    })
}

const CODES: Layout =
    Struct(&[("ensemble", ENSEMBLE), ("deadbands", DEADBANDS), ("savings", List(&Item))]);

const DEADBANDS: Layout = Struct(&[
    ("spreads", SPREADS),
    ("base", Item),
    ("offsets", Packed(F32)),
    ("levels", Packed(U8)),
    ("records", Item),
    ("rng", RNG),
]);

const VOTES: Layout = Struct(&[
    ("of_ballots", ENSEMBLE),
    ("of_fragments", ENSEMBLE),
    ("mixer", MIXER),
    ("lead", Item),
    ("allowance", Item),
]);

const TROUBLE_NETWORK: Layout = Struct(&[
    ("graph", GRAPH),
    ("pairs", PAIRS),
    ("aggregator", Custom(aggregator)),
    ("decided", Item),
    ("rng", RNG),
]);

const CONFIDENCES: Layout = Core(&List(&Item));

const GRAPH: Layout = Struct(&[
    ("primaries", Custom(|t| t.array(t.shape.sites, &CONFIDENCES))),
    ("trouble_sites", List(&TROUBLE_SITE)),
    ("next_id", Item),
]);

const TROUBLE_SITE: Layout = Struct(&[
    ("id", Item),
    ("sources", Array(2, &Item)),
    ("confidences", CONFIDENCES),
    ("created_at", Item),
    ("trained_at", Optional(&Item)),
    ("forest", ADAPTIVE_FOREST),
    ("arrivals", Packed(U8)),
    ("inputs", Array(2, &NODE_INPUT)),
    ("usage", RATE_MONITOR),
    ("gain", RATE_MONITOR),
]);

const NODE_INPUT: Layout = Struct(&[
    // Four counts, and two Gaussians a feature.
    ("statistics", Core(&Tuple(&[Array(4, &Item), List(&Array(6, &Item))]))),
    ("gate", Optional(&Struct(&[("prior", Item), ("moments", Packed(F32))]))),
]);

const RATE_MONITOR: Layout = Struct(&[("window", Packed(U8)), ("streak", Item)]);

pub(super) const PAIRS: Layout = Struct(&[
    ("watched", Table(&[("pair", Array(2, &Item)), ("monitor", RATE_MONITOR)])),
    ("barred", Table(&[("pair", Array(2, &Item)), ("detectors", Array(2, &ADWIN))])),
]);

fn aggregator(t: &mut Transcoder<'_>) -> Transcoded {
    match t.shape.aggregation.as_str() {
        "max-confidence" => _ = t.out.str("max_confidence")?,
        "voting" => t.convert(&Struct(&[("voting", RNG)]))?,
        "stacking" => t.convert(&Struct(&[("stacking", ADAPTIVE_FOREST)]))?,
        _ => return Err(Malformed),
    }
    Ok(())
}
