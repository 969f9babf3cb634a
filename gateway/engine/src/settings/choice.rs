//! How a choice in a deployment is kept in a snapshot.

/// Stores a [choice](super::Value::choice) as its name in `NAMED`, so that the variants can be reordered.
macro_rules! stored_by_name {
    ($choice:ty) => {
        impl fogline_core::snapshot::Stored for $choice {
            fn save(&self, out: &mut fogline_core::snapshot::Saver<'_>) {
                out.put(
                    Self::NAMED
                        .iter()
                        .find(|(_, choice)| choice == self)
                        .map_or("", |(name, _)| name),
                );
            }

            fn restore(
                &mut self,
                from: &mut fogline_core::snapshot::Loader<'_>,
            ) -> fogline_core::snapshot::Restored {
                let stored: &str = from.get()?;
                let known = Self::NAMED.iter().find(|(name, _)| *name == stored);
                known.map(|(_, choice)| *self = *choice).ok_or(fogline_core::RestoreError::Mismatch)
            }
        }
    };
}

pub(crate) use stored_by_name;
