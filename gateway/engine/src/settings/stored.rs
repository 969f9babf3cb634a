//! The stored forms of the settings that several kinds have.

use fogline_core::RestoreError;
use fogline_core::snapshot::{Restored, require};
use fogline_core::wire::{decode, to_vec};
use fogline_learn::stored::{Packed, Persistent, Table};
use fogline_learn::stored_row;
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{Classes, FeatureSettings, SiteModel};

/// A part of a role, as a byte string in the encoding that devices are sent.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct WireBytes(Packed<'static, u8>);

impl WireBytes {
    pub fn of(value: &impl Encode<()>) -> Self {
        Self(to_vec(value).into())
    }

    pub fn decode<'a, T: Decode<'a, ()>>(&'a self) -> Result<T, RestoreError> {
        decode(&self.0).map_err(|_| RestoreError::Mismatch)
    }
}

impl Persistent for Classes {
    type Stored<'a> = Vec<String>;

    fn to_stored(&self) -> Vec<String> {
        self.0.clone()
    }

    fn restore(&mut self, names: Vec<String>) -> Restored {
        self.0 = names;
        require((2..=Self::MAX).contains(&self.len()))
    }
}

stored_row! {
    pub struct StoredFeature {
        sensor: Option<String>,
        window: WireBytes,
        description: String,
    }
}

impl StoredFeature {
    pub fn table(features: &[FeatureSettings]) -> Table<'_, Self> {
        Table::of(features.iter().map(|feature| Self {
            sensor: feature.sensor.clone(),
            window: WireBytes::of(&feature.window),
            description: feature.manner.clone(),
        }))
    }

    pub fn restore_all(table: Table<'_, Self>) -> Result<Vec<FeatureSettings>, RestoreError> {
        let feature = |Self { sensor, window, description }| {
            Ok(FeatureSettings { sensor, window: window.decode()?, manner: description })
        };
        table.into_iter().map(feature).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredSiteModel {
    model: WireBytes,
    scores: u8,
}

impl Persistent for SiteModel {
    type Stored<'a> = StoredSiteModel;

    fn to_stored(&self) -> StoredSiteModel {
        StoredSiteModel { model: WireBytes::of(&self.model), scores: self.scores as u8 }
    }

    fn restore(&mut self, stored: StoredSiteModel) -> Restored {
        (self.model, self.scores) = (stored.model.decode()?, stored.scores.into());
        self.encoded = to_vec(&self.model);
        require(self.model.is_sound() && self.scores > 0)
    }
}

/// Defines the stored twin of an enum without fields. It is stored as its name in kebab case.
macro_rules! stored_choice {
    ($stored:ident for $live:ident { $($variant:ident),* }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "kebab-case")]
        enum $stored {
            $($variant),*
        }

        impl From<$live> for $stored {
            fn from(live: $live) -> Self {
                match live {
                    $($live::$variant => Self::$variant),*
                }
            }
        }

        impl From<$stored> for $live {
            fn from(stored: $stored) -> Self {
                match stored {
                    $($stored::$variant => Self::$variant),*
                }
            }
        }
    };
}

pub(crate) use stored_choice;
