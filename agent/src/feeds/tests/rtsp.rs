//! Real ffmpeg against a camera that is played by the test, on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;

use fogline_host::stages::testing::rendered;

use super::*;

const DESCRIPTION: &str = "v=0\r\ns=Camera\r\nm=video 0 RTP/AVP 33\r\na=control:video\r\n";
/// "me:hunter2" in Base64.
const CREDENTIALS: &str = "Basic bWU6aHVudGVyMg==";

struct Camera(TcpListener);

impl Camera {
    fn with_feed(password: &str) -> (Self, Feed) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let keys =
            format!("video = 'rtsp://me:{password}@{}/live'", listener.local_addr().unwrap());
        (Self(listener), open(&tempdir().unwrap(), &keys, &role(&[])).unwrap())
    }

    /// Answers one client until it asks to play, or leaves.
    fn accept(&self) -> Option<TcpStream> {
        let (mut client, _) = wait_for("ffmpeg to connect", || self.0.accept().ok());
        let mut lines = BufReader::new(client.try_clone().unwrap()).lines().map_while(Result::ok);
        loop {
            let request: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            let serial = request.iter().find(|line| line.starts_with("CSeq"))?;
            let is_known = request.iter().any(|line| line.ends_with(CREDENTIALS));
            let status = if is_known { "200 OK" } else { "401 Unauthorized" };
            let body =
                if is_known && request[0].starts_with("DESCRIBE") { DESCRIPTION } else { "" };
            let reply = format!(
                "RTSP/1.0 {status}\r\n{serial}\r\nWWW-Authenticate: Basic realm=\"camera\"\r\nSession: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            );
            client.write_all(reply.as_bytes()).ok()?;
            if request[0].starts_with("PLAY") {
                return Some(client);
            }
        }
    }

    /// Sends ten seconds of one colour as MPEG-TS in RTP, and keeps the connection.
    fn show(&self, colour: &str) -> TcpStream {
        let video = rendered(&format!("color={colour}:64x48:d=10"), "-f mpegts");
        let mut client = self.accept().unwrap();
        for (piece, serial) in video.chunks(188).zip(0_u16..) {
            let header = [b'$', 0, 0, 12 + 188, 0x80, 33];
            let packet = [&header[..], &serial.to_be_bytes(), &[0; 8], piece].concat();
            client.write_all(&packet).unwrap();
        }
        client
    }
}

fn wait_for_level(feed: &mut Feed, level: u8) {
    wait_for("the colour", || {
        let frame = image::load_from_memory(&feed.take(0)?.unwrap().payload).unwrap();
        (frame.as_bytes()[0].abs_diff(level) < 20).then_some(())
    });
}

#[test]
fn a_stream_that_drops_or_stalls_is_opened_again() {
    let (camera, mut feed) = Camera::with_feed("hunter%32");
    let dropped = camera.show("white");
    wait_for_level(&mut feed, 255);
    drop(dropped);
    let _stalled = camera.show("black");
    wait_for_level(&mut feed, 0);
    let _last = camera.show("gray");
    wait_for_level(&mut feed, 128);
}

#[test]
fn a_refused_password_is_logged_without_the_password() {
    let log = tempfile::NamedTempFile::new().unwrap();
    tracing_subscriber::fmt().with_writer(Mutex::new(log.reopen().unwrap())).init();
    let (camera, _feed) = Camera::with_feed("hunter3");
    assert!(camera.accept().is_none());
    let logged = || fs::read_to_string(&log).ok().filter(|text| text.contains("401 Unauthorized"));
    let text = wait_for("the warning", logged);
    assert!(text.contains("the stream rtsp://127.0.0.1:") && !text.contains("hunter"), "{text}");
}

/// It needs ffmpeg 5 or later.
#[test]
fn no_process_has_a_streams_url_among_its_arguments() {
    let (camera, _feed) = Camera::with_feed("hunter2");
    let _playing = camera.accept().unwrap();
    let arguments = |entry: fs::DirEntry| fs::read_to_string(entry.path().join("cmdline")).ok();
    let all = Vec::from_iter(fs::read_dir("/proc").unwrap().flatten().filter_map(arguments));
    let address = format!("@{}", camera.0.local_addr().unwrap());
    assert!(all.iter().any(|it| it.starts_with("ffmpeg")));
    assert!(!all.iter().any(|it| it.contains(&address)));
}
