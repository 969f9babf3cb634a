use fogline_core::{Instant, Key, Reading, Tick};

use crate::inputs::jitter_buffer::{JitterBuffer, MAX_SAMPLES, RateMismatch};

fn tick(number: u64, rate_hz: u64) -> Tick {
    Tick::new(number, rate_hz as f32, Instant::from_micros(number * 1_000_000 / rate_hz), Key(0))
}

/// Plays a minute of a sender that counts, whose burst n comes at `due_us(n)`.
fn play(
    mut buffer: JitterBuffer,
    burst: u64,
    due_us: impl Fn(u64) -> u64,
) -> (Vec<Option<f32>>, Vec<RateMismatch>) {
    let (rate_hz, mut sent, mut mismatches) = (buffer.tick_hz as u64, 0, Vec::new());
    let beat = |number| {
        let tick = tick(number, rate_hz);
        while due_us(sent / burst) <= tick.at.as_micros() {
            buffer.push(tick.at, Reading::new(sent as f32));
            sent += 1;
        }
        let (reading, mismatch) = buffer.sample(tick);
        mismatches.extend(mismatch);
        reading.get()
    };
    let heard = (0..60 * rate_hz).map(beat).skip_while(Option::is_none).collect();
    (heard, mismatches)
}

#[test]
fn no_sample_of_a_burst_is_lost_or_repeated() {
    for burst in [1, 40, 400, 2_000] {
        let jitter_us = |n| if burst > 100 { n * 7_919 % 400 * 1_000 } else { 0 };
        let (heard, mismatches) =
            play(JitterBuffer::new(400.0, 400.0), burst, |n| n * burst * 2_500 + jitter_us(n));
        assert_eq!(heard, Vec::from_iter((0..23_800).map(|count| Some(count as f32))), "{burst}");
        assert_eq!(mismatches, []);
    }
}

#[test]
fn a_stated_rate_is_thinned_or_held_to_the_windows() {
    let first =
        |tick_hz| play(JitterBuffer::new(tick_hz, 400.0), 40, |n| n * 100_000).0[..4].to_vec();
    assert_eq!(first(100.0), [0.0, 4.0, 8.0, 12.0].map(Some));
    assert_eq!(first(800.0), [0.0, 0.0, 1.0, 1.0].map(Some));
}

#[test]
fn a_stall_is_a_gap_and_no_sample_is_made_up() {
    let due_us = |n| n * 100_000 + if n < 100 { 0 } else { 5_000_000 };
    let (heard, mismatches) = play(JitterBuffer::new(400.0, 400.0), 40, due_us);
    assert_eq!(heard.iter().filter(|it| it.is_none()).count(), 2_000);
    assert!(heard.into_iter().flatten().zip(0..).all(|(value, count)| value == count as f32));
    assert_eq!(mismatches, [RateMismatch::RanOut]);
}

#[test]
fn a_sender_whose_clock_runs_fast_does_not_fall_ever_further_behind() {
    let (heard, mismatches) = play(JitterBuffer::new(400.0, 400.0), 40, |n| n * 95_000);
    let behind_s = (60.0 / 0.095 * 40.0 - heard.last().unwrap().unwrap()) / 400.0;
    assert!(
        behind_s < 2.0 && matches!(mismatches[..], [RateMismatch::Skipped(_), ..]),
        "{behind_s} {mismatches:?}"
    );
}

#[test]
fn several_windows_get_the_same_sample_for_a_beat() {
    let mut buffer = JitterBuffer::new(100.0, 100.0);
    (0..MAX_SAMPLES + 5)
        .for_each(|count| buffer.push(Instant::default(), Reading::new(count as f32)));
    let mut window =
        || Vec::from_iter((100..103).map(|beat| buffer.sample(tick(beat, 100)).0.get()));
    assert_eq!([window(), window()], [[5.0, 6.0, 7.0].map(Some); 2]);
    let set_back = Tick::new(7, 100.0, tick(103, 100).at, Key(0));
    assert_eq!(buffer.sample(set_back).0.get(), Some(8.0));
}
