//! From text to a header and rows.

mod delimited;
mod header;
mod influx;
mod json;
mod records;
mod sample;
mod shape;

use csv::StringRecord;

use self::sample::Sample;
use super::bytes::{Input, Text};
use super::{Fault, Layout, MAX_COLUMNS};

pub(super) use influx::SERIES_COLUMNS as INFLUX_COLUMNS;

#[derive(Clone, Debug, Default)]
pub(super) struct Header {
    pub names: Vec<String>,
    pub line: u64,
    pub is_json: bool,
    pub has_guessed_encoding: bool,
}

pub(super) trait Rows: Send {
    /// Fills in a cell for each of the header's names, unless the rows have ended.
    fn read(&mut self, cells: &mut StringRecord) -> Result<bool, Fault>;

    /// The line on which the last row starts.
    fn line(&self) -> u64;

    /// The line that one of its cells came from.
    fn line_of(&self, _column: usize) -> u64 {
        self.line()
    }

    fn bytes_read(&self) -> u64;
}

pub(super) fn open(input: &Input, layout: &Layout) -> Result<(Header, Box<dyn Rows>), Fault> {
    let text = || Text::open(input, layout.encoding);
    let sample = Sample::read(text()?, layout)?;
    let is_json = layout.delimiter.is_none() && json::is_start(&sample.text);
    let (names, line, rows): (_, _, Box<dyn Rows>) = if is_json {
        let names = json::keys(text()?)?;
        let rows = json::Objects::new(text()?, &names);
        (names, 1, Box::new(rows))
    } else {
        let shape = shape::find(&sample, layout)?;
        let (names, line) = (shape.names.clone(), shape.header_line);
        if shape.header_width > MAX_COLUMNS {
            let count = shape.header_width;
            let cause = format!("the header has {count} columns, and the limit is {MAX_COLUMNS}");
            return Err(Fault::at(line, cause));
        }
        if influx::is_header(names.iter().map(String::as_str)) && layout.is_long != Some(false) {
            let rows = influx::Series::new(text()?, &shape)?;
            (INFLUX_COLUMNS.map(str::to_owned).into(), line, Box::new(rows))
        } else {
            (names, line, Box::new(delimited::Delimited::new(text()?, shape)?))
        }
    };
    Ok((Header { names, line, is_json, has_guessed_encoding: sample.has_guessed_encoding }, rows))
}
