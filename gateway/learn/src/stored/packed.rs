//! Arrays of numbers that are stored as byte strings.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use bytemuck::Pod;
use fogline_core::Reading;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const _: () = assert!(cfg!(target_endian = "little"), "numbers are stored as they are in memory");

/// Little-endian numbers in one byte string. Floats keep every bit.
pub struct Packed<'a, T: Pod>(Cow<'a, [T]>);

impl<'a, T: Pod> Packed<'a, T> {
    pub fn of(numbers: &'a [T]) -> Self {
        Self(Cow::Borrowed(numbers))
    }

    pub fn into_vec(self) -> Vec<T> {
        self.0.into_owned()
    }
}

impl<'a> Packed<'a, f32> {
    /// A missing reading is NaN.
    pub fn of_readings(readings: &'a [Reading]) -> Self {
        Self::of(bytemuck::cast_slice(readings))
    }

    pub fn into_readings(self) -> Vec<Reading> {
        self.into_vec().into_iter().map(Reading::new).collect()
    }
}

impl<T: Pod> Deref for Packed<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Pod> From<Vec<T>> for Packed<'_, T> {
    fn from(numbers: Vec<T>) -> Self {
        Self(Cow::Owned(numbers))
    }
}

impl<T: Pod> FromIterator<T> for Packed<'_, T> {
    fn from_iter<I: IntoIterator<Item = T>>(numbers: I) -> Self {
        Vec::from_iter(numbers).into()
    }
}

impl<T: Pod> Serialize for Packed<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytemuck::cast_slice(&self.0))
    }
}

impl<'de, T: Pod> Deserialize<'de> for Packed<'_, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(PackedVisitor(PhantomData)).map(Self::from)
    }
}

struct PackedVisitor<T>(PhantomData<T>);

impl<T: Pod> Visitor<'_> for PackedVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a byte string of {}-byte numbers", size_of::<T>())
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Vec<T>, E> {
        if !bytes.len().is_multiple_of(size_of::<T>()) {
            return Err(E::invalid_length(bytes.len(), &self));
        }
        Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }
}
