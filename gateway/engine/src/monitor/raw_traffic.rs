//! The traffic of sending every reading, in the packets of method `raw`.

use fogline_core::kinds::fusion::{EXACT_WIDTH, Up};
use fogline_core::wire::to_vec;
use fogline_host::traffic::Traffic;

use crate::settings::Keys;
use crate::task::TaskPlan;

/// An envelope's array head, epoch, two counters and flags, once a session is a few hundred messages old.
const HEADER_BYTES: usize = 9;
/// A link that loses nothing has this many messages acknowledged at once.
const MESSAGES_AN_ACK: f64 = 32.0;

/// For each member, the bytes of one slot. It is empty where readings come at their own pace.
///
/// `topic_bytes` gives the length of a device's topic.
pub(super) fn slot_bytes(
    plan: &TaskPlan,
    now_us: u64,
    topic_bytes: impl Fn(&str) -> usize,
) -> Vec<f64> {
    if plan.shape.keys != Keys::Slots {
        return Vec::new();
    }
    let mut widths = vec![Vec::new(); plan.roles.len()];
    for site in &plan.shape.sites {
        plan.member(&site.device).into_iter().for_each(|member| widths[member].push(site.width));
    }
    // Every message but the first has a key of one byte.
    let key_bytes = to_vec(&plan.schedule.slot_at(now_us).0).len() - 1;
    let message_bytes = |width: &usize| {
        1 + to_vec(&Up::Readings { seat: 0, code: &vec![0; EXACT_WIDTH * width] }).len()
    };
    let members = plan.roles.iter().zip(widths).map(|(role, widths)| {
        let packet =
            |body| Traffic::publish(topic_bytes(&role.device), HEADER_BYTES + body).bytes as f64;
        let acks = (widths.len() as f64 / MESSAGES_AN_ACK).min(1.0);
        packet(key_bytes + widths.iter().map(message_bytes).sum::<usize>()) + acks * packet(0)
    });
    members.collect()
}
