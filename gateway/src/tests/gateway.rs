//! The gateway against devices that a test plays by hand.

use std::sync::Arc;

use fogline_core::delivery::{Delivery, Link};
use fogline_core::kinds::fusion::Up;
use fogline_core::learn::{Class, Confidence, Vote};
use fogline_core::time::SECOND_US;
use fogline_core::wire::{Abilities, FromDevice, FromGateway, decode, to_vec};
use fogline_core::{Capacity, Channel, Heap, Instant, Key};
use fogline_engine::clock::Now;
use fogline_engine::deployment::Deployment;
use fogline_engine::devices::Rejection;
use fogline_engine::gateway::Gateway;
use fogline_engine::task::{Notice, Output};
use fogline_engine::testing::{FIRST_KEY, deployment, parse};
use serde_json::{Value, json};

const MINUTE_US: u64 = 60 * SECOND_US;
/// The devices `a`, `b` and `pi` have these many sites.
const SEATS: [u8; 3] = [1, 1, 2];

struct GatewayFixture {
    gateway: Gateway,
    now: Now,
    /// By device.
    seats: Vec<u8>,
    links: Vec<Link<Heap>>,
    invitations: usize,
    published: Vec<Value>,
    notices: Vec<Notice>,
}

impl GatewayFixture {
    /// One second before the slot `FIRST_KEY`, with every device welcomed.
    fn new() -> Self {
        Self::of(&deployment("method = 'hdsm'\nheartbeat = '2m'"), &SEATS)
    }

    fn of(deployment: &Arc<Deployment>, seats: &[u8]) -> Self {
        let link = |_| Link::new(&mut Heap, 1_000, 1_000, 1_000);
        let mut fixture = Self {
            gateway: Gateway::new(deployment, 0, 0),
            now: Now { instant: Instant::default(), unix_us: FIRST_KEY * MINUTE_US - SECOND_US },
            seats: seats.into(),
            links: seats.iter().map(link).collect(),
            invitations: 0,
            published: Vec::new(),
            notices: Vec::new(),
        };
        (0..seats.len()).for_each(|device| fixture.hello(device, 1));
        fixture
    }

    fn control(&mut self, device: usize, message: FromDevice) {
        self.gateway.handle_packet(self.now, device, Channel::CONTROL, &to_vec(&message));
        self.drain();
    }

    fn hello(&mut self, device: usize, boot: u32) {
        let (sent_at, capacity, abilities) = (self.now.instant, Capacity::HOST, Abilities::FUSION);
        self.control(
            device,
            FromDevice::Hello {
                boot,
                sent_at,
                oldest_version: 1,
                newest_version: 1,
                capacity,
                abilities,
            },
        );
    }

    fn drain(&mut self) {
        while let Some(transmit) = self.gateway.poll_transmit(self.now) {
            match decode(&transmit.packet).ok().filter(|_| transmit.channel == Channel::CONTROL) {
                Some(FromGateway::Welcome { epoch, .. }) => {
                    self.links[transmit.device].open(self.now.instant, epoch)
                }
                Some(FromGateway::Invite) => self.invitations += 1,
                _ => {}
            }
        }
        while let Some(output) = self.gateway.poll_output() {
            match output {
                Output::Notice { notice, .. } => self.notices.push(notice),
                public => self.published.push(
                    serde_json::from_slice(&self.gateway.publication_of(&public).unwrap().1)
                        .unwrap(),
                ),
            }
        }
    }

