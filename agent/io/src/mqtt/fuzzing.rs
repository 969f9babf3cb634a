//! What the fuzz targets need of the agent.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use tokio::io::AsyncReadExt;

use super::frames::Frames;

/// Each frame of a broker's stream that arrives in two reads, as text, up to the first error.
pub fn frames(first: &[u8], second: &[u8]) -> Vec<String> {
    let mut frames = Frames::new(first.chain(second));
    let next = || match pin!(frames.next()).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(frame) => frame.ok().map(|frame| format!("{frame:?}")),
        Poll::Pending => unreachable!("a slice is always ready"),
    };
    std::iter::from_fn(next).collect()
}
