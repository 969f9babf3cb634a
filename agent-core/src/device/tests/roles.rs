//! What a device keeps when its role changes.

use super::harness::*;
use super::policies::light;
use crate::device::machine::Event;
use crate::kinds::fusion::{FusionRole, Policy};
use crate::kinds::{KindRole, Role};
use crate::time::{Key, SECOND_US, Schedule};

/// The events of changing a taught device's role, and which of its sites then vote.
fn change_to(role: &Role<'_>) -> (Vec<Event>, Vec<bool>) {
    let mut harness = Harness::joined(&simple_role());
    harness.teach(4);
    (
        harness.rejoin(role),
        harness.run_slots(1).iter().map(|ballot| ballot.vote.is_some()).collect(),
    )
}

fn changed(kept: u16, reset: u16) -> Vec<Event> {
    vec![Event::RoleChanged { kept, reset }, joined(true)]
}

#[test]
fn a_site_keeps_its_model_through_a_new_schedule_or_a_new_neighbour() {
    assert_eq!(change_to(&simple_role()), (vec![joined(false)], vec![true]));
    let patient =
        Role { schedule: Schedule { wait_us: 9 * SECOND_US, ..SCHEDULE }, ..simple_role() };
    assert_eq!(change_to(&patient), (changed(1, 0), vec![true]));
    assert_eq!(change_to(&role(2, &[&["sound"], &["light"]])), (changed(1, 1), vec![false, true]));
}

#[test]
fn a_site_starts_afresh_with_other_features_or_classes() {
    let KindRole::Fusion(kind) = simple_role().kind else { unreachable!() };
    let renamed = Role {
        kind: KindRole::Fusion(FusionRole { classes_checksum: 1, ..kind }),
        ..simple_role()
    };
    for role in [role(2, &[&["light", "sound"]]), role(3, &[&["light"]]), renamed] {
        assert_eq!(change_to(&role), (changed(0, 1), vec![false]));
    }
}

#[test]
fn a_record_from_before_the_change_can_still_be_labelled() {
    let mut harness = Harness::joined(&simple_role());
    harness.run_slots(2);
    harness
        .rejoin(&Role { schedule: Schedule { heartbeat_slots: 9, ..SCHEDULE }, ..simple_role() });
    harness.label(Key(START + 1));
    assert!(harness.run_slots(1)[0].vote.is_some());
}

#[test]
fn the_spool_is_kept_if_it_means_the_same_and_otherwise_counted() {
    let raw = light(Policy::Raw);
    let same_meaning = Role { schedule: Schedule { heartbeat_slots: 9, ..SCHEDULE }, ..raw };
    for (role, delivered, dropped) in [(same_meaning, 5, 0), (light(Policy::Codes), 0, 5)] {
        let mut harness = Harness::joined(&raw);
        harness.device.handle_disconnected();
        harness.run_slots(5);
        harness.reconnect(&role);
        assert_eq!((harness.reports.len(), harness.counts(&role).dropped), (delivered, dropped));
    }
}

#[test]
fn a_device_that_runs_no_models_declines_a_site_that_has_one() {
    let mut role = simple_role();
    let crate::kinds::KindRole::Fusion(kind) = &mut role.kind else { unreachable!() };
    let sites = Vec::from_iter(
        kind.sites
            .iter()
            .map(|site| crate::kinds::fusion::FusionSiteRole { model: Some(b"m"), ..site }),
    );
    kind.sites = crate::wire::List::of(sites.leak());
    assert_eq!(
        Harness::connected().welcome(&role),
        [Event::Declined(crate::wire::Refusal::Unsupported)]
    );
}
