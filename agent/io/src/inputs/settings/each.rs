//! One input written once for many rooms.

use std::ops::Deref;

use fogline_host::settings::{Checked, Field, List, Setting, Text};

const MARK: &str = "{each}";
const MAX_NAMES: usize = 1_024;

/// What `{each}` stands for in one copy of an input, if the input has copies.
pub(super) struct Each(Option<String>);

pub(super) fn read_list(list: &Setting<List<Text>>) -> Checked<Vec<String>> {
    list.distinct(1..=MAX_NAMES)
}

impl Each {
    /// One for each copy of an input. The file's `shared` list serves where it has none of its own.
    pub fn of<T>(
        own: &Field<List<Text>>,
        features: &[Setting<T>],
        shared: &[String],
    ) -> Checked<Vec<Self>> {
        let marked = features.iter().find(|feature| feature.key().contains(MARK));
        let names = match (own.get(), marked) {
            (None, None) => return Ok(vec![Self(None)]),
            (Some(own), Some(_)) => read_list(own)?,
            (None, Some(_)) if !shared.is_empty() => shared.to_vec(),
            (None, Some(feature)) => {
                return Err(
                    feature.error(r#"{each} needs a list, such as each = ["kitchen", "lab"]"#)
                );
            }
            (Some(own), None) => {
                return Err(
                    own.error(r#"`each` needs {each} in the features' names, as in "{each}/co2""#)
                );
            }
        };
        Ok(names.into_iter().map(Some).map(Self).collect())
    }

    /// Fills in some text that was read from `value`.
    pub fn fill<T>(&self, text: &str, value: &Setting<T>) -> Checked<String> {
        match &self.0 {
            Some(name) => Ok(text.replace(MARK, name)),
            None if text.contains(MARK) => Err(value.error(
                r#"{each} must also be in the features' names, as in "{each}/co2", with a list in `each`"#,
            )),
            None => Ok(text.to_owned()),
        }
    }

    pub fn text(&self, value: &Setting<impl Deref<Target = String>>) -> Checked<String> {
        self.fill(value, value)
    }

    /// What the log calls this copy of an input.
    pub fn qualify(&self, input: &str) -> String {
        self.0.as_ref().map_or_else(|| input.to_owned(), |name| format!("{input}/{name}"))
    }
}
