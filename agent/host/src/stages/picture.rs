//! Turns a payload into pixels, within limits.

use std::io::Cursor;

use fogline_core::kinds::chain::{Crop, StageFault};
use image::codecs::pnm::{PnmDecoder, SampleEncoding};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

const MAX_SIDE: u32 = 16_384;
const MAX_PIXELS: u64 = 50_000_000;
const MAX_DECODED_BYTES: u64 = 256 << 20;

/// The picture the right way up, and then cropped.
pub(super) fn decode(payload: &[u8], crop: Option<Crop>) -> Result<DynamicImage, StageFault> {
    if payload.is_empty() {
        return Err(StageFault::of_item(
            "the item has no picture. Give its source a folder or a video",
        ));
    }
    let format = image::guess_format(payload).ok().filter(ImageFormat::reading_enabled);
    let format = format.ok_or_else(|| {
        StageFault::of_item("the item is not a JPEG, PNG, WebP, BMP or PNM picture")
    })?;
    let corrupt = |error: ImageError| match error {
        ImageError::Limits(_) => {
            StageFault::of_item("the picture is too large to decode. Scale it down")
        }
        _ => StageFault::of_item(format!("the picture is corrupt: {error}")),
    };
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(payload), format);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(corrupt)?;
    check_size(&decoder)?;
    // The JPEG decoder would fill in the rest with grey.
    if is_cut_short(payload) {
        return Err(StageFault::of_item(format!(
            "the picture is cut short, after {} bytes",
            payload.len()
        )));
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut picture = DynamicImage::from_decoder(decoder).map_err(corrupt)?;
    picture.apply_orientation(orientation);
    let Some(crop) = crop else { return Ok(picture) };
    let (left, width) = span(crop.left, crop.right, picture.width());
    let (top, height) = span(crop.top, crop.bottom, picture.height());
    Ok(picture.crop_imm(left, top, width, height))
}

fn check_size(decoder: &impl ImageDecoder) -> Result<(), StageFault> {
    let (width, height) = decoder.dimensions();
    let is_allowed = (1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height)))
        && width.max(height) <= MAX_SIDE
        && decoder.total_bytes() <= MAX_DECODED_BYTES;
    is_allowed.then_some(()).ok_or_else(|| {
        StageFault::of_item(format!(
            "the picture is {width} by {height} pixels. It must have 1 to {MAX_SIDE} a side, and at most {} million pixels and {} MiB",
            MAX_PIXELS / 1_000_000,
            MAX_DECODED_BYTES >> 20
        ))
    })
}

/// The first pixel and the count between two shares of a side: always at least one.
fn span(from: f32, to: f32, side: u32) -> (u32, u32) {
    let pixel = |share: f32| (share * side as f32).round() as u32;
    let first = pixel(from).min(side - 1);
    (first, pixel(to).clamp(first + 1, side) - first)
}

/// Whether these bytes could be the start of a picture, but are not all of it.
pub fn is_cut_short(bytes: &[u8]) -> bool {
    let length_at = |place: usize| {
        let field = bytes.get(place..).and_then(<[u8]>::first_chunk);
        field.map_or(u64::MAX / 2, |field| u32::from_le_bytes(*field).into())
    };
    match image::guess_format(bytes) {
        Ok(ImageFormat::Jpeg) => !jpeg_has_end(bytes),
        Ok(ImageFormat::Png) => {
            !bytes.windows(12).rev().any(|end| end.starts_with(b"\0\0\0\0IEND"))
        }
        Ok(ImageFormat::WebP) => (bytes.len() as u64) < length_at(4) + 8,
        Ok(ImageFormat::Bmp) => (bytes.len() as u64) < length_at(2),
        Ok(ImageFormat::Pnm) => pnm_is_cut_short(bytes),
        // Some writers set a file's length first, and fill it in afterwards.
        _ => bytes.len() < 12 || bytes.starts_with(&[0; 12]),
    }
}

