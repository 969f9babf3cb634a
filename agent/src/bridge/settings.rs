//! `[boards]` of a device file: where each board is plugged in, and how it is known.

use std::fmt;
use std::path::PathBuf;

use fogline_core::time::SECOND_US;
use fogline_host::settings::{SettingsError, Value};

const MAX_BOARDS: usize = 64;
const USUAL_SAVE_EVERY_US: u64 = 15 * 60 * SECOND_US;
const LONGEST_SAVE_EVERY_US: u64 = 7 * 86_400 * SECOND_US;

/// Where a board's bytes come and go.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PortAddress {
    Serial(PathBuf),
    /// `HOST:PORT` of an emulator or a serial server.
    Tcp(String),
}

impl fmt::Display for PortAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Serial(path) => path.display().fmt(f),
            Self::Tcp(host) => write!(f, "tcp://{host}"),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct BoardSettings {
    /// Its device's name in the deployment.
    pub name: String,
    pub port: PortAddress,
    /// With it, the board is known on any of the file's ports.
    pub id: Option<u64>,
    pub save_every_s: u32,
}

/// No two have the same id, and no two without one the same port.
#[derive(Clone, Debug, Default)]
pub(crate) struct Boards(Vec<BoardSettings>);

impl Boards {
    pub fn read(table: &Value) -> Result<Self, SettingsError> {
        let mut boards: Vec<BoardSettings> = Vec::new();
        for entry in table.entries(0..=MAX_BOARDS)? {
            let board = read_board(entry)?;
            let is_twin = |other: &&BoardSettings| {
                other.id == board.id && (board.id.is_some() || other.port == board.port)
            };
            if let Some(BoardSettings { name, .. }) = boards.iter().find(is_twin) {
                return Err(entry.error(format!(
                    "this board cannot be told from {name:?}. Give each its own `port` or `id`"
                )));
            }
            boards.push(board);
        }
        Ok(Self(boards))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|board| board.name == name)
    }

    pub(super) fn ports(&self) -> std::collections::BTreeSet<&PortAddress> {
        self.0.iter().map(|board| &board.port).collect()
    }

    /// The board that has said this id on this port.
    pub(super) fn identify(&self, port: &PortAddress, id: u64) -> Option<&BoardSettings> {
        let by_port = || self.0.iter().find(|board| board.id.is_none() && board.port == *port);
        self.0.iter().find(|board| board.id == Some(id)).or_else(by_port)
    }
}

fn read_board(entry: &Value) -> Result<BoardSettings, SettingsError> {
    let table = entry.section(&["port", "id", "save_every"])?;
    let save_every = |value: &Value| value.duration_us(SECOND_US..=LONGEST_SAVE_EVERY_US);
    Ok(BoardSettings {
        name: entry.key_as_name()?,
        port: read_port(table.require("port", "\"/dev/ttyACM0\"")?)?,
        id: table.get("id").map(read_id).transpose()?,
        save_every_s: (table.or("save_every", USUAL_SAVE_EVERY_US, save_every)? / SECOND_US) as u32,
    })
}

fn read_port(value: &Value) -> Result<PortAddress, SettingsError> {
    let text = value.long_text()?;
    let has_number = |host: &str| {
        host.rsplit_once(':')
            .is_some_and(|(name, port)| !name.is_empty() && port.parse::<u16>().is_ok())
    };
    match text.split_once("://") {
        None => value.path().map(PortAddress::Serial),
        Some(("tcp", host)) if has_number(host) && !host.contains('@') => {
            Ok(PortAddress::Tcp(host.to_owned()))
        }
        Some(_) => Err(value.error("`port` must be a serial port's path, or tcp://HOST:PORT")),
    }
}

fn read_id(value: &Value) -> Result<u64, SettingsError> {
    let text = value.secret()?;
    let id = u64::from_str_radix(&text, 16).ok();
    id.filter(|_| text.len() == 16 && !text.starts_with('+')).ok_or_else(|| {
        value.error(
            "`id` must be the 16 hexadecimal digits that the agent logs when it finds the board",
        )
    })
}
