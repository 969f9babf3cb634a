//! Rows of values, written as CSV or JSON Lines.

use std::io;
use std::io::{BufWriter, Write};

use clap::ValueEnum;
use serde_json::Value;

use crate::output::as_text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum ExportFormat {
    Csv,
    /// One JSON object to a line
    Jsonl,
}

pub(super) enum TableWriter<W: Write, const COLUMNS: usize> {
    Csv(Box<csv::Writer<W>>),
    Jsonl(BufWriter<W>, [&'static str; COLUMNS]),
}

impl<W: Write, const COLUMNS: usize> TableWriter<W, COLUMNS> {
    pub fn new(out: W, format: ExportFormat, header: [&'static str; COLUMNS]) -> io::Result<Self> {
        if format == ExportFormat::Jsonl {
            return Ok(Self::Jsonl(BufWriter::new(out), header));
        }
        let mut table = Self::Csv(Box::new(csv::Writer::from_writer(out)));
        table.append(header.map(Value::from)).map(|()| table)
    }

    pub fn append(&mut self, row: [Value; COLUMNS]) -> io::Result<()> {
        match self {
            Self::Csv(out) => out.write_record(row.iter().map(cell)).map_err(|error| {
                // Keep the I/O error's kind, so that a closed pipe is recognised.
                match error.into_kind() {
                    csv::ErrorKind::Io(error) => error,
                    other => io::Error::other(format!("{other:?}")),
                }
            }),
            Self::Jsonl(out, header) => {
                for (place, (name, value)) in header.iter().zip(row).enumerate() {
                    write!(out, "{}\"{name}\":{value}", if place == 0 { '{' } else { ',' })?;
                }
                out.write_all(b"}\n")
            }
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        match &mut self {
            Self::Csv(out) => out.flush(),
            Self::Jsonl(out, _) => out.flush(),
        }
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => as_text(text).into_owned(),
        Value::Bool(flag) => u8::from(*flag).to_string(),
        Value::Array(names) => {
            as_text(&Vec::from_iter(names.iter().filter_map(Value::as_str)).join(" ")).into_owned()
        }
        _ => value.to_string(),
    }
}
