//! A Butterworth band-pass filter of six poles, which halves the energy at each edge.
//!
//! Each pair of poles is a state-variable section with trapezoidal integrators. Unlike a direct-form
//! biquad, that stays accurate for a band far below the rate, and is stable for any positive settings.

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Section {
    frequency: f64,
    /// One over the gain of its loop without delay.
    scale: f64,
    integrators: [f64; 2],
}

crate::stored!(Section { integrators });

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Filter {
    sections: [Section; 3],
    gain: f64,
    /// The first sample, which is subtracted from all others so that a large level does not ring. NaN before it.
    origin: f64,
    /// The last input, which replaces a missing one so that the rate stays steady.
    last_input: f64,
}

crate::stored!(Filter { sections, origin, last_input });

impl Filter {
    pub fn new(low: f32, high: f32) -> Self {
        let centre = libm::sqrtf(low * high);
        let width = (high - low) / centre;
        // The prototype's real pole stays at the centre. Its complex pair splits to either side by
        // the factor `stagger`, where `sum` is (stagger + 1 / stagger)².
        let square = width * width;
        let root =
            (4.0 + square) * libm::sqrtf(1.0 - 4.0 * square / (4.0 + square) / (4.0 + square));
        let sum = (4.0 + square + root) / 2.0;
        let difference = 3.0 * square / (4.0 - square / sum);
        let stagger = (libm::sqrtf(sum) + libm::sqrtf(difference)) / 2.0;
        let outer_damping = width / libm::sqrtf(sum);
        let section = |(frequency, damping): (f32, f32)| {
            let (frequency, damping) = (f64::from(frequency), f64::from(damping));
            let scale = 1.0 / (1.0 + frequency * (frequency + damping));
            Section { frequency, scale, integrators: [0.0; 2] }
        };
        let sections =
            [(centre, width), (centre * stagger, outer_damping), (centre / stagger, outer_damping)];
        Self {
            sections: sections.map(section),
            gain: (square * width).into(),
            origin: f64::NAN,
            last_input: 0.0,
        }
    }

    /// The samples that follow have nothing to do with the earlier ones.
    pub fn reset(&mut self) {
        self.sections.iter_mut().for_each(|section| section.integrators = [0.0; 2]);
        (self.origin, self.last_input) = (f64::NAN, 0.0);
    }

    /// Takes one tick's sample, and gives what passes of it.
    pub fn pass(&mut self, sample: Option<f64>) -> Option<f64> {
        if let Some(sample) = sample {
            if self.origin.is_nan() {
                self.origin = sample;
            }
            self.last_input = sample - self.origin;
        }
        let mut signal = self.last_input;
        for Section { frequency, scale, integrators: [band, low] } in &mut self.sections {
            signal = (*band + *frequency * (signal - *low)) * *scale;
            *band = signal + signal - *band;
            *low += (*frequency + *frequency) * signal;
        }
        if !signal.is_finite() {
            // Only a damaged snapshot can do this.
            self.reset();
            return None;
        }
        sample.map(|_| signal * self.gain)
    }
}
