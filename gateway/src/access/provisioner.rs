//! Opens, renews and closes accounts, and keeps every file that follows from them in step.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fs, io};

use fogline_engine::deployment::Deployment;
use fogline_host::failure::Failure;
use fogline_host::settings::Secret;
use fogline_host::wording::{did_you_mean, listed, quoted};
use jiff::Timestamp;
use tracing::warn;

use super::account::{Account, Grants, Holder};
use super::password::{PasswordHash, new_password};
use super::register::Register;
use super::rights::{check_filter, is_reserved};
use super::{authority, mosquitto};
use crate::deployment_file::{AUTHORITY, AccessFolder, DeploymentFile, PASSWORD, put};

/// Nothing is written until it is [closed](Self::close), so a request that is refused changes nothing.
pub(crate) struct Provisioner<'a> {
    config: &'a DeploymentFile,
    folder: &'a AccessFolder,
    register: Register,
    new_passwords: BTreeMap<Holder, Secret>,
    revoked: Vec<Holder>,
    written: Vec<PathBuf>,
    _lock: File,
}

impl<'a> Provisioner<'a> {
    pub fn open(config: &'a DeploymentFile, folder: &'a AccessFolder) -> Result<Self, Failure> {
        let lock = folder.lock()?;
        let register = Register::load(folder, &config.deployment.name)?;
        let mut office = Self {
            config,
            folder,
            register: register.unwrap_or_else(|| Register::new(&config.deployment.name)),
            new_passwords: BTreeMap::new(),
            revoked: Vec::new(),
            written: Vec::new(),
            _lock: lock,
        };
        if office.register.get(&Holder::Gateway).is_none() {
            office.set(Holder::Gateway, Grants::default())?;
        }
        Ok(office)
    }

    pub fn register(&self) -> &Register {
        &self.register
    }

    /// Opens an account, unless it is there. It gets `grants`, and keeps its others unless `is_all`.
    pub fn grant(
        &mut self,
        holder: Holder,
        mut grants: Grants,
        is_all: bool,
    ) -> Result<(), Failure> {
        self.check(&holder, &grants).map_err(Failure::BadInput)?;
        if let Some(account) = self.register.get(&holder).filter(|_| !is_all) {
            grants.add(account.grants.clone());
        }
        self.set(holder, grants)
    }

    fn check(&self, holder: &Holder, grants: &Grants) -> Result<(), String> {
        let Deployment { devices, tasks, .. } = &*self.config.deployment;
        let own = if let Holder::Device(name) = holder { Some(name) } else { None };
        // A bridge may have nothing on it but its boards.
        let is_excused = !grants.boards.is_empty() || self.register.get(holder).is_some();
        let mut named = grants.boards.iter().chain(own.filter(|_| !is_excused));
        if let Some(name) = named.find(|name| !devices.contains(name)) {
            return Err(format!(
                "the deployment has no device {}. {} For a person or another program, add --client",
                quoted(name),
                did_you_mean(name, devices.iter().map(String::as_str))
            ));
        }
        for device in grants.boards.iter().chain(own) {
            let other = self.register.acting_for(device).filter(|other| other.holder != *holder);
            if let Some(Account { holder: other, .. }) = other {
                return Err(format!(
                    "the account of {other} already acts for {}. Take that away first, with --only or --revoke",
                    quoted(device)
                ));
            }
        }
        if let Some(task) =
            grants.labels.iter().find(|task| self.config.deployment.task(task).is_none())
        {
            let advice = did_you_mean(task, tasks.iter().map(|task| task.name.as_str()));
            return Err(format!("there is no task {}. {advice}", quoted(task)));
        }
        grants.reads.union(&grants.writes).try_for_each(|filter| check_filter(filter))?;
        grants.writes.iter().find(|filter| is_reserved(filter)).map_or(Ok(()), |filter| {
            Err(format!(
                "--write {} would let it speak as a device or the gateway. Narrow it, or use --label or --board",
                quoted(filter)
            ))
        })
    }

    fn set(&mut self, holder: Holder, grants: Grants) -> Result<(), Failure> {
        let password = match self.register.get(&holder) {
            Some(account) => account.password.clone(),
            None => self.draw_password(&holder)?,
        };
        self.register.put(Account { holder, password, grants });
        Ok(())
    }

    fn draw_password(&mut self, holder: &Holder) -> Result<PasswordHash, Failure> {
        let failed = |error: io::Error| Failure::Other(format!("cannot make a password: {error}"));
        let password = new_password().map_err(failed)?;
        let hash = PasswordHash::new(&password).map_err(failed)?;
        self.new_passwords.insert(holder.clone(), password);
        Ok(hash)
    }

    /// A new password. With the gateway's, the broker gets a new key and certificate.
    pub fn renew(&mut self, holder: &Holder) -> Result<(), Failure> {
        let account = self.take(holder)?;
        let password = self.draw_password(holder)?;
        self.register.put(Account { password, ..account });
        if *holder == Holder::Gateway {
            self.register.certificate = None;
        }
        Ok(())
    }

    pub fn revoke(&mut self, holder: &Holder) -> Result<(), Failure> {
        self.take(holder).map(|account| self.revoked.push(account.holder))
    }

    fn take(&mut self, holder: &Holder) -> Result<Account, Failure> {
        self.register.remove(holder).ok_or_else(|| {
            Failure::BadInput(format!(
                "{holder} has no account. `provision` without a name lists them, and a client's needs --client"
            ))
        })
    }

