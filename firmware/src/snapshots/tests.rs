//! The ring, on a flash that loses power, wears out and starts with anything in it.

use fastrand::Rng;

use super::*;

const PAGE: usize = 64;
const SLOTS: usize = 4;
const MAX_BYTES: usize = 2 * PAGE + 20;

#[derive(Clone)]
struct Mock<const WORD: usize> {
    bytes: Vec<u8>,
    erasures: Vec<u32>,
    /// The erases and writes that it completes. The next changes only some bits, and later ones none.
    power: i64,
    rng: Rng,
    stuck: Option<usize>,
}

impl<const WORD: usize> Mock<WORD> {
    fn holding(byte: u8) -> Self {
        let (bytes, erasures) = (vec![byte; SLOTS * 3 * PAGE], vec![0; SLOTS * 3]);
        Self { bytes, erasures, power: i64::MAX, rng: Rng::with_seed(0), stuck: None }
    }

    fn change(&mut self, offset: usize, len: usize, to: impl Fn(usize, u8) -> u8) {
        for place in (offset..offset + len).filter(|place| Some(*place) != self.stuck) {
            let done = match self.power {
                1.. => 0xFF,
                // Mostly done, or hardly begun, is likelier to pass for whole than noise is.
                0 => [0xFF, 0xFF, 0, self.rng.u8(..)][self.rng.usize(..4)],
                _ => 0,
            };
            let old = self.bytes[place];
            self.bytes[place] = old & !done | to(place - offset, old) & done;
        }
        self.power -= 1;
    }
}

impl<const WORD: usize> Flash for Mock<WORD> {
    const PAGE_BYTES: usize = PAGE;
    type Word = [u8; WORD];
    const ERASED: [u8; WORD] = [0xFF; WORD];

    fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn erase(&mut self, offset: usize) {
        assert!(offset.is_multiple_of(PAGE));
        self.erasures[offset / PAGE] += 1;
        self.change(offset, PAGE, |_, _| 0xFF);
    }

    fn write(&mut self, offset: usize, word: &[u8; WORD]) {
        assert!(offset.is_multiple_of(WORD));
        self.change(offset, WORD, |place, old| old & word[place]);
    }
}

fn snapshot(number: usize) -> Vec<u8> {
    (0..MAX_BYTES - number % 7).map(|place| (place * 31 + number) as u8).collect()
}

fn save<F: Flash>(ring: &mut SnapshotRing<F>, snapshot: &[u8]) -> bool {
    ring.begin(snapshot.len());
    snapshot.chunks(5).for_each(|chunk| ring.append(chunk));
    ring.commit()
}

fn newest<F: Flash>(ring: &SnapshotRing<F>) -> Option<Vec<u8>> {
    ring.snapshot_before(u32::MAX).map(|(_, bytes)| bytes.to_vec())
}

fn restarted<const WORD: usize>(
    flash: &Mock<WORD>,
    power: i64,
    seed: u64,
) -> SnapshotRing<Mock<WORD>> {
    SnapshotRing::new(Mock { power, rng: Rng::with_seed(seed), ..flash.clone() }, MAX_BYTES)
}

fn cut_everywhere<const WORD: usize>(blank: u8) {
    let mut flash = Mock::<WORD>::holding(blank);
    for number in 0..2 * SLOTS + 1 {
        let (old, new) = (number.checked_sub(1).map(snapshot), snapshot(number));
        let mut whole = restarted(&flash, i64::MAX, 0);
        assert!(save(&mut whole, &new));
        for (power, seed) in
            (0..i64::MAX - whole.flash.power).flat_map(|it| (0..20).map(move |seed| (it, seed)))
        {
            let mut cut = restarted(&flash, power, seed);
            let is_saved = save(&mut cut, &new);
            let mut after = restarted(&cut.flash, i64::MAX, 0);
            let found = newest(&after);
            assert!(
                found == Some(new.clone()) || found == old && !is_saved,
                "{number} {power} {seed}"
            );
            assert!(save(&mut after, &snapshot(99)) && newest(&after) == Some(snapshot(99)));
        }
        flash = whole.flash;
    }
}

#[test]
fn a_power_cut_in_any_erase_or_write_leaves_the_old_snapshot_or_the_new() {
    for blank in [0xFF, 0] {
        cut_everywhere::<4>(blank);
        cut_everywhere::<32>(blank);
    }
}

#[test]
fn every_page_wears_alike_however_often_the_board_restarts() {
    let mut flash = Mock::<4>::holding(0xFF);
    for number in 0..100 * SLOTS {
        let mut ring = restarted(&flash, i64::MAX, 0);
        assert!(save(&mut ring, &snapshot(number)));
        flash = ring.flash;
    }
    assert_eq!(flash.erasures, [100; 3 * SLOTS]);
}

