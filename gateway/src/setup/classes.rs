//! Changing a task's classes, with every other key that names one.

use std::collections::BTreeMap;

use fogline_host::wording::quoted;
use toml_edit::{InlineTable, Item, Value};

use super::SetupError;
use super::toml::{entries, existing, remove, replace, set, set_texts, text, text_at};

pub(super) fn set_classes(
    task: &mut Item,
    classes: &[String],
    renamed: &BTreeMap<String, String>,
) -> Result<(), SetupError> {
    let renamed = BTreeMap::from_iter(renamed.iter().filter(|(old, new)| old != new));
    if let Some(old) = renamed.keys().find(|old| classes.contains(old)) {
        return Err(SetupError::Invalid(format!(
            "{} cannot be renamed while another class takes its name, since labels go by names",
            quoted(old)
        )));
    }
    set_texts(task, "classes", classes);
    if classes.len() > 2 {
        remove(task, &["sensitivity", "device_class"]);
    }
    let rename = |value: &mut Value| {
        if let Some(new) = text(value).and_then(|old| renamed.get(&old).copied()) {
            replace(value, new);
        }
    };
    for (table, key) in [
        ("unlabelled", "class"),
        ("events", "classes"),
        ("teacher", "class"),
        ("teacher", "otherwise"),
        ("teacher", "classes"),
    ] {
        existing(task, table)
            .and_then(|it| existing(it, key))
            .into_iter()
            .for_each(|it| each_value(it, rename));
    }
    existing(task, "renamed").into_iter().for_each(|it| each_value(it, rename));
    // A teacher's word for a class that is gone teaches nothing.
    if let Some(meanings) = existing(task, "teacher").and_then(|it| existing(it, "classes")) {
        retain(meanings, |_, class| classes.contains(class));
    }
    for (old, new) in renamed {
        match existing(task, "renamed") {
            Some(table) => set(table, old, new),
            None => set(task, "renamed", InlineTable::from_iter([(old, new)])),
        }
    }
    if let Some(table) = existing(task, "renamed") {
        retain(table, |old, new| !classes.contains(old) && classes.contains(new));
        if entries(Some(table)).next().is_none() {
            remove(task, &["renamed"]);
        }
    }
    Ok(())
}

fn each_value(item: &mut Item, change: impl Fn(&mut Value)) {
    if let Some(table) = item.as_table_like_mut() {
        table.iter_mut().filter_map(|(_, it)| it.as_value_mut()).for_each(change);
    } else if let Some(list) = item.as_array_mut() {
        list.iter_mut().for_each(change);
    } else {
        item.as_value_mut().into_iter().for_each(change);
    }
}

/// Of a table of texts.
fn retain(table: &mut Item, is_kept: impl Fn(&String, &String) -> bool) {
    for key in Vec::from_iter(entries(Some(table)).map(|(key, _)| key.to_owned())) {
        if !text_at(table, &key).is_some_and(|value| is_kept(&key, &value)) {
            remove(table, &[&key]);
        }
    }
}
