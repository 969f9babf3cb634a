//! An account: whose it is, and what it was granted beyond what the deployment gives it.

use std::collections::BTreeSet;
use std::fmt;

use fogline_host::wording::{listed, quoted};
use serde::{Deserialize, Serialize};

use super::password::PasswordHash;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Holder {
    /// Every gateway of the deployment, and the commands that are run beside one.
    Gateway,
    Device(String),
    /// A person or another program.
    Client(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Grants {
    /// Devices of the deployment that it also acts for.
    pub boards: BTreeSet<String>,
    /// The tasks that it may label.
    pub labels: BTreeSet<String>,
    /// Topic filters.
    pub reads: BTreeSet<String>,
    pub writes: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Account {
    pub holder: Holder,
    pub password: PasswordHash,
    pub grants: Grants,
}

impl Holder {
    /// No two holders get the same, even in different deployments on one broker.
    pub fn username(&self, deployment: &str) -> String {
        let deployment = escaped(deployment);
        match self {
            Self::Gateway => format!("gateway@{deployment}"),
            Self::Device(name) => format!("device.{}@{deployment}", escaped(name)),
            Self::Client(name) => format!("client.{}@{deployment}", escaped(name)),
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gateway => f.write_str("the gateway"),
            Self::Device(name) => write!(f, "device {}", quoted(name)),
            Self::Client(name) => write!(f, "client {}", quoted(name)),
        }
    }
}

impl Account {
    /// The devices that it may be: itself, and its boards.
    pub fn devices(&self) -> impl Iterator<Item = &String> {
        let own = if let Holder::Device(name) = &self.holder { Some(name) } else { None };
        own.into_iter().chain(&self.grants.boards)
    }
}

impl Grants {
    pub fn add(&mut self, more: Self) {
        self.boards.extend(more.boards);
        self.labels.extend(more.labels);
        self.reads.extend(more.reads);
        self.writes.extend(more.writes);
    }
}

impl fmt::Display for Grants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { boards, labels, reads, writes } = self;
        let all = [("act for", boards), ("label", labels), ("read", reads), ("write", writes)];
        let given = all.into_iter().filter(|(_, names)| !names.is_empty());
        let told = given
            .map(|(verb, names)| format!("{verb} {}", listed(names.iter().map(String::as_str))));
        f.write_str(&Vec::from_iter(told).join("; "))
    }
}

/// A name that is safe as a file's name and in a password file. Other bytes become `%` and two digits.
pub(crate) fn escaped(name: &str) -> String {
    let spell = |(place, byte): (usize, u8)| match byte.is_ascii_alphanumeric()
        || b"-_".contains(&byte)
        || byte == b'.' && place > 0
    {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    name.bytes().enumerate().map(spell).collect()
}
