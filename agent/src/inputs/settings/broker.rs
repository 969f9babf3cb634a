//! The brokers that inputs listen to, beside the deployment's.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read as _;

use super::Read;
use crate::link::BrokerAddress;
use crate::settings::Value;
use crate::suggest::did_you_mean;

const MAX_BROKERS: usize = 64;
const MAX_PASSWORD_BYTES: u64 = 4_096;

pub(super) fn read_all(table: &Value) -> Read<BTreeMap<String, BrokerAddress>> {
    let entries = table.entries(0..=MAX_BROKERS)?.iter();
    entries.map(|entry| Ok((entry.key().to_owned(), read(entry)?))).collect()
}

/// An input's `broker`, which is a URL or the name of one of `brokers`.
pub(super) fn choose(
    value: &Value,
    brokers: &BTreeMap<String, BrokerAddress>,
) -> Read<BrokerAddress> {
    let text = value.long_text()?;
    match brokers.get(&text) {
        Some(address) => Ok(address.clone()),
        None if text.contains([':', '@']) => read_url(value),
        None => Err(value.error(format!(
            "`broker` must be a URL such as \"mqtt://127.0.0.1:1883\", or a name under [brokers]. {}",
            did_you_mean(&text, brokers.keys().map(String::as_str))
        ))),
    }
}

fn read(entry: &Value) -> Read<BrokerAddress> {
    // The usual complaint would quote text, and with it any password.
    let shape = "a broker is a table, with `url` and perhaps `username` and `password`";
    entry.any_section().map_err(|_| entry.error(shape))?;
    let section = entry.section(&["url", "username", "password", "password_file"])?;
    let address = read_url(section.require("url", r#""mqtt://127.0.0.1:1883""#)?)?;
    let password = match (section.get("password"), section.get("password_file")) {
        (None, None) if section.get("username").is_none() => return Ok(address),
        (None, None) => String::new(),
        (Some(text), None) => text.secret()?,
        (None, Some(path)) => read_password_file(path)?,
        (Some(_), Some(path)) => {
            return Err(path.error("give `password` or `password_file`, not both"));
        }
    };
    Ok(address.with_login(section.require("username", r#""fogline""#)?.text()?, password))
}

fn read_url(value: &Value) -> Read<BrokerAddress> {
    let url = value.long_text()?;
    let advice =
        if url.contains('@') { ". Put `username` and `password` under [brokers.NAME]" } else { "" };
    url.parse().map_err(|cause| value.error(format!("{cause}{advice}")))
}

/// No error shows the path, in case it is the password under the wrong key.
fn read_password_file(value: &Value) -> Read<String> {
    let mut text = String::new();
    File::open(value.path()?)
        .and_then(|file| file.take(MAX_PASSWORD_BYTES).read_to_string(&mut text))
        .map_err(|error| value.error(format!("cannot read `password_file`: {error}")))?;
    Ok(text.lines().next().unwrap_or_default().to_owned())
}
