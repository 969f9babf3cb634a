//! Reads teachers: topics, devices' sensors and other tasks. Their values go into the
//! label queue of each task that they teach.

use std::sync::Arc;

use fogline_core::kinds::fusion::{Up, read_code};
use fogline_core::learn::Class;
use fogline_core::wire::decode;
use serde_json::Value;

use super::machine::Gateway;
use crate::clock::Now;
use crate::deployment::Deployment;
use crate::labels::{LabelQueue, Teacher, TeacherLabel, TeacherSource, for_subject};
use crate::runner::TaskRunner;
use crate::settings::TaskShape;
use crate::task::{Decision, DecisionStatus, Notice, Output, TaskPlan};

pub(super) struct Teachers {
    deployment: Arc<Deployment>,
    /// The places of the tasks that have one.
    taught: Vec<usize>,
}

impl Teachers {
    pub fn new(deployment: &Arc<Deployment>) -> Self {
        let is_taught = |task: &usize| deployment.tasks[*task].labelling.teacher.is_some();
        Self {
            taught: (0..deployment.tasks.len()).filter(is_taught).collect(),
            deployment: Arc::clone(deployment),
        }
    }

    /// Each task that is taught: its place, its shape and its teacher.
    fn iter(&self) -> impl Iterator<Item = (usize, &TaskShape, &Teacher)> {
        self.taught.iter().filter_map(|&task| {
            let plan = &self.deployment.tasks[task];
            Some((task, &*plan.shape, plan.labelling.teacher.as_ref()?))
        })
    }

    /// What to subscribe to.
    pub fn topics(&self) -> impl Iterator<Item = &String> {
        let of_teachers = self.iter().filter_map(|(.., teacher)| match &teacher.source {
            TeacherSource::Topic { topics, .. } => Some(topics.keys()),
            _ => None,
        });
        of_teachers.flatten()
    }

    /// Takes a message if it is a teacher's, and returns whether it was.
    pub fn handle_publication(
        &self,
        tasks: &mut [TaskRunner],
        now: Now,
        topic: &str,
        payload: &[u8],
        retained: bool,
    ) -> bool {
        let mut is_taken = false;
        for (task, _, teacher) in self.iter() {
            let TeacherSource::Topic { topics, pointer, max_age_us, .. } = &teacher.source else {
                continue;
            };
            let Some(subjects) = topics.get(topic) else { continue };
            is_taken = true;
            // There is no telling how old a retained message is.
            let Some(value) = value_in(payload, pointer)
                .filter(|_| !retained && tasks[task].clock_hold.is_none())
            else {
                continue;
            };
            let (class, during_us) =
                (teacher.rule.classify(&value), now.unix_us..now.unix_us + max_age_us);
            for &subject in subjects {
                tasks[task].label_queue.handle_state(subject, class, during_us.clone());
            }
        }
        is_taken
    }

    /// Passes on what devices have read for teachers.
    pub fn handle_feeds(&self, tasks: &mut [TaskRunner]) {
        let (tasks, runners) = tasks.split_at_mut(self.deployment.tasks.len());
        for (runner, feed) in runners.iter_mut().zip(&self.deployment.teacher_feeds) {
            let TaskRunner { plan, label_queue, .. } = &mut tasks[feed.task];
            let Some(Teacher { rule, period_us, .. }) = &plan.labelling.teacher else { continue };
            for (member, key, message) in
                runner.teacher_readings.iter_mut().flat_map(std::mem::take)
            {
                let Ok(Up::Readings { seat, code }) = decode(&message) else { continue };
                let reading = read_code(code, 1).and_then(|mut readings| readings.next());
                let Some(class) = reading.and_then(|it| rule.classify_reading(it)) else {
                    continue;
                };
                for &subject in feed.subjects[member].get(usize::from(seat)).into_iter().flatten() {
                    let during_us = key.0 * period_us..key.next().0 * period_us;
                    label_queue.schedule(0, TeacherLabel { subject, during_us, class });
                }
            }
        }
    }

