//! What the names of a task with two classes say: which class is "on", and what is then the case.

use fogline_core::learn::Class;
use fogline_host::recording::{folded, truth};

use super::command::CommandKind;
use crate::events::calm_class;
use crate::labels::{Labelling, positive_class};
use crate::settings::TaskShape;

/// Those of Home Assistant's binary sensors. It refuses an entity with any other.
pub(super) const DEVICE_CLASSES: [&str; 29] = [
    "battery",
    "battery_charging",
    "carbon_monoxide",
    "cold",
    "connectivity",
    "door",
    "garage_door",
    "gas",
    "glass_break",
    "heat",
    "light",
    "lock",
    "moisture",
    "motion",
    "moving",
    "occupancy",
    "opening",
    "plug",
    "power",
    "presence",
    "problem",
    "running",
    "safety",
    "smoke",
    "sound",
    "tamper",
    "update",
    "vibration",
    "window",
];

const OFF_NAMES: [&str; 13] = [
    "absent",
    "away",
    "clear",
    "closed",
    "dry",
    "empty",
    "free",
    "idle",
    "none",
    "still",
    "stopped",
    "unoccupied",
    "vacant",
];
const NEGATIONS: [&str; 2] = ["no", "not"];
/// Names of an "on" class that leave it to the task's name to say what is on.
const GENERAL_NAMES: [&str; 5] = ["active", "busy", "detected", "in use", "used"];

/// Each device class that is guessed, with the words that suggest it in a task's name, and the
/// names of an "on" class that do. Where only the class says anything, the first match counts.
const GUESSES: [(&str, &[&str], &[&str]); 11] = [
    ("occupancy", &["occupancy", "occupied"], &["occupied", "someone"]),
    ("presence", &["presence", "present"], &["home", "present"]),
    ("motion", &["motion", "movement"], &["motion", "movement"]),
    ("running", &["running"], &["running"]),
    ("moisture", &["flood", "leak", "leaks", "moisture"], &["flooded", "leak", "leaking", "wet"]),
    ("smoke", &["smoke"], &["smoke"]),
    ("vibration", &["vibration"], &["vibrating", "vibration"]),
    ("opening", &["opening"], &["open", "opened"]),
    ("door", &["door"], &["open", "opened"]),
    ("window", &["window"], &["open", "opened"]),
    (
        "problem",
        &["anomaly", "failure", "fault", "faults", "problem"],
        &["abnormal", "anomaly", "broken", "failure", "fault", "faulty", "problem"],
    ),
];

/// Of a fusion task with two classes: the positive one, or the one that is not calm, or the second.
pub fn on_class(shape: &TaskShape, labelling: &Labelling) -> Option<Class> {
    let classes = &shape.classes;
    let named_off = || {
        let mut off = classes.iter().filter(|(_, name)| means_off(name));
        off.next().filter(|_| off.next().is_none()).map(|(class, _)| class)
    };
    let off = || calm_class(classes).or_else(named_off).unwrap_or(Class(0));
    CommandKind::Sensitivity.applies_to(shape).then(|| {
        positive_class(classes, labelling.unlabelled).unwrap_or_else(|| Class(off().0 ^ 1))
    })
}

/// `None` if unsure, since a wrong one would have Home Assistant show the wrong words.
pub(super) fn guess_device_class(task: &str, on_name: &str) -> Option<&'static str> {
    let (task, on) = (words(task), words(on_name).join(" "));
    let task_has = |wanted: &[&str]| task.iter().any(|word| wanted.contains(&word.as_str()));
    let is_general = on == "1" || truth(&on) == Some(true) || GENERAL_NAMES.contains(&on.as_str());
    let mut by_task = GUESSES.iter().filter(|(_, of_task, of_class)| {
        task_has(of_task)
            && (of_class.contains(&on.as_str()) || is_general && !task_has(&NEGATIONS))
    });
    let by_class = || GUESSES.iter().find(|(.., of_class)| of_class.contains(&on.as_str()));
    by_task.next().filter(|_| by_task.next().is_none()).or_else(by_class).map(|(name, ..)| *name)
}

fn means_off(name: &str) -> bool {
    match &words(name)[..] {
        [word] => OFF_NAMES.contains(&word.as_str()),
        [first, ..] => NEGATIONS.contains(&first.as_str()),
        [] => false,
    }
}

fn words(name: &str) -> Vec<String> {
    let name = folded(name);
    let words = name.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::deployment;

    #[test]
    fn on_is_the_positive_class_or_the_one_that_is_not_calm_or_the_second() {
        for (keys, expected) in [
            ("classes = ['1', '0']", Some("1")),
            ("classes = ['fault', 'ok']", Some("fault")),
            ("classes = ['Occupied', 'Empty']", Some("Occupied")),
            ("classes = ['home', 'not_home']", Some("home")),
            ("classes = ['cat', 'dog']", Some("dog")),
            ("classes = ['cat', 'dog']\nunlabelled = { class = 'dog', after = '1h' }", Some("cat")),
            ("classes = ['0', '1', '2']", None),
        ] {
            let deployment = deployment(keys);
            let plan = &deployment.tasks[0];
            assert_eq!(plan.on_class().map(|it| plan.shape.classes.name(it)), expected, "{keys}");
        }
    }

    #[test]
    fn a_device_class_is_guessed_only_where_on_means_what_it_does_there() {
        for (task, on, expected) in [
            ("occupancy", "1", Some("occupancy")),
            ("desk-occupancy", "In use", Some("occupancy")),
            ("use", "occupied", Some("occupancy")),
            ("anna", "home", Some("presence")),
            ("washer", "running", Some("running")),
            ("front_door", "open", Some("door")),
            ("valve", "open", Some("opening")),
            ("leaks", "yes", Some("moisture")),
            ("door", "broken", Some("problem")),
            ("occupancy", "empty", None),
            ("no_motion", "1", None),
            ("door_fault", "1", None),
            ("window", "dirty", None),
            ("use", "busy", None),
        ] {
            assert_eq!(guess_device_class(task, on), expected, "{task} and {on}");
        }
        assert!(GUESSES.iter().all(|(name, ..)| DEVICE_CLASSES.contains(name)));
    }
}
