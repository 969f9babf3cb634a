//! Where state folders are when no flag names one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// `$XDG_STATE_HOME/fogline`, which has a folder for each deployment.
#[derive(Debug, PartialEq, Eq)]
pub struct StateHome(PathBuf);

impl StateHome {
    /// Why [`find`](Self::find) found none.
    pub const UNKNOWN: &str = "there is no default state folder, since neither XDG_STATE_HOME nor HOME is set to an absolute path";

    /// The one that the environment names.
    pub fn find() -> Option<Self> {
        Self::of(std::env::var_os("XDG_STATE_HOME"), std::env::var_os("HOME"))
    }

    fn of(state_home: Option<OsString>, home: Option<OsString>) -> Option<Self> {
        // The XDG specification has an empty or relative path ignored.
        let absolute =
            |path: Option<OsString>| path.map(PathBuf::from).filter(|it| it.is_absolute());
        let base = absolute(state_home).or_else(|| Some(absolute(home)?.join(".local/state")))?;
        Some(Self(base.join("fogline")))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The folder of a deployment's only gateway, or of one of its `[gateways]`.
    pub fn gateway(&self, deployment: &str, name: Option<&str>) -> PathBuf {
        gateway_in(&self.0.join(path_part(deployment)), name)
    }

    pub fn device(&self, deployment: &str, device: &str) -> PathBuf {
        self.0.join(path_part(deployment)).join("devices").join(path_part(device))
    }

    /// The gateways' folders that exist, sorted. Either name narrows them down.
    pub fn existing_gateways(&self, deployment: Option<&str>, name: Option<&str>) -> Vec<PathBuf> {
        let deployments =
            deployment.map_or_else(|| entries(&self.0), |it| vec![self.0.join(path_part(it))]);
        let mut folders = Vec::new();
        for deployment in deployments {
            folders.push(gateway_in(&deployment, name));
            if name.is_none() {
                folders.extend(entries(&deployment.join(NAMED_GATEWAYS)));
            }
        }
        folders.retain(|folder| folder.is_dir());
        folders.sort();
        folders
    }
}

const NAMED_GATEWAYS: &str = "gateways";

fn gateway_in(deployment: &Path, name: Option<&str>) -> PathBuf {
    match name {
        Some(name) => deployment.join(NAMED_GATEWAYS).join(path_part(name)),
        None => deployment.join("gateway"),
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// A name such as `..` must not lead out of its folder, and no two names may share one.
fn path_part(name: &str) -> String {
    let escaped = name.replace('%', "%25").replace('/', "%2F");
    escaped.strip_prefix('.').map(|rest| format!("%2E{rest}")).unwrap_or(escaped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn xdg_state_home_comes_before_home_and_only_an_absolute_path_counts() {
        let path = |state_home: Option<&str>, home: Option<&str>| {
            StateHome::of(state_home.map(Into::into), home.map(Into::into)).map(|it| it.0)
        };
        assert_eq!(path(Some("/s"), Some("/h")), Some("/s/fogline".into()));
        for ignored in [None, Some(""), Some("state")] {
            assert_eq!(path(ignored, Some("/h")), Some("/h/.local/state/fogline".into()));
            assert_eq!(path(ignored, ignored), None);
        }
    }

    #[test]
    fn every_name_has_a_folder_of_its_own_inside_the_home() {
        let parts = ["..", ".", "%2E", "a/b", "Küche_2.a-b"].map(path_part);
        assert_eq!(parts, ["%2E.", "%2E", "%252E", "a%2Fb", "Küche_2.a-b"]);
        let home = StateHome("/s".into());
        assert_eq!(home.device("..", ".."), Path::new("/s/%2E./devices/%2E."));
        assert_eq!(home.gateway("works", Some("..")), Path::new("/s/works/gateways/%2E."));
    }
}
