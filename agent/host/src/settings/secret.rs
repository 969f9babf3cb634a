//! Passwords and tokens. Settings say only where one is kept, and no type here prints it.

use std::env::VarError;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::{env, fmt};

use sha2::{Digest, Sha256};

use super::document::{Origin, SettingsError};
use super::value::Section;

const MAX_BYTES: usize = 4_096;

/// Text that must not be shown.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    /// Hides some text.
    pub fn new(text: String) -> Self {
        Self(text)
    }

    /// The text, for whoever must be told it.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Compares hashes, so the time that it takes tells nothing of how near a guess is.
    pub fn matches(&self, guess: &[u8]) -> bool {
        Sha256::digest(&self.0) == Sha256::digest(guess)
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.matches(other.0.as_bytes())
    }
}

impl Eq for Secret {}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// Where a secret is kept. It is read only when it is needed, so `check` and `replay` work without it.
///
/// No error shows the path or the variable's name, in case that is the secret under the wrong key.
#[derive(Clone)]
pub struct SecretSource {
    place: SecretLocation,
    /// How errors speak of it.
    title: String,
    origin: Origin,
}

#[derive(Clone, PartialEq, Eq)]
enum SecretLocation {
    File(PathBuf),
    Variable(String),
    Written(Secret),
}

impl SecretSource {
    /// Reads the keys `NAME_file` and `NAME_env`, of which a table may have one.
    ///
    /// Let the table have the key `NAME` too: it is refused here, with the way out.
    pub fn read(table: &Section<'_>, name: &str) -> Result<Option<Self>, SettingsError> {
        let [file_key, variable_key] = ["file", "env"].map(|suffix| format!("{name}_{suffix}"));
        if let Some(written_out) = table.get(name) {
            return Err(written_out.error(format!(
                "a {name} does not belong in this file. Name a file that holds it with `{file_key}`, or an environment variable with `{variable_key}`"
            )));
        }
        let (value, place) = match (table.get(&file_key), table.get(&variable_key)) {
            (None, None) => return Ok(None),
            (Some(path), None) => {
                (path, SecretLocation::File(path.secret().and_then(|_| path.path())?))
            }
            (None, Some(variable)) => (variable, SecretLocation::Variable(variable.secret()?)),
            (Some(_), Some(variable)) => {
                let cause = format!("give `{file_key}` or `{variable_key}`, not both");
                return Err(variable.error(cause));
            }
        };
        let title = format!("`{}`", value.key());
        Ok(Some(Self { place, title, origin: value.origin().clone() }))
    }

    /// The same, but `NAME` may hold the secret itself: for a file that never leaves its machine.
    pub fn read_or_written(table: &Section<'_>, name: &str) -> Result<Option<Self>, SettingsError> {
        let Some(value) = table.get(name) else { return Self::read(table, name) };
        if let Some(other) =
            ["file", "env"].iter().find_map(|it| table.get(&format!("{name}_{it}")))
        {
            return Err(other.error(format!("give `{name}` or `{}`, not both", other.key())));
        }
        let place = SecretLocation::Written(Secret(value.secret()?));
        Ok(Some(Self { place, title: format!("`{name}`"), origin: value.origin().clone() }))
    }

    /// A file that the program chose itself, because of the setting at `origin`.
    pub fn file(path: PathBuf, origin: Origin) -> Self {
        Self { title: path.display().to_string(), place: SecretLocation::File(path), origin }
    }

    /// The file's first line or the variable's value, which may not be empty.
    pub fn load(&self) -> Result<Secret, SettingsError> {
        let text = self.text().and_then(|text| {
            match text.trim_start_matches('\u{feff}').lines().next().unwrap_or_default() {
                "" => Err("it is empty".to_owned()),
                line if line.len() > MAX_BYTES => Err(format!("it is over {MAX_BYTES} bytes")),
                line => Ok(Secret(line.to_owned())),
            }
        });
        text.map_err(|cause| self.origin.error(format!("cannot read {}: {cause}", self.title)))
    }

    fn text(&self) -> Result<String, String> {
        match &self.place {
            SecretLocation::File(path) => {
                let mut text = String::new();
                File::open(path)
                    .and_then(|file| file.take(2 * MAX_BYTES as u64).read_to_string(&mut text))
                    .map_err(|error| error.to_string())?;
                Ok(text)
            }
            SecretLocation::Written(secret) => Ok(secret.0.clone()),
            SecretLocation::Variable(name) => env::var(name).map_err(|error| match error {
                VarError::NotPresent => "no variable of that name is set".to_owned(),
                VarError::NotUnicode(_) => "it is not UTF-8 text".to_owned(),
            }),
        }
    }
}

/// A setting that has only moved to another line is the same.
impl PartialEq for SecretSource {
    fn eq(&self, other: &Self) -> bool {
        self.place == other.place
    }
}

impl Eq for SecretSource {}

impl fmt::Debug for SecretSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SecretSource({})", self.title)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::document::Document;

    fn load(settings: &str, file: &str) -> Result<Option<Secret>, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("kept"), file).unwrap();
        let name = folder.path().join("a.toml").display().to_string();
        let document = Document::parse(&name, settings).unwrap();
        SecretSource::read(&document.root().any_section().unwrap(), "token")
            .and_then(|source| source.map(|source| source.load()).transpose())
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_secret_is_a_files_first_line_or_a_variable_and_never_prints() {
        for file in ["hunter2", "hunter2\n", "\u{feff}hunter2\r\nmore"] {
            let secret = load("token_file = 'kept'", file).unwrap().unwrap();
            assert!(secret.matches(b"hunter2") && !secret.matches(b"hunter"));
            assert!(!format!("{secret:?}").contains("hunter2"));
        }
        let secret = load("token_env = 'CARGO_PKG_NAME'", "").unwrap().unwrap();
        assert_eq!(secret.expose(), env!("CARGO_PKG_NAME"));
        assert_eq!(load("", ""), Ok(None));
    }

    #[test]
    fn a_secret_under_the_wrong_key_is_refused_without_being_shown() {
        for (settings, cause) in [
            ("token = 'hunter2'", "a.toml:1: a token does not belong in this file"),
            ("token_file = 'hunter2'", "cannot read `token_file`: No such file"),
            ("token_env = 'hunter2'", "no variable of that name is set"),
            ("token_env = 2", "must be text in quotes"),
            ("token_file = 'kept'", "it is empty"),
            ("token_file = 'hunter2'\ntoken_env = 'hunter2'", "not both"),
        ] {
            let error = load(settings, "\n").unwrap_err();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
