//! An ONNX model as the classifier of a fusion or peers site.

use fogline_core::model::Model;
use fogline_core::wire::to_vec;
use fogline_host::models::Models;
use fogline_host::onnx::Classifier;
use fogline_host::settings::{Checked, Count, Field, Origin, refuse};
use fogline_host::wording::quoted;

use super::model::ModelTable;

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
    /// The site's model, if it has one. Its file goes into `models`. Only a peers site has `class`.
    pub(crate) fn read(
        table: &ModelTable,
        class: Option<&Field<Count>>,
        scores: usize,
        models: &mut Models,
    ) -> Checked<Option<Self>> {
        let Some(path) = table.model.get() else {
            let cause = "is a setting of a model, and the site has no `model`";
            refuse(&[&table.output, &table.logits], cause)?;
            return class.map_or(Ok(()), |class| refuse(&[class], cause)).map(|()| None);
        };
        let class = class.map_or(Ok(None), |class| class.within(0..=u32::MAX))?;
        let model = table.read(Model { class, ..Model::default() }, models)?;
        Ok(Some(Self { encoded: to_vec(&model), model, scores, origin: path.origin().clone() }))
    }
}

/// Loads the model of each site, which comes after its name and its number of features. Returns a
/// warning instead if there is no ONNX Runtime to do that.
pub(crate) fn check_site_models<'a>(
    sites: impl Iterator<Item = (&'a String, usize, &'a Option<SiteModel>)>,
    models: &Models,
) -> Checked<Option<String>> {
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
