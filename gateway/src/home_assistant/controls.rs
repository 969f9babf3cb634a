//! What each subject's select and number show. That is read from the gateway, so a label from
//! anywhere shows too.

use std::collections::BTreeMap;

use fogline_core::Instant;
use fogline_core::learn::Class;
use fogline_core::time::{SECOND_US, sooner};
use fogline_engine::clock::Now;
use fogline_engine::controls::{CommandKind, RESTING_OPTION, option_of};
use fogline_engine::deployment::Deployment;
use fogline_engine::gateway::Gateway;
use fogline_engine::task::TaskPlan;
use serde_json::Map;

use super::Retained;
use super::topics::controls_topic;

/// Between two passes over all subjects, however many labels and commands come.
const READ_SPACING_US: u64 = SECOND_US / 4;

pub(super) fn has_controls(task: &TaskPlan) -> bool {
    [CommandKind::Now, CommandKind::Sensitivity].iter().any(|it| it.applies_to(&task.shape))
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct ControlState {
    label: Option<Class>,
    sensitivity: u8,
}

pub(super) struct Controls {
    /// As last published, by the places of the task and the subject.
    states: BTreeMap<(usize, usize), ControlState>,
    /// When some may next be out of date.
    due: Option<Instant>,
    not_before: Instant,
}

impl Controls {
    pub fn new() -> Self {
        let start = Instant::default();
        Self { states: BTreeMap::new(), due: Some(start), not_before: start }
    }

    /// The gateway has done something that may have changed a label or a sensitivity.
    pub fn invalidate(&mut self) {
        self.due = Some(Instant::default());
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.due.map(|due| due.max(self.not_before))
    }

    /// Reads the states if that is due, and returns those that have changed.
    pub fn poll_changes(&mut self, now: Now, gateway: &Gateway) -> Vec<Retained> {
        let mut changes = Vec::new();
        if self.poll_timeout().is_none_or(|due| now.instant < due) {
            return changes;
        }
        (self.due, self.not_before) = (None, now.instant.after(READ_SPACING_US));
        let deployment = &gateway.deployment;
        for (task, plan) in deployment.tasks.iter().enumerate().filter(|it| has_controls(it.1)) {
            for (subject, _) in plan.shape.deciding() {
                let runner = gateway.task(task);
                let label = runner.present_label(now, subject);
                self.due = sooner(self.due, label.changes_at);
                let state =
                    ControlState { label: label.class, sensitivity: runner.sensitivity(subject) };
                if self.states.insert((task, subject), state) != Some(state) {
                    changes.push(message(deployment, (task, subject), state));
                }
            }
        }
        changes
    }

    pub fn messages(&self, deployment: &Deployment) -> impl Iterator<Item = Retained> {
        self.states.iter().map(|(place, state)| message(deployment, *place, *state))
    }
}

fn message(
    deployment: &Deployment,
    (task, subject): (usize, usize),
    ControlState { label, sensitivity }: ControlState,
) -> Retained {
    let (plan, mut fields) = (&deployment.tasks[task], Map::new());
    let option =
        label.map_or(RESTING_OPTION.to_owned(), |it| option_of(plan.shape.classes.name(it)));
    for (kind, value) in
        [(CommandKind::Now, option.into()), (CommandKind::Sensitivity, sensitivity.into())]
    {
        if kind.applies_to(&plan.shape) {
            fields.insert(kind.name().to_owned(), value);
        }
    }
    let topic = controls_topic(deployment, plan, &plan.shape.subjects[subject].name);
    (topic, serde_json::to_vec(&fields).unwrap_or_default())
}
