//! Just enough drawing for slides and people.

use std::ops::Range;

use image::{DynamicImage, RgbImage};
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster};

pub(super) type Colour = [u8; 3];

/// Whatever is drawn must lie within it.
#[derive(Clone)]
pub(super) struct Canvas {
    pub width: usize,
    pub height: usize,
    /// Red, green and blue, row by row.
    pub bytes: Vec<u8>,
}

impl Canvas {
    pub fn new((width, height): (usize, usize), colour: Colour) -> Self {
        Self { width, height, bytes: colour.repeat(width * height) }
    }

    fn span(&mut self, columns: Range<usize>, row: usize) -> &mut [u8] {
        &mut self.bytes[3 * row * self.width..][..3 * self.width]
            [3 * columns.start..3 * columns.end]
    }

    pub fn rectangle(&mut self, columns: Range<usize>, rows: Range<usize>, colour: Colour) {
        let line = colour.repeat(columns.len());
        rows.for_each(|row| self.span(columns.clone(), row).copy_from_slice(&line));
    }

    pub fn disc(&mut self, (x, y): (usize, usize), radius: usize, colour: Colour) {
        for row in y - radius..y + radius {
            let reach = (radius.pow(2) - row.abs_diff(y).pow(2)).isqrt();
            self.rectangle(x - reach..x + reach, row..row + 1, colour);
        }
    }

    pub fn text(&mut self, (mut x, y): (usize, usize), text: &str, colour: Colour) {
        let glyph = |letter| get_raster(letter, FontWeight::Regular, RasterHeight::Size24);
        for glyph in text.chars().filter_map(glyph) {
            for (row, covers) in (y..).zip(glyph.rows()) {
                for (pixel, &cover) in
                    self.span(x..x + glyph.width(), row).chunks_mut(3).zip(covers)
                {
                    pixel
                        .iter_mut()
                        .zip(colour)
                        .for_each(|(old, new)| *old = mix(*old, new, cover));
                }
            }
            x += glyph.width();
        }
    }

    pub fn paste(&mut self, (x, y): (usize, usize), other: &Self) {
        for (row, line) in (y..).zip(other.bytes.chunks(3 * other.width)) {
            self.span(x..x + other.width, row).copy_from_slice(line);
        }
    }

    pub fn into_picture(self) -> DynamicImage {
        let picture = RgbImage::from_raw(self.width as u32, self.height as u32, self.bytes);
        picture.expect("three bytes for each pixel").into()
    }
}

fn mix(old: u8, new: u8, cover: u8) -> u8 {
    ((u16::from(old) * u16::from(255 - cover) + u16::from(new) * u16::from(cover)) / 255) as u8
}
