//! Follows each decider's decisions, and opens and clears its alarm.

use std::collections::BTreeMap;
use std::fmt;

use fogline_core::{Instant, Key, stored};
use fogline_host::published::PublicEvent;
use fogline_host::wording::quoted;

use super::rules::EventRules;
use crate::clock::Now;
use crate::task::{Decision, DecisionStatus, TaskPlan};

/// An alarm has opened or cleared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AlarmEvent {
    pub by: String,
    pub class: String,
    pub is_open: bool,
    /// Of the decision that opened the alarm, and of the one that caused this.
    pub opened: Key,
    pub key: Key,
    pub unix_us: u64,
}

/// Classes and deciders go by name, so that an alarm outlives a change of the deployment.
#[derive(Clone, Debug, Default)]
struct Alarm {
    class: String,
    opened: Key,
    /// When its class was last decided, and for which record. A restart counts as such a time.
    seen_at: Option<Instant>,
    seen: Key,
}

#[derive(Debug, Default)]
pub struct Alarms {
    open: BTreeMap<String, Alarm>,
    /// A class that would be an alarm, and since when it has been decided.
    rising: BTreeMap<String, (String, Instant)>,
    /// No later than the first alarm that time alone clears.
    look_at: Option<Instant>,
    has_looked: bool,
}

stored!(Alarm { class, opened });
stored!(Alarms { open });

impl Alarms {
    pub fn is_open(&self, by: &str) -> bool {
        self.open.contains_key(by)
    }

    /// One decision can clear an alarm, and open another.
    pub fn handle_decision(
        &mut self,
        now: Now,
        plan: &TaskPlan,
        decision: &Decision,
        events: &mut Vec<AlarmEvent>,
    ) {
        let (rules, by) = (&plan.events, decision.by.as_ref().map_or(&plan.name, |by| &by.name));
        // A chain's starting thresholds are the user's own, but an untaught classifier only guesses.
        let is_guess = decision.status == DecisionStatus::WarmingUp && decision.passage.is_none();
        let Some(vote) = decision.vote.filter(|_| !is_guess && !rules.classes.is_empty()) else {
            return;
        };
        let (class, key) = (plan.classes().name(vote.class), decision.key);
        if let Some(alarm) = self.open.get_mut(by).filter(|alarm| alarm.class == class) {
            (alarm.seen_at, alarm.seen) = (Some(now.instant), key);
            self.rising.remove(by);
            return;
        }
        let is_over = |alarm: &mut Alarm| alarm.end(now, rules) <= now.instant;
        if self.open.get_mut(by).is_some_and(is_over) {
            events.extend(self.open.remove(by).map(|alarm| alarm.event(by, false, key, now)));
        }
        if !rules.classes.contains(&vote.class) {
            self.rising.remove(by);
            return;
        }
        let since = match self.rising.get(by) {
            Some((rising, since)) if rising == class => *since,
            _ => {
                self.rising.entry(by.clone()).insert_entry((class.to_owned(), now.instant)).get().1
            }
        };
        if now.instant.since(since) >= rules.confirm_us && !self.open.contains_key(by) {
            let seen_at = Some(now.instant);
            let alarm = Alarm { class: class.to_owned(), opened: key, seen_at, seen: key };
            events.push(alarm.event(by, true, key, now));
            self.open.insert(by.clone(), alarm);
            self.rising.remove(by);
            self.look_at = self.look_at.or(Some(now.instant.after(rules.hold_us)));
        }
    }

    /// Clears the alarms that time has ended, and at first those that the deployment no longer has.
    pub fn advance(&mut self, now: Now, plan: &TaskPlan, events: &mut Vec<AlarmEvent>) {
        let is_first = !std::mem::replace(&mut self.has_looked, true);
        if !is_first && self.poll_timeout(&plan.events).is_none_or(|at| at > now.instant) {
            return;
        }
        let (rules, deciders) = (&plan.events, plan.deciders());
        let is_raised =
            |class: &str| plan.classes().find(class).is_some_and(|it| rules.classes.contains(&it));
        let mut ends = Vec::new();
        let is_over = |by: &String, alarm: &mut Alarm| {
            let end = alarm.end(now, rules);
            ends.extend(Some(end).filter(|end| *end > now.instant));
            rules.clears_in_silence && end <= now.instant
                || is_first && !(deciders.contains(&by.as_str()) && is_raised(&alarm.class))
        };
        let over = self.open.extract_if(.., is_over);
        events.extend(over.map(|(by, it)| it.event(&by, false, it.seen.max(it.opened), now)));
        self.look_at = ends.into_iter().min();
    }

    pub fn poll_timeout(&self, rules: &EventRules) -> Option<Instant> {
        self.look_at.filter(|_| rules.clears_in_silence)
    }

