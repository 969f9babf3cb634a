//! A serial port, which is only ever listened to.

use std::path::Path;

use fogline_core::delivery::Backoff;
use fogline_core::time::SECOND_US;
use rustix::fs::OFlags;
use tracing::info;

use super::StreamReader;
use super::framing::Framer;
use crate::process::{leads_to, open_port};

pub(super) const RETRY: Backoff = Backoff { first_us: SECOND_US / 10, cap_us: 2 * SECOND_US };

/// Reads until a stop, or until the path no longer leads to a port that works.
pub(super) fn read(reader: &mut StreamReader<'_>, path: &Path, baud: u32) -> Result<(), String> {
    let shown = path.display();
    let port = open_port(path, baud, OFlags::RDONLY)?;
    info!("input {:?} has opened {shown}", reader.router.input.name);
    reader.framer = Framer::serial_lines();
    while !reader.stop.is_requested() {
        if !reader.take_from(&port).map_err(|error| format!("cannot read {shown}: {error}"))? {
            return Err(format!("{shown} was unplugged"));
        }
        if !leads_to(path, &port) {
            return Err(format!("{shown} no longer leads to the same port"));
        }
    }
    Ok(())
}
