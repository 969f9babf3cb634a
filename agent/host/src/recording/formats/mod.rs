//! From text to a header and rows.

mod delimited;
mod header;
mod influx;
mod json;
mod records;
mod sample;
mod shape;

use csv::StringRecord;

use self::influx::SERIES_COLUMNS as INFLUX_COLUMNS;
use self::sample::FileSample;
use super::bytes::{RewindableInput, Text};
use super::layout::Layout;
use super::{MAX_COLUMNS, ReadFault};

#[derive(Clone, Debug, Default)]
pub(super) struct Header {
    pub names: Vec<String>,
    pub line: u64,
    pub is_json: bool,
}

pub(super) trait RowReader: Send {
    /// Fills in a cell for each of the header's names, unless the rows have ended.
    fn read(&mut self, cells: &mut StringRecord) -> Result<bool, ReadFault>;

    /// The line on which the last row starts.
    fn line(&self) -> u64;

    /// The line that one of its cells came from.
    fn line_of(&self, _column: usize) -> u64 {
        self.line()
    }

    fn bytes_read(&self) -> u64;
}

pub(super) fn open(
    input: &RewindableInput,
    layout: &Layout,
) -> Result<(Header, Box<dyn RowReader>), ReadFault> {
    let text = || Text::open(input, layout);
    let sample = FileSample::read(text()?, layout)?;
    let is_json = layout.delimiter.is_none() && json::is_start(&sample.text);
    let (names, line, rows): (_, _, Box<dyn RowReader>) = if is_json {
        let names = json::keys(text()?)?;
        let rows = json::Objects::new(text()?, &names);
        (names, 1, Box::new(rows))
    } else {
        let shape = shape::find(&sample, layout)?;
        let (names, line) = (shape.names.clone(), shape.header_line);
        if shape.header_width > MAX_COLUMNS {
            let count = shape.header_width;
            let cause = format!("the header has {count} columns, and the limit is {MAX_COLUMNS}");
            return Err(ReadFault::at(line, cause));
        }
        if influx::is_header(names.iter().map(String::as_str)) && layout.is_long != Some(false) {
            let rows = influx::InfluxSeries::new(text()?, &shape)?;
            (INFLUX_COLUMNS.map(str::to_owned).into(), line, Box::new(rows))
        } else {
            (names, line, Box::new(delimited::Delimited::new(text()?, shape)?))
        }
    };
    Ok((Header { names, line, is_json }, rows))
}
