//! A real Mosquitto on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering};

use crate::{Process, Scratch, wait_for};

/// A port that nothing listens on, and that this process hands out once.
///
/// It is below the range that the kernel gives to outgoing connections, so it stays free while a
/// server is down.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 200) as u16 * 100;
    let candidates = std::iter::repeat_with(|| first + TAKEN.fetch_add(1, Ordering::Relaxed));
    candidates
        .take(1_000)
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .expect("a free port")
}

/// Debian puts servers where only root's PATH looks.
pub fn server(program: &str) -> Command {
    let path = format!("{}:/usr/sbin:/usr/local/sbin", std::env::var("PATH").unwrap_or_default());
    let mut command = Command::new(program);
    command.env("PATH", path);
    command
}

/// A broker that keeps nothing across a restart.
pub struct Mosquitto {
    /// Its process.
    pub process: Process,
    _folder: Scratch,
}

impl Mosquitto {
    /// Starts it, and waits until it listens.
    pub fn start(port: u16) -> Self {
        Self::start_with(port, "allow_anonymous true")
    }

    /// The same, with these lines to say who may connect.
    pub fn start_with(port: u16, access: &str) -> Self {
        Self::start_from(port, &(Self::settings(port, access) + "set_tcp_nodelay true\n"))
    }

    /// With its usual queue, a busy machine would make a test's own client miss messages.
    pub fn settings(port: u16, access: &str) -> String {
        format!(
            "listener {port} 127.0.0.1\n{access}\nmax_queued_messages 1000000\nlog_type error\n"
        )
    }

    /// The same, with settings whose last listener has this port.
    pub fn start_from(port: u16, settings: &str) -> Self {
        let folder = Scratch::default();
        let settings = folder.write("mosquitto.conf", settings);
        let process = Process::start(server("mosquitto").arg("-c").arg(settings));
        wait_for("Mosquitto to listen", || TcpStream::connect(("127.0.0.1", port)).ok());
        Self { process, _folder: folder }
    }
}
