//! An ONNX model as the classifier of a fusion or peers site.

use fogline_core::model::Model;
use fogline_core::wire::to_vec;
use fogline_host::models::Models;
use fogline_host::onnx::Classifier;
use fogline_host::settings::{Origin, Section, SettingsError};
use fogline_host::wording::quoted;

use super::model::read_model;

#[derive(Clone, Debug, Default)]
pub struct SiteModel {
    pub model: Model,
    /// As a role has it.
    pub encoded: Vec<u8>,
    /// One for each class, or only the chance of an incident.
    pub scores: usize,
    origin: Origin,
}

impl PartialEq for SiteModel {
    fn eq(&self, other: &Self) -> bool {
        (&self.model, self.scores) == (&other.model, other.scores)
    }
}

impl SiteModel {
    pub const KEYS: [&str; 3] = ["model", "output", "logits"];

    /// The site's model, if it has one. Its file goes into `models`.
    pub fn read(
        site: &Section<'_>,
        scores: usize,
        models: &mut Models,
    ) -> Result<Option<Self>, SettingsError> {
        let Some(path) = site.get("model") else {
            return match ["output", "logits", "class"].iter().find_map(|key| site.get(key)) {
                Some(stray) => Err(stray.error(format!(
                    "`{}` is a setting of a model, and the site has no `model`",
                    stray.key()
                ))),
                None => Ok(None),
            };
        };
        let model = read_model(site, &Model::default(), models)?;
        Ok(Some(Self { encoded: to_vec(&model), model, scores, origin: path.origin().clone() }))
    }
}

/// Loads the model of each site, which comes after its name and its number of features. Returns a
/// warning instead if there is no ONNX Runtime to do that.
pub(crate) fn check_site_models<'a>(
    sites: impl Iterator<Item = (&'a String, usize, &'a Option<SiteModel>)>,
    models: &Models,
) -> Result<Option<String>, SettingsError> {
    let mut tried = Vec::new();
    for (name, inputs, given) in sites {
        let Some(given) = given.as_ref().filter(|given| !tried.contains(&(*given, inputs))) else {
            continue;
        };
        let Some(bytes) = models.get(&given.model.file) else { continue };
        match Classifier::load(bytes, &given.model, inputs, given.scores) {
            Ok(_) => tried.push((given, inputs)),
            Err(error) if error.is_runtime_missing() => return Ok(Some(error.to_string())),
            Err(error) => {
                return Err(given.origin.error(format!("site {}: {error}", quoted(name))));
            }
        }
    }
    Ok(None)
}
