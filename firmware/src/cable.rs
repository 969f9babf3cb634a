//! The board's end of the cable.

use fogline_core::cable::{CableFrame, Deframer, ToBridge, frame};

use crate::Serial;

/// Takes frames of at most `FRAME` bytes from a port.
pub(crate) struct FrameReader<const FRAME: usize> {
    deframer: Deframer<[u8; FRAME]>,
}

impl<const FRAME: usize> FrameReader<FRAME> {
    pub const fn new() -> Self {
        Self { deframer: Deframer::new([0; FRAME]) }
    }

    /// The next frame, if it has all come. Endless noise does not keep it from returning.
    pub fn poll(&mut self, serial: &mut impl Serial, damaged: &mut u32) -> Option<CableFrame<'_>> {
        let mut byte = [0];
        for _ in 0..FRAME {
            if !matches!(serial.read_ready(), Ok(true)) || !matches!(serial.read(&mut byte), Ok(1))
            {
                break;
            }
            if self.deframer.push(byte[0]) {
                let frame = self.deframer.take().ok();
                *damaged = damaged.wrapping_add(frame.is_none().into());
                return frame;
            }
        }
        None
    }
}

/// A frame that cannot be sent is dropped, as on a noisy cable. Not inlined, because of its buffer.
#[inline(never)]
pub(crate) fn send<const FRAME: usize>(serial: &mut impl Serial, message: &ToBridge<'_>) {
    let mut buffer = [0; FRAME];
    let mut rest = frame(message, &mut buffer).unwrap_or_default();
    while !rest.is_empty()
        && let Ok(sent @ 1..) = serial.write(rest)
    {
        rest = rest.get(sent..).unwrap_or_default();
    }
}
