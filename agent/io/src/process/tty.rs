//! Opens a serial port as a plain stream of bytes.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fogline_host::state::try_lock;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::termios;
use rustix::termios::{ControlModes, OptionalActions, QueueSelector};

/// A port that never blocks, for `RDONLY` or `RDWR`. The error names it, and the way out.
pub fn open_port(path: &Path, baud: u32, access: OFlags) -> Result<File, String> {
    open(path, baud, access).map_err(|error| {
        let advice = match Errno::from_io_error(&error) {
            Some(Errno::ACCESS) => ". Add this user to the port's group, which is often dialout",
            Some(Errno::NOTTY) => ". It is not a serial port",
            _ => "",
        };
        format!("cannot open {}: {error}{advice}", path.display())
    })
}

fn open(path: &Path, baud: u32, access: OFlags) -> io::Result<File> {
    // Without NONBLOCK, opening waits for a modem's carrier.
    let flags = access | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let port = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    // Two readers would each get some of the bytes.
    if let Err(TryLockError::WouldBlock) = try_lock(&port) {
        return Err(io::Error::other("another program is reading it"));
    }
    let mut modes = termios::tcgetattr(&port)?;
    modes.make_raw();
    modes.set_speed(baud)?;
    modes.control_modes |= ControlModes::CLOCAL | ControlModes::CREAD;
    modes.control_modes -= ControlModes::CSTOPB | ControlModes::CRTSCTS;
    termios::tcsetattr(&port, OptionalActions::Now, &modes)?;
    // What was waiting is of unknown age.
    termios::tcflush(&port, QueueSelector::IFlush)?;
    Ok(port)
}

/// Whether a path, which may be a link, is still that of an open port.
pub fn leads_to(path: &Path, port: &File) -> bool {
    let identity = |file: io::Result<std::fs::Metadata>| file.ok().map(|it| (it.dev(), it.ino()));
    identity(path.metadata()) == identity(port.metadata())
}
