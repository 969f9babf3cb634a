//! A recording's text: unzipped, in UTF-8, with one kind of line end, and never too much for one row.

use std::io;
use std::io::{BufRead, Read};

use encoding_rs::{Decoder, Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};
use flate2::read::MultiGzDecoder;

use super::input::{Cursor, RewindableInput};
use crate::recording::ReadFault;
use crate::recording::layout::setting;

/// The longest row. An unclosed quote would otherwise read the whole file into one cell.
pub(crate) const MAX_ROW_BYTES: usize = 1 << 20;

const BUFFER_BYTES: usize = 32 << 10;
const START_BYTES: u64 = 16;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const UTF_8_MARK: &[u8] = b"\xef\xbb\xbf";
const OTHER_FORMATS: [(&[u8], &str); 8] = [
    (b"PK\x03\x04", "a workbook or a zip archive"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook"),
    (b"PAR1\x15", "a Parquet file"),
    (b"SQLite format 3", "an SQLite database"),
    (b"\x28\xb5\x2f\xfd", "packed with zstd"),
    (b"\xfd7zXZ", "packed with xz"),
    (b"BZh91AY", "packed with bzip2"),
    (b"\xff\xfe\0\0", "in UTF-32"),
];

/// Every line, the last one too, ends in a line feed alone, so that lines are counted right.
pub(crate) struct Text {
    cursor: Cursor,
    bytes: Box<dyn Read + Send>,
    /// Without one, the text is UTF-8, and any byte that is not is Windows-1252.
    decoder: Option<Decoder>,
    undecoded: Vec<u8>,
    chunk: String,
    consumed: usize,
    follows_return: bool,
    is_line_open: bool,
    is_drained: bool,
    bytes_in_row: usize,
    /// Whether more was asked for after the last line end.
    pub has_ended: bool,
    pub has_guessed_encoding: bool,
    pub makes_tabs_spaces: bool,
}

impl Text {
    pub fn open(
        input: &RewindableInput,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, ReadFault> {
        let is_zipped = start_of(input.cursor_at(0))?.starts_with(GZIP_MAGIC);
        let unzipped = |cursor: Cursor| -> Box<dyn Read + Send> {
            if is_zipped { Box::new(MultiGzDecoder::new(cursor)) } else { Box::new(cursor) }
        };
        // A fault in the zip is met again below, where its line is known.
        let start = start_of(unzipped(input.cursor_at(0))).unwrap_or_default();
        let encoding = encoding_of(&start, encoding)?;
        let cursor = input.cursor_at(0);
        let mut bytes = unzipped(cursor.clone());
        if encoding.is_none() && start.starts_with(UTF_8_MARK) {
            bytes.read_exact(&mut [0; UTF_8_MARK.len()]).map_err(ReadFault::unreadable)?;
        }
        Ok(Self {
            cursor,
            bytes,
            decoder: encoding.map(Encoding::new_decoder),
            undecoded: Vec::new(),
            chunk: String::new(),
            consumed: 0,
            follows_return: false,
            is_line_open: false,
            is_drained: false,
            bytes_in_row: 0,
            has_ended: false,
            has_guessed_encoding: false,
            makes_tabs_spaces: false,
        })
    }

    pub fn start_row(&mut self) {
        self.bytes_in_row = 0;
    }

    pub fn skip_lines(&mut self, count: u64) -> Result<(), ReadFault> {
        for line in 1..=count {
            self.start_row();
            if self.skip_until(b'\n').map_err(|error| ReadFault::at(line, error))? == 0 {
                break;
            }
        }
        Ok(())
    }

    /// How much of the file has been read, before any unzipping.
    pub fn bytes_read(&self) -> u64 {
        self.cursor.position()
    }

    fn refill(&mut self) -> io::Result<()> {
        let mut buffer = [0; BUFFER_BYTES];
        let read = self.bytes.read(&mut buffer)?;
        self.undecoded.extend_from_slice(&buffer[..read]);
        self.is_drained = read == 0;
        self.chunk.clear();
        self.consumed = 0;
        self.decode();
        if let Some(last) = self.chunk.bytes().last() {
            self.consumed = usize::from(self.follows_return && self.chunk.starts_with('\n'));
            self.follows_return = last == b'\r';
            self.is_line_open = !b"\r\n".contains(&last);
        }
        if self.chunk.contains('\r') {
            self.chunk = self.chunk.replace("\r\n", "\n").replace('\r', "\n");
        }
        if self.makes_tabs_spaces {
            self.chunk = self.chunk.replace('\t', " ");
        }
        if self.is_drained && self.is_line_open {
            self.chunk.push('\n');
        }
        Ok(())
    }

    fn decode(&mut self) {
        let mut rest = &self.undecoded[..];
        if let Some(decoder) = &mut self.decoder {
            self.chunk.reserve(decoder.max_utf8_buffer_length(rest.len()).unwrap_or(0));
            let (_, read, _) = decoder.decode_to_string(rest, &mut self.chunk, self.is_drained);
            rest = &rest[read..];
        } else if let Ok(text) = str::from_utf8(rest) {
            self.chunk.push_str(text);
            rest = &[];
        } else {
            for piece in self.undecoded.utf8_chunks() {
                self.chunk.push_str(piece.valid());
                rest = &rest[piece.valid().len()..];
                // The next read may complete the last character.
                if rest.len() == piece.invalid().len() && !self.is_drained {
                    break;
                }
                self.chunk.push_str(&WINDOWS_1252.decode_without_bom_handling(piece.invalid()).0);
                self.has_guessed_encoding |= !piece.invalid().is_empty();
                rest = &rest[piece.invalid().len()..];
            }
        }
        self.undecoded.drain(..self.undecoded.len() - rest.len());
    }
}

impl BufRead for Text {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.bytes_in_row > MAX_ROW_BYTES {
            return Err(io::Error::other(
                "the row is longer than the limit of 1 MiB. Is a quote left open?",
            ));
        }
        while self.consumed == self.chunk.len() && !self.is_drained {
            self.refill()?;
        }
        self.has_ended = self.consumed == self.chunk.len();
        Ok(&self.chunk.as_bytes()[self.consumed..])
    }

    fn consume(&mut self, amount: usize) {
        self.consumed += amount;
        self.bytes_in_row += amount;
    }
}

impl Read for Text {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(buffer)?;
        self.consume(read);
        Ok(read)
    }
}

