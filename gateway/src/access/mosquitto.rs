//! Mosquitto's settings, password file and access list.

use std::collections::BTreeSet;
use std::fmt::Write;

use fogline_host::failure::Failure;
use fogline_io::mqtt::BrokerNode;

use super::register::Register;
use super::rights::{Rights, check_filter};
use crate::deployment_file::{AccessFolder, Broker, DeploymentFile};

pub(super) const SETTINGS: &str = "mosquitto.conf";
pub(super) const PASSWORDS: &str = "passwords";
pub(super) const ACCESS_LIST: &str = "acl";
const HEADING: &str = "# Written by `fogline-gateway provision`, which will replace any change.\n";

pub(super) fn settings(broker: &Broker, folder: &AccessFolder) -> Result<String, Failure> {
    let path = std::path::absolute(folder.broker()).ok();
    let path =
        path.as_ref().and_then(|path| path.to_str()).filter(|it| !it.contains(char::is_control));
    let path = path.ok_or_else(|| {
        Failure::bad_input(
            "Mosquitto's settings cannot name the `access` folder. Give it a plainer path",
        )
    })?;
    let BrokerNode { host, port, has_tls } = &broker.public[0];
    let listener = match broker.public.iter().all(BrokerNode::is_local) {
        true => format!("listener {port} {}", host.replace("localhost", "127.0.0.1")),
        false => format!("listener {port}"),
    };
    let mut text = format!("{HEADING}{listener}\n");
    if *has_tls {
        // With `ca_file`, these two are the operator's to put there.
        let _ = write!(text, "certfile {path}/cert.pem\nkeyfile {path}/key.pem\n");
    }
    let _ = write!(
        text,
        "allow_anonymous false\npassword_file {path}/{PASSWORDS}\nacl_file {path}/{ACCESS_LIST}\nset_tcp_nodelay true\n"
    );
    Ok(text)
}

pub(super) fn passwords(register: &Register, deployment: &str) -> String {
    let lines = register.accounts().iter().map(|account| {
        format!(
            "{}:{}\n",
            account.holder.username(deployment),
            String::from(account.password.clone())
        )
    });
    lines.collect()
}

pub(super) fn access_list(register: &Register, config: &DeploymentFile) -> Result<String, Failure> {
    let mut text = HEADING.to_owned();
    for account in register.accounts() {
        let Rights { reads, writes } = Rights::of(account, config);
        let _ = write!(text, "\nuser {}\n", account.holder.username(&config.deployment.name));
        for filter in BTreeSet::from_iter(reads.iter().chain(&writes)) {
            check_filter(filter).map_err(Failure::BadInput)?;
            let access = match (reads.contains(filter), writes.contains(filter)) {
                (true, true) => "readwrite",
                (true, false) => "read",
                (false, _) => "write",
            };
            let _ = writeln!(text, "topic {access} {filter}");
        }
    }
    Ok(text)
}