    /// Applies an event that was stored.
    pub fn redo(&mut self, by: &str, class: Option<&str>, opened: Key) {
        self.open.remove(by);
        let alarm = |class: &str| Alarm { class: class.to_owned(), opened, ..Alarm::default() };
        self.open.extend(class.map(|class| (by.to_owned(), alarm(class))));
    }

    /// What the task's successor starts from.
    pub fn handed_on(self) -> Self {
        Self { open: self.open, ..Self::default() }
    }
}

impl Alarm {
    fn end(&mut self, now: Now, rules: &EventRules) -> Instant {
        self.seen_at.get_or_insert(now.instant).after(rules.hold_us)
    }

    fn event(&self, by: &str, is_open: bool, key: Key, now: Now) -> AlarmEvent {
        let (by, class) = (by.to_owned(), self.class.clone());
        AlarmEvent { by, class, is_open, opened: self.opened, key, unix_us: now.unix_us }
    }
}

impl AlarmEvent {
    pub fn public(&self) -> PublicEvent<'_> {
        let Self { by, class, is_open, opened, key, unix_us } = self;
        PublicEvent::new(by, Some(class), *opened, *is_open, *key, *unix_us)
    }
}

impl fmt::Display for AlarmEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.is_open { "opened" } else { "cleared" };
        write!(f, "an alarm for class {} has {what} at {}", quoted(&self.class), quoted(&self.by))
    }
}

#[cfg(test)]
mod tests {
    use fogline_core::learn::{Class, Vote};
    use fogline_core::snapshot::copy_by_snapshot;
    use fogline_core::time::SECOND_US;

    use super::*;
    use crate::task::Decider;
    use crate::testing::{deployment, parse};

    fn at(seconds: u64) -> Now {
        Now { instant: Instant::from_micros(seconds * SECOND_US), unix_us: 0 }
    }

    /// Decides one slot of a minute for each letter, where `-` is no class. Events are `+q3` and `-q9`.
    fn play(alarms: &mut Alarms, plan: &TaskPlan, first: u64, classes: &str) -> String {
        let mut events = Vec::new();
        for (slot, letter) in (first..).zip(classes.chars()) {
            let class = "pqr".find(letter).map(|place| Class(place as u8));
            let decision = Decision {
                slot: None,
                key: Key(slot),
                by: plan.chain().map(|_| Decider::named("a".to_owned())),
                vote: class.map(|class| Vote { class, ..Vote::default() }),
                status: DecisionStatus::Ok,
                missing: Vec::new(),
                effort: None,
                passage: None,
            };
            // Decisions come a little early or late.
            let now = at(60 * slot + slot % 2);
            alarms.advance(now, plan, &mut events);
            alarms.handle_decision(now, plan, &decision, &mut events);
        }
        let sign = |event: &AlarmEvent| if event.is_open { '+' } else { '-' };
        let texts = events.iter().map(|it| format!("{}{}{}", sign(it), it.class, it.key.0));
        texts.collect::<Vec<_>>().join(" ")
    }

    fn events(keys: &str, classes: &str) -> String {
        play(&mut Alarms::default(), &deployment(keys).tasks[0], 0, classes)
    }

    #[test]
    fn a_blip_opens_nothing_and_flapping_is_one_alarm() {
        assert_eq!(events("", "pqpqpp"), "");
        assert_eq!(events("", "pqqpqppqpppppp"), "+q2 -q12");
        assert_eq!(events("events = { confirm = '0s', hold = '0s' }", "qpq"), "+q0 -q1 +q2");
    }

    #[test]
    fn a_dead_sensor_clears_nothing_and_another_alarm_follows_the_first() {
        assert_eq!(events("", "qq--------p"), "+q1 -q10");
        assert_eq!(events("", "qqrrrrrr"), "+q1 -q6 +r6");
        assert_eq!(events("events.classes = ['p']", "qqpp"), "+p3");
        assert_eq!(events("events = false", "qqqq"), "");
    }

    #[test]
    fn a_chains_alarm_opens_at_once_and_clears_when_nothing_more_passes() {
        let chain = parse(
            "name = 'test'\n[tasks.watch]\nkind = 'chain'\ndeadline = '1s'\nevents.hold = '90s'
            sources.a = {}\nstages = [{ name = 'only', feature = 'x' }]",
        );
        assert_eq!(play(&mut Alarms::default(), &chain.tasks[0], 0, "pqqp---q"), "+11 -12 +17");
    }

    #[test]
    fn an_alarm_outlives_a_restart_unless_its_class_is_no_alarm_any_more() {
        let mut before = Alarms::default();
        play(&mut before, &deployment("").tasks[0], 0, "qq");
        for (keys, expected) in [("", "-q105"), ("events.classes = ['r']", "-q1")] {
            let mut after = Alarms::default();
            copy_by_snapshot(&before, &mut after).unwrap();
            assert_eq!(play(&mut after, &deployment(keys).tasks[0], 100, "pppppp"), expected);
        }
    }
}
