//! Damaged files and rows.

use std::fs;

use super::*;

/// Snapshots after 30 and 60 labels, and 20 more labels after them.
fn used() -> TempDir {
    let folder = folder();
    let mut rig = start("", &folder, 0);
    for stretch in [0..30, 30..60] {
        rig.play(rows(stretch));
        rig.checkpoint();
    }
    rig.play(rows(60..80));
    folder
}

/// How many labels a gateway starts with. It must then work, and be whole at its next start.
fn recovered_labels(folder: &TempDir) -> u64 {
    let mut rig = start("", folder, 80);
    let labels = rig.gateway().labels_learned(0);
    assert_eq!(rig.play(rows(80..90)), 10);
    drop(rig);
    assert!(start("", folder, 90).gateway().labels_learned(0) >= labels + 10);
    labels
}

#[test]
fn a_damaged_snapshot_loses_nothing_since_the_one_before_can_catch_up() {
    let folder = used();
    database(&folder).execute("UPDATE snapshots SET state = zeroblob(length(state)) WHERE id = (SELECT max(id) FROM snapshots)", []).unwrap();
    assert_eq!(recovered_labels(&folder), 80);
}

#[test]
fn the_label_in_a_damaged_row_of_records_is_still_known() {
    let folder = used();
    database(&folder)
        .execute("UPDATE records SET steps = x'00' WHERE id = (SELECT max(id) FROM records)", [])
        .unwrap();
    let mut rig = start("", &folder, 80);
    let last = ["p", "q", "r"][rows(79..80).next().unwrap().label.unwrap().index()];
    assert_eq!(rig.label(FIRST_KEY + 79, last), fogline_engine::labels::Outcome::Duplicate);
}

#[test]
fn a_lost_database_is_set_aside_and_the_spare_is_used() {
    let spoilers: [fn(Vec<u8>) -> Vec<u8>; 3] =
        [|bytes| vec![0; bytes.len()], |bytes| bytes[..bytes.len() / 3].to_vec(), |_| Vec::new()];
    for (spoil, is_set_aside) in spoilers.into_iter().zip([true, true, false]) {
        let folder = used();
        let path = folder.path().join("gateway.db");
        fs::write(&path, spoil(fs::read(&path).unwrap())).unwrap();
        assert_eq!(recovered_labels(&folder), 60);
        assert_eq!(folder.path().join("gateway.db.damaged").exists(), is_set_aside);
    }
}

#[test]
fn no_flipped_bit_keeps_the_gateway_from_starting_or_takes_it_back_past_its_spare() {
    let (original, mut dice) = (used(), fastrand::Rng::with_seed(1));
    for _ in 0..60 {
        let mut place = 0;
        let folder = spoilt(&original, |bytes| {
            // Half of them fall on the first page, which has the header and the schema.
            let reach = if dice.bool() { 4_096 } else { bytes.len() };
            place = dice.usize(..reach);
            bytes[place] ^= 1 << dice.u8(..8);
        });
        assert!(start("", &folder, 80).gateway().labels_learned(0) >= 60, "byte {place}");
    }
}

/// A copy of a folder, with other bytes in its database.
fn spoilt(original: &TempDir, spoil: impl FnOnce(&mut Vec<u8>)) -> TempDir {
    let folder = folder();
    super::samples::copy_files(original.path(), folder.path());
    let path = folder.path().join("gateway.db");
    let mut bytes = fs::read(&path).unwrap();
    spoil(&mut bytes);
    fs::write(&path, bytes).unwrap();
    folder
}

/// Damage may have cost some of their readings.
fn standing_labels(folder: &TempDir) -> u64 {
    let rig = start("", folder, 80);
    let labels = rig.gateway().task(0).history.given("", 0..u64::MAX);
    labels.map(|(during_us, _)| (during_us.end - during_us.start) / 60_000_000).sum()
}

fn expect_sound_backup(folder: &TempDir) {
    let copy = self::folder();
    let copy = copy.path().join("backup");
    crate::store::back_up(&crate::store::Archive::open(folder.path()).unwrap(), &[], &copy)
        .unwrap();
    crate::store::Database::new(database(&copy)).unwrap().check().unwrap();
}

#[test]
fn any_zeroed_page_is_repaired_and_costs_no_label() {
    let original = used();
    for page in 0..fs::metadata(original.path().join("gateway.db")).unwrap().len() as usize / 4_096
    {
        let folder = spoilt(&original, |bytes| bytes[4_096 * page..][..4_096].fill(0));
        assert_eq!(standing_labels(&folder), 80, "page {page}");
        assert!(recovered_labels(&folder) >= 60, "page {page}");
        expect_sound_backup(&folder);
    }
}

#[test]
fn a_cut_in_the_last_page_or_a_flipped_version_byte_costs_no_label() {
    let original = used();
    let cut = spoilt(&original, |bytes| bytes.truncate(bytes.len() - 1_000));
    let flipped = [18, 19, 60, 63].map(|at| spoilt(&original, |bytes| bytes[at] ^= 4));
    for folder in flipped.iter().chain([&cut]) {
        assert_eq!(recovered_labels(folder), 80);
        expect_sound_backup(folder);
    }
}

#[test]
fn a_stored_label_that_has_changed_is_noticed_and_stored_again() {
    let folder = used();
    database(&folder).execute("UPDATE labels SET class = 'x' WHERE id = 7", []).unwrap();
    assert_eq!(recovered_labels(&folder), 80);
    assert_eq!(number(&folder, "SELECT count(*) FROM labels WHERE class = 'x'"), 0);
    assert!(folder.path().join("gateway.db.damaged").exists());
}

#[test]
fn a_database_that_is_removed_while_in_use_is_written_anew() {
    let folder = folder();
    let mut rig = start("", &folder, 0);
    rig.play(rows(0..30));
    fs::read_dir(&folder).unwrap().for_each(|file| fs::remove_file(file.unwrap().path()).unwrap());
    rig.play(rows(30..40));
    assert_eq!(rig.receipts.len(), 40);
    drop(rig);
    assert_eq!(start("", &folder, 40).gateway().labels_learned(0), 40);
}

#[test]
fn a_database_of_a_later_release_is_left_alone() {
    let folder = used();
    database(&folder)
        .execute_batch("PRAGMA user_version = 3; UPDATE format SET version = 3")
        .unwrap();
    let refusal = Rig::start(&deployment(""), folder.path(), FIRST_KEY).err().unwrap();
    assert!(refusal.to_string().ends_with("Upgrade Fogline"), "{refusal}");
    assert_eq!(number(&folder, "SELECT count(*) FROM labels"), 80);
}
