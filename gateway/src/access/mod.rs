//! Accounts, passwords, certificates and topic rights: the work of `provision`.
//!
//! The `provisioner` keeps the `register` of accounts in the deployment's `access` folder, and writes
//! the files that follow from it: the `authority`'s certificates, `mosquitto`'s settings and each
//! account's `device_settings`. `audit` finds what is out of date. An account's `rights` are never
//! stored, but derived from the deployment, for both Mosquitto and the embedded broker.

mod account;
mod audit;
mod authority;
mod device_settings;
mod mosquitto;
mod password;
mod provisioner;
mod register;
mod rights;
#[cfg(test)]
mod tests;

pub(crate) use self::account::Grants;
pub(crate) use self::audit::provisioning_warnings;
pub(crate) use self::password::{PasswordHash, new_password};
pub(crate) use self::provisioner::Provisioner;
pub(crate) use self::register::Register;
pub(crate) use self::rights::Rights;
