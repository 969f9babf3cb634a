//! Bytes that can be read again from the start, even if they come through a pipe.

use std::fs::File;
use std::io;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

const MAX_PIPED_BYTES: u64 = 16 << 30;

/// A pipe gives its bytes once, so whoever opens it again shares the first copy.
static PIPES: Mutex<Vec<(PathBuf, RewindableInput)>> = Mutex::new(Vec::new());

#[derive(Clone)]
pub(crate) enum RewindableInput {
    File(Arc<File>),
    Pipe(Arc<Mutex<Spool>>),
}

impl RewindableInput {
    /// The path `-` is standard input.
    pub fn open(path: &Path) -> io::Result<Self> {
        let is_standard_input = path == Path::new("-");
        if !is_standard_input && (path.metadata()?.is_file() || path.is_dir()) {
            return File::open(path).map(Self::from);
        }
        let mut pipes = PIPES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, input)) = pipes.iter().find(|(known, _)| known == path) {
            return Ok(input.clone());
        }
        let pipe: Box<dyn Read + Send> =
            if is_standard_input { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let copy = tempfile::tempfile().map_err(no_room)?;
        let input = Self::Pipe(Arc::new(Mutex::new(Spool { pipe: Some(pipe), copy, length: 0 })));
        pipes.push((path.to_owned(), input.clone()));
        Ok(input)
    }

    /// All of it, for a reader that seeks.
    pub fn whole_file(&self) -> io::Result<File> {
        match self {
            Self::File(file) => file.try_clone(),
            Self::Pipe(spool) => {
                io::copy(&mut self.cursor_at(0), &mut io::sink())?;
                spool.lock().unwrap_or_else(PoisonError::into_inner).copy.try_clone()
            }
        }
    }

    pub fn cursor_at(&self, position: u64) -> Cursor {
        Cursor { input: self.clone(), position: Arc::new(position.into()) }
    }
}

impl From<File> for RewindableInput {
    fn from(file: File) -> Self {
        Self::File(Arc::new(file))
    }
}

/// A pipe, and a copy of what it has given so far.
pub(in crate::recording) struct Spool {
    /// `None` once it has ended, since a terminal would wait for more.
    pipe: Option<Box<dyn Read + Send>>,
    copy: File,
    length: u64,
}

impl Spool {
    fn read_at(&mut self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        let Some(pipe) = self.pipe.as_mut().filter(|_| position >= self.length) else {
            return self.copy.read_at(buffer, position);
        };
        if self.length > MAX_PIPED_BYTES {
            return Err(io::Error::other("a pipe may give at most 16 GiB. Save it as a file"));
        }
        let read = pipe.read(buffer)?;
        if read == 0 {
            self.pipe = None;
        }
        self.copy.write_all_at(&buffer[..read], self.length).map_err(no_room)?;
        self.length += read as u64;
        Ok(read)
    }
}

pub(super) fn no_room(error: io::Error) -> io::Error {
    io::Error::other(format!(
        "no temporary copy can be kept ({error}). Set TMPDIR to a folder with room"
    ))
}

/// A place in an input. Its clones move with it.
#[derive(Clone)]
pub(crate) struct Cursor {
    input: RewindableInput,
    position: Arc<AtomicU64>,
}

impl Cursor {
    pub fn position(&self) -> u64 {
        self.position.load(Ordering::Relaxed)
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = match &self.input {
            RewindableInput::File(file) => file.read_at(buffer, self.position()),
            RewindableInput::Pipe(spool) => spool
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .read_at(buffer, self.position()),
        }?;
        self.position.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}
