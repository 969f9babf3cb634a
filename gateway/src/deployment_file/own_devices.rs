//! The devices that the gateway runs itself, for sensors that are already on a network.

use std::collections::BTreeSet;

use fogline_engine::deployment::Deployment;
use fogline_host::settings::{Checked, Table};
use fogline_host::wording::{did_you_mean, quoted};
use fogline_io::inputs::InputSettings;

use super::home_assistant::{EntityFeature, HomeAssistantSource};

/// Its features are those of `[inputs]`.
pub(crate) const INPUTS_DEVICE: &str = "gateway";
/// Its features are Home Assistant's entities.
pub(crate) const HOME_ASSISTANT_DEVICE: &str = "home-assistant";

/// Without its keys, either name is an agent's like any other.
#[derive(Clone, Debug)]
pub(crate) struct OwnDevices {
    pub inputs: InputSettings,
    pub home_assistant: Option<HomeAssistantSource>,
}

impl OwnDevices {
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        let inputs = self.inputs.features().next().map(|_| INPUTS_DEVICE);
        inputs.into_iter().chain(self.home_assistant.as_ref().map(|_| HOME_ASSISTANT_DEVICE))
    }

    pub fn has(&self, device: &str) -> bool {
        self.names().any(|name| name == device)
    }

    /// Refuses a feature that they cannot have.
    pub(super) fn check(&self, deployment: &Deployment, file: &Table<'_>) -> Checked<()> {
        let sensors_of = |device| {
            if self.has(device) { deployment.sensors_of(device) } else { BTreeSet::new() }
        };
        let inputs = || self.inputs.features().map(|it| it.name.as_str());
        if let Some(name) =
            sensors_of(INPUTS_DEVICE).iter().find(|it| inputs().all(|own| own != *it))
        {
            return Err(file.child("inputs").error(format!(
                "a task reads {} on the device {INPUTS_DEVICE:?}, but no input has that feature. {}",
                quoted(name),
                did_you_mean(name, inputs())
            )));
        }
        let entities = sensors_of(HOME_ASSISTANT_DEVICE);
        entities.iter().find(|it| EntityFeature::parse(it).is_none()).map_or(Ok(()), |name| {
            Err(file.child("home_assistant").error(format!(
                r#"a task reads {} from Home Assistant, where a feature is named like "sensor.co2" or "climate.hall/hvac_action""#,
                quoted(name)
            )))
        })
    }
}
