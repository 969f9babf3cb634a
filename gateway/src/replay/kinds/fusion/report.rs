//! When each trouble site came and went.

use fogline_engine::kinds::fusion::TroubleEvent;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct TroubleSiteSpan {
    #[serde(skip)]
    id: usize,
    pub name: String,
    pub order: usize,
    pub created_row: u64,
    pub removed_row: Option<u64>,
    pub removed_for: Option<String>,
}

/// Oldest first.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct TroubleHistory(pub Vec<TroubleSiteSpan>);

impl TroubleHistory {
    /// Books what happened while `row` was being played.
    pub fn add(&mut self, TroubleEvent { id, name, order, removal }: TroubleEvent, row: u64) {
        match (removal, self.0.iter_mut().rfind(|life| life.id == id)) {
            (Some(removal), Some(life)) => {
                (life.removed_row, life.removed_for) = (Some(row), Some(removal.to_string()))
            }
            (Some(_), None) => {}
            (None, _) => self.0.push(TroubleSiteSpan {
                id,
                name,
                order,
                created_row: row,
                removed_row: None,
                removed_for: None,
            }),
        }
    }
}
