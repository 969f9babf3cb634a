//! What the tests of stages and feeds share.

#![allow(clippy::unwrap_used, reason = "it is for tests")]

use std::io::Cursor;
use std::process::Command;
use std::time::{Duration, Instant};

use bytes::Bytes;
use image::{DynamicImage, GrayImage, ImageFormat, Luma};

pub fn grey(width: u32, height: u32, mut level: impl FnMut(u32, u32) -> u8) -> DynamicImage {
    GrayImage::from_fn(width, height, |x, y| Luma([level(x, y)])).into()
}

pub fn encoded(picture: &DynamicImage, format: ImageFormat) -> Bytes {
    let mut file = Cursor::new(Vec::new());
    picture.write_to(&mut file, format).unwrap();
    file.into_inner().into()
}

/// What ffmpeg makes of a filter graph, with the output options in `format`.
pub fn rendered(graph: &str, format: &str) -> Bytes {
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(["-v", "error", "-f", "lavfi", "-i", graph]).args(format.split(' ')).arg("-");
    let output = ffmpeg.output().expect("ffmpeg, which tests/run installs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout.into()
}

/// A 1280 by 720 JPEG with a title and one line of text.
pub fn slide(line: &str) -> Bytes {
    let title = "drawtext=text=Sorting:fontsize=60:x=80:y=60";
    let graph = format!("color=white:1280x720,{title},drawtext=text={line}:fontsize=32:x=80:y=400");
    rendered(&graph, "-frames:v 1 -q:v 3 -f mjpeg")
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
