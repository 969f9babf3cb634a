//! What a task reads from a recording.

use super::{DeploymentError, Origin, Value};

/// The name of a recording's column, and where the deployment asks for it.
#[derive(Clone, Debug)]
pub(crate) struct ColumnName {
    pub name: String,
    pub origin: Origin,
    /// What an error says before the name, such as `site "air" reads`.
    pub wanted_as: String,
}

impl ColumnName {
    /// The column that a key names, if the key is there.
    pub fn read(value: Option<&Value>) -> Result<Option<Self>, DeploymentError> {
        let read = |value: &Value| {
            Ok(Self {
                name: value.text()?,
                origin: value.origin().clone(),
                wanted_as: format!("`{}` is", value.key()),
            })
        };
        value.map(read).transpose()
    }

    pub fn of_feature(site: &str, feature: &str, origin: &Origin) -> Self {
        Self {
            name: feature.to_owned(),
            origin: origin.clone(),
            wanted_as: format!("site {} reads", fogline_agent::internal::quoted(site)),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Columns {
    pub features: Vec<ColumnName>,
    /// One for each room of a fusion task that a row has, one for each site of a peers task,
    /// and for a chain one more than it has stages.
    pub labels: Vec<Option<ColumnName>>,
    /// Where records have ids, one for each of those labels.
    pub ids: Vec<ColumnName>,
    pub time: Option<ColumnName>,
    /// The name of the row's source or room, and the file of a chain's picture.
    pub source: Option<ColumnName>,
    pub image: Option<ColumnName>,
}
