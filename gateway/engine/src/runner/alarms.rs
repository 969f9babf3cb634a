//! A task's dealings with its alarms.

use super::{Outputs, TaskRunner};
use crate::clock::Now;
use crate::gateway::Gateway;
use crate::task::{Notice, Output, Step};

impl TaskRunner {
    /// Shows the alarms the time, and the decisions from a place in the outputs on.
    pub(super) fn watch_alarms(&mut self, now: Now, from: usize, outputs: &mut Outputs) {
        let mut events = Vec::new();
        self.alarms.advance(now, &self.plan, &mut events);
        for output in outputs.range(from..) {
            if let Output::Decision { decision, .. } = output {
                self.alarms.handle_decision(now, &self.plan, decision, &mut events);
            }
        }
        for event in events {
            let class = event.is_open.then_some(event.class.as_str());
            let step = Step::Alarm { by: &event.by, opened: event.opened.0, class };
            self.steps.iter_mut().for_each(|steps| steps.push(now.unix_us, step));
            self.notice(outputs, Notice::Alarm(event));
        }
    }
}

impl Gateway {
    pub fn is_alarmed(&self, task: usize, by: &str) -> bool {
        self.tasks[task].alarms.is_open(by)
    }

    /// Forgets what a task has under way at the end of a replay, which means nothing to a live one.
    pub fn leave_the_past(&mut self, task: usize) {
        let task = &mut self.tasks[task];
        task.alarms = Default::default();
        (0..task.roster.len()).for_each(|member| task.roster.touch(member).link.rekey(|_| None));
    }
}
