//! Keys that were given to readings before the gateway had told the time.
//!
//! A device that starts alone goes by its own date, which may be anything. Its monotonic clock is
//! steady, though, so one shift puts all the readings of this boot in their true slots. There is no
//! telling when those of an earlier boot were taken that never reached the gateway either, and a
//! reading in the wrong slot would be taught the wrong label, so they are dropped.

use crate::time::Key;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ProvisionalKeys {
    /// The first key that is a guess.
    from: Key,
    /// The first that is this boot's.
    this_boot_from: Option<Key>,
}

crate::stored!(ProvisionalKeys { from });

/// How to mend the guessed keys.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KeyCorrection {
    pub slots: i64,
    guess: ProvisionalKeys,
}

impl ProvisionalKeys {
    /// The guess after this boot has begun one at `key`.
    pub fn continued(earlier: Option<Self>, key: Key) -> Self {
        Self { from: earlier.map_or(key, |earlier| earlier.from), this_boot_from: Some(key) }
    }

    /// `error_us` is what the guessed time turned out to be behind.
    pub fn correction(self, error_us: i64, period_us: u64) -> KeyCorrection {
        let slots = (error_us.unsigned_abs().saturating_add(period_us / 2) / period_us)
            .cast_signed()
            .wrapping_mul(error_us.signum());
        KeyCorrection { slots, guess: self }
    }
}

impl KeyCorrection {
    /// No key is of any use.
    #[cfg(feature = "heap")]
    pub const OBLIVION: Self =
        Self { slots: 0, guess: ProvisionalKeys { from: Key(0), this_boot_from: None } };

    /// Whether every key was right.
    pub fn is_nil(self) -> bool {
        self.slots == 0 && self.guess.this_boot_from == Some(self.guess.from)
    }

    /// The true key, unless there is no telling.
    pub fn apply(self, key: Key) -> Option<Key> {
        if key < self.guess.from {
            return Some(key);
        }
        self.guess
            .this_boot_from
            .filter(|from| key >= *from)
            .and_then(|_| key.0.checked_add_signed(self.slots))
            .map(Key)
    }
}
