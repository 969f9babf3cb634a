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
        let folder = folder();
        super::samples::copy_files(original.path(), folder.path());
        let path = folder.path().join("gateway.db");
        let mut bytes = fs::read(&path).unwrap();
        // Half of them fall on the first page, which has the header and the schema.
        let reach = if dice.bool() { 4_096 } else { bytes.len() };
        let place = dice.usize(..reach);
        bytes[place] ^= 1 << dice.u8(..8);
        fs::write(&path, bytes).unwrap();
        assert!(start("", &folder, 80).gateway().labels_learned(0) >= 60, "byte {place}");
    }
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
    database(&folder).pragma_update(None, "user_version", 2).unwrap();
    let refusal = Rig::start(&deployment(""), folder.path(), FIRST_KEY).err().unwrap();
    assert!(refusal.to_string().ends_with("Upgrade Fogline"), "{refusal}");
    assert_eq!(number(&folder, "SELECT count(*) FROM labels"), 80);
}
