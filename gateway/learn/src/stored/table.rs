//! Long sequences. Their items are converted one at a time while they are written, so that taking
//! a snapshot needs no second copy of the state.

use std::marker::PhantomData;
use std::{fmt, slice, vec};

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

type Items<'a, T> = Box<dyn ExactSizeIterator<Item = T> + 'a>;

enum Source<'a, T> {
    Live(Box<dyn Fn() -> Items<'a, T> + 'a>),
    Read(Vec<T>),
}

/// An array.
pub struct List<'a, T>(Source<'a, T>);

impl<'a, T> List<'a, T> {
    pub fn of(items: impl ExactSizeIterator<Item = T> + Clone + 'a) -> Self {
        Self(Source::Live(Box::new(move || Box::new(items.clone()))))
    }

    fn len(&self) -> usize {
        match &self.0 {
            Source::Live(items) => items().len(),
            Source::Read(items) => items.len(),
        }
    }

    fn try_for_each<E>(&self, mut visit: impl FnMut(&T) -> Result<(), E>) -> Result<(), E> {
        match &self.0 {
            Source::Live(items) => items().try_for_each(|item| visit(&item)),
            Source::Read(items) => items.iter().try_for_each(visit),
        }
    }
}

impl<T> IntoIterator for List<'_, T> {
    type Item = T;
    type IntoIter = vec::IntoIter<T>;

    fn into_iter(self) -> vec::IntoIter<T> {
        match self.0 {
            Source::Live(items) => Vec::from_iter(items()).into_iter(),
            Source::Read(items) => items.into_iter(),
        }
    }
}

impl<T: Serialize> Serialize for List<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut array = serializer.serialize_seq(Some(self.len()))?;
        self.try_for_each(|item| array.serialize_element(item))?;
        array.end()
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<'_, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(|items| Self(Source::Read(items)))
    }
}

/// Many small structs, whose field names are stored once: an array of the names, and then an array
/// of values for each row. They are read by name, as any struct is. An empty table has no names.
pub struct Table<'a, T>(List<'a, T>);

/// A row of a [`Table`]. Define one with [`stored_row!`](crate::stored_row).
pub trait Row {
    const COLUMNS: &[&str];

    fn values(&self) -> impl Serialize;
}

/// Defines a struct that is stored as a [`Row`].
#[macro_export]
macro_rules! stored_row {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$lifetime:lifetime>)? {
            $($(#[$field_attribute:meta])* $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$attribute])*
        #[derive(serde::Deserialize)]
        $visibility struct $name $(<$lifetime>)? {
            $($(#[$field_attribute])* $field: $type,)*
        }

        impl $(<$lifetime>)? $crate::stored::Row for $name $(<$lifetime>)? {
            const COLUMNS: &'static [&'static str] = &[$(stringify!($field)),*];

            fn values(&self) -> impl serde::Serialize {
                ($(&self.$field,)*)
            }
        }
    };
}

impl<'a, T> Table<'a, T> {
    pub fn of(rows: impl ExactSizeIterator<Item = T> + Clone + 'a) -> Self {
        Self(List::of(rows))
    }
}

impl<T> IntoIterator for Table<'_, T> {
    type Item = T;
    type IntoIter = vec::IntoIter<T>;

    fn into_iter(self) -> vec::IntoIter<T> {
        self.0.into_iter()
    }
}

impl<T: Row> Serialize for Table<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rows = self.0.len();
        let mut array = serializer.serialize_seq(Some(rows + usize::from(rows > 0)))?;
        if rows > 0 {
            array.serialize_element(T::COLUMNS)?;
        }
        self.0.try_for_each(|row| array.serialize_element(&row.values()))?;
        array.end()
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Table<'_, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let rows = deserializer.deserialize_seq(TableVisitor(PhantomData))?;
        Ok(Self(List(Source::Read(rows))))
    }
}

struct TableVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for TableVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Vec<T>, A::Error> {
        let mut rows = Vec::new();
        if let Some(columns) = array.next_element::<Vec<String>>()? {
            while let Some(row) = array.next_element_seed(RowVisitor(&columns, PhantomData))? {
                rows.push(row);
            }
        }
        Ok(rows)
    }
}

struct RowVisitor<'c, T>(&'c [String], PhantomData<T>);

impl<'de, T: Deserialize<'de>> DeserializeSeed<'de> for RowVisitor<'_, T> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for RowVisitor<'_, T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row of a table")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, values: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(NamedValues { columns: self.0.iter(), values }))
    }
}

/// Presents a row as a map from column names to values.
struct NamedValues<'c, A> {
    columns: slice::Iter<'c, String>,
    values: A,
}

impl<'de, A: SeqAccess<'de>> MapAccess<'de> for NamedValues<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        self.columns.next().map(|name| seed.deserialize(StrDeserializer::new(name))).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.values.next_element_seed(seed)?.ok_or_else(|| Error::custom("a row is too short"))
    }
}
