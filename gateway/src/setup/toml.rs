//! Changes to a TOML document that leave its comments and its layout as they are.

use toml_edit::{Array, Item, Table, TableLike, Value};

/// The table under a key, which is made if there is none. In an inline table it is inline too.
pub(super) fn table_in<'a>(parent: &'a mut Item, key: &str) -> &'a mut Item {
    if !parent.get(key).is_some_and(Item::is_table_like) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent[key] =
            if parent.is_inline_table() { table.into_inline_table().into() } else { table.into() };
    }
    &mut parent[key]
}

/// `Item::get_mut` would add the key.
pub(super) fn existing<'a>(table: &'a mut Item, key: &str) -> Option<&'a mut Item> {
    table.as_table_like_mut()?.get_mut(key)
}

/// Sets a key, which keeps the comments before and after it.
pub(super) fn set(table: &mut Item, key: &str, new: impl Into<Value>) {
    match existing(table, key).and_then(Item::as_value_mut) {
        Some(old) => replace(old, new),
        None => table[key] = Item::Value(new.into()),
    }
}

pub(super) fn replace(old: &mut Value, new: impl Into<Value>) {
    let decor = old.decor().clone();
    *old = new.into();
    *old.decor_mut() = decor;
}

/// Sets a list of texts. Those that it has already keep their own comments.
pub(super) fn set_texts(table: &mut Item, key: &str, wanted: &[String]) {
    if texts(table.get(key)) == wanted {
        return;
    }
    let Some(list) = existing(table, key).and_then(Item::as_array_mut) else {
        return set(table, key, Array::from_iter(wanted));
    };
    while list.len() > wanted.len() {
        list.remove(list.len() - 1);
    }
    for (place, new) in wanted.iter().enumerate() {
        match list.get_mut(place) {
            Some(old) if text(old).as_ref() == Some(new) => {}
            Some(old) => replace(old, new),
            None => list.push(new),
        }
    }
}

pub(super) fn remove(table: &mut Item, keys: &[&str]) {
    if let Some(table) = table.as_table_like_mut() {
        keys.iter().for_each(|key| drop(table.remove(key)));
    }
}

/// A bare number or boolean is text too, as in any deployment.
pub(super) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.value().clone()),
        Value::Integer(number) => Some(number.value().to_string()),
        Value::Float(number) => Some(number.value().to_string()),
        Value::Boolean(flag) => Some(flag.value().to_string()),
        _ => None,
    }
}

pub(super) fn text_at(table: &Item, key: &str) -> Option<String> {
    text(table.get(key)?.as_value()?)
}

pub(super) fn texts(list: Option<&Item>) -> Vec<String> {
    list.and_then(Item::as_array).into_iter().flatten().filter_map(text).collect()
}

pub(super) fn entries(table: Option<&Item>) -> impl Iterator<Item = (&str, &Item)> {
    table.and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter)
}

/// `wanted`, or that with the first number that the table has no key for.
pub(super) fn free_key(table: &Item, wanted: &str) -> String {
    let mut keys = (1..).map(|n| if n == 1 { wanted.to_owned() } else { format!("{wanted}-{n}") });
    keys.find(|key| table.get(key).is_none()).unwrap_or_default()
}