    /// Brings every file up to date, and returns the accounts and the files that have changed.
    ///
    /// The register goes before the files that follow from it, so another run finishes one that was cut short.
    pub fn close(mut self, now: Timestamp) -> Result<(Register, Vec<PathBuf>), Failure> {
        let (name, broker, folder) =
            (&self.config.deployment.name, &self.config.broker, self.folder);
        let mut mosquitto_files = Vec::new();
        if broker.listen.is_none() {
            mosquitto_files = vec![
                (mosquitto::PASSWORDS, mosquitto::passwords(&self.register, name)),
                (mosquitto::ACCESS_LIST, mosquitto::access_list(&self.register, self.config)?),
                (mosquitto::SETTINGS, mosquitto::settings(broker, folder)?),
            ];
        }
        let authority = match self.certify(now) {
            // Closing an account must not wait for a key that is kept offline.
            Err(cause) if !self.revoked.is_empty() => {
                warn!("{cause}");
                None
            }
            certified => certified?,
        };
        for (holder, password) in std::mem::take(&mut self.new_passwords) {
            self.put(folder.of(&holder).join(PASSWORD), &format!("{}\n", password.expose()))?;
        }
        self.put(folder.register(), &self.register.text())?;
        for (file, text) in mosquitto_files {
            self.put(folder.broker().join(file), &text)?;
        }
        for holder in &self.revoked {
            // It opens nothing any more. The rest of the folder may be the user's work.
            let _ = fs::remove_file(folder.of(holder).join(PASSWORD));
        }
        for account in self.register.accounts().to_vec() {
            self.hand_out(&account, authority.as_deref())?;
        }
        Ok((self.register, self.written))
    }

    /// Sees that the broker has its certificate, and returns that of the authority.
    fn certify(&mut self, now: Timestamp) -> Result<Option<String>, Failure> {
        let (broker, files) = (&self.config.broker, self.folder.broker_certificate());
        if !broker.has_own_certificate {
            self.register.certificate = None;
            let Some(given) = &broker.address.credentials().authorities else { return Ok(None) };
            return Ok(Some(authority::only_certificates(given)?));
        }
        let (hosts, path) = (broker.hosts(), self.folder.authority().join(AUTHORITY));
        let serves = self.register.certificate.as_ref().is_some_and(|it| it.serves(&hosts, now));
        if self.register.certificate.is_some() && !path.exists() {
            return Err(Failure::BadInput(format!(
                "{} is gone, and every device trusts it. Put it back: only its key may be kept elsewhere. Or pass --renew without a name for a new authority",
                path.display()
            )));
        } else if !path.exists() && self.folder.of(&Holder::Gateway).join(AUTHORITY).exists() {
            warn!(
                "this makes a new authority. Copy each account's {AUTHORITY} out again before the broker is reloaded"
            );
        }
        if !(serves && path.exists() && files.load().is_ok()) {
            self.register.certificate = Some(authority::issue(self.folder, hosts, now)?);
            self.written.extend([files.chain, files.key].map(|file| file.path().to_owned()));
        }
        read(&path)
    }

    /// A folder whose password has been taken away to its machine is left alone.
    fn hand_out(&mut self, account: &Account, authority: Option<&str>) -> Result<(), Failure> {
        let (holder, own) = (&account.holder, self.folder.of(&account.holder));
        let Ok(password) = self.folder.password(holder).load() else { return Ok(()) };
        if !account.password.admits(password.expose()) {
            warn!(
                "{} is not the password of {holder}. Make a new one with --renew",
                own.join(PASSWORD).display()
            );
        }
        authority.map_or(Ok(()), |authority| self.put(own.join(AUTHORITY), authority))?;
        let Some(path) = super::device_settings::file_name(holder).map(|name| own.join(name))
        else {
            return Ok(());
        };
        match super::device_settings::settings(holder, self.config, read(&path)?.as_deref()) {
            Some(text) => self.put(path, &text)?,
            None => warn!(
                "{} has lost the comment that ends the part of `provision`, and is left as it is",
                path.display()
            ),
        }
        Ok(())
    }

    fn put(&mut self, path: PathBuf, contents: &str) -> Result<(), Failure> {
        self.written.extend(put(&path, contents)?.then_some(path));
        Ok(())
    }
}

fn read(path: &Path) -> Result<Option<String>, Failure> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Failure::BadInput(format!("cannot read {}: {error}", path.display()))),
    }
}

/// What `provision` has yet to catch up with, as far as this machine can see.
pub(crate) fn oversights(config: &DeploymentFile, now: Timestamp) -> Vec<String> {
    let Some(folder) = &config.broker.access else { return Vec::new() };
    let register = match Register::load(folder, &config.deployment.name) {
        Ok(Some(register)) => register,
        Ok(None) => return Vec::new(),
        Err(cause) => {
            return vec![format!(
                "the accounts and the certificate were not checked: {cause}. `check` can do that as the folder's owner, or as root"
            )];
        }
    };
    let mut oversights = Vec::new();
    let served = BTreeSet::from_iter(register.accounts().iter().flat_map(Account::devices));
    let lacking = listed(
        config.deployment.devices.iter().filter(|it| !served.contains(it)).map(String::as_str),
    );
    if !lacking.is_empty() {
        oversights.push(format!("there is no account for {lacking}. Run `provision` for each"));
    }
    let path = folder.broker().join(mosquitto::ACCESS_LIST);
    if config.broker.listen.is_none()
        && let Ok(Some(written)) = read(&path)
        && mosquitto::access_list(&register, config).is_ok_and(|wanted| wanted != written)
    {
        oversights.push(format!(
            "{} is behind the deployment, so the broker may drop messages without a word. Run `provision`, and reload the broker",
            path.display()
        ));
    }
    if let Some(issued) = register.certificate.filter(|it| !it.serves(&config.broker.hosts(), now))
    {
        oversights.push(format!(
            "the broker's certificate, which lasts until {}, is near its end or for other hosts. Run `provision`, and reload the broker",
            issued.expires
        ));
    }
    oversights
}
