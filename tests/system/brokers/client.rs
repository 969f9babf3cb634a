//! A client of either version that does one step at a time, and accepts no stray byte.
//!
//! It shares no code with any broker. Unlike a library's, it can stall, and leave a socket half open.

use std::collections::VecDeque;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(60);

// The first byte of each packet.
const CONNECT: u8 = 0x10;
const CONNACK: u8 = 0x20;
const PUBLISH: u8 = 0x30;
const PUBACK: u8 = 0x40;
const PUBREC: u8 = 0x50;
const PUBREL: u8 = 0x62;
const PUBCOMP: u8 = 0x70;
const SUBSCRIBE: u8 = 0x82;
const SUBACK: u8 = 0x90;
const PINGREQ: u8 = 0xc0;
const PINGRESP: u8 = 0xd0;
const DISCONNECT: u8 = 0xe0;

const MESSAGE_EXPIRY: u8 = 0x02;
const SESSION_EXPIRY: u8 = 0x11;
const USER_PROPERTY: u8 = 0x26;

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    V311 = 4,
    V5 = 5,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Message {
    pub topic: String,
    pub payload: Vec<u8>,
    pub qos: u8,
    pub retain: bool,
    /// User properties, which only MQTT 5 carries.
    pub properties: Vec<(String, String)>,
}

impl Message {
    pub fn new(topic: &str, payload: impl Into<Vec<u8>>, qos: u8) -> Self {
        Self { topic: topic.to_owned(), payload: payload.into(), qos, ..Self::default() }
    }

    pub fn retained(self) -> Self {
        Self { retain: true, ..self }
    }
}

#[derive(Clone)]
pub struct Login {
    pub version: Version,
    pub id: String,
    pub keep_alive_s: u16,
    pub keeps_session: bool,
    pub will: Option<Message>,
    /// A user name and its password.
    pub account: Option<(String, String)>,
}

impl Login {
    pub fn new(version: Version) -> Self {
        let id = format!("test-{}", fastrand::u64(..));
        Self { version, id, keep_alive_s: 600, keeps_session: false, will: None, account: None }
    }
}

pub struct Client {
    socket: BufReader<TcpStream>,
    version: Version,
    /// Messages that came while it waited for an answer.
    received: VecDeque<Message>,
    pub has_resumed: bool,
}

impl Client {
    #[track_caller]
    pub fn connect(port: u16, login: &Login) -> Self {
        Self::try_connect(port, login).expect("a login that is accepted")
    }

    /// The error is the code of the CONNACK.
    pub fn try_connect(port: u16, login: &Login) -> Result<Self, u8> {
        let socket = TcpStream::connect(("127.0.0.1", port)).expect("a broker");
        socket.set_read_timeout(Some(PATIENCE)).and(socket.set_nodelay(true)).expect("a socket");
        let (socket, version) = (BufReader::new(socket), login.version);
        let mut client = Self { socket, version, received: VecDeque::new(), has_resumed: false };
        let mut flags = u8::from(!login.keeps_session) << 1;
        let mut payload = string(&login.id);
        if let Some(will) = &login.will {
            flags |= 0x04 | will.qos << 3 | u8::from(will.retain) << 5;
            let parts = [client.properties(&[]), string(&will.topic), string(&will.payload)];
            payload.extend(parts.concat());
        }
        if let Some((username, password)) = &login.account {
            flags |= 0xc0;
            payload.extend([string(username), string(password)].concat());
        }
        let expiry = [SESSION_EXPIRY, 0, 0, 0x10, 0];
        let properties = client.properties(if login.keeps_session { &expiry } else { &[] });
        let start =
            [&string("MQTT")[..], &[version as u8, flags], &login.keep_alive_s.to_be_bytes()];
        client.send(CONNECT, &[start.concat(), properties, payload].concat());
        let answer = client.answer(CONNACK);
        client.has_resumed = answer[0] == 1;
        if answer[1] == 0 { Ok(client) } else { Err(answer[1]) }
    }

    /// Asserts that the QoS is granted.
    #[track_caller]
    pub fn subscribe(&mut self, filter: &str, qos: u8) {
        assert_eq!(self.try_subscribe(&[filter], qos), [qos]);
    }

    /// The code for each filter.
    pub fn try_subscribe(&mut self, filters: &[impl AsRef<str>], qos: u8) -> Vec<u8> {
        let mut body = [vec![0, 1], self.properties(&[])].concat();
        filters.iter().for_each(|it| body.extend([string(it.as_ref()), vec![qos]].concat()));
        self.send(SUBSCRIBE, &body);
        let answer = self.answer(SUBACK);
        answer[answer.len() - filters.len()..].to_vec()
    }

    /// Waits for the answers that its QoS calls for. Returns the reason code, or 0 if there is none.
    #[track_caller]
    pub fn publish(&mut self, message: &Message) -> u8 {
        self.start_publishing(message).expect("a connection");
        let code = match message.qos {
            0 => 0,
            qos => self.answer([PUBACK, PUBREC][usize::from(qos) - 1]).get(2).map_or(0, |it| *it),
        };
        if message.qos == 2 && code < 0x80 {
            self.send(PUBREL, &[0, 1]);
            self.answer(PUBCOMP);
        }
        code
    }

