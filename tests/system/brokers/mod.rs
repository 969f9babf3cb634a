//! What other people's MQTT clients need of a broker.
//!
//! Each claim is tested on Mosquitto and on the embedded broker, in MQTT 3.1.1 and in MQTT 5. Those
//! in `limits` are of the embedded broker alone.

/// Makes a test of each claim for each broker and version.
macro_rules! on_every_broker {
    ($($claim:ident),* $(,)?) => {
        $(mod $claim {
            use crate::brokers::{broker::Kind, client::Version};
            #[test] fn mosquitto_3_1_1() { super::$claim(Kind::Mosquitto, Version::V311) }
            #[test] fn mosquitto_5() { super::$claim(Kind::Mosquitto, Version::V5) }
            #[test] fn embedded_3_1_1() { super::$claim(Kind::Embedded, Version::V311) }
            #[test] fn embedded_5() { super::$claim(Kind::Embedded, Version::V5) }
        })*
    };
}

mod accounts;
mod broker;
mod client;
mod limits;
mod messages;
mod retained;
mod sessions;
