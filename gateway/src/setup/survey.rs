//! Stand-in.
use super::sensor::OfferedSensor;
use fogline_io::mqtt::BrokerAddress;
pub(crate) struct Survey;
pub(crate) struct TopicSensor {
    pub sensor: OfferedSensor,
    pub input_name: String,
    pub input: toml_edit::Table,
}
impl Survey {
    pub fn start(_: BrokerAddress, _: &str) -> Self {
        Self
    }
    pub fn topics(&self) -> Vec<TopicSensor> {
        Vec::new()
    }
    pub fn agents(&self) -> Vec<OfferedSensor> {
        Vec::new()
    }
}
