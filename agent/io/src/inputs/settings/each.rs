//! One input written once for many rooms.

use fogline_host::settings::{Section, Value};

use super::Read;

const MARK: &str = "{each}";
const MAX_NAMES: usize = 1_024;

/// What `{each}` stands for in one copy of an input, if the input has copies.
pub(super) struct Each(Option<String>);

pub(super) fn read_list(value: &Value) -> Read<Vec<String>> {
    value.distinct_texts(1..=MAX_NAMES)
}

impl Each {
    /// One for each copy of an input. The file's `shared` list serves where it has none of its own.
    pub fn of(input: Section<'_>, features: &[Value], shared: &[String]) -> Read<Vec<Self>> {
        let marked = features.iter().find(|feature| feature.key().contains(MARK));
        let names = match (input.get("each"), marked) {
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
    pub fn fill(&self, text: &str, value: &Value) -> Read<String> {
        match &self.0 {
            Some(name) => Ok(text.replace(MARK, name)),
            None if text.contains(MARK) => Err(value.error(
                r#"{each} must also be in the features' names, as in "{each}/co2", with a list in `each`"#,
            )),
            None => Ok(text.to_owned()),
        }
    }

    pub fn text(&self, value: &Value) -> Read<String> {
        self.fill(&value.text()?, value)
    }

    pub fn long_text(&self, value: &Value) -> Read<String> {
        self.fill(&value.long_text()?, value)
    }

    /// What the log calls this copy of an input.
    pub fn qualify(&self, input: &str) -> String {
        self.0.as_ref().map_or_else(|| input.to_owned(), |name| format!("{input}/{name}"))
    }
}
