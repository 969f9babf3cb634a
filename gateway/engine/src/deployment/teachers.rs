//! What teachers need of the rest of a deployment.

use std::collections::BTreeMap;
use std::fmt::Write;

use fogline_core::learn::Class;
use fogline_core::wire::Topic;
use fogline_host::settings::{Document, SettingsError};
use fogline_host::wording::{did_you_mean, listed, quoted};
use serde_json::json;

use crate::kinds::KINDS;
use crate::labels::{Teacher, TeacherSource, for_subject};
use crate::settings::Subject;
use crate::task::{ReadContext, TaskPlan};

/// A task of the gateway's own making, in which devices send a teacher's readings. It decides nothing.
#[derive(Clone, Debug)]
pub struct TeacherFeed {
    pub plan: TaskPlan,
    /// The place of the task that is taught.
    pub task: usize,
    /// For each member and each of its seats, the subjects that this reading labels.
    pub subjects: Vec<Vec<Vec<usize>>>,
}

/// Checks every teacher, and returns what those that are sensors need.
pub(super) fn teacher_feeds(tasks: &[TaskPlan]) -> Result<Vec<TeacherFeed>, SettingsError> {
    let mut teacher_feeds = Vec::<TeacherFeed>::new();
    for (place, task) in tasks.iter().enumerate() {
        let Some(teacher) = &task.labelling.teacher else { continue };
        let at_teacher = |cause| teacher.origin.error(cause);
        match &teacher.source {
            TeacherSource::Task { name, by, .. } => {
                check_task(tasks, task, teacher, name, by.as_deref()).map_err(at_teacher)?;
            }
            TeacherSource::Sensor { device, feature } => {
                let feed =
                    TeacherFeed::new(place, task, teacher, device, feature).map_err(at_teacher)?;
                let mut others = tasks.iter().chain(teacher_feeds.iter().map(|it| &it.plan));
                if others.any(|other| other.id == feed.plan.id) {
                    return Err(at_teacher(
                        "the teacher hashes to a task's id. Rename this task".to_owned(),
                    ));
                }
                teacher_feeds.push(feed);
            }
            TeacherSource::Topic { .. } => {}
        }
    }
    Ok(teacher_feeds)
}

fn check_task(
    tasks: &[TaskPlan],
    taught: &TaskPlan,
    teacher: &Teacher,
    name: &str,
    by: Option<&str>,
) -> Result<(), String> {
    let named = |name: &str| tasks.iter().find(|task| task.name == name);
    let source = named(name).ok_or_else(|| {
        let advice = did_you_mean(name, tasks.iter().map(|task| task.name.as_str()));
        format!("there is no task {}. {advice}", quoted(name))
    })?;
    let teacher_of = |task: &&TaskPlan| match &task.labelling.teacher.as_ref()?.source {
        TeacherSource::Task { name, .. } => named(name),
        _ => None,
    };
    let mut line = vec![taught.name.as_str()];
    for above in std::iter::successors(Some(source), teacher_of).take(tasks.len()) {
        line.push(&above.name);
        if above.name == taught.name {
            let circle = line.join(" ← ");
            return Err(format!(
                "teachers must not go round in a circle, as in {circle}. Remove one"
            ));
        }
    }
    let classes = || source.shape.classes.iter().map(|(_, name)| name);
    if !classes().any(|class| teacher.rule.classify(class).is_some()) {
        return Err(format!(
            "none of the teacher's classes, {}, is one of this task's. Map them, such as classes = {{ {} = {} }}",
            listed(classes()),
            quoted(source.shape.classes.name(Class(1))),
            quoted(taught.shape.classes.name(Class(1)))
        ));
    }
    let subjects = Vec::from_iter(source.shape.deciding_names());
    for subject_name in taught.shape.deciding_names() {
        let wanted = by.map(|by| for_subject(by, subject_name));
        match wanted.as_deref() {
            Some(wanted) if !subjects.contains(&wanted) => {
                let advice = did_you_mean(wanted, subjects.iter().copied());
                return Err(format!("task {} has no {}. {advice}", quoted(name), quoted(wanted)));
            }
            None if subjects.len() > 1 => {
                return Err(format!(
                    r#"task {} decides for {}. Choose with `by`, such as by = {} or by = "{{each}}""#,
                    quoted(name),
                    listed(subjects.iter().copied()),
                    quoted(subjects[0])
                ));
            }
            _ => {}
        }
    }
    Ok(())
}

impl TeacherFeed {
    fn new(
        place: usize,
        task: &TaskPlan,
        teacher: &Teacher,
        device: &str,
        feature: &str,
    ) -> Result<Self, String> {
        let mut sensors = BTreeMap::<String, BTreeMap<String, Vec<usize>>>::new();
        for (place, Subject { name: subject, .. }) in task.shape.deciding() {
            let (device, feature) = (for_subject(device, subject), for_subject(feature, subject));
            if !Topic::allows_name(&device) {
                return Err(format!(
                    "{} cannot go in an MQTT topic: {}",
                    quoted(&device),
                    Topic::NAME_RULE
                ));
            }
            let role = task.roles.iter().find(|it| it.device == device).and_then(|it| it.role());
            if role.is_some_and(|role| role.sensors().any(|own| own == feature)) {
                let feature = quoted(&feature);
                return Err(format!(
                    "the task reads {feature} itself, so it would be told the answer"
                ));
            }
            sensors.entry(device).or_default().entry(feature).or_default().push(place);
        }
        // As text, so that it is checked and given its defaults like any task. JSON's strings are TOML's too.
        let (id, period_us) = (task.id, teacher.period_us);
        let mut text = format!(
            "[teacher-{id}]\nkind = 'fusion'\nmethod = 'raw'\nclasses = [0, 1]\nperiod = '{period_us}us'\n"
        );
        let all = sensors.iter().flat_map(|(device, own)| own.keys().map(move |it| (device, it)));
        for (site, (device, feature)) in all.enumerate() {
            let (device, feature) = (json!(device), json!(feature));
            let _ = writeln!(
                text,
                "sites.t{site:05} = {{ device = {device}, features = [{feature}] }}"
            );
        }
        let plan = Document::parse("the teacher's sensors", &text).and_then(|document| {
            TaskPlan::read(document.root().children().remove(0), ReadContext::PLAIN, KINDS)
        });
        let subjects = sensors.into_values().map(|own| own.into_values().collect()).collect();
        Ok(Self { plan: plan.map_err(|error| error.to_string())?, task: place, subjects })
    }
}
