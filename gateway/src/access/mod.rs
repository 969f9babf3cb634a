//! Who may connect, and what each may read and write.
//!
//! `provision` keeps a [`Register`] of accounts in a [`AccessFolder`]. An account's [`Rights`] are never
//! stored: they follow from the deployment, alike for Mosquitto's access list and the embedded broker.

mod account;
mod authority;
mod device_settings;
mod mosquitto;
mod password;
mod provisioner;
mod register;
mod rights;
#[cfg(test)]
mod tests;

pub(crate) use self::account::{Grants, Holder, escaped};
pub(crate) use self::password::{PasswordHash, new_password};
pub(crate) use self::provisioner::{Provisioner, oversights};
pub(crate) use self::register::Register;
pub(crate) use self::rights::Rights;
