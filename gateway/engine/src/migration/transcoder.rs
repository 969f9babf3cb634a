//! Walks positional CBOR by a description of its layout, and writes CBOR with names.
//!
//! Nesting follows the description and not the input, and every repetition consumes input. So time
//! and output are linear in the input, whatever it holds.

use std::convert::Infallible;

use minicbor::data::Type;
use minicbor::{Decoder, Encoder, decode, encode};

pub(super) struct Malformed;

pub(super) type Transcoded = Result<(), Malformed>;

impl From<decode::Error> for Malformed {
    fn from(_: decode::Error) -> Self {
        Self
    }
}

impl From<encode::Error<Infallible>> for Malformed {
    fn from(_: encode::Error<Infallible>) -> Self {
        Self
    }
}

pub(super) type Fields = &'static [(&'static str, Layout)];

/// What version 1 has, and what becomes of it.
pub(super) enum Layout {
    /// One CBOR item, which is copied.
    Item,
    /// A number, which becomes the name at that index.
    Named(&'static [&'static str]),
    /// A flag and perhaps a value, which become null or the value.
    Optional(&'static Layout),
    /// A count and that many values, which become an array.
    List(&'static Layout),
    /// A fixed number of values, which become an array.
    Array(usize, &'static Layout),
    /// Values, which become an array.
    Tuple(&'static [Layout]),
    /// Values, which become a map.
    Struct(Fields),
    /// A CBOR array that may lack its last nulls, which becomes a map. Null stays null.
    ArrayStruct(Fields),
    /// A CBOR array, whose values become several columns of a table.
    Flattened(&'static [Layout]),
    /// A count and that many rows, which become a [table](Transcoder::table).
    Table(Fields),
    /// A count and that many numbers, which become one byte string.
    Packed(Number),
    /// One of the core's types, which becomes a byte string of the same bytes.
    Core(&'static Layout),
    /// A value that later layouts depend on.
    Noting(fn(&mut Shape, Decoder<'_>) -> Result<(), decode::Error>, &'static Layout),
    Custom(fn(&mut Transcoder<'_>) -> Transcoded),
}

#[derive(Clone, Copy)]
pub(super) enum Number {
    U8,
    F32,
    F32Pair,
    F64,
}

/// The settings of a fusion task that decide the layout of its state.
#[derive(Default)]
pub(super) struct Shape {
    pub method: String,
    pub aggregation: String,
    pub sites: usize,
    pub is_fleet: bool,
    pub has_ids: bool,
}

pub(super) struct Transcoder<'a> {
    pub input: Decoder<'a>,
    pub out: Encoder<Vec<u8>>,
    pub shape: Shape,
}

impl<'a> Transcoder<'a> {
    /// The layout must cover all of the input.
    pub fn run(input: &'a [u8], layout: &Layout) -> Result<Vec<u8>, Malformed> {
        let out = Encoder::new(Vec::with_capacity(input.len()));
        let mut transcoder = Self { input: Decoder::new(input), out, shape: Shape::default() };
        transcoder.convert(layout)?;
        if transcoder.bytes_left() == 0 { Ok(transcoder.out.into_writer()) } else { Err(Malformed) }
    }

    pub fn convert(&mut self, layout: &Layout) -> Transcoded {
        match *layout {
            Layout::Item => {
                let item = self.span(|t| Ok(t.input.skip()?))?;
                self.append(item);
            }
            Layout::Named(names) => {
                self.out.str(names.get(usize::from(self.input.u8()?)).ok_or(Malformed)?)?;
            }
            Layout::Optional(value) => match self.input.bool()? {
                true => self.convert(value)?,
                false => _ = self.out.null()?,
            },
            Layout::List(value) => self.count().and_then(|count| self.array(count, value))?,
            Layout::Array(count, value) => self.array(count, value)?,
            Layout::Tuple(values) => {
                self.out.array(values.len() as u64)?;
                values.iter().try_for_each(|value| self.convert(value))?;
            }
            Layout::Struct(fields) => self.map(fields, fields.len())?,
            Layout::ArrayStruct(_) if self.input.datatype()? == Type::Null => {
                self.convert(&Layout::Item)?;
            }
            Layout::ArrayStruct(fields) => {
                self.count().and_then(|count| self.map(fields, count))?
            }
            Layout::Flattened(values) if self.count()? == values.len() => {
                values.iter().try_for_each(|value| self.convert(value))?;
            }
            Layout::Flattened(_) => return Err(Malformed),
            Layout::Table(fields) => self.count().and_then(|rows| self.table(rows, fields))?,
            Layout::Packed(number) => {
                let mut bytes = Vec::new();
                (0..self.count()?).try_for_each(|_| self.pack(number, &mut bytes))?;
                self.out.bytes(&bytes)?;
            }
            Layout::Core(value) => {
                let bytes = self.span(|t| t.convert_into(&mut Vec::new(), value))?;
                self.out.bytes(bytes)?;
            }
            Layout::Noting(note, value) => {
                note(&mut self.shape, self.input.clone())?;
                self.convert(value)?;
            }
            Layout::Custom(convert) => convert(self)?,
        }
        Ok(())
    }

    /// Converts a value onto the end of another buffer, for where the order changes.
    pub fn convert_into(&mut self, buffer: &mut Vec<u8>, layout: &Layout) -> Transcoded {
        self.divert(buffer, |t| t.convert(layout))
    }

    pub fn divert(
        &mut self,
        buffer: &mut Vec<u8>,
        write: impl FnOnce(&mut Self) -> Transcoded,
    ) -> Transcoded {
        std::mem::swap(self.out.writer_mut(), buffer);
        let outcome = write(self);
        std::mem::swap(self.out.writer_mut(), buffer);
        outcome
    }

    pub fn append(&mut self, cbor: &[u8]) {
        self.out.writer_mut().extend_from_slice(cbor);
    }

    pub fn bytes_left(&self) -> usize {
        self.input.input().len().saturating_sub(self.input.position())
    }

    /// The input that `read` consumes.
    fn span(&mut self, read: impl FnOnce(&mut Self) -> Transcoded) -> Result<&'a [u8], Malformed> {
        let start = self.input.position();
        read(self)?;
        self.input.input().get(start..self.input.position()).ok_or(Malformed)
    }

    /// A number, or the head of an array. It cannot exceed the bytes that are left.
    pub fn count(&mut self) -> Result<usize, Malformed> {
        let count = match self.input.datatype()? {
            Type::Array => self.input.array()?.ok_or(Malformed)?,
            _ => self.input.u64()?,
        };
        usize::try_from(count).ok().filter(|count| *count <= self.bytes_left()).ok_or(Malformed)
    }

    pub fn array(&mut self, count: usize, value: &Layout) -> Transcoded {
        self.out.array(count as u64)?;
        (0..count).try_for_each(|_| self.convert(value))
    }

    pub fn field(&mut self, name: &str, value: &Layout) -> Transcoded {
        self.out.str(name)?;
        self.convert(value)
    }

    /// The fields after the first `present` become null.
    fn map(&mut self, fields: Fields, present: usize) -> Transcoded {
        let (present, absent) = fields.split_at_checked(present).ok_or(Malformed)?;
        self.out.map(fields.len() as u64)?;
        present.iter().try_for_each(|(name, value)| self.field(name, value))?;
        for (name, _) in absent {
            self.out.str(name)?.null()?;
        }
        Ok(())
    }

    /// An array of the columns' names, and then an array of values for each row.
    pub fn table(&mut self, rows: usize, fields: Fields) -> Transcoded {
        self.table_head(rows, fields)?;
        (0..rows).try_for_each(|_| self.row(fields))
    }

    pub fn table_head(&mut self, rows: usize, fields: Fields) -> Transcoded {
        self.out.array(rows as u64 + 1)?.array(columns(fields).count() as u64)?;
        for name in columns(fields) {
            self.out.str(name)?;
        }
        Ok(())
    }

    pub fn row(&mut self, fields: Fields) -> Transcoded {
        self.out.array(columns(fields).count() as u64)?;
        fields.iter().try_for_each(|(_, value)| self.convert(value))
    }

    pub fn pack(&mut self, number: Number, bytes: &mut Vec<u8>) -> Transcoded {
        match number {
            Number::U8 => bytes.push(self.input.u8()?),
            Number::F32 => bytes.extend(self.input.f32()?.to_le_bytes()),
            Number::F32Pair => (0..2).try_for_each(|_| self.pack(Number::F32, bytes))?,
            Number::F64 => bytes.extend(self.input.f64()?.to_le_bytes()),
        }
        Ok(())
    }
}

/// A field that becomes several columns has all their names, with spaces between.
fn columns(fields: Fields) -> impl Iterator<Item = &'static str> {
    fields.iter().flat_map(|(names, _)| names.split(' '))
}