    pub fn start_publishing(&mut self, message: &Message) -> io::Result<()> {
        let Message { topic, payload, qos, retain, properties } = message;
        let pair =
            |(key, value): &(_, _)| [vec![USER_PROPERTY], string(key), string(value)].concat();
        let properties = self.properties(&Vec::from_iter(properties.iter().flat_map(pair)));
        let id: &[u8] = if *qos > 0 { &[0, 1] } else { &[] };
        let body = [&string(topic), id, &properties, payload].concat();
        self.write(PUBLISH | qos << 1 | u8::from(*retain), &body)
    }

    /// Publishes at QoS 2, and never releases the message.
    pub fn publish_unreleased(&mut self, topic: &str, id: u16) {
        let body = [string(topic), id.to_be_bytes().to_vec(), self.properties(&[])].concat();
        self.send(PUBLISH | 2 << 1, &body);
    }

    #[track_caller]
    pub fn wait_for_pubrec(&mut self) {
        self.answer(PUBREC);
    }

    /// The next message, which it acknowledges.
    #[track_caller]
    pub fn receive(&mut self) -> Message {
        loop {
            if let Some(message) = self.received.pop_front() {
                return message;
            }
            assert_eq!(self.step().expect("a message"), None);
        }
    }

    /// Returns once the broker has handled all that was sent.
    #[track_caller]
    pub fn ping(&mut self) {
        self.send(PINGREQ, &[]);
        self.answer(PINGRESP);
    }

    pub fn disconnect(mut self) {
        self.send(DISCONNECT, &[]);
        self.wait_until_closed();
    }

    /// Asserts that the broker hangs up, with nothing but a DISCONNECT of MQTT 5 before that.
    #[track_caller]
    pub fn wait_until_closed(mut self) {
        loop {
            match self.read() {
                Ok((first, _)) => assert!(first == DISCONNECT && self.version == Version::V5),
                Err(error) => return assert_ne!(error.kind(), ErrorKind::WouldBlock),
            }
        }
    }

    #[track_caller]
    fn answer(&mut self, expected: u8) -> Vec<u8> {
        loop {
            if let Some((first, body)) = self.step().expect("an answer") {
                assert_eq!(first, expected);
                let is_short = [CONNACK, PUBACK, PUBREC, PUBCOMP].contains(&first);
                assert!(self.version == Version::V5 || !is_short || body.len() == 2, "{body:?}");
                return body;
            }
        }
    }

    /// Reads a packet, and returns it unless it is part of a delivery.
    fn step(&mut self) -> io::Result<Option<(u8, Vec<u8>)>> {
        let (first, body) = self.read()?;
        match first {
            PUBREL => self.send(PUBCOMP, &body[..2]),
            _ if first & 0xf0 == PUBLISH => self.take_message(first, &body)?,
            _ => return Ok(Some((first, body))),
        }
        Ok(None)
    }

    fn take_message(&mut self, first: u8, mut body: &[u8]) -> io::Result<()> {
        let (topic, qos) = (take_string(&mut body), first >> 1 & 3);
        if qos > 0 {
            self.send([PUBACK, PUBREC][usize::from(qos) - 1], take(&mut body, 2));
        }
        let mut properties = Vec::new();
        if self.version == Version::V5 {
            let bytes = read_length(&mut body)?;
            let mut rest = take(&mut body, bytes);
            while !rest.is_empty() {
                match take(&mut rest, 1)[0] {
                    USER_PROPERTY => {
                        properties.push((take_string(&mut rest), take_string(&mut rest)))
                    }
                    // Mosquitto gives one to its messages under $SYS.
                    MESSAGE_EXPIRY if topic.starts_with("$SYS/") => _ = take(&mut rest, 4),
                    other => panic!("property {other}, which nobody sent"),
                }
            }
        }
        let (payload, retain) = (body.to_vec(), first & 1 == 1);
        self.received.push_back(Message { topic, payload, qos, retain, properties });
        Ok(())
    }

    fn properties(&self, encoded: &[u8]) -> Vec<u8> {
        if self.version == Version::V5 { with_length(encoded) } else { Vec::new() }
    }

    fn send(&mut self, first: u8, body: &[u8]) {
        self.write(first, body).expect("a connection");
    }

    fn write(&mut self, first: u8, body: &[u8]) -> io::Result<()> {
        self.socket.get_mut().write_all(&[vec![first], with_length(body)].concat())
    }

    fn read(&mut self) -> io::Result<(u8, Vec<u8>)> {
        let first = read_byte(&mut self.socket)?;
        let mut body = vec![0; read_length(&mut self.socket)?];
        self.socket.read_exact(&mut body).map(|()| (first, body))
    }
}

fn string(text: impl AsRef<[u8]>) -> Vec<u8> {
    [&(text.as_ref().len() as u16).to_be_bytes(), text.as_ref()].concat()
}

fn with_length(body: &[u8]) -> Vec<u8> {
    let (mut bytes, mut length) = (Vec::new(), body.len());
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    [&bytes[..], &[length as u8], body].concat()
}

fn read_byte(source: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    source.read_exact(&mut byte).map(|()| byte[0])
}

fn read_length(source: &mut impl Read) -> io::Result<usize> {
    let byte = usize::from(read_byte(source)?);
    Ok(if byte < 0x80 { byte } else { byte & 0x7f | read_length(source)? << 7 })
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> &'a [u8] {
    bytes.split_off(..count).expect("a whole packet")
}

fn take_string(bytes: &mut &[u8]) -> String {
    let length = take(bytes, 2);
    let text = take(bytes, u16::from_be_bytes([length[0], length[1]]).into());
    String::from_utf8(text.to_vec()).expect("UTF-8")
}
