//! A chain's pictures, in a form that browsers show.

use std::io::Cursor;

use bytes::Bytes;
use image::{ImageFormat, ImageReader, Limits};

/// A header can claim any size.
const MAX_DECODED_BYTES: u64 = 16 << 20;

/// Returns the media type and the bytes. It yields only types that cannot carry a script.
pub(crate) fn for_browsers(payload: Bytes) -> Option<(&'static str, Bytes)> {
    match image::guess_format(&payload).ok()? {
        format @ (ImageFormat::Jpeg | ImageFormat::Png | ImageFormat::WebP | ImageFormat::Bmp) => {
            Some((format.to_mime_type(), payload))
        }
        ImageFormat::Pnm => {
            let (mut reader, mut limits) = (
                ImageReader::with_format(Cursor::new(payload), ImageFormat::Pnm),
                Limits::default(),
            );
            limits.max_alloc = Some(MAX_DECODED_BYTES);
            reader.limits(limits);
            let mut png = Cursor::new(Vec::new());
            reader.decode().ok()?.write_to(&mut png, ImageFormat::Png).ok()?;
            Some((ImageFormat::Png.to_mime_type(), png.into_inner().into()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pnm_becomes_a_png_and_what_is_no_picture_is_not_served() {
        let kind = |payload: &'static [u8]| for_browsers(payload.into()).map(|(kind, _)| kind);
        assert_eq!(kind(b"P5 2 1 255 \x00\xff"), Some("image/png"));
        assert_eq!(kind(b"P5 60000 60000 255 \x00"), None);
        assert_eq!(kind(b"<svg onload='alert(1)'/>"), None);
    }
}
