//! What a client may send.

use rumqttc::{Packet, Protocol};

/// Why a packet must not reach the router, if it must not.
pub(super) fn violation(packet: &Packet, is_first: bool) -> Option<&'static str> {
    match packet {
        Packet::Connect(_) if !is_first => Some("it connects twice"),
        Packet::Connect(connect) if connect.protocol != Protocol::V4 => {
            Some("it does not speak MQTT 3.1.1")
        }
        // rumqttd refuses it too, but the second such attempt locks everybody out.
        Packet::Connect(connect) if connect.client_id.contains(['+', '$', '#', '/']) => {
            Some("its client id has one of + $ # /")
        }
        Packet::Connect(connect) => topic_violation(&connect.last_will.as_ref()?.topic),
        _ if is_first => Some("it does not start by connecting"),
        Packet::Publish(publish) => topic_violation(&publish.topic),
        // The router panics when the last member of a shared subscription leaves with messages in flight.
        Packet::Subscribe(subscribe) => {
            let is_special = subscribe.filters.iter().any(|filter| filter.path.starts_with('$'));
            is_special.then_some("its filter starts with $")
        }
        Packet::ConnAck(_) | Packet::SubAck(_) | Packet::UnsubAck(_) | Packet::PingResp => {
            Some("only a broker sends such a packet")
        }
        _ => None,
    }
}

fn topic_violation(topic: &str) -> Option<&'static str> {
    // The router slices off the first byte, and panics if that splits a character.
    if !topic.starts_with(|first: char| first.is_ascii()) {
        Some("its topic does not start with an ASCII character")
    } else {
        // Strict subscribers would disconnect on receiving it.
        topic.contains(['+', '#', '\0']).then_some("its topic has a wildcard or a null")
    }
}
