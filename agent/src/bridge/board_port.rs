//! The machine for one port. It finds out which board is there, and keeps that connected while it answers.

use std::collections::{BTreeSet, VecDeque};

use fastrand::Rng;
use fogline_core::cable::{
    BoardHealth, BoardHello, BoardIdentity, BoardModel, CABLE_VERSION, Deframer, OwnSensor,
    ToBoard, ToBridge, frame, frame_bytes,
};
use fogline_core::time::sooner;
use fogline_core::wire::{FromDevice, to_vec};
use fogline_core::{Capacity, Instant, Sensors};
use fogline_host::logging::Throttle;
use fogline_host::published::Publication;
use fogline_io::mqtt::{Incoming, Session};
use tracing::{Level, error, info, trace, warn};

use super::board_session::BoardSession;
use super::settings::{Boards, PortAddress};

/// What a ferry asks of its driver.
#[derive(Debug)]
pub(super) enum PortAction {
    /// Write a frame to the port.
    Send(Vec<u8>),
    /// Close the port and open it again, for this reason.
    GiveUp(String),
    /// Hang up, so that the broker publishes the will, and connect anew if there is a session.
    Connect(Option<Session>),
    /// Subscribe to a filter, or end that.
    Listen(String, bool),
    /// Publish now or never.
    Publish(Publication),
    /// Publish, however long the broker is away.
    Announce(Publication),
}

/// One start of a board, while it answers.
struct BoardConnection {
    boot: u32,
    /// Whether it has a role that the escort has yet to be told. Until then it is kept off the broker.
    owes_role: bool,
    has_session: bool,
    /// While that is connected: a number for the connection, and the neighbours' topics that it has.
    connection: Option<(u32, BTreeSet<String>)>,
}

/// After each `handle_*` call, drain [`poll_act`](Self::poll_act).
pub(super) struct BoardPort {
    deployment: String,
    port: PortAddress,
    boards: Boards,
    dice: Rng,
    deframer: Deframer<Vec<u8>>,
    /// Of the board that was last there. It outlasts resets and unplugging.
    escort: Option<BoardSession>,
    visit: Option<BoardConnection>,
    save_every_s: u32,
    health: BoardHealth,
    /// While the port is open: when to greet next, and when a frame last came.
    times: Option<(Instant, Instant)>,
    acts: VecDeque<PortAction>,
    noise: Throttle,
    noise_at_board: Throttle,
    troubles: Throttle,
    sensor_faults: [Throttle; OwnSensor::NAMES.len()],
}

impl BoardPort {
    pub fn new(deployment: &str, port: PortAddress, boards: Boards, seed: u64) -> Self {
        let longest = BoardModel::ALL.iter().map(|model| frame_bytes(model.capacity)).max();
        Self {
            deployment: deployment.to_owned(),
            port,
            boards,
            dice: Rng::with_seed(seed),
            deframer: Deframer::new(vec![0; longest.unwrap_or_default()]),
            escort: None,
            visit: None,
            save_every_s: u32::MAX,
            health: BoardHealth::default(),
            times: None,
            acts: VecDeque::new(),
            noise: Throttle::default(),
            noise_at_board: Throttle::default(),
            troubles: Throttle::default(),
            sensor_faults: Default::default(),
        }
    }

    pub fn handle_opened(&mut self, now: Instant) {
        self.times = Some((now, now));
    }

    /// The driver hangs up as well.
    pub fn handle_closed(&mut self) {
        (self.times, self.visit) = (None, None);
        self.acts.clear();
    }

    fn end_visit(&mut self) {
        if self.visit.take().is_some_and(|visit| visit.has_session) {
            self.acts.push_back(PortAction::Connect(None));
        }
    }

    fn greet_soon(&mut self, now: Instant) {
        self.times.iter_mut().for_each(|(greet_at, _)| *greet_at = now);
    }

