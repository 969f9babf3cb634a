//! What the fuzz targets share: a gateway with its devices, and the layout of an input.

mod bench;
pub mod cbor;
mod chain;
pub mod input;

pub use bench::{Bench, DEVICES, METHODS, Scene, Side};