#[test]
fn a_worn_page_fails_its_save_and_the_next_goes_elsewhere() {
    let mut ring =
        SnapshotRing::new(Mock::<4> { stuck: Some(4 * PAGE), ..Mock::holding(0) }, MAX_BYTES);
    let saved = [1, 2, 3].map(|number| (save(&mut ring, &snapshot(number)), newest(&ring)));
    assert_eq!(saved, [(true, 1), (false, 1), (true, 3)].map(|(ok, it)| (ok, Some(snapshot(it)))));
}

#[test]
fn no_run_of_oversize_or_abandoned_saves_reaches_the_last_good_one() {
    let mut ring = SnapshotRing::new(Mock::<4>::holding(0xFF), MAX_BYTES);
    assert!(save(&mut ring, &snapshot(1)));
    for _ in 0..2 * SLOTS {
        assert!(!save(&mut ring, &[0; 3 * PAGE]));
        ring.begin(MAX_BYTES);
        assert_eq!(newest(&ring), Some(snapshot(1)));
    }
}

#[test]
fn older_snapshots_are_found_in_order() {
    let mut ring = SnapshotRing::new(Mock::<4>::holding(0xFF), MAX_BYTES);
    (1..=6).for_each(|number| assert!(save(&mut ring, &snapshot(number))));
    let first = ring.snapshot_before(u32::MAX);
    let all = core::iter::successors(first, |(generation, _)| ring.snapshot_before(*generation));
    assert!(all.map(|(_, bytes)| bytes.to_vec()).eq([6, 5, 4, 3].map(snapshot)));
}

#[test]
fn snapshots_of_any_mix_of_lengths_never_harm_the_newest() {
    let (mut ring, mut rng) =
        (SnapshotRing::new(Mock::<4>::holding(0), MAX_BYTES), Rng::with_seed(1));
    let mut saved = None;
    for _ in 0..2_000 {
        let bytes = vec![rng.u8(..); rng.usize(1..=MAX_BYTES)];
        ring.begin(bytes.len());
        ring.append(&bytes);
        assert_eq!(newest(&ring), saved);
        if rng.u8(..4) == 0 {
            assert!(ring.commit());
            saved = Some(bytes);
        }
    }
}

/// The first release kept them in slots of one size, and flashing a Pico leaves those as they are.
#[test]
fn snapshots_in_fixed_slots_are_found_and_then_superseded() {
    let mut flash = Mock::<32>::holding(0xFF);
    for (slot, generation) in flash.bytes.chunks_mut(3 * PAGE).zip([5_u32, 6, 3, 4]) {
        let header = [40, !40, generation, !generation].map(u32::to_le_bytes);
        slot[..HEADER_BYTES].copy_from_slice(header.as_flattened());
        slot[32..][..40].fill(generation as u8);
    }
    let mut ring = SnapshotRing::new(flash, MAX_BYTES);
    assert_eq!(newest(&ring), Some(vec![6; 40]));
    assert!(save(&mut ring, &snapshot(7)));
    assert_eq!(newest(&ring), Some(snapshot(7)));
    assert_eq!(ring.snapshot_before(7), Some((6, &[6; 40][..])));
}

/// The core's tests hold a micro:bit's snapshots to 11 pages, at a period of a second.
#[test]
fn a_microbits_flash_lasts_seven_years_at_a_save_every_15_minutes() {
    const CHIP_PAGES: usize = 256;
    const RATED_ERASURES: u32 = 20_000;
    const SAVES_A_YEAR: usize = 365 * 24 * 4 + 24;
    let layout = include_str!("../../boards/microbit/memory.x");
    let image = layout.split_once("LENGTH = ").and_then(|(_, rest)| rest.split_once('K'));
    let pages = CHIP_PAGES - image.unwrap().0.parse::<usize>().unwrap();
    let flash = Mock::<32> {
        bytes: vec![0xFF; pages * PAGE],
        erasures: vec![0; pages],
        ..Mock::holding(0xFF)
    };
    let (mut ring, bytes) = (SnapshotRing::new(flash, 11 * PAGE), [7; 11 * PAGE - 32]);
    // Wear repeats with every lap, so a twentieth of a year shows it.
    (0..SAVES_A_YEAR / 20).for_each(|_| assert!(save(&mut ring, &bytes)));
    let most = ring.flash.erasures.iter().max().unwrap();
    assert!(7 * 20 * most <= RATED_ERASURES, "{most}");
}
