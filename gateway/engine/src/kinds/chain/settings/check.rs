//! Sets a chain's stages up here and now, so that a command can refuse what would fail later.

use fogline_core::kinds::chain::Scorer;
use fogline_host::failure::Failure;
use fogline_host::onnx::OnnxModel;
use fogline_host::settings::SettingsError;
use fogline_host::stages::{Programs, Stage};
use fogline_host::wording::quoted;

use super::ChainSettings;

impl ChainSettings {
    /// Loads each model, and returns a warning instead if there is no ONNX Runtime to do that.
    pub fn check_stage_models(&self) -> Result<Option<String>, SettingsError> {
        for stage in &self.stages {
            for model in stage.role.models() {
                let Some(bytes) = self.models.get(&model.file) else { continue };
                let loaded = OnnxModel::load(bytes, model, stage.role.inputs.len());
                match loaded.and_then(|network| network.place_of(model.class)) {
                    Ok(_) => {}
                    Err(error) if error.is_runtime_missing() => return Ok(Some(error.to_string())),
                    Err(error) => {
                        let name = quoted(&stage.role.name);
                        return Err(stage.origin.error(format!("stage {name}: {error}")));
                    }
                }
            }
        }
        Ok(None)
    }

    pub fn check_replayable(&self, programs: &Programs) -> Result<(), Failure> {
        let (recorded, source_names) = (&self.recorded, self.source_names());
        let lack = if recorded.source.is_none() && self.sources.len() > 1 {
            Some("`source`, the recording's column that names each row's source")
        } else if recorded.image.is_none() && self.stages.iter().any(|stage| stage.needs_payload) {
            Some("`image`, the recording's column that names each row's picture file")
        } else if recorded.time.is_none() && self.sources.iter().all(|source| source.rate == 0.0) {
            Some("`time`, or a source with a `rate`")
        } else {
            None
        };
        if let Some(lack) = lack {
            return Err(recorded
                .origin
                .error(format!("a replay of this chain needs {lack}"))
                .into());
        }
        if let Some(no_runtime) = self.check_stage_models()? {
            return Err(Failure::Other(no_runtime));
        }
        let is_program =
            |it: &&super::stage::StageSettings| matches!(it.role.config.scorer, Scorer::Program(_));
        self.stages.iter().filter(is_program).try_for_each(|stage| {
            Stage::new(&stage.role, &source_names, &self.models, programs).map(drop).map_err(
                |cause| {
                    let name = quoted(&stage.role.name);
                    let advice =
                        "A replay takes its programs from the device file that --config names";
                    stage.origin.error(format!("stage {name}: {cause}. {advice}")).into()
                },
            )
        })
    }
}
