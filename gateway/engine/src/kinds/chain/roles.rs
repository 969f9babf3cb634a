//! What each device of a chain is asked to do.

use std::collections::BTreeSet;

use fogline_core::kinds::chain::{ChainRole, SourceRole};

use super::settings::{ChainSettings, Placement, StageSettings};

impl ChainSettings {
    /// The task's members, by name.
    pub fn devices(&self) -> Vec<&str> {
        let of_sources = self.sources.iter().map(|source| &source.device);
        let names = of_sources.chain(self.stages.iter().flat_map(StageSettings::workers));
        names.map(String::as_str).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn role(&self, task: &str, device: &str) -> ChainRole {
        let own = (0..).zip(&self.sources).filter(|(_, source)| source.device == device);
        let sources: Vec<_> = own
            .map(|(place, source)| SourceRole {
                source: place,
                rate: source.rate,
                max_rate: source.max_rate,
                deadline_us: source.deadline_us,
            })
            .collect();
        let stages = self.stages.iter().filter_map(|stage| {
            let mut role = stage.role.clone();
            if stage.place != Placement::Source {
                return stage.workers().iter().any(|worker| worker == device).then_some(role);
            }
            // It need not fetch the models of other devices' sources.
            role.exceptions.retain(|it| sources.iter().any(|own| own.source == it.source));
            (!sources.is_empty()).then_some(role)
        });
        let stages_on_source = self.stages_on_source();
        let needs_payloads =
            |stages: &[StageSettings]| stages.iter().any(|stage| stage.needs_payload);
        ChainRole {
            task: task.to_owned(),
            source_names: self.source_names(),
            stages: stages.collect(),
            sources,
            stages_on_source: stages_on_source as u8,
            features: self.features(),
            source_column: self.source_column.clone(),
            sends_payloads: needs_payloads(&self.stages[stages_on_source..]),
            needs_payloads: needs_payloads(&self.stages),
        }
    }

    pub fn source_names(&self) -> Vec<String> {
        self.sources.iter().map(|source| source.name.clone()).collect()
    }
}
