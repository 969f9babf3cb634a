//! What a replay's devices learned, kept for the real ones that take their places.

use std::collections::BTreeMap;

use bytes::Bytes;
use fogline_core::model::ModelFile;
use fogline_host::models::describe_model;

use crate::task::{DeviceRole, TaskPlan};

/// By member. They are fetched as models are.
#[derive(Debug, Default)]
pub struct HeadStarts(Vec<Option<(ModelFile, Bytes)>>);

impl HeadStarts {
    pub fn of(&self, member: usize) -> Option<&(ModelFile, Bytes)> {
        self.0.get(member)?.as_ref()
    }

    /// Each member's bytes, which are empty if it has none.
    pub fn files(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|own| own.as_ref().map_or(&[][..], |(_, bytes)| bytes))
    }

    /// Those for the members of a changed task that have the same roles, whatever their names.
    pub fn carried_over(self, old: &TaskPlan, new: &TaskPlan) -> Self {
        if self.0.is_empty() || old.is_defined_like(new) {
            return self;
        }
        // In reverse, so that the first of several with one role is taken.
        let settings = old.roles.iter().map(DeviceRole::learning_settings);
        let member_with: BTreeMap<_, _> = settings.zip(0..old.roles.len()).rev().collect();
        let own = new
            .roles
            .iter()
            .map(|role| self.of(*member_with.get(&role.learning_settings())?).cloned());
        Self(own.collect())
    }
}

impl FromIterator<Vec<u8>> for HeadStarts {
    /// An empty one is none.
    fn from_iter<I: IntoIterator<Item = Vec<u8>>>(each: I) -> Self {
        let described =
            |bytes: Vec<u8>| (!bytes.is_empty()).then(|| (describe_model(&bytes), bytes.into()));
        Self(each.into_iter().map(described).collect())
    }
}