    fn wait(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.now = Now {
                instant: self.now.instant.after(SECOND_US),
                unix_us: self.now.unix_us + SECOND_US,
            };
            if self.gateway.poll_timeout(self.now).is_some_and(|at| at <= self.now.instant) {
                self.gateway.handle_timeout(self.now);
                self.drain();
            }
        }
    }

    fn channel(&self) -> Channel {
        self.gateway.deployment.tasks[0].id.into()
    }

    fn vote(&mut self, device: usize, slot: u64, class: u8) {
        let vote =
            Some(Vote { class: Class(class), confidence: Confidence::from_probability(0.75) });
        for seat in 0..self.seats[device] {
            self.links[device].send(
                self.now.instant,
                Delivery::Latest,
                Key(FIRST_KEY + slot),
                &Up::Vote { seat, vote, fragment: None },
            );
        }
        let mut packet = [0; 1_000];
        let len = self.links[device].poll_transmit(self.now.instant, &mut packet).unwrap();
        self.gateway.handle_packet(self.now, device, self.channel(), &packet[..len]);
        self.drain();
    }

    /// Every device votes in the next slot, and its minute passes.
    fn run_slot(&mut self) {
        self.wait(1);
        let slot = self.now.unix_us / MINUTE_US - FIRST_KEY;
        (0..3).for_each(|device| self.vote(device, slot, 1));
        self.wait(59);
    }

    fn label(&mut self, label: impl ToString) -> Value {
        self.gateway.handle_publication(
            self.now,
            "fogline/test/labels/shape",
            label.to_string().as_bytes(),
            false,
        );
        self.drain();
        self.published.pop().unwrap()
    }

    fn decided_slots(&self) -> Vec<i64> {
        self.published
            .iter()
            .map(|decision| decision["key"].as_i64().unwrap() - FIRST_KEY as i64)
            .collect()
    }

    fn rejected(&self) -> Vec<(Rejection, u64)> {
        self.gateway.rejections().clone().into_iter().collect()
    }
}

#[test]
fn a_record_is_decided_the_moment_that_its_last_site_reports() {
    let mut fixture = GatewayFixture::new();
    fixture.wait(1);
    (0..2).for_each(|device| fixture.vote(device, 0, 1));
    assert!(fixture.published.is_empty());
    fixture.vote(2, 0, 1);
    let decision = json!({ "key": FIRST_KEY, "time": "2027-01-15T08:00:00Z", "by": "shape", "class": "q", "confidence": 0.75, "status": "warming-up" });
    assert_eq!(fixture.published, [decision]);
}

#[test]
fn a_site_is_waited_for_no_longer_than_wait_and_its_late_vote_is_counted() {
    let mut fixture = GatewayFixture::new();
    fixture.wait(1);
    (0..2).for_each(|device| fixture.vote(device, 0, 1));
    fixture.wait(4);
    assert!(fixture.published.is_empty());
    fixture.wait(1);
    assert_eq!(fixture.published[0]["missing"], json!(["c", "d"]));
    fixture.vote(2, 0, 1);
    assert_eq!(
        (fixture.decided_slots(), fixture.rejected()),
        (vec![0], vec![(Rejection::Late, 2)])
    );
}

#[test]
fn a_device_is_not_waited_for_after_its_will_or_three_missed_heartbeats() {
    let mut fixture = GatewayFixture::new();
    fixture.control(1, FromDevice::Goodbye { boot: 1 });
    fixture.wait(1);
    for slot in 0..8 {
        fixture.vote(0, slot, 1);
        assert_eq!(fixture.published.len() as u64, slot + u64::from(slot == 7), "slot {slot}");
        fixture.wait(60);
    }
    assert!(
        fixture.notices.iter().any(|it| matches!(it, Notice::Left { device } if device == "b"))
    );
    assert!(
        fixture.notices.iter().any(|it| matches!(it, Notice::Silent { device } if device == "pi"))
    );
}

#[test]
fn the_will_of_an_earlier_boot_does_not_dismiss_the_next() {
    let mut fixture = GatewayFixture::new();
    fixture.hello(0, 2);
    fixture.control(0, FromDevice::Goodbye { boot: 1 });
    fixture.run_slot();
    assert_eq!(fixture.published[0]["missing"], Value::Null);
}

