//! A sensor that the page offers.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct OfferedSensor {
    pub device: String,
    pub feature: String,
    /// The rest is for people.
    pub name: String,
    pub area: Option<String>,
    pub unit: Option<String>,
    pub value: Option<String>,
    /// Whether it is likely to tell something of its area.
    pub suggested: bool,
}