    pub fn handle_bytes(&mut self, now: Instant, bytes: &[u8], sensors: &mut impl Sensors) {
        // Frames borrow from it while they are handled.
        let mut deframer = std::mem::replace(&mut self.deframer, Deframer::new(Vec::new()));
        for &byte in bytes {
            if !deframer.push(byte) {
                continue;
            }
            match deframer.take().map(|frame| frame.message()) {
                Ok(Ok(message)) => self.handle_message(now, message, sensors),
                // Of a later release.
                Ok(Err(_)) => {}
                Err(_) => self.noise.admit().into_iter().for_each(|so_far| {
                    warn!(so_far, "a damaged frame came from {}", self.port);
                }),
            }
        }
        self.deframer = deframer;
    }

    fn handle_message(&mut self, now: Instant, message: ToBridge<'_>, sensors: &mut impl Sensors) {
        self.times.iter_mut().for_each(|(_, heard_at)| *heard_at = now);
        match (message, &mut self.escort, &mut self.visit) {
            (ToBridge::Identity(identity), ..) => self.handle_identity(now, identity),
            (ToBridge::Turn(turn), ..) => {
                trace!("the board on {} took a turn: {turn:?}", self.port)
            }
            (_, Some(escort), Some(visit)) => {
                escort.handle_board(now, message, sensors);
                visit.owes_role &= !escort.knows_role();
            }
            _ => {}
        }
    }

    fn handle_identity(&mut self, now: Instant, identity: BoardIdentity<'_>) {
        let BoardIdentity { id, boot, .. } = identity;
        let (name, model, save_every_s) = match self.recognise(&identity) {
            Ok(board) => board,
            Err(cause) => {
                if self.troubles.admit().is_some() {
                    error!("the board on {}, with id = \"{id:016x}\", {cause}", self.port);
                }
                return self.end_visit();
            }
        };
        self.save_every_s = save_every_s;
        self.escort.take_if(|escort| (&escort.name, escort.model) != (&name, model));
        if self.escort.is_none()
            || boot != self.visit.as_ref().map(|visit| visit.boot)
            || boot.is_none()
        {
            self.end_visit();
            self.greet_soon(now);
            let escort = self
                .escort
                .get_or_insert_with(|| BoardSession::new(&self.deployment, &name, model));
            escort.handle_restart();
            let Some(boot) = boot else { return };
            info!("board {name:?} is on {}: a {} with id = \"{id:016x}\"", self.port, model.name);
            self.visit = Some(BoardConnection {
                boot,
                owes_role: false,
                has_session: false,
                connection: None,
            });
        }
        if let Some((visit, escort)) = self.visit.as_mut().zip(self.escort.as_ref()) {
            visit.owes_role = identity.has_role && !escort.knows_role();
        }
        self.report(&name, identity.health);
    }

