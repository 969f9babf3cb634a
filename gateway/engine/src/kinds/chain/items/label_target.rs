//! What a chain's label is about: one source's items, and either the whole chain or one stage.

use fogline_core::kinds::chain::MAX_STAGES;
use fogline_host::wording::{did_you_mean, quoted};

use crate::kinds::chain::settings::ChainSettings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LabelTarget {
    pub source: usize,
    /// 0 for the chain, and from 1 for its stages.
    pub subject: u8,
}

impl LabelTarget {
    const SUBJECTS: usize = MAX_STAGES + 1;

    /// As `handle_label` takes it.
    pub fn number(self) -> u16 {
        (self.source * Self::SUBJECTS) as u16 + u16::from(self.subject)
    }

    pub fn numbered(number: u16, settings: &ChainSettings) -> Option<Self> {
        let (source, subject) =
            (usize::from(number) / Self::SUBJECTS, usize::from(number) % Self::SUBJECTS);
        (source < settings.sources.len() && subject <= settings.stages.len())
            .then_some(Self { source, subject: subject as u8 })
    }

    /// That of a label's `by` and `stage`.
    pub fn asked(
        by: Option<&str>,
        stage: Option<&str>,
        settings: &ChainSettings,
    ) -> Result<Self, String> {
        let source = match (by, &settings.sources[..]) {
            (None, [_]) => 0,
            (None, _) => {
                return Err("it needs `by`, the item's source, as in a decision".to_owned());
            }
            (Some(by), _) => {
                settings.source(by).map_err(|cause| format!("{} {cause}", quoted(by)))?
            }
        };
        let Some(name) = stage else { return Ok(Self { source, subject: 0 }) };
        let names = || settings.stages.iter().map(|stage| stage.role.name.as_str());
        let stage = names().position(|known| known == name).ok_or_else(|| {
            format!("there is no stage {}. {}", quoted(name), did_you_mean(name, names()))
        })?;
        Ok(Self { source, subject: stage as u8 + 1 })
    }

    /// As it is stored: `SOURCE`, or `SOURCE/STAGE`.
    pub fn name(self, settings: &ChainSettings) -> String {
        let source = &settings.sources[self.source].name;
        match self.subject.checked_sub(1) {
            Some(stage) => format!("{source}/{}", settings.stages[usize::from(stage)].role.name),
            None => source.clone(),
        }
    }

    pub fn named(name: &str, settings: &ChainSettings) -> Option<Self> {
        let mut parts = name.split('/');
        Self::asked(parts.next(), parts.next(), settings).ok()
    }
}