#[test]
fn a_welcome_that_is_never_used_leads_to_ever_rarer_invitations() {
    let mut fixture = GatewayFixture::new();
    fixture.wait(1);
    assert_eq!(fixture.invitations, 3);
    fixture.wait(3_600);
    assert!((3 * 12..3 * 25).contains(&fixture.invitations), "{}", fixture.invitations);
}

#[test]
fn two_processes_with_one_identity_are_noticed() {
    let mut fixture = GatewayFixture::new();
    fixture.hello(0, 2);
    assert!(fixture.notices.is_empty());
    fixture.hello(0, 1);
    assert!(
        matches!(&fixture.notices[..], [Notice::DuplicateIdentity { device }] if device == "a")
    );
}

#[test]
fn garbage_is_counted_and_changes_nothing() {
    let mut fixture = GatewayFixture::new();
    fixture.run_slot();
    let (before, mut rng) = (fixture.gateway.snapshot(0), fastrand::Rng::with_seed(1));
    for _ in 0..5_000 {
        let packet: Vec<u8> = (0..rng.usize(..40)).map(|_| rng.u8(..)).collect();
        let channel = if rng.bool() { Channel::CONTROL } else { fixture.channel() };
        fixture.gateway.handle_packet(fixture.now, rng.usize(..3), channel, &packet);
    }
    assert_eq!(fixture.gateway.rejections().values().sum::<u64>(), 5_000);
    assert_eq!(fixture.gateway.snapshot(0), before);
    fixture.run_slot();
    assert_eq!(fixture.decided_slots(), [0, 1]);
}

#[test]
fn a_vote_for_no_class_a_repeat_and_one_from_2099_are_each_counted() {
    let mut fixture = GatewayFixture::new();
    fixture.run_slot();
    fixture.wait(1);
    fixture.vote(0, 1, 3);
    (0..2).for_each(|_| fixture.vote(1, 1, 1));
    fixture.vote(0, 38_000_000, 1);
    assert_eq!(
        fixture.rejected(),
        [(Rejection::Malformed, 1), (Rejection::Duplicate, 1), (Rejection::Future, 1)]
    );
}

#[test]
fn a_device_that_keeps_reporting_in_the_wrong_slot_is_asked_to_fetch_the_time() {
    for offset in [0, 38_000_000] {
        let mut fixture = GatewayFixture::new();
        (0..5).for_each(|_| fixture.run_slot());
        fixture.invitations = 0;
        for slot in 0..3 {
            assert_eq!(fixture.invitations, 0);
            fixture.vote(0, offset + slot, 1);
            fixture.wait(60);
        }
        assert_eq!(fixture.invitations, 1);
    }
}

#[test]
fn when_every_device_is_late_only_a_few_are_asked_to_start_over() {
    let sites =
        String::from_iter((0..60).map(|site| format!("sites.s{site}.features = ['x{site}']\n")));
    let task = "[tasks.wide]\nkind = 'fusion'\nmethod = 'hdsm'\nclasses = [0, 1]\nperiod = '60s'";
    let mut fixture =
        GatewayFixture::of(&parse(&format!("name = 'test'\n{task}\n{sites}")), &[1; 60]);
    (0..60).for_each(|device| fixture.vote(device, 0, 1));
    fixture.wait(90);
    for slot in 1..4 {
        (0..60).for_each(|device| fixture.vote(device, slot, 1));
        fixture.wait(60);
    }
    assert_eq!(fixture.invitations, 10);
}

#[test]
fn after_a_jump_of_the_clock_either_way_decisions_go_on_in_the_new_time() {
    for jump_minutes in [100_000, -60] {
        let mut fixture = GatewayFixture::new();
        fixture.run_slot();
        fixture.now.unix_us =
            fixture.now.unix_us.strict_add_signed(jump_minutes * MINUTE_US as i64);
        fixture.gateway.handle_timeout(fixture.now);
        (0..3).for_each(|device| fixture.hello(device, 1));
        fixture.wait(62);
        assert_eq!(fixture.decided_slots(), [0, jump_minutes + 1]);
    }
}

