//! What a task reads from a recording.

use std::collections::BTreeMap;

use fogline_host::settings::{Checked, Field, OneOrMore, Origin, Setting, Text};

/// The name of a recording's column, and where the deployment asks for it.
#[derive(Clone, Debug)]
pub struct ColumnName {
    pub name: String,
    pub origin: Origin,
    /// What an error says before the name, such as `site "air" reads`.
    pub wanted_as: String,
}

impl ColumnName {
    /// The column that a key names, if the key is there.
    pub fn read(field: &Field<Text>) -> Option<Self> {
        field.get().map(|name| Self::of_key(name, name.to_string()))
    }

    fn of_key<T>(key: &Setting<T>, name: String) -> Self {
        Self { name, origin: key.origin().clone(), wanted_as: format!("`{}` is", key.key()) }
    }

    pub fn of_feature(site: &str, feature: &str, origin: &Origin) -> Self {
        Self {
            name: feature.to_owned(),
            origin: origin.clone(),
            wanted_as: format!("site {} reads", fogline_host::wording::quoted(site)),
        }
    }
}

/// One column of times, or one of dates and one of times of day.
#[derive(Clone, Debug)]
pub struct TimeColumns {
    pub date: ColumnName,
    pub time_of_day: Option<ColumnName>,
}

impl TimeColumns {
    pub fn read(time: &Field<OneOrMore<Text>>) -> Checked<Option<Self>> {
        let Some(value) = time.get() else { return Ok(None) };
        let mut columns =
            value.distinct(2)?.into_iter().map(|name| ColumnName::of_key(value, name));
        Ok(columns.next().map(|date| Self { date, time_of_day: columns.next() }))
    }

    pub fn names(&self) -> Vec<String> {
        [&self.date]
            .into_iter()
            .chain(&self.time_of_day)
            .map(|column| column.name.clone())
            .collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Columns {
    pub features: Vec<ColumnName>,
    /// One for each room of a fusion task that a row has, one for each site of a peers task,
    /// and for a chain one more than it has stages.
    pub labels: Vec<Option<ColumnName>>,
    /// Where records have ids, one for each of those labels.
    pub ids: Vec<ColumnName>,
    /// The subject of each sensor of ids, by its device's member number and its name.
    pub id_sensors: BTreeMap<(usize, String), u16>,
    /// Whether a column may be a feature and a label too, as when one site reads another's truth.
    pub may_read_labels: bool,
    pub time: Option<TimeColumns>,
    /// The name of the row's source or room, and the file of a chain's picture.
    pub source: Option<ColumnName>,
    pub image: Option<ColumnName>,
}
