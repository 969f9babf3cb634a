//! When each device is next due, so that an event costs the same among a thousand as among three.

use fogline_core::Instant;

const NEVER: u64 = u64::MAX;

/// A tournament tree: each node has the sooner of its children's times, and the devices are the leaves.
pub(super) struct WakeUps {
    /// The root is at 1, and node n has the children 2n and 2n + 1.
    times_us: Box<[u64]>,
}

impl WakeUps {
    pub fn new(devices: usize) -> Self {
        Self { times_us: vec![NEVER; 2 * devices.next_power_of_two()].into() }
    }

    fn first_leaf(&self) -> usize {
        self.times_us.len() / 2
    }

    pub fn set(&mut self, device: usize, at: Option<Instant>) {
        let mut node = self.first_leaf() + device;
        let mut time_us = at.map_or(NEVER, Instant::as_micros);
        while node > 0 && std::mem::replace(&mut self.times_us[node], time_us) != time_us {
            time_us = time_us.min(self.times_us[node ^ 1]);
            node /= 2;
        }
    }

    pub fn soonest(&self) -> Option<Instant> {
        Some(self.times_us[1]).filter(|time_us| *time_us != NEVER).map(Instant::from_micros)
    }

    /// The first device from `first` on that is due.
    pub fn next_due(&self, first: usize, now: Instant) -> Option<usize> {
        let is_due = |node: usize| self.times_us[node] <= now.as_micros();
        let mut node = self.first_leaf() + first;
        if first >= self.first_leaf() || !is_due(1) {
            return None;
        }
        while !is_due(node) {
            // To the largest subtree that starts right after this one.
            node = (node + 1) >> node.trailing_ones();
            if node == 1 {
                return None;
            }
        }
        while node < self.first_leaf() {
            node = 2 * node + usize::from(!is_due(2 * node));
        }
        Some(node - self.first_leaf())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_looking_at_every_device() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut below = |end: usize| rng.usize(..end);
        for devices in [1, 2, 3, 8, 21] {
            let (mut wake_ups, mut times) = (WakeUps::new(devices), vec![None; devices]);
            for _ in 0..500 {
                let [at, now] = [(); 2].map(|()| Instant::from_micros(below(20) as u64));
                let (device, first) = (below(devices), below(devices + 1));
                times[device] = Some(at).filter(|_| below(3) > 0);
                wake_ups.set(device, times[device]);
                assert_eq!(wake_ups.soonest(), times.iter().flatten().min().copied());
                let due = (first..devices).find(|it| times[*it].is_some_and(|at| at <= now));
                assert_eq!(wake_ups.next_due(first, now), due);
            }
        }
    }
}
