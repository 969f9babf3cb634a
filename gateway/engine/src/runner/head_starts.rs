//! What a replay's devices learned, kept for the real ones that take their places.

use std::collections::BTreeMap;

use bytes::Bytes;
use fogline_core::model::ModelFile;
use fogline_core::snapshot::{Loader, Restored, Saver, Stored};
use fogline_host::models::describe_model;
use minicbor::bytes::ByteSlice;

use crate::task::{DeviceRole, TaskPlan};

/// By member. They are fetched as models are.
#[derive(Debug, Default)]
pub struct HeadStarts(Vec<Option<(ModelFile, Bytes)>>);

impl HeadStarts {
    pub fn of(&self, member: usize) -> Option<&(ModelFile, Bytes)> {
        self.0.get(member)?.as_ref()
    }

    /// Those for the members of a changed task that have the same duties, whatever their names.
    pub fn handed_on(self, old: &TaskPlan, new: &TaskPlan) -> Self {
        if self.0.is_empty() || old.is_defined_like(new) {
            return self;
        }
        // In reverse, so that the first of several with one duty is taken.
        let duties = old.roles.iter().map(DeviceRole::terms);
        let member_with: BTreeMap<_, _> = duties.zip(0..old.roles.len()).rev().collect();
        let own = new.roles.iter().map(|role| self.of(*member_with.get(&role.terms())?).cloned());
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

impl Stored for HeadStarts {
    fn save(&self, out: &mut Saver<'_>) {
        out.put(self.0.len());
        for own in &self.0 {
            out.put(<&ByteSlice>::from(own.as_ref().map_or(&[][..], |(_, bytes)| bytes)));
        }
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        let each = (0..from.count()?).map(|_| from.get::<&ByteSlice>().map(|bytes| bytes.to_vec()));
        each.collect::<Result<_, _>>().map(|restored| *self = restored)
    }
}
