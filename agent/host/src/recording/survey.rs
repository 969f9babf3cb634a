//! Settles `1,234` and `03/04/2025` by reading the file a second time, when such a cell is met.

use std::cell::{Cell, OnceCell};

use csv::StringRecord;
use jiff::civil::DateTime;

use super::bytes::RewindableInput;
use super::cells::{CellError, DateOrder, DecimalMark, Number, Written, may_be_grouped, trimmed};
use super::formats;
use super::layout::{Layout, setting};

/// Most files show their formats within this many cells, and then are not read twice.
const NEAR_CELLS: usize = 5_000;

/// The decimal marks and date orders that a column's cells allow.
#[derive(Clone, Copy, Default)]
struct Evidence {
    point: bool,
    comma: bool,
    rules_out: [bool; 3],
}

impl Evidence {
    fn add(&mut self, text: &str) {
        if text.parse::<f32>().is_ok() {
            self.point |= text.contains('.') && !may_be_grouped(text);
        } else if let Some(number) = Number::parse(text) {
            self.point |= number.proves() == Some(DecimalMark::Point);
            self.comma |= number.proves() == Some(DecimalMark::Comma);
        } else if let Some(date) = Written::parse(text) {
            for order in DateOrder::ALL {
                self.rules_out[order as usize] |= date.in_order(order).is_none();
            }
        }
    }

    fn mark(self) -> Option<DecimalMark> {
        (self.point != self.comma).then_some(if self.point {
            DecimalMark::Point
        } else {
            DecimalMark::Comma
        })
    }

    /// What a date means in every order that is left, if they agree.
    fn meaning(self, date: &Written) -> Option<DateTime> {
        let orders = DateOrder::ALL.into_iter().filter(|order| !self.rules_out[*order as usize]);
        let mut meanings = orders.filter_map(|order| date.in_order(order));
        let first = meanings.next()?;
        meanings.all(|other| other == first).then_some(first)
    }
}

#[derive(Default)]
struct Findings {
    columns: Vec<Evidence>,
    /// The decimal marks of all columns.
    file: Evidence,
}

impl Findings {
    fn of(&self, column: usize) -> Evidence {
        self.columns.get(column).copied().unwrap_or_default()
    }
}

pub(super) struct Survey {
    /// `None` if the rows are not the file's own, and cannot be read again.
    input: Option<RewindableInput>,
    pub layout: Layout,
    /// In JSON, and in what was resampled, a point is a decimal point whatever the other cells have.
    pub has_plain_points: bool,
    near: OnceCell<Findings>,
    whole: OnceCell<Findings>,
    has_assumed_point: Cell<bool>,
}

impl Survey {
    pub fn new(input: Option<RewindableInput>, layout: Layout, has_plain_points: bool) -> Self {
        let (near, whole, has_assumed_point) = Default::default();
        Self { input, layout, has_plain_points, near, whole, has_assumed_point }
    }

    /// Whether the point of `1.234` is a decimal one, as far as the start of the file tells.
    pub fn trusts_point(&self, column: usize) -> bool {
        if self.has_plain_points || self.layout.decimal.is_some() {
            return self.has_plain_points || self.layout.decimal == Some(DecimalMark::Point);
        }
        let near = self.near();
        let is_proven = near.of(column).mark() == Some(DecimalMark::Point);
        if !is_proven && !near.file.comma {
            self.has_assumed_point.set(true);
        }
        is_proven || !near.file.comma
    }

    /// A number as Rust would write it.
    pub fn number(&self, number: Number, column: usize) -> Result<String, CellError> {
        let ambiguous = |cause: &str| {
            CellError::Ambiguous(format!(r#"{cause}. Set {} to "." or ",""#, setting("decimal")))
        };
        let mark = match (self.layout.decimal, number.proves()) {
            (Some(mark), _) => mark,
            (None, Some(DecimalMark::Comma)) if self.has_assumed_point.get() => {
                return Err(ambiguous(
                    "has a decimal comma, but points above it were read as decimal",
                ));
            }
            (None, Some(mark)) => mark,
            (None, None) if !number.is_ambiguous() => DecimalMark::Point,
            (None, None) => self.mark_of(column).ok_or_else(|| {
                ambiguous("may have a decimal mark or a mark after its thousands")
            })?,
        };
        number.under(mark).ok_or_else(|| {
            CellError::Wrong(format!("does not have the decimal mark of {}", setting("decimal")))
        })
    }

    fn mark_of(&self, column: usize) -> Option<DecimalMark> {
        let in_whole = || self.whole().of(column).mark().or_else(|| self.whole().file.mark());
        self.near().of(column).mark().or_else(in_whole)
    }

    pub fn date(&self, date: &Written, column: usize) -> Result<DateTime, CellError> {
        if let Some(order) = self.layout.date_order.or(date.is_plain.then_some(DateOrder::Ymd)) {
            return date.in_order(order).ok_or_else(|| {
                CellError::Wrong(format!("is not a date in the order of {}", setting("date_order")))
            });
        }
        let by_custom = || {
            let is_possible = !self.whole().of(column).rules_out[DateOrder::Dmy as usize];
            date.in_order(DateOrder::Dmy).filter(|_| date.has_points && is_possible)
        };
        let meaning = Evidence::default()
            .meaning(date)
            .or_else(|| self.whole().of(column).meaning(date))
            .or_else(by_custom);
        meaning.ok_or_else(|| {
            CellError::Ambiguous(format!(
                r#"can be read as more than one date, and the other rows do not settle which. Set {} to "dmy", "mdy" or "ymd""#,
                setting("date_order")
            ))
        })
    }

    fn near(&self) -> &Findings {
        self.near.get_or_init(|| self.read(NEAR_CELLS))
    }

    fn whole(&self) -> &Findings {
        self.whole.get_or_init(|| self.read(usize::MAX))
    }

    /// It stops at a fault, which the first reader reports when it gets there.
    fn read(&self, most_cells: usize) -> Findings {
        let Some(Ok((header, mut rows))) =
            self.input.as_ref().map(|input| formats::open(input, &self.layout))
        else {
            return Findings::default();
        };
        let mut columns = vec![Evidence::default(); header.names.len()];
        let (mut cells, mut count) = (StringRecord::new(), 0);
        while count < most_cells && rows.read(&mut cells).unwrap_or(false) {
            count += cells.len();
            for (proof, cell) in columns.iter_mut().zip(&cells) {
                proof.add(trimmed(cell));
            }
        }
        let point = columns.iter().any(|proof| proof.point);
        let comma = columns.iter().any(|proof| proof.comma);
        Findings { columns, file: Evidence { point, comma, ..Evidence::default() } }
    }
}
