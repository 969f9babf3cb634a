//! A recording's bytes: unzipped, with one kind of line end, and never too many for one row.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::bufread::MultiGzDecoder;

/// The longest row. An unclosed quote would otherwise read the whole file into one cell.
pub(super) const MAX_ROW_BYTES: usize = 1 << 20;

const BUFFER_BYTES: usize = 64 << 10;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

pub(super) struct Source {
    text: BufReader<Box<dyn Read + Send>>,
    file_position: Arc<AtomicU64>,
    /// The last byte of the text, before line ends were changed.
    previous: u8,
    bytes_in_row: usize,
    has_ended: bool,
}

impl Source {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file_position = Arc::default();
        let mut file = BufReader::new(Counted {
            file: File::open(path)?,
            position: Arc::clone(&file_position),
        });
        let text: Box<dyn Read + Send> = if file.fill_buf()?.starts_with(GZIP_MAGIC) {
            Box::new(MultiGzDecoder::new(file))
        } else {
            Box::new(file)
        };
        Ok(Self {
            text: BufReader::with_capacity(BUFFER_BYTES, text),
            file_position,
            previous: b'\n',
            bytes_in_row: 0,
            has_ended: false,
        })
    }

    /// The start of the text, without consuming it.
    pub fn peek(&mut self) -> io::Result<&[u8]> {
        self.text.fill_buf()
    }

    pub fn start_row(&mut self) {
        self.bytes_in_row = 0;
    }

    /// Whether more was asked for after the last line end.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn file_position(&self) -> u64 {
        self.file_position.load(Ordering::Relaxed)
    }
}

/// Every line, the last one too, ends in a line feed alone, so that lines are counted right.
impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.bytes_in_row > MAX_ROW_BYTES {
                return Err(io::Error::other(
                    "the row is longer than the limit of 1 MiB. Is a quote left open?",
                ));
            }
            let read = self.text.read(buffer)?;
            if read == 0 {
                let Some(first) = buffer.first_mut().filter(|_| !b"\r\n".contains(&self.previous))
                else {
                    self.has_ended = true;
                    return Ok(0);
                };
                (*first, self.previous) = (b'\n', b'\n');
                return Ok(1);
            }
            self.bytes_in_row += read;
            let mut kept = 0;
            for place in 0..read {
                let byte = buffer[place];
                if (self.previous, byte) != (b'\r', b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.previous = byte;
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

struct Counted {
    file: File,
    position: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file
            .read(buffer)
            .inspect(|&read| _ = self.position.fetch_add(read as u64, Ordering::Relaxed))
    }
}
