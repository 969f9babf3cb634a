//! Compares the provisioned files with the deployment.

use std::collections::BTreeSet;
use std::fs;

use fogline_host::wording::listed;
use jiff::Timestamp;

use super::account::Account;
use super::mosquitto;
use super::register::Register;
use crate::deployment_file::DeploymentFile;

/// Warnings about accounts, access lists and certificates that `provision` must update.
pub(crate) fn provisioning_warnings(config: &DeploymentFile, now: Timestamp) -> Vec<String> {
    let DeploymentFile { deployment, broker, .. } = config;
    let Some(folder) = &broker.access else { return Vec::new() };
    let register = match Register::load(folder, &deployment.name) {
        Ok(Some(register)) => register,
        Ok(None) => return Vec::new(),
        Err(cause) => {
            return vec![format!(
                "the accounts and the certificate were not checked: {cause}. `check` can do that as the folder's owner, or as root"
            )];
        }
    };
    let mut warnings = Vec::new();
    let served = BTreeSet::from_iter(register.accounts().iter().flat_map(Account::devices));
    let is_lacking = |it: &&String| !served.contains(it) && !config.own_devices.has(it);
    let lacking = listed(deployment.devices.iter().filter(is_lacking).map(String::as_str));
    if !lacking.is_empty() {
        warnings.push(format!("there is no account for {lacking}. Run `provision` for each"));
    }
    let path = folder.broker().join(mosquitto::ACCESS_LIST);
    if broker.listen.is_none()
        && let Ok(written) = fs::read_to_string(&path)
        && mosquitto::access_list(&register, config).is_ok_and(|wanted| wanted != written)
    {
        warnings.push(format!(
            "{} is behind the deployment, so the broker may drop messages without a word. Run `provision`, and reload the broker",
            path.display()
        ));
    }
    if let Some(issued) = register.certificate.filter(|it| !it.is_current(&broker.hosts(), now)) {
        warnings.push(format!(
            "the broker's certificate, which lasts until {}, is near its end or for other hosts. Run `provision`, and reload the broker",
            issued.expires
        ));
    }
    warnings
}
