//! The I²C bus, through the HAL's older methods.
//!
//! Its `transaction` stops a read of one byte before it has begun, and none frees the bus after an error.

use embedded_hal::i2c::{ErrorKind, ErrorType, I2c, Operation};
use nrf51_hal::Twi;
use nrf51_hal::pac::TWI0;

/// Far longer than a stop takes at 400 kHz.
const POLLS_FOR_STOP: u32 = 1000;

pub struct TwiBus(pub Twi<TWI0>);

impl ErrorType for TwiBus {
    type Error = ErrorKind;
}

impl I2c for TwiBus {
    /// Takes the three forms that drivers use.
    fn transaction(
        &mut self,
        address: u8,
        operations: &mut [Operation<'_>],
    ) -> Result<(), ErrorKind> {
        // SAFETY: the driver is borrowed, and so idle, whenever these are touched.
        let registers = unsafe { &*TWI0::ptr() };
        registers.events_stopped.reset();
        let outcome = match operations {
            [Operation::Write(bytes)] => self.0.write(address, bytes),
            [Operation::Read(buffer)] => self.0.read(address, buffer),
            [Operation::Write(bytes), Operation::Read(buffer)] => {
                self.0.write_then_read(address, bytes, buffer)
            }
            _ => return Err(ErrorKind::Other),
        };
        if outcome.is_err() {
            // SAFETY: a task is started by a 1.
            registers.tasks_stop.write(|w| unsafe { w.bits(1) });
        }
        (0..POLLS_FOR_STOP).find(|_| registers.events_stopped.read().bits() != 0);
        outcome.map_err(|_| ErrorKind::Other)
    }
}
