//! Cuts an MQTT stream into packets, in bounded memory.

use std::io;

use bytes::{Buf, BytesMut};
use rumqttc::Packet;
use tokio::io::{AsyncRead, AsyncReadExt};

/// The longest MQTT packet that is read. A longer one is skipped without being held.
pub(super) const MAX_PACKET_BYTES: usize = 128 << 10;

const READ_BYTES: usize = 16 << 10;

/// One piece of a stream.
#[derive(Debug, PartialEq)]
pub(super) enum Frame {
    Packet(Packet),
    /// Too long, or not MQTT 3.1.1.
    Refused {
        bytes: usize,
    },
}

#[derive(Debug)]
pub(super) struct Frames<R> {
    stream: R,
    buffer: BytesMut,
    /// What is left of a refused packet.
    discarding: usize,
    pub(super) max_packet_bytes: usize,
}

impl<R: AsyncRead + Unpin> Frames<R> {
    /// Starts at the beginning of a packet.
    pub fn new(stream: R) -> Self {
        Self { stream, buffer: BytesMut::new(), discarding: 0, max_packet_bytes: MAX_PACKET_BYTES }
    }

    /// The next piece. The end of the stream is an error.
    pub async fn next(&mut self) -> io::Result<Frame> {
        loop {
            if let Some(frame) = self.cut()? {
                return Ok(frame);
            }
            self.buffer.reserve(READ_BYTES);
            match self.stream.read_buf(&mut self.buffer).await {
                Ok(1..) => {}
                Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
                // TLS makes an error of an end without close_notify.
                Ok(0) | Err(_) => {
                    let cause = "the broker closed the connection";
                    return Err(io::Error::new(io::ErrorKind::UnexpectedEof, cause));
                }
            }
        }
    }

    /// The next piece, if all of it has been read already.
    pub fn cut(&mut self) -> io::Result<Option<Frame>> {
        let discarded = self.discarding.min(self.buffer.len());
        self.buffer.advance(discarded);
        self.discarding -= discarded;
        match rumqttc::check(self.buffer.iter(), self.max_packet_bytes) {
            Ok(header) => {
                let bytes = header.frame_length();
                let packet = Packet::read(&mut self.buffer.split_to(bytes), self.max_packet_bytes);
                Ok(Some(packet.map_or(Frame::Refused { bytes }, Frame::Packet)))
            }
            Err(rumqttc::Error::InsufficientBytes(_)) => Ok(None),
            Err(rumqttc::Error::PayloadSizeLimitExceeded(body_bytes)) => {
                let continued = self.buffer[1..].iter().take_while(|byte| **byte >= 0x80).count();
                self.discarding = 2 + continued + body_bytes;
                Ok(Some(Frame::Refused { bytes: self.discarding }))
            }
            Err(_) => Err(not_mqtt()),
        }
    }
}

pub(super) fn not_mqtt() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "what answers there does not speak MQTT 3.1.1")
}

#[cfg(test)]
mod tests {
    use rumqttc::{Publish, QoS};

    use super::*;

    #[tokio::test]
    async fn an_oversize_packet_is_passed_over_without_being_held() {
        let publish = |bytes| Publish::new("t", QoS::AtMostOnce, vec![0x30; bytes]);
        let mut stream = BytesMut::new();
        for bytes in [11_000, 8 << 20, 3] {
            publish(bytes).write(&mut stream).unwrap();
        }
        let mut frames = Frames::new(&stream[..]);
        assert_eq!(frames.next().await.unwrap(), Frame::Packet(Packet::Publish(publish(11_000))));
        assert_eq!(frames.next().await.unwrap(), Frame::Refused { bytes: (8 << 20) + 8 });
        assert_eq!(frames.next().await.unwrap(), Frame::Packet(Packet::Publish(publish(3))));
        assert!(frames.buffer.capacity() < MAX_PACKET_BYTES);
        assert_eq!(frames.next().await.unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }
}
