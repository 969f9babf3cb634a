//! The cells of a map of subjects against time.

use std::ops::BitOrAssign;

use serde::Serialize;

/// What a row's sites said during a stretch of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MapCell {
    /// The strongest, in whole grades. One toward trouble beats any away from it.
    pub vote: i8,
    pub marks: u8,
}

impl MapCell {
    pub const ALARM: u8 = 1;
    pub const INCIDENT: u8 = 2;
    pub const LABELLED: u8 = 4;
    /// Some site's device was there.
    pub const HEARD: u8 = 8;

    pub fn of_verdict(alarm: bool, in_incident: bool) -> Self {
        let marks = (u8::from(alarm) * Self::ALARM) | (u8::from(in_incident) * Self::INCIDENT);
        Self { vote: 0, marks: marks | Self::HEARD }
    }

    pub fn to_bytes(self) -> [u8; 2] {
        [self.vote.cast_unsigned(), self.marks]
    }

    pub fn from_bytes([vote, marks]: [u8; 2]) -> Self {
        Self { vote: vote.cast_signed(), marks }
    }
}

impl BitOrAssign for MapCell {
    fn bitor_assign(&mut self, other: Self) {
        let highest = self.vote.max(other.vote);
        self.vote = if highest > 0 { highest } else { self.vote.min(other.vote) };
        self.marks |= other.marks;
    }
}

impl FromIterator<Self> for MapCell {
    fn from_iter<I: IntoIterator<Item = Self>>(cells: I) -> Self {
        let mut all = Self::default();
        cells.into_iter().for_each(|cell| all |= cell);
        all
    }
}

/// Where a row of the map is.
#[derive(Clone, Debug, Serialize)]
pub struct MapPlace {
    /// More than one, where there are more sites than rows.
    pub sites: Vec<String>,
    /// Those of the first, if it is on a road.
    pub road: Option<String>,
    pub direction: Option<&'static str>,
    pub position: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct MapRow {
    #[serde(flatten)]
    place: MapPlace,
    votes: Vec<i8>,
    marks: Vec<u8>,
}

impl MapRow {
    pub fn new(place: MapPlace, cells: impl Iterator<Item = MapCell>) -> Self {
        let (votes, marks) = cells.map(|cell| (cell.vote, cell.marks)).unzip();
        Self { place, votes, marks }
    }
}

/// Something that happened in one row at one time.
#[derive(Clone, Copy, Debug)]
pub struct MapMark {
    pub unix_us: u64,
    pub row: usize,
    pub cell: MapCell,
}
