//! How much of a frame differs from the one before.
//!
//! A frame is averaged into cells, which removes most noise. Cells are then judged in blocks, so
//! that changed text counts for the area that it covers, and not only for its thin strokes.

use image::{DynamicImage, RgbImage};

/// Along a frame's longer side.
const MAX_CELLS: u32 = 192;
const BLOCKS: usize = 32;
const MIN_CELL_PIXELS: u32 = 4;
/// A block has changed when one in this many of its cells has.
const CELLS_PER_CHANGE: usize = 12;
/// In levels of 255. Compression alone moves a cell by less than the first. Without the second, a
/// wholly new scene would pass for noise.
const TOLERANCE: (i16, i16) = (10, 48);
/// A shift of the whole frame by up to this many levels is flicker or auto-exposure.
const MAX_FLICKER: i16 = 12;
/// Noise is judged between cells this far apart, since a video codec moves whole patches together.
const NOISE_SPAN: usize = 5;

/// What is remembered of a frame: at most 108 KiB.
pub(super) struct Thumbnail {
    frame_size: (u32, u32),
    cells: RgbImage,
}

impl Thumbnail {
    pub fn of(frame: &DynamicImage) -> Self {
        let (width, height) = (frame.width(), frame.height());
        let cell_pixels = width.max(height).div_ceil(MAX_CELLS).max(MIN_CELL_PIXELS);
        let cells =
            frame.thumbnail_exact((width / cell_pixels).max(1), (height / cell_pixels).max(1));
        Self { frame_size: (width, height), cells: cells.into_rgb8() }
    }

    /// From 0 to 1.
    pub fn share_changed_since(&self, last: &Self) -> f32 {
        if self.frame_size != last.frame_size {
            return 1.0;
        }
        let (width, height) = (self.cells.width() as usize, self.cells.height() as usize);
        let mut has_changed = vec![false; width * height];
        for channel in 0..3 {
            let pairs = self.cells.pixels().zip(last.cells.pixels());
            let moves: Vec<i16> = pairs
                .map(|(now, then)| i16::from(now[channel]) - i16::from(then[channel]))
                .collect();
            let shift = quantile(moves.clone(), 0.5);
            let flicker = if shift.abs() <= MAX_FLICKER { shift } else { 0 };
            let tolerance = tolerance(&moves);
            for (has_changed, moved) in has_changed.iter_mut().zip(moves) {
                *has_changed |= (moved - flicker).abs() > tolerance;
            }
        }
        share_in_changed_blocks(&has_changed, width, height)
    }
}

/// Five deviations of the noise, which shows as nearby cells that move differently.
fn tolerance(moves: &[i16]) -> i16 {
    let roughness =
        moves.windows(NOISE_SPAN + 1).map(|run| (run[0] - run[NOISE_SPAN]).abs()).collect();
    // For Gaussian noise, this quartile is 1.63 deviations.
    (3 * quantile(roughness, 0.75)).clamp(TOLERANCE.0, TOLERANCE.1)
}

fn quantile(mut values: Vec<i16>, share: f32) -> i16 {
    let place = (values.len() as f32 * share) as usize;
    if values.is_empty() { 0 } else { *values.select_nth_unstable(place).1 }
}

fn share_in_changed_blocks(has_changed: &[bool], width: usize, height: usize) -> f32 {
    let side = width.max(height).div_ceil(BLOCKS);
    let mut changed_area = 0;
    for band in has_changed.chunks(width * side) {
        for left in (0..width).step_by(side) {
            let block = band.chunks(width).flat_map(|row| row[left..].iter().take(side));
            let area = block.clone().count();
            if block.filter(|cell| **cell).count() * CELLS_PER_CHANGE >= area {
                changed_area += area;
            }
        }
    }
    changed_area as f32 / has_changed.len() as f32
}
