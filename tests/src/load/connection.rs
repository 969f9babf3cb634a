//! MQTT over a blocking socket, so that a burst of messages costs the generator one system call.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};

use bytes::BytesMut;
use rumqttc::mqttbytes::check;
use rumqttc::{Connect, Packet, Publish, QoS, Subscribe, SubscribeFilter};

use crate::wait::PATIENCE;

const CHUNK_BYTES: usize = 64 << 10;
const MAX_PACKET_BYTES: usize = 1 << 20;

/// A connection to a broker on loopback.
pub(super) struct BlockingConnection {
    socket: TcpStream,
    unsent: BytesMut,
}

impl BlockingConnection {
    /// Returns once the broker has granted the subscriptions.
    pub fn open(port: u16, filters: &[&str]) -> io::Result<Self> {
        let socket = TcpStream::connect(("127.0.0.1", port))?;
        socket.set_nodelay(true)?;
        let mut connection = Self { socket, unsent: BytesMut::new() };
        let mut connect = Connect::new(format!("load-{:x}", fastrand::u64(..)));
        connect.keep_alive = 3_600;
        connection.ask(&Packet::Connect(connect), 3, 1)?;
        if !filters.is_empty() {
            // All in one, so that no message comes before the last answer.
            let each = filters.iter().map(|it| SubscribeFilter::new((*it).into(), QoS::AtMostOnce));
            let subscribe = Subscribe { pkid: 1, filters: each.collect() };
            connection.ask(&Packet::Subscribe(subscribe), 4, filters.len())?;
        }
        Ok(connection)
    }

    /// An answer has a head and then return codes, which are 0 for success at QoS 0.
    fn ask(&mut self, packet: &Packet, head_bytes: usize, codes: usize) -> io::Result<()> {
        self.queue(packet);
        self.flush()?;
        let mut answer = vec![0; head_bytes + codes];
        self.socket.read_exact(&mut answer)?;
        if answer[head_bytes..].iter().any(|code| *code != 0) {
            return Err(io::Error::other(format!(
                "the broker answered {packet:?} with {answer:?}"
            )));
        }
        Ok(())
    }

    fn queue(&mut self, packet: &Packet) {
        packet.write(&mut self.unsent, MAX_PACKET_BYTES).expect("a packet within the limit");
    }

    /// It leaves with the next [`flush`](Self::flush).
    pub fn publish(&mut self, topic: &str, payload: &[u8]) {
        self.queue(&Packet::Publish(Publish::new(topic, QoS::AtMostOnce, payload)));
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.socket.write_all(&self.unsent)?;
        self.unsent.clear();
        Ok(())
    }

    /// The receiving end, which is closed when the line is dropped.
    pub fn reader(&self) -> io::Result<PacketReader> {
        Ok(PacketReader { socket: self.socket.try_clone()?, chunk: vec![0; CHUNK_BYTES], held: 0 })
    }
}

impl Drop for BlockingConnection {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

pub(super) struct PacketReader {
    socket: TcpStream,
    chunk: Vec<u8>,
    /// The start of a packet that is not whole yet.
    held: usize,
}

impl PacketReader {
    /// Waits for bytes, and gives the whole packets among them, with their number. `None` at the end.
    pub fn listen(&mut self) -> Option<(BytesMut, u64)> {
        let read = self.socket.read(&mut self.chunk[self.held..]).ok().filter(|read| *read > 0)?;
        let (filled, mut whole, mut count) = (self.held + read, 0, 0);
        while let Ok(header) = check(self.chunk[whole..filled].iter(), MAX_PACKET_BYTES) {
            (whole, count) = (whole + header.frame_length(), count + 1);
        }
        let packets = BytesMut::from(&self.chunk[..whole]);
        self.chunk.copy_within(whole..filled, 0);
        self.held = filled - whole;
        Some((packets, count))
    }
}

/// Hands over each payload on a topic the moment it is read, for as long as `wants_more` says so.
pub fn subscribe_timed(
    port: u16,
    topic: &str,
    mut wants_more: impl FnMut(&[u8]) -> bool,
) -> io::Result<()> {
    let connection = BlockingConnection::open(port, &[topic])?;
    connection.socket.set_read_timeout(Some(PATIENCE))?;
    let mut reader = connection.reader()?;
    while let Some((mut packets, _)) = reader.listen() {
        while let Some(message) = next_message(&mut packets) {
            if !wants_more(&message.payload) {
                return Ok(());
            }
        }
    }
    Err(io::Error::other(format!("nothing more came on {topic}")))
}

/// Takes the next message off the front of some whole packets.
pub(super) fn next_message(packets: &mut BytesMut) -> Option<Publish> {
    loop {
        if let Packet::Publish(message) = Packet::read(packets, MAX_PACKET_BYTES).ok()? {
            return Some(message);
        }
    }
}
