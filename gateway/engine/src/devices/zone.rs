//! What a task's devices are told of the deployment's time zone.

use std::ops::Range;

use fogline_core::Key;
use fogline_core::delivery::Delivery;
use fogline_core::time::Zone;
use fogline_core::wire::SessionMessage;
use fogline_host::time::timestamp;
use jiff::tz::TimeZone;

use super::members::Members;
use crate::clock::Now;

pub struct ZoneUpdates {
    time_zone: TimeZone,
    zone: Zone,
    /// The Unix times for which that was worked out. Empty until the first member is told.
    span_us: Range<u64>,
}

impl ZoneUpdates {
    pub fn new(name: &str) -> Self {
        let time_zone = TimeZone::get(name).unwrap_or(TimeZone::UTC);
        Self { time_zone, zone: Zone::default(), span_us: 0..0 }
    }

    /// Returns whether the members know too little by now.
    fn turn_to(&mut self, unix_us: u64) -> bool {
        if self.span_us.contains(&unix_us) {
            return false;
        }
        let offset_s = self.time_zone.to_offset(timestamp(unix_us)).seconds();
        let change = self.time_zone.following(timestamp(unix_us)).next();
        let zone = Zone {
            offset_s,
            until_us: change
                .as_ref()
                .and_then(|it| it.timestamp().as_microsecond().try_into().ok()),
            later_offset_s: change.map_or(offset_s, |change| change.offset().seconds()),
        };
        let is_news = !self.span_us.is_empty() && zone != self.zone;
        (self.zone, self.span_us) = (zone, unix_us..zone.until_us.unwrap_or(u64::MAX));
        is_news
    }

    /// Tells a member that is joining of the zone, and every member of a change to or from summer time.
    pub fn update(&mut self, now: Now, members: &mut Members, joining: Option<usize>) {
        let told = match (self.turn_to(now.unix_us), joining) {
            (true, _) => 0..members.len(),
            (false, Some(member)) => member..member + 1,
            (false, None) => return,
        };
        for member in told {
            let link = &mut members.touch(member).link;
            link.send(now.instant, Delivery::Reliable, Key(0), &SessionMessage::Zone(self.zone));
        }
    }
}