    /// Passes one task's output on to the tasks that it teaches.
    pub fn handle_output(&self, tasks: &mut [TaskRunner], output: &Output) {
        let (Output::Decision { task: source, .. } | Output::Notice { task: Some(source), .. }) =
            output
        else {
            return;
        };
        let source = &self.deployment.tasks[*source];
        for (task, shape, teacher) in self.iter() {
            let TeacherSource::Task { name, by, .. } = &teacher.source else { continue };
            if *name != source.name {
                continue;
            }
            let queue = &mut tasks[task].label_queue;
            for (place, subject) in shape.deciding() {
                match output {
                    Output::Decision { decision, .. } => {
                        teach(queue, (place, &subject.name), teacher, source, decision)
                    }
                    // What a site last decided stands only while its device is there.
                    Output::Notice {
                        notice: Notice::Left { device } | Notice::Silent { device },
                        ..
                    } if source.shape.sites_decide => {
                        let wanted = by.as_deref().map(|by| for_subject(by, &subject.name));
                        let wanted = wanted.as_deref().or(source.shape.deciding_names().next());
                        if source
                            .shape
                            .sites
                            .iter()
                            .any(|site| Some(&*site.name) == wanted && site.device == *device)
                        {
                            queue.forget_current(Some(place));
                        }
                    }
                    _ => {}
                }
            }
        }
    }
}

/// A replay has neither a teacher's devices nor its task, and says what those would have.
impl Gateway {
    /// What its sensor or topic said of a subject at some time, and when that is to be known.
    pub fn handle_teacher_class(
        &mut self,
        task: usize,
        (subject, class): (usize, Class),
        at_us: u64,
        due_us: u64,
    ) {
        let TaskRunner { plan, label_queue, .. } = &mut self.tasks[task];
        if let Some(Teacher { period_us, .. }) = plan.labelling.teacher {
            label_queue.schedule(
                due_us,
                TeacherLabel { subject, during_us: at_us..at_us + period_us, class },
            );
        }
    }

    pub fn handle_teacher_decision(&mut self, task: usize, source: &TaskPlan, decision: &Decision) {
        let TaskRunner { plan, label_queue, .. } = &mut self.tasks[task];
        let Some(teacher) = &plan.labelling.teacher else { return };
        for (place, subject) in plan.shape.deciding() {
            teach(label_queue, (place, &subject.name), teacher, source, decision);
        }
    }
}

/// Queues what a decision of the task `source` says of one subject.
fn teach(
    queue: &mut LabelQueue,
    (subject, name): (usize, &str),
    teacher: &Teacher,
    source: &TaskPlan,
    decision: &Decision,
) {
    let TeacherSource::Task { min_confidence, hold_us, ref by, .. } = teacher.source else {
        return;
    };
    if decision.is_late
        || by.as_deref().is_some_and(|by| for_subject(by, name) != decision.by(source))
    {
        return;
    }
    let is_trusted =
        decision.status != DecisionStatus::WarmingUp && decision.confidence() >= min_confidence;
    let decided = decision.vote.filter(|_| is_trusted).map(|vote| vote.class);
    let class =
        decided.and_then(|decided| teacher.rule.classify(source.shape.classes.name(decided)));
    let (shape, at_us) = (&source.shape, decision.unix_us(source));
    if shape.sites_decide {
        queue.lag_us = source.schedule.period_us + source.schedule.wait_us;
        return queue.handle_state(subject, class, at_us..u64::MAX);
    }
    let Some(class) = class else { return };
    let (due_us, during_us) = if shape.has_items() {
        // One pass labels its whole period, so a rejection waits for the items after it.
        let from_us = at_us - at_us % teacher.period_us;
        let to_us = from_us + teacher.period_us;
        match decided {
            Some(Class(0)) => (to_us + shape.deadline_us, from_us..to_us),
            _ => (0, from_us..to_us.max(at_us + hold_us)),
        }
    } else {
        let from_us = at_us + shape.horizon_us();
        (0, from_us..from_us + shape.key_us)
    };
    queue.schedule(due_us, TeacherLabel { subject, during_us, class });
}

/// A bare payload, or a field of a JSON one, as text. `None` if the message is about something else.
fn value_in(payload: &[u8], pointer: &str) -> Option<String> {
    let Ok(tree) = serde_json::from_slice::<Value>(payload) else {
        return Some(String::from_utf8_lossy(payload.trim_ascii()).into_owned());
    };
    tree.pointer(pointer)
        .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}
