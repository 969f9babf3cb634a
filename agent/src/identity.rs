//! Who a device is, and where its broker is.

use fogline_io::mqtt::BrokerAddress;

#[derive(Clone, Debug)]
pub struct Identity {
    pub broker: BrokerAddress,
    pub deployment: String,
    /// The device's name in the deployment.
    pub device: String,
}
