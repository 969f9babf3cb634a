//! Model files on a host: fetched from the gateway, checked by their hashes, and kept.
//! Sites' models are run here too.

mod cache;
mod fetcher;
mod site_models;

use std::collections::BTreeMap;

use bytes::Bytes;
use fogline_core::model::ModelFile;
use sha2::{Digest, Sha256};

pub use self::cache::{FolderCache, ModelCache, NoCache};
pub use self::fetcher::ModelFetcher;
pub use self::site_models::SiteModels;

/// Files, each under its own description.
pub type Models = BTreeMap<ModelFile, Bytes>;

/// The description of a file that is within [`ModelFile::MAX_BYTES`].
pub fn describe_model(bytes: &[u8]) -> ModelFile {
    ModelFile { hash: Sha256::digest(bytes).into(), bytes: bytes.len() as u32 }
}
