//! The brokers that inputs listen to, beside the deployment's.

use std::collections::BTreeMap;

use fogline_host::settings::Value;
use fogline_host::wording::did_you_mean;

use super::Read;
use crate::mqtt::{BrokerAddress, read_broker};

const MAX_BROKERS: usize = 64;

pub(super) fn read_all(table: &Value) -> Read<BTreeMap<String, BrokerAddress>> {
    let entries = table.entries(0..=MAX_BROKERS)?.iter();
    entries.map(|entry| Ok((entry.key().to_owned(), read_broker(entry)?))).collect()
}

/// An input's `broker`, which is a URL or the name of one of `brokers`.
pub(super) fn choose(
    value: &Value,
    brokers: &BTreeMap<String, BrokerAddress>,
) -> Read<BrokerAddress> {
    let text = value.long_text()?;
    match brokers.get(&text) {
        Some(address) => Ok(address.clone()),
        None if text.contains([':', '@']) => BrokerAddress::read_url(value),
        None => Err(value.error(format!(
            "`broker` must be a URL such as \"mqtt://127.0.0.1:1883\", or a name under [brokers]. {}",
            did_you_mean(&text, brokers.keys().map(String::as_str))
        ))),
    }
}
