//! `[recording]`: how the recordings of a replay are written, where they do not show it themselves.

use fogline_host::recording::Layout;
use fogline_host::settings::{Checked, Field, OneOrMore, Setting, Text};
use serde::Deserialize;

const MAX_SENSOR_COLUMNS: usize = 8;

/// [`Layout::set`] checks the values, since `init` takes the same as flags.
#[derive(Deserialize)]
pub(super) struct RecordingTable {
    encoding: Field<Text>,
    log_encoding: Field<Text>,
    log_class_column: Field<Text>,
    sheet: Field<Text>,
    delimiter: Field<Text>,
    header_line: Field<Text>,
    data_line: Field<Text>,
    row_names: Field<Text>,
    decimal: Field<Text>,
    date_order: Field<Text>,
    time_unit: Field<Text>,
    form: Field<Text>,
    sensor_column: Field<OneOrMore<Text>>,
    value_column: Field<Text>,
    max_age: Field<Text>,
}

impl RecordingTable {
    pub fn read(&self) -> Checked<Layout> {
        let Self {
            encoding,
            log_encoding,
            log_class_column,
            sheet,
            delimiter,
            header_line,
            data_line,
            row_names,
            decimal,
            date_order,
            time_unit,
            form,
            sensor_column,
            value_column,
            max_age,
        } = self;
        let single = [
            encoding,
            log_encoding,
            log_class_column,
            sheet,
            delimiter,
            header_line,
            data_line,
            row_names,
            decimal,
            date_order,
            time_unit,
            form,
            value_column,
            max_age,
        ];
        sensor_column.try_map(|columns| columns.distinct(MAX_SENSOR_COLUMNS))?;
        let sensor_columns = sensor_column.get().into_iter().flat_map(Setting::all);
        let mut layout = Layout::default();
        for text in single.into_iter().filter_map(Field::get).chain(sensor_columns) {
            let key = text.key();
            layout.set(key, text).map_err(|cause| text.error(format!("`{key}` {cause}")))?;
        }
        Ok(layout)
    }
}
