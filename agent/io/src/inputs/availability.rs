//! What a message on an availability topic says.

use super::message::{Datum, MessageField, RowHeader, WHOLE, decode};

/// Beside these, `true`, `on`, `1` and their like count.
const ONLINE: [&str; 11] = [
    "online",
    "available",
    "connected",
    "alive",
    "up",
    "awake",
    "asleep",
    "sleeping",
    "ready",
    "init",
    "alert",
];
const OFFLINE: [&str; 9] = [
    "offline",
    "unavailable",
    "not available",
    "disconnected",
    "not connected",
    "connection lost",
    "lost",
    "dead",
    "down",
];
/// The fields that hold the answer. The first of them that does counts.
const FIELDS: [&str; 9] = [
    WHOLE,
    "online",
    "available",
    "availability",
    "connected",
    "alive",
    "status",
    "state",
    "value",
];

/// `None` if it says neither.
pub(super) fn says_online(payload: &[u8]) -> Option<bool> {
    let fields = decode(payload, &mut RowHeader::default()).pop()?.ok()?;
    let named = |name: &str| {
        let field = fields.iter().find(|field| field.name.eq_ignore_ascii_case(name))?;
        meaning(&field.datum)
    };
    // A plain word goes first, since a `state` beside it may be a switch's.
    let answers =
        fields.iter().filter(|it| FIELDS.iter().any(|name| it.name.eq_ignore_ascii_case(name)));
    (answers.chain(fields.iter().filter(|it| !it.name.contains('.'))).find_map(plain_word))
        .or_else(|| FIELDS.into_iter().find_map(named))
        .or_else(|| fields.iter().find_map(plain_word))
}

/// Whether a field is `online` or `offline`, which no sensor would say as a reading.
pub(super) fn plain_word(field: &MessageField) -> Option<bool> {
    let word = field.datum.text()?.to_ascii_lowercase();
    (word == "online" || word == "offline").then_some(word == "online")
}

fn meaning(datum: &Datum) -> Option<bool> {
    let word = datum.text()?.to_ascii_lowercase().replace(['_', '-'], " ");
    match &*word {
        word if ONLINE.contains(&word) => Some(true),
        word if OFFLINE.contains(&word) => Some(false),
        _ => datum.number().filter(|number| *number >= 0.0).map(|number| number > 0.0),
    }
}