    /// The board's name, its model and its interval between saves, or why it is not carried.
    fn recognise(
        &self,
        identity: &BoardIdentity<'_>,
    ) -> Result<(String, BoardModel, u32), &'static str> {
        let is_it = |model: &&BoardModel| {
            (CABLE_VERSION, model.name, model.capacity)
                == (identity.version, identity.model, identity.capacity)
        };
        let model = BoardModel::ALL
            .iter()
            .find(is_it)
            .ok_or("has firmware of another release. Flash this one's")?;
        let board = self
            .boards
            .identify(&self.port, identity.id)
            .ok_or("is not under [boards] in the device file")?;
        Ok((board.name.clone(), *model, board.save_every_s))
    }

    fn report(&mut self, name: &str, health: BoardHealth) {
        let before = std::mem::replace(&mut self.health, health);
        for (number, sensor) in OwnSensor::NAMES.iter().enumerate() {
            let is_newly_failed =
                (health.failed_sensors & !before.failed_sensors) >> number & 1 == 1;
            if is_newly_failed && self.sensor_faults[number].admit().is_some() {
                warn!(
                    "board {name:?} cannot read {sensor:?}, which counts as missing. Check its wiring"
                );
            }
        }
        if health.failed_saves > before.failed_saves {
            error!("board {name:?} could not save what it has learned. Its flash may be worn out");
        }
        if health.damaged_frames > before.damaged_frames && self.noise_at_board.admit().is_some() {
            warn!(so_far = health.damaged_frames, "a damaged frame reached board {name:?}");
        }
    }

    pub fn handle_incoming(
        &mut self,
        now: Instant,
        incoming: Incoming,
        sensors: &mut impl Sensors,
    ) {
        let (Some(escort), Some(visit)) = (&mut self.escort, &mut self.visit) else { return };
        visit.connection = match incoming {
            Incoming::Connected => Some((self.dice.u32(..), BTreeSet::new())),
            Incoming::Disconnected => None,
            Incoming::Message { topic, payload, retained: false } => {
                return escort.handle_broker(now, &topic, &payload, sensors);
            }
            Incoming::Message { retained: true, .. } | Incoming::Refused => return,
        };
        self.greet_soon(now);
    }

    /// Asks the board to save, since the agent's end often means the end of its power.
    pub fn handle_stop(&mut self) {
        if let (Some(escort), Some(_)) = (&mut self.escort, &self.visit) {
            escort.send(&ToBoard::Read { offset: 0 });
        }
    }

    /// The next thing to do. It also does what is due.
    pub fn poll_act(&mut self, now: Instant, unix_us: u64) -> Option<PortAction> {
        if self.acts.is_empty() {
            self.advance(now, unix_us);
        }
        self.acts.pop_front()
    }

    fn advance(&mut self, now: Instant, unix_us: u64) {
        let Some((greet_at, heard_at)) = self.times else { return };
        if now.since(heard_at) >= BoardHello::SILENCE_US {
            // Only that mends a connection to a serial server that has vanished.
            let advice = "Check its cable, and that it has Fogline's firmware";
            self.acts.push_back(PortAction::GiveUp(format!(
                "no board answers on {}. {advice}",
                self.port
            )));
            return;
        }
        if let (Some(escort), Some(visit)) = (&mut self.escort, &mut self.visit) {
            if !visit.has_session && !visit.owes_role {
                let goodbye = to_vec(&FromDevice::Goodbye { boot: visit.boot });
                let session = Session::of_device(&self.deployment, &escort.name, &goodbye);
                self.acts.push_back(PortAction::Connect(Some(session)));
                visit.has_session = true;
            }
            escort.advance(now);
            if let Some((_, filters)) = &mut visit.connection {
                let wanted = escort.filters();
                let changed = filters.symmetric_difference(&wanted);
                self.acts.extend(
                    changed
                        .map(|filter| PortAction::Listen(filter.clone(), wanted.contains(filter))),
                );
                *filters = wanted;
            }
        }
        if greet_at <= now {
            self.times = Some((now.after(BoardHello::INTERVAL_US), heard_at));
            self.greet(unix_us);
        }
        self.escort.iter_mut().for_each(|escort| self.acts.append(&mut escort.acts));
    }

    fn greet(&mut self, unix_us: u64) {
        let visit = self.visit.as_ref();
        let greeting = BoardHello {
            boot: self.dice.u32(..),
            unix_us,
            connection: visit.and_then(|visit| Some(visit.connection.as_ref()?.0)),
            save_every_s: self.save_every_s,
            wants_role: visit.is_some_and(|visit| visit.owes_role),
            wants_turns: tracing::enabled!(Level::TRACE),
        };
        let mut buffer = [0; frame_bytes(Capacity::BOARD)];
        let framed = frame(&ToBoard::Greeting(greeting), &mut buffer);
        self.acts.extend(framed.map(|frame| PortAction::Send(frame.to_vec())));
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        let (greet_at, heard_at) = self.times?;
        let of_escort =
            self.visit.as_ref().and(self.escort.as_ref()).and_then(BoardSession::poll_timeout);
        sooner(Some(greet_at.min(heard_at.after(BoardHello::SILENCE_US))), of_escort)
    }
}
