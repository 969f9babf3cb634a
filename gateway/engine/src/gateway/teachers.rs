//! Listens to teachers: topics, devices' sensors and tasks. `tutoring` makes labels of what they say.

use fogline_core::kinds::fusion::{Up, read_code};
use fogline_core::learn::Class;
use fogline_core::wire::decode;
use serde_json::Value;

use super::machine::Gateway;
use crate::clock::Now;
use crate::labels::{Teacher, TeacherLabel, TeacherSource, for_pupil};
use crate::runner::TaskRunner;
use crate::task::{Decision, DecisionStatus, Kind, Notice, Output};

impl Gateway {
    /// The topics of teachers, to subscribe to.
    pub fn teacher_topics(&self) -> impl Iterator<Item = &String> {
        let teachers = self.deployment.tasks.iter().flat_map(|task| &task.labelling.teacher);
        teachers
            .flat_map(|teacher| match &teacher.source {
                TeacherSource::Topic { topics, .. } => Some(topics.keys()),
                _ => None,
            })
            .flatten()
    }

    /// Takes a message if it is a teacher's, and returns whether it was.
    pub(super) fn overhear(
        &mut self,
        now: Now,
        topic: &str,
        payload: &[u8],
        retained: bool,
    ) -> bool {
        let mut is_taken = false;
        for &taught in &self.taught {
            let TaskRunner { plan, tuition, .. } = &mut self.tasks[taught];
            let Some(Teacher {
                source: TeacherSource::Topic { topics, pointer, max_age_us, .. },
                rule,
                ..
            }) = &plan.labelling.teacher
            else {
                continue;
            };
            let Some(pupils) = topics.get(topic) else { continue };
            is_taken = true;
            // There is no telling how old a retained message is.
            let Some(value) = value_in(payload, pointer).filter(|_| !retained) else { continue };
            let (class, during_us) = (rule.classify(&value), now.unix_us..now.unix_us + max_age_us);
            pupils.iter().for_each(|pupil| tuition.handle_state(*pupil, class, during_us.clone()));
        }
        is_taken
    }

    /// Passes on what devices have read for teachers.
    pub(super) fn handle_lookouts(&mut self) {
        let (tasks, lookouts) = self.tasks.split_at_mut(self.deployment.tasks.len());
        for (heard, lookout) in lookouts.iter_mut().zip(&self.deployment.lookouts) {
            let TaskRunner { plan, tuition, .. } = &mut tasks[lookout.task];
            let Some(Teacher { rule, period_us, .. }) = &plan.labelling.teacher else { continue };
            for (member, key, message) in heard.overheard.iter_mut().flat_map(std::mem::take) {
                let Ok(Up::Readings { seat, code }) = decode(&message) else { continue };
                let reading = read_code(code, 1).and_then(|mut readings| readings.next()?.get());
                let Some(class) = reading.and_then(|it| rule.classify(&it.to_string())) else {
                    continue;
                };
                for &pupil in lookout.pupils[member].get(usize::from(seat)).into_iter().flatten() {
                    let during_us = key.0 * period_us..key.next().0 * period_us;
                    tuition.schedule(0, TeacherLabel { pupil, during_us, class });
                }
            }
        }
    }

    /// Tells teachers' pupils what they need of an output.
    pub fn learn_from(&mut self, output: &Output) {
        match output {
            Output::Decision { task, decision } => self.learn_from_decision(*task, decision),
            Output::Notice {
                task: Some(task),
                notice: Notice::Left { device } | Notice::Silent { device },
            } => {
                self.miss_device(*task, device);
            }
            _ => {}
        }
    }

    /// Passes a decision on to the tasks that learn from its own.
    fn learn_from_decision(&mut self, master: usize, decision: &Decision) {
        let master = &self.deployment.tasks[master];
        for &taught in &self.taught {
            let TaskRunner { plan, tuition, .. } = &mut self.tasks[taught];
            let Some(Teacher {
                source: TeacherSource::Task { name, by, min_confidence, hold_us },
                rule,
                period_us,
                ..
            }) = &plan.labelling.teacher
            else {
                continue;
            };
            if *name != master.name {
                continue;
            }
            let is_trusted = decision.status != DecisionStatus::WarmingUp
                && decision.confidence() >= *min_confidence;
            let said = decision.vote.filter(|_| is_trusted).map(|vote| vote.class);
            let class = said.and_then(|said| rule.classify(master.classes().name(said)));
            let (decider, at_us) =
                (decision.by.as_ref().map_or(name, |by| &by.name), decision.unix_us(master));
            let listens =
                |pupil: &str| by.as_ref().is_none_or(|by| for_pupil(by, pupil) == *decider);
            for (pupil, _) in plan.deciders().into_iter().enumerate().filter(|it| listens(it.1)) {
                match (&master.kind, class) {
                    // A site reports only the decisions that differ from its last.
                    (Kind::Peers(_), _) => {
                        tuition.lag_us = master.schedule.period_us + master.schedule.wait_us;
                        tuition.handle_state(pupil, class, at_us..u64::MAX);
                    }
                    (_, None) => {}
                    (Kind::Fusion(_), Some(class)) => {
                        let from_us = at_us + master.horizon_slots() * master.key_us();
                        let during_us = from_us..from_us + master.key_us();
                        tuition.schedule(0, TeacherLabel { pupil, during_us, class });
                    }
                    // One pass speaks for its period, so a rejection waits for the items after it.
                    (Kind::Chain(chain), Some(class)) => {
                        let from_us = at_us - at_us % period_us;
                        let to_us = from_us + period_us;
                        let deadlines = chain.sources.iter().map(|source| source.deadline_us);
                        let (due_us, to_us) = match said {
                            Some(Class(0)) => (to_us + deadlines.max().unwrap_or(0), to_us),
                            _ => (0, to_us.max(at_us + hold_us)),
                        };
                        tuition.schedule(
                            due_us,
                            TeacherLabel { pupil, during_us: from_us..to_us, class },
                        );
                    }
                }
            }
        }
    }

    /// Ends what stands of a peers site's decision, for the tasks that it teaches.
    fn miss_device(&mut self, master: usize, device: &str) {
        let master = &self.deployment.tasks[master];
        let Some(peers) = master.peers() else { return };
        let is_there =
            |site: &str| peers.site(site).is_some_and(|it| peers.sites[it].device == device);
        for &taught in &self.taught {
            let TaskRunner { plan, tuition, .. } = &mut self.tasks[taught];
            if let Some(Teacher { source: TeacherSource::Task { name, by, .. }, .. }) =
                &plan.labelling.teacher
                && *name == master.name
            {
                for (place, pupil) in plan.deciders().into_iter().enumerate() {
                    if is_there(&for_pupil(by.as_deref().unwrap_or(master.deciders()[0]), pupil)) {
                        tuition.doubt(Some(place));
                    }
                }
            }
        }
    }
}

/// A bare payload, or a field of a JSON one, as text. `None` if the message is about something else.
fn value_in(payload: &[u8], pointer: &str) -> Option<String> {
    let Ok(tree) = serde_json::from_slice::<Value>(payload) else {
        return Some(String::from_utf8_lossy(payload.trim_ascii()).into_owned());
    };
    tree.pointer(pointer)
        .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}
