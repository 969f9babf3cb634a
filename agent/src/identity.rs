//! Who a device is, and where its broker is.

use fogline_io::mqtt::BrokerAddress;

/// Who a device is, and where it meets its gateway.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The broker.
    pub broker: BrokerAddress,
    /// The deployment's name.
    pub deployment: String,
    /// The device's name in it.
    pub device: String,
}
