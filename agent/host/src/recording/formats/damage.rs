//! Lines that are no rows, as a power cut or a restart leaves them. A few are passed over, and counted.

use crate::recording::ReadFault;
use crate::recording::layout::Layout;

/// A file may have this many damaged places, and one more for every hundred rows.
const FEW_PLACES: u64 = 3;
const ROWS_A_FURTHER_PLACE: u64 = 100;
/// But it must have this many rows for each.
const LEAST_ROWS_A_PLACE: u64 = 5;
/// A banner is one place up to this length. So many places may come before the rows that allow for them.
const MAX_RUN: u64 = 100;

/// Why a reader could go on after a line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Damage {
    /// Part of a row, or two that ran together.
    Torn,
    /// Text, such as a start-up banner.
    Text,
}

pub(crate) struct DamagedLines {
    is_strict: bool,
    rows: u64,
    lines: u64,
    places: u64,
    first: Option<ReadFault>,
}

impl DamagedLines {
    pub fn new(layout: &Layout) -> Self {
        Self { is_strict: layout.needs_every_row, rows: 0, lines: 0, places: 0, first: None }
    }

    /// Calls `read` until it gives a row, or the end.
    pub fn pass_over(
        &mut self,
        mut read: impl FnMut() -> Result<bool, ReadFault>,
    ) -> Result<bool, ReadFault> {
        let allowed = FEW_PLACES + self.rows / ROWS_A_FURTHER_PLACE;
        for run in 0..MAX_RUN {
            match read() {
                Ok(true) => {
                    self.rows += 1;
                    return Ok(true);
                }
                Ok(false) if self.places <= allowed.min(self.rows / LEAST_ROWS_A_PLACE) => {
                    return Ok(false);
                }
                Err(fault) if fault.damage.is_none() || self.is_strict => return Err(fault),
                Err(fault) if self.places < allowed + MAX_RUN => {
                    self.lines += 1;
                    self.places += u64::from(run == 0 || fault.damage == Some(Damage::Torn));
                    self.first.get_or_insert(fault);
                }
                Ok(false) | Err(_) => break,
            }
        }
        Err(match self.lines {
            1 => self.first_with(""),
            lines => {
                self.first_with(&format!(". With {lines} such lines, it has too many to pass over"))
            }
        })
    }

    /// The first of the lines that were passed over, with their number.
    pub fn summary(&self) -> Option<ReadFault> {
        match self.lines {
            0 => None,
            1 => Some(self.first_with(". This line is passed over")),
            lines => Some(
                self.first_with(&format!(". This line and {} more are passed over", lines - 1)),
            ),
        }
    }

    fn first_with(&self, remark: &str) -> ReadFault {
        let mut fault = self.first.clone().unwrap_or_default();
        fault.cause += remark;
        fault
    }
}
