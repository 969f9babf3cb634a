//! A sheet of an Excel workbook, as CSV in a temporary file. Its lines are the sheet's rows.

use std::error::Error;
use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Write};

use calamine::{Cell, Data, DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::input::{RewindableInput, no_room};
use crate::recording::layout::{Layout, setting};
use crate::recording::{MAX_COLUMNS, ReadFault};
use crate::wording::{did_you_mean, listed, quoted};

const ZIP_MAGIC: &[u8; 4] = b"PK\x03\x04";
/// Its texts are held in memory.
const MAX_UNPACKED_BYTES: u128 = 1 << 30;
/// Rows times columns, since empty cells are written out.
const MAX_CELLS: u64 = 1 << 27;
/// Sheets of notes are passed over if the table has this many times their cells.
const TABLE_LEAD: u64 = 4;

type Workbook = Xlsx<BufReader<File>>;
type Fallible<T> = Result<T, Box<dyn Error>>;

#[derive(Default)]
struct SheetSize {
    cells: u64,
    rows: u64,
    columns: usize,
}

/// `None` if the input is no zip archive.
pub(crate) fn sheet_as_csv(
    input: &RewindableInput,
    layout: &Layout,
) -> Result<Option<RewindableInput>, ReadFault> {
    let mut start = [0; 4];
    if input.cursor_at(0).read_exact(&mut start).is_err() || start != *ZIP_MAGIC {
        return Ok(None);
    }
    let mut workbook = open(input).map_err(|error| {
        ReadFault::of_file(format!(
            "it is a zip archive, but no .xlsx workbook that can be read ({error}). Save its table as CSV in UTF-8"
        ))
    })?;
    let converted = choose(&mut workbook, layout.sheet.as_deref())
        .and_then(|(sheet, size)| convert(&mut workbook, &sheet, &size));
    converted.map(|file| Some(file.into())).map_err(ReadFault::of_file)
}

fn open(input: &RewindableInput) -> Fallible<Workbook> {
    let unpacked = zip::ZipArchive::new(input.whole_file()?)?.decompressed_size();
    if unpacked > Some(MAX_UNPACKED_BYTES) {
        return Err("it unpacks to more than the limit of 1 GiB".into());
    }
    Ok(Xlsx::new(BufReader::new(input.whole_file()?))?)
}

fn each_cell(
    workbook: &mut Workbook,
    sheet: &str,
    mut visit: impl FnMut(Cell<DataRef<'_>>) -> Fallible<()>,
) -> Fallible<()> {
    let mut cells = workbook.worksheet_cells_reader(sheet)?;
    while let Some(cell) = cells.next_cell()? {
        if *cell.get_value() != DataRef::Empty {
            visit(cell)?;
        }
    }
    Ok(())
}

fn choose(workbook: &mut Workbook, named: Option<&str>) -> Fallible<(String, SheetSize)> {
    let mut sizes = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        let is_shown = sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible;
        if named.map_or(is_shown, |name| name == sheet.name) {
            let mut size = SheetSize::default();
            each_cell(workbook, &sheet.name, |cell| {
                let (row, column) = cell.get_position();
                size.cells += 1;
                size.rows = size.rows.max(u64::from(row) + 1);
                size.columns = size.columns.max(column as usize + 1);
                Ok(())
            })?;
            sizes.push((sheet.name, size));
        }
    }
    sizes.sort_by_key(|(_, size)| std::cmp::Reverse(size.cells));
    let names = workbook.sheet_names();
    let names = names.iter().map(String::as_str);
    match (&sizes[..], named) {
        ([], None) => Err("it has no sheet with cells".into()),
        ([], Some(name)) => {
            Err(format!("it has no sheet {}. {}", quoted(name), did_you_mean(name, names)).into())
        }
        ([(_, largest), (_, next), ..], _) if largest.cells < TABLE_LEAD * next.cells => {
            let (names, key) = (listed(names), setting("sheet"));
            Err(format!("it has several tables, on the sheets {names}. Set {key} to one").into())
        }
        _ => Ok(sizes.swap_remove(0)),
    }
}

fn convert(workbook: &mut Workbook, sheet: &str, size: &SheetSize) -> Fallible<File> {
    if size.columns > MAX_COLUMNS || size.rows * size.columns as u64 > MAX_CELLS {
        return Err(
            format!("{} spans more cells than the limit of {MAX_CELLS}", quoted(sheet)).into()
        );
    }
    let mut csv = csv::Writer::from_writer(BufWriter::new(tempfile::tempfile().map_err(no_room)?));
    let (mut texts, mut written_rows) = (vec![String::new(); size.columns], 0);
    let mut write_row =
        |texts: &mut [String]| csv.write_record(texts.iter_mut().map(std::mem::take));
    each_cell(workbook, sheet, |cell| {
        let (row, column) = cell.get_position();
        if row < written_rows {
            return Err(format!("the rows of {} are out of order", quoted(sheet)).into());
        }
        (written_rows..row).try_for_each(|_| write_row(&mut texts))?;
        written_rows = row;
        texts[column as usize] = text_of(cell.get_value().clone().into());
        Ok(())
    })?;
    write_row(&mut texts)?;
    let mut file = csv.into_inner()?;
    file.flush()?;
    Ok(file.into_inner()?)
}

fn text_of(value: Data) -> String {
    match value {
        Data::DateTime(time) if time.is_duration() && time.as_f64() >= 1.0 => {
            let seconds = (time.as_f64() * 86_400.0).round() as u64;
            format!("{}:{:02}:{:02}", seconds / 3_600, seconds / 60 % 60, seconds % 60)
        }
        Data::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            let date = format!("{year:04}-{month:02}-{day:02}");
            let clock = format!("{hour:02}:{minute:02}:{second:02}.{milli:03}");
            let clock = clock.trim_end_matches(".000");
            match time.as_f64() {
                ..1.0 => clock.to_owned(),
                days if days.fract() == 0.0 => date,
                _ => format!("{date} {clock}"),
            }
        }
        other => other.to_string().replace(['\r', '\n'], " "),
    }
}
