//! The files that a gateway keeps in its state folder beside its store.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use fogline_host::failure::Failure;
use fogline_host::settings::{Origin, Secret, SecretSource};
use tempfile::NamedTempFile;

use super::http::load_token;

const DEPLOYMENT: &str = "deployment.toml";
const TOKEN: &str = "http.token";
const ADDRESS: &str = "http.address";
const FIRST_DEPLOYMENT: &str = r#"# The page writes this file, and keeps what you add. After an edit here, send the gateway SIGHUP.
name = "home"

[http]
"#;

pub(crate) struct OwnFiles<'a>(pub &'a Path);

impl OwnFiles<'_> {
    /// The name of the deployment that `run` makes when it is given none.
    pub const NAME: &'static str = "home";

    pub fn deployment(&self) -> PathBuf {
        self.0.join(DEPLOYMENT)
    }

    /// The same, made empty if it is not there.
    pub fn make_deployment(&self) -> Result<PathBuf, Failure> {
        let path = self.deployment();
        if !path.exists() {
            replace_file(&path, FIRST_DEPLOYMENT)
                .map_err(|it| Failure::writing(path.display(), &it))?;
        }
        Ok(path)
    }

    pub fn token_path(&self) -> PathBuf {
        self.0.join(TOKEN)
    }

    pub fn token(&self) -> Result<Option<Secret>, Failure> {
        let source = SecretSource::file(self.token_path(), Origin::default());
        let unusable = |_| {
            Failure::BadInput(format!(
                "{} holds no token that can be used. Delete it for a new one",
                self.token_path().display()
            ))
        };
        self.token_path().exists().then(|| load_token(&source).map_err(unusable)).transpose()
    }

    /// Where the page was last served.
    pub fn address(&self) -> Option<SocketAddr> {
        fs::read_to_string(self.0.join(ADDRESS)).ok()?.trim().parse().ok()
    }

    pub fn save_address(&self, address: SocketAddr) -> io::Result<()> {
        match self.address() == Some(address) {
            true => Ok(()),
            false => replace_file(&self.0.join(ADDRESS), &format!("{address}\n")),
        }
    }

    /// What the page has set up: the deployment, its secrets and its accounts.
    pub fn settings(&self) -> Vec<PathBuf> {
        let is_setting = |path: &PathBuf| {
            path.ends_with(DEPLOYMENT)
                || path.ends_with("access")
                || path.extension().is_some_and(|it| it == "token" || it == "password")
        };
        self.0
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path())
            .filter(is_setting)
            .collect()
    }
}

/// Writes a file in one step. One that was there keeps its mode and owner, and a new one is private.
pub(crate) fn replace_file(path: &Path, contents: &str) -> io::Result<()> {
    // A link stays one.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut file = NamedTempFile::new_in(folder)?;
    if let Ok(old) = path.metadata() {
        if old.permissions().readonly() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        file.as_file().set_permissions(Permissions::from_mode(old.mode() & 0o777))?;
    }
    file.write_all(contents.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    File::open(folder)?.sync_all()
}