#[test]
fn a_label_has_an_outcome_for_each_of_its_records() {
    let mut fixture = GatewayFixture::new();
    (0..3).for_each(|_| fixture.run_slot());
    fixture.wait(1);
    let outcomes = [(0, "p"), (0, "p"), (0, "q"), (3, "p"), (4, "p")].map(|(slot, class)| {
        fixture.label(json!({ "key": FIRST_KEY + slot, "class": class }))["outcome"].take()
    });
    assert_eq!(outcomes, ["learned", "duplicate", "conflict", "pending", "unknown"]);

    let interval = json!({ "id": 7, "from": "2027-01-15T09:00:00+01:00", "to": "2027-01-15T08:02:00Z", "class": "p" });
    let mut receipt = interval.clone();
    (receipt["outcome"], receipt["records"]) =
        (json!("learned"), json!({ "learned": 1, "duplicate": 1 }));
    assert_eq!(fixture.label(interval), receipt);
}

#[test]
fn a_bad_label_gets_a_receipt_that_names_the_cause() {
    let mut fixture = GatewayFixture::new();
    let (long, deep) = (
        format!("{{\"class\":\"{}\"}}", "p".repeat(5_000)),
        format!("{{\"id\":{}", "[".repeat(2_000)),
    );
    for (label, cause) in [
        ("p", "it is not a JSON object"),
        ("{\"key\":1,", "it is not valid JSON"),
        (&deep, "it is not valid JSON: recursion limit"),
        (&long, "it has 5012 bytes, and the limit is 4096"),
        (r#"{"key":1}"#, "it has no `class`"),
        (
            r#"{"key":1,"class":"pp"}"#,
            r#""pp" is not one of the task's classes. Did you mean "p"?"#,
        ),
        (r#"{"key":-1,"class":"p"}"#, "`key` must be a whole number"),
        (r#"{"key":1,"by":"a","class":"p"}"#, r#"`by` is "a""#),
        (r#"{"from":1,"class":"p"}"#, "it needs either `key`, or `from` and `to`"),
        (r#"{"from":2,"to":1,"class":"p"}"#, "`to` must be later than `from`"),
        (
            r#"{"from":"2027-01-15 08:00","to":1,"class":"p"}"#,
            "`from` must be a time with its offset",
        ),
    ] {
        let receipt = fixture.label(label);
        assert!(
            receipt["outcome"] == "invalid"
                && receipt["error"].as_str().unwrap().starts_with(cause),
            "{receipt}"
        );
    }
}

#[test]
fn large_snapshots_that_fall_due_together_are_stored_one_after_another() {
    let task = |name| {
        format!(
            "[tasks.{name}]\nkind = 'fusion'\nclasses = [0, 1]\nperiod = '60s'\nsites.a.features = ['x']\n"
        )
    };
    let mut fixture =
        GatewayFixture::of(&parse(&format!("name = 'test'\n{}{}", task("one"), task("two"))), &[1]);
    fixture.gateway.keep_journal(fixture.now);
    (0..2).for_each(|task| {
        fixture.gateway.task_mut(task).head_starts = [vec![1; 2 << 20]].into_iter().collect()
    });
    let store = |GatewayFixture { gateway, now, .. }: &mut GatewayFixture| {
        let batch = gateway.poll_last_write(*now);
        let tasks = Vec::from_iter(batch.snapshots.iter().map(|row| row.task.as_str())).join(" ");
        gateway.handle_written(*now, batch, Ok(Default::default()));
        (tasks, gateway.owes_snapshots())
    };
    // A task's records mean nothing without its first.
    assert_eq!(store(&mut fixture), ("one two".to_owned(), false));
    fixture.hello(0, 2);
    assert_eq!(store(&mut fixture), ("one".to_owned(), true));
    assert_eq!(store(&mut fixture), ("two".to_owned(), false));
}
