//! The settings that a device or a client is handed with its password.

use std::fmt::Write;

use crc::{CRC_32_ISO_HDLC, Crc};
use serde_json::json;

use super::Holder;
use crate::deployment_file::{AUTHORITY, DeploymentFile, PASSWORD};

/// What follows this line is the user's.
const BORDER: &str = "# `provision` keeps the lines above up to date, and leaves all below to you.";

/// The gateway has none, since it reads the deployment.
pub(super) fn file_name(holder: &Holder) -> Option<&'static str> {
    match holder {
        Holder::Gateway => None,
        Holder::Device(_) => Some("device.toml"),
        Holder::Client(_) => Some("client.toml"),
    }
}

/// The file's text, given what it had. `None` if the user has taken all of it over.
pub(super) fn settings(
    holder: &Holder,
    config: &DeploymentFile,
    old: Option<&str>,
) -> Option<String> {
    let users_part = match old {
        Some(old) => old.split_once(BORDER)?.1,
        None => "\n",
    };
    let (broker, username) = (&config.broker, holder.username(&config.deployment.name));
    let mut urls = Vec::from_iter(broker.public.iter().map(ToString::to_string));
    if broker.listen.is_none() {
        // Each starts at another node, so that a cluster shares the load.
        let first =
            Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(username.as_bytes()) as usize % urls.len();
        urls.rotate_left(first);
    }
    let device = if let Holder::Device(name) = holder { Some(json!(name)) } else { None };
    let lines = [
        ("deployment", Some(json!(config.deployment.name))),
        ("device", device),
        ("broker.url", Some(if let [only] = &urls[..] { json!(only) } else { json!(urls) })),
        ("broker.username", Some(json!(username))),
        ("broker.password_file", Some(json!(PASSWORD))),
        ("broker.ca_file", broker.address.has_tls().then(|| json!(AUTHORITY))),
    ];
    let mut text = String::new();
    // JSON's strings and lists are TOML's too.
    for (key, value) in lines.into_iter().filter_map(|(key, value)| Some((key, value?))) {
        let _ = writeln!(text, "{key} = {value}");
    }
    Some(text + BORDER + users_part)
}
