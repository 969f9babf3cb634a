//! Features that are computed on the device: over a window of samples, and the time of day.
//!
//! No sample is kept. Each goes into the `summary` of its block of slots, through the `band` filter
//! if there is one, and a window's value is that of its blocks together. So memory does not
//! depend on the rate, nor on the length beyond 64 periods.

mod band;
mod extractor;
mod feature;
mod sampler;
mod summary;
#[cfg(test)]
mod tests;

pub(crate) use self::extractor::FeatureExtractor;
pub use self::feature::{Feature, Operation, Window};