/// Segments are stepped over, since an embedded thumbnail has an end marker of its own.
fn jpeg_has_end(mut rest: &[u8]) -> bool {
    loop {
        let skipped = match *rest {
            [] => return false,
            [0xff, 0xd9, ..] => return true,
            [0xff, 0xc0..=0xcf | 0xda..=0xfe, high, low, ..] => {
                2 + usize::from(u16::from_be_bytes([high, low]))
            }
            _ => 1,
        };
        rest = rest.get(skipped..).unwrap_or_default();
    }
}

fn pnm_is_cut_short(bytes: &[u8]) -> bool {
    let Ok(decoder) = PnmDecoder::new(bytes) else { return true };
    let sample_bytes = decoder.total_bytes();
    let (samples, header) = decoder.into_inner();
    if header.subtype().sample_encoding() == SampleEncoding::Ascii {
        // Only decoding would tell.
        return false;
    }
    let packed_bytes = u64::from(header.width().div_ceil(8)) * u64::from(header.height());
    (samples.len() as u64) < if header.as_bitmap().is_some() { packed_bytes } else { sample_bytes }
}

#[cfg(test)]
mod tests {
    use image::codecs::jpeg::JpegEncoder;
    use image::{GenericImageView, ImageEncoder};

    use super::*;
    use crate::stages::testing::{encoded, grey};

    const FORMATS: [ImageFormat; 5] = [
        ImageFormat::Jpeg,
        ImageFormat::Png,
        ImageFormat::WebP,
        ImageFormat::Bmp,
        ImageFormat::Pnm,
    ];

    fn cause(payload: &[u8]) -> String {
        decode(payload, None).unwrap_err().cause
    }

    #[test]
    fn every_format_is_read_whole_and_refused_when_cut_anywhere() {
        for format in FORMATS {
            let file = encoded(&grey(24, 16, |x, y| (x * y) as u8), format);
            assert_eq!(decode(&file, None).unwrap().dimensions(), (24, 16));
            for length in 0..file.len() {
                let start = &file[..length];
                assert!(is_cut_short(start) && decode(start, None).is_err(), "{format:?} {length}");
            }
        }
    }

    #[test]
    fn damaged_pictures_never_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        for format in FORMATS {
            let file = encoded(&grey(24, 16, |x, y| (x * y) as u8), format);
            let is_refused = |_: &u32| {
                let mut damaged = file.to_vec();
                (0..3).for_each(|_| damaged[random.usize(..file.len())] = random.u8(..));
                decode(&damaged, None).is_err()
            };
            assert!((0..500).filter(is_refused).count() > 0, "{format:?}");
        }
    }

    #[test]
    fn what_is_no_picture_or_too_large_is_named() {
        assert!(cause(b"").contains("has no picture"));
        assert!(cause(b"<html>not found</html>").contains("not a JPEG"));
        assert!(cause(b"P5 16000 16000 255 ").contains("16000 by 16000 pixels"));
        assert!(decode(b"P5 0 0 255 ", None).is_err());
        let mut bomb = encoded(&grey(8, 8, |_, _| 0), ImageFormat::Jpeg).to_vec();
        let frame = bomb.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
        bomb[frame + 5..frame + 9].fill(0xf0);
        assert!(cause(&bomb).contains("61680 by 61680 pixels"), "{}", cause(&bomb));
    }

    #[test]
    fn a_picture_is_turned_upright_before_it_is_cropped() {
        let quarter_turn = b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
        let mut file = Vec::new();
        let mut encoder = JpegEncoder::new(&mut file);
        encoder.set_exif_metadata(quarter_turn.to_vec()).unwrap();
        grey(64, 32, |x, _| if x < 32 { 255 } else { 0 }).write_with_encoder(encoder).unwrap();
        let top =
            decode(&file, Some(Crop { left: 0.0, top: 0.0, right: 1.0, bottom: 0.5 })).unwrap();
        assert_eq!(top.dimensions(), (32, 32));
        assert!(top.as_bytes().iter().all(|level| *level > 240));
    }

    #[test]
    fn the_thinnest_crop_keeps_a_pixel() {
        assert_eq!([span(0.0, 0.001, 10), span(0.999, 1.0, 10)], [(0, 1), (9, 1)]);
    }
}
