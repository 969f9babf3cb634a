//! Passwords, and their hashes in Mosquitto's form.

use std::num::NonZeroU32;
use std::{fmt, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fogline_host::settings::Secret;
use ring::pbkdf2;
use ring::pbkdf2::PBKDF2_HMAC_SHA512;
use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Serialize};

/// As in `mosquitto_passwd`. More would slow every connection, and the passwords are random anyway.
const ROUNDS: NonZeroU32 = NonZeroU32::new(101).unwrap();
const SALT_BYTES: usize = 12;
const HASH_BYTES: usize = 64;
const PASSWORD_BYTES: usize = 20;

/// Written `$7$101$SALT$HASH`: PBKDF2 with SHA-512.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct PasswordHash {
    salt: [u8; SALT_BYTES],
    hash: [u8; HASH_BYTES],
}

/// 160 random bits, in hexadecimal.
pub(crate) fn new_password() -> io::Result<Secret> {
    Ok(Secret::new(hexadecimal(&random::<PASSWORD_BYTES>()?)))
}

pub(super) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map(|()| bytes).map_err(|_| io::Error::other("the system gives no random numbers"))
}

impl PasswordHash {
    pub fn new(password: &Secret) -> io::Result<Self> {
        let (salt, mut hash) = (random()?, [0; HASH_BYTES]);
        pbkdf2::derive(PBKDF2_HMAC_SHA512, ROUNDS, &salt, password.expose().as_bytes(), &mut hash);
        Ok(Self { salt, hash })
    }

    pub fn verify(&self, password: &str) -> bool {
        pbkdf2::verify(PBKDF2_HMAC_SHA512, ROUNDS, &self.salt, password.as_bytes(), &self.hash)
            .is_ok()
    }
}

impl From<PasswordHash> for String {
    fn from(PasswordHash { salt, hash }: PasswordHash) -> Self {
        format!("$7${ROUNDS}${}${}", STANDARD.encode(salt), STANDARD.encode(hash))
    }
}

impl TryFrom<String> for PasswordHash {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let read = || {
            let (salt, hash) = text.strip_prefix(&format!("$7${ROUNDS}$"))?.split_once('$')?;
            let salt = STANDARD.decode(salt).ok()?.try_into().ok()?;
            Some(Self { salt, hash: STANDARD.decode(hash).ok()?.try_into().ok()? })
        };
        read().ok_or("a password's hash is damaged")
    }
}

impl fmt::Debug for PasswordHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PasswordHash(..)")
    }
}
