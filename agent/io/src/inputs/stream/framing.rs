//! Cuts a stream into messages, in bounded memory, and resynchronises after damage.

use fogline_core::Instant;
use fogline_core::time::SECOND_US;

use crate::inputs::message::MAX_MESSAGE_BYTES;

/// A bare wire gives no sign of being unplugged. Only a pause in the middle of a line shows it.
const LONGEST_PAUSE_US: u64 = 3 * SECOND_US;

#[derive(Debug, PartialEq)]
pub enum StreamChunk {
    Whole(Vec<u8>),
    /// A line whose beginning may have been missed.
    Doubtful(Vec<u8>),
    TooLong,
}

pub struct Framer {
    shape: StreamFormat,
    held: Vec<u8>,
    is_doubtful: bool,
    last_heard: Instant,
}

#[derive(Clone, Copy)]
enum StreamFormat {
    Lines,
    SerialLines,
    Objects(Nesting),
}

/// How far into a JSON object the stream is.
#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: u32,
    is_in_string: bool,
    is_escaped: bool,
}

impl Framer {
    /// Lines that end in LF, CRLF or CR.
    pub fn lines() -> Self {
        Self::of(StreamFormat::Lines)
    }

    /// The same, from a sender that may have been in the middle of one.
    pub fn serial_lines() -> Self {
        Self { is_doubtful: true, ..Self::of(StreamFormat::SerialLines) }
    }

    /// Indented JSON objects one after another, with any text between them.
    pub fn objects() -> Self {
        Self::of(StreamFormat::Objects(Nesting::default()))
    }

    fn of(shape: StreamFormat) -> Self {
        Self { shape, held: Vec::new(), is_doubtful: false, last_heard: Instant::default() }
    }

    pub fn cut(&mut self, now: Instant, bytes: &[u8]) -> Vec<StreamChunk> {
        let pause_us = now.since(std::mem::replace(&mut self.last_heard, now));
        if matches!(self.shape, StreamFormat::SerialLines)
            && !self.held.is_empty()
            && pause_us > LONGEST_PAUSE_US
        {
            self.held.clear();
            self.is_doubtful = true;
        }
        bytes.iter().filter_map(|byte| self.push(*byte)).collect()
    }

    fn push(&mut self, byte: u8) -> Option<StreamChunk> {
        let StreamFormat::Objects(nesting) = &mut self.shape else {
            return if b"\r\n".contains(&byte) { self.finish() } else { self.hold(byte) };
        };
        // Only an outermost object starts at the margin, so what is held was cut short.
        if byte == b'{' && self.held.last() == Some(&b'\n') {
            *nesting = Nesting::default();
            self.held.clear();
        }
        if nesting.depth == 0 && byte != b'{' {
            return None;
        }
        nesting.follow(byte);
        let is_closed = nesting.depth == 0;
        match self.hold(byte) {
            Some(too_long) => {
                *self = Self::objects();
                Some(too_long)
            }
            None => is_closed.then(|| self.finish()).flatten(),
        }
    }

    /// One byte past the limit is held, as the mark of a message that is being skipped.
    fn hold(&mut self, byte: u8) -> Option<StreamChunk> {
        if self.held.len() > MAX_MESSAGE_BYTES {
            return None;
        }
        self.held.push(byte);
        (self.held.len() > MAX_MESSAGE_BYTES).then_some(StreamChunk::TooLong)
    }

    fn finish(&mut self) -> Option<StreamChunk> {
        let (message, is_doubtful) =
            (std::mem::take(&mut self.held), std::mem::take(&mut self.is_doubtful));
        let piece = if is_doubtful { StreamChunk::Doubtful } else { StreamChunk::Whole };
        (1..=MAX_MESSAGE_BYTES).contains(&message.len()).then(|| piece(message))
    }
}

impl Nesting {
    fn follow(&mut self, byte: u8) {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' => self.is_escaped = self.is_in_string,
            b'"' => self.is_in_string ^= true,
            b'{' if !self.is_in_string => self.depth += 1,
            b'}' if !self.is_in_string => self.depth -= 1,
            _ => {}
        }
    }
}
