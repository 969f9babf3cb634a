//! One site of a fusion task, as the deployment file gives it.

use fogline_agent::internal::quoted;
use fogline_core::internal::fusion::FusionRole;
use fogline_core::stored;

use super::Method;
use crate::deployment::{ColumnName, DeploymentError, Origin, Value};

#[derive(Clone, Debug, Default)]
pub(crate) struct SiteSettings {
    pub name: String,
    pub device: String,
    pub features: Vec<String>,
    /// Whether its readings must stay on its device.
    pub private: bool,
    pub origin: Origin,
}

stored!(SiteSettings { name, device, features, private });

impl SiteSettings {
    /// Whether it is the same site, wherever it runs.
    pub fn is_like(&self, other: &Self) -> bool {
        self.name == other.name && self.features == other.features
    }

    /// What it reads from a recording.
    pub fn recorded_columns(&self) -> impl Iterator<Item = ColumnName> {
        self.features
            .iter()
            .map(|feature| ColumnName::of_feature(&self.name, feature, &self.origin))
    }
}

pub(super) fn read_site(
    value: &Value,
    label: Option<&ColumnName>,
    method: Method,
) -> Result<SiteSettings, DeploymentError> {
    let name = value.key_as_name()?;
    let site = value.section(&["features", "device", "private"])?;
    let listed = site.require("features", r#"["CO2"]"#)?;
    let features = listed.distinct_texts(1..=FusionRole::MAX_FEATURES)?;
    if let Some(label) = label.filter(|label| features.contains(&label.name)) {
        let (site, label) = (quoted(&name), quoted(&label.name));
        return Err(listed.error(format!(
            "site {site} reads {label}, which is the label, so it would be told the answer"
        )));
    }
    let private = site.or("private", false, Value::flag)?;
    if private && method != Method::Votes {
        let (site, method) = (quoted(&name), quoted(method.name()));
        return Err(value.error(format!("site {site} is private, but method {method} would send its readings. Set method = \"votes\"")));
    }
    Ok(SiteSettings {
        private,
        device: site.or("device", name.clone(), Value::name)?,
        name,
        features,
        origin: listed.origin().clone(),
    })
}
