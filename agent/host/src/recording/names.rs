//! Finding a column by its name.

use std::collections::HashSet;

use super::cells::folded;

pub(super) struct ColumnNames {
    /// As in the header, but those that are there several times have a number: `Temp_1`, `Temp_2`.
    pub unique: Vec<String>,
    /// The columns in the order of those names, since a road has thousands and each is asked for.
    sorted: Vec<usize>,
    loose: Vec<String>,
}

impl ColumnNames {
    pub fn new(written: &[String]) -> Self {
        let (mut unique, mut taken) = (written.to_vec(), HashSet::<_>::from_iter(written.to_vec()));
        let mut sorted = Vec::from_iter(0..written.len());
        sorted.sort_by_key(|place| &written[*place]);
        for twins in sorted.chunk_by(|a, b| written[*a] == written[*b]) {
            let name = &written[twins[0]];
            if twins.len() > 1 && !name.is_empty() {
                let free =
                    (1..).map(|n| format!("{name}_{n}")).filter(|it| taken.insert(it.clone()));
                twins.iter().zip(free).for_each(|(place, numbered)| unique[*place] = numbered);
            }
        }
        sorted.sort_by_key(|place| &unique[*place]);
        Self { loose: unique.iter().map(|name| loosely(name)).collect(), unique, sorted }
    }

    /// The columns with this name, or else those that differ from it in case, spaces or `_`.
    pub fn find(&self, name: &str) -> Vec<usize> {
        let first = self.sorted.partition_point(|place| *self.unique[*place] < *name);
        let rest = self.sorted[first..].iter().copied();
        let mut places = Vec::from_iter(rest.take_while(|place| self.unique[*place] == name));
        if places.is_empty() {
            let loose = loosely(name);
            places.extend((0..self.loose.len()).filter(|place| self.loose[*place] == loose));
        }
        places
    }
}

pub(super) fn loosely(name: &str) -> String {
    folded(name).replace('_', " ")
}
