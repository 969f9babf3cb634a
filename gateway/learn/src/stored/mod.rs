//! What the gateway's stored types are made of, and the stored forms of this folder's state.
//!
//! A stored type is a serde type of its own, so that changing a live struct changes no file. Never
//! rename its fields, and give a new one `#[serde(default)]`. Unknown fields are skipped.

mod packed;
mod table;

use fogline_core::RestoreError;
use fogline_core::snapshot::{Restored, Stored, pack, require, unpack_into};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};

pub use self::packed::Packed;
pub use self::table::{List, Row, Table};
use crate::adwin::Adwin;
use crate::random::SeededRng;

/// State that outlives a process. Its owner is built from the settings, and then restored in place.
pub trait Persistent: 'static {
    type Stored<'a>: Serialize + DeserializeOwned + 'a;

    fn to_stored(&self) -> Self::Stored<'_>;

    /// Refuses whatever could cause a panic later. After an error, `self` must be thrown away.
    fn restore(&mut self, stored: Self::Stored<'_>) -> Restored;

    /// Restores a value that needs no settings.
    fn from_stored(stored: Self::Stored<'_>) -> Result<Self, RestoreError>
    where
        Self: Default,
    {
        let mut value = Self::default();
        value.restore(stored).map(|()| value)
    }
}

/// Restores each item in place. There must be as many as were stored.
pub fn restore_each<'a, T: Persistent>(
    items: &mut [T],
    stored: impl IntoIterator<Item = T::Stored<'a>, IntoIter: ExactSizeIterator>,
) -> Restored {
    let stored = stored.into_iter();
    require(stored.len() == items.len())?;
    items.iter_mut().zip(stored).try_for_each(|(item, stored)| item.restore(stored))
}

/// Overwrites values whose number is fixed by the settings.
pub fn overwrite<T>(
    values: &mut [T],
    stored: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
) -> Restored {
    let stored = stored.into_iter();
    require(stored.len() == values.len())?;
    values.iter_mut().zip(stored).for_each(|(value, stored)| *value = stored);
    Ok(())
}

pub fn append_cbor(bytes: &mut Vec<u8>, stored: &impl Serialize) {
    // Only a writer can fail an encoding, and a vector never does.
    let _ = stored.serialize(&mut serde_cbor::Serializer::new(bytes));
}

pub fn to_cbor(value: &impl Persistent) -> Vec<u8> {
    let mut bytes = Vec::new();
    append_cbor(&mut bytes, &value.to_stored());
    bytes
}

/// Reads what [`to_cbor`] wrote.
pub fn restore_from_cbor(value: &mut impl Persistent, bytes: &[u8]) -> Restored {
    value.restore(serde_cbor::from_slice(bytes).map_err(|_| RestoreError::Mismatch)?)
}

/// Restores into `target` what `source` stores, with every check.
pub fn copy_through_cbor<T: Persistent>(source: &T, target: &mut T) -> Restored {
    restore_from_cbor(target, &to_cbor(source))
}

/// A number that is refused at opening unless it has room to grow, and to be summed with 255
/// others.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Count<T = u64>(pub T);

impl<'de, T: TryFrom<u64>> Deserialize<'de> for Count<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let count = Some(u64::deserialize(deserializer)?).filter(|count| *count < 1 << 56);
        let count = count.and_then(|count| T::try_from(count).ok());
        count.map(Self).ok_or_else(|| D::Error::custom("a count is too large"))
    }
}

/// One of the core's types, as a byte string in the core's own format, which boards share.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct CoreState(Packed<'static, u8>);

impl CoreState {
    pub fn of(value: &(impl Stored + ?Sized)) -> Self {
        // Most fit at the first try.
        let mut bytes = vec![0; 1_024];
        let len = pack(value, &mut bytes);
        let is_cut_short = len > bytes.len();
        bytes.resize(len, 0);
        if is_cut_short {
            pack(value, &mut bytes);
        }
        Self(bytes.into())
    }

    pub fn restore_into(&self, value: &mut (impl Stored + ?Sized)) -> Restored {
        unpack_into(&self.0, value)
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredRng {
    seed: u64,
}

impl Persistent for SeededRng {
    type Stored<'a> = StoredRng;

    fn to_stored(&self) -> StoredRng {
        StoredRng { seed: self.0.get_seed() }
    }

    fn restore(&mut self, stored: StoredRng) -> Restored {
        self.0.seed(stored.seed);
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredAdwin {
    rows: Vec<Vec<u64>>,
    observations: Count,
}

impl Persistent for Adwin {
    type Stored<'a> = StoredAdwin;

    fn to_stored(&self) -> StoredAdwin {
        let rows = self.rows.iter().map(|row| row.iter().copied().collect()).collect();
        StoredAdwin { rows, observations: Count(self.observations) }
    }

    fn restore(&mut self, stored: StoredAdwin) -> Restored {
        self.rows = stored.rows.into_iter().map(Into::into).collect();
        self.observations = stored.observations.0;
        require(self.is_sound())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert<T: DeserializeOwned>(value: &impl Serialize) -> Option<T> {
        serde_cbor::from_slice(&serde_cbor::to_vec(value).unwrap()).ok()
    }

    #[test]
    fn a_count_without_room_to_grow_is_refused() {
        assert!(convert::<Count>(&((1_u64 << 56) - 1)).is_some());
        assert!(convert::<Count>(&(1_u64 << 56)).is_none());
    }

    #[test]
    fn packed_floats_keep_every_bit_and_a_partial_one_is_refused() {
        let bits = [0x7fc0_0000, 0xffc0_1234, 0x8000_0000, 1, 0x7f80_0000];
        let floats: Packed<'_, f32> = bits.map(f32::from_bits).into_iter().collect();
        let read: Packed<'_, f32> = convert(&floats).unwrap();
        assert!(read.iter().map(|float| float.to_bits()).eq(bits));
        assert!(convert::<Packed<'_, f32>>(&Packed::from(vec![0_u8; 5])).is_none());
    }

    #[test]
    fn a_table_is_read_by_column_name() {
        crate::stored_row! {
            struct Old {
                dropped: bool,
                kept: u8,
            }
        }
        crate::stored_row! {
            struct New {
                kept: u8,
                #[serde(default)]
                added: u8,
            }
        }
        let old = Table::of((1..3).map(|kept| Old { dropped: true, kept }));
        let new: Table<'_, New> = convert(&old).unwrap();
        assert!(new.into_iter().map(|row| (row.kept, row.added)).eq([(1, 0), (2, 0)]));
        assert!(convert::<Table<'_, New>>(&(["kept", "added"], [1])).is_none());
        assert!(convert::<Table<'_, New>>(&(["kept"], [1, 2])).is_none());
    }
}