fn start_of(bytes: impl Read) -> Result<Vec<u8>, ReadFault> {
    let mut start = Vec::new();
    match bytes.take(START_BYTES).read_to_end(&mut start) {
        Err(error) if start.is_empty() => Err(ReadFault::unreadable(error)),
        _ => Ok(start),
    }
}

/// `None` for UTF-8 or Windows-1252, which only later bytes tell apart.
fn encoding_of(
    start: &[u8],
    set: Option<&'static Encoding>,
) -> Result<Option<&'static Encoding>, ReadFault> {
    if let Some((_, format)) = OTHER_FORMATS.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(ReadFault::of_file(format!("it is {format}. Save its table as CSV in UTF-8")));
    }
    match start {
        _ if set.is_some() => Ok(set),
        [0xff, 0xfe, ..] | [1..=0xff, 0, 1..=0xff, 0, ..] => Ok(Some(UTF_16LE)),
        [0xfe, 0xff, ..] | [0, 1..=0xff, 0, 1..=0xff, ..] => Ok(Some(UTF_16BE)),
        _ if start.iter().take_while(|byte| !b"\r\n".contains(byte)).any(|byte| *byte == 0) => {
            Err(ReadFault::of_file(format!(
                "it is not text. Save it as CSV in UTF-8, or set {}",
                setting("encoding")
            )))
        }
        _ => Ok(None),
    }
}
