//! Takes each source's items from its feed, at the rate that the gateway asks for.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use fogline_core::kinds::chain::{ChainRole, SourceRole};
use fogline_core::time::{SECOND_US, sooner};
use fogline_core::{Channel, Device, Heap, Instant, Key, SensorId, Sensors};
use fogline_host::wording::quoted;
use tokio::sync::oneshot;

use super::resources::DeviceResources;
use crate::feeds::{Captured, Feed, FeedSettings};
use crate::host_tasks::HostTasks;

enum CaptureInput {
    /// A feed that a thread is opening. There is nothing to take meanwhile.
    Opening(oneshot::Receiver<Result<Feed, String>>),
    Feed(Feed),
    /// One for each of the task's features.
    Sensors(Vec<SensorId>),
}

struct PacedSource {
    id: (Channel, u16),
    input: CaptureInput,
    declared_rate: f64,
    /// The gateway's time at the last capture.
    last_us: Option<u64>,
    due: Option<Instant>,
}

/// All of a device's sources.
#[derive(Default)]
pub(crate) struct Capture(Vec<PacedSource>);

impl Capture {
    /// Replaces a task's sources. Fails if one of them has nothing to capture from.
    pub fn follow(
        &mut self,
        channel: Channel,
        role: Option<&ChainRole>,
        resources: &DeviceResources,
        sensors: &mut impl Sensors,
    ) -> Result<(), String> {
        // A camera must be let go before it can be opened again.
        self.0.retain(|paced| paced.id.0 != channel);
        let Some(role) = role else { return Ok(()) };
        for source in &role.sources {
            let name = &role.source_names[usize::from(source.source)];
            let input = match resources.feed_of(name) {
                Some(settings) => open_feed(settings, role, *source),
                None => find_sensors(name, role, sensors),
            }?;
            let (id, declared_rate) = ((channel, source.source), source.rate);
            self.0.push(PacedSource { id, input, declared_rate, last_us: None, due: None });
        }
        Ok(())
    }

    /// Waits until a feed has opened, or says why one cannot. It is safe to cancel.
    pub async fn opened(&mut self) -> Result<(), String> {
        std::future::poll_fn(|context| {
            let mut polls = self.0.iter_mut().map(|paced| paced.input.poll_opened(context));
            polls.find(Poll::is_ready).unwrap_or(Poll::Pending)
        })
        .await
    }

    /// Captures what is due. It must be called whenever a rate or the clock may have changed.
    pub fn advance(
        &mut self,
        now: Instant,
        tasks: &mut HostTasks,
        device: &mut Device<Heap>,
        sensors: &mut impl Sensors,
    ) {
        for paced in &mut self.0 {
            let rate = tasks.rate(paced.id);
            let link = device.task_link(now, paced.id.0).filter(|_| rate > 0.0);
            paced.due = None;
            let Some(unix_us) = link.map(|link| link.unix_us) else { continue };
            // Slots are counted from 1970, so that devices which play one recording agree.
            let slot = slot_at(unix_us, rate);
            if paced.last_us.replace(unix_us).is_some_and(|last| slot_at(last, rate) < slot)
                && let Some(captured) = paced.take(unix_us, sensors)
            {
                tasks.handle_capture(device, now, paced.id, captured);
            }
            let next_us = ((slot + 1) as f64 / rate * SECOND_US as f64) as u64;
            paced.due = Some(now.after(next_us.saturating_sub(unix_us).saturating_add(1)));
        }
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.0.iter().map(|paced| paced.due).fold(None, sooner)
    }
}

impl CaptureInput {
    fn poll_opened(&mut self, context: &mut Context<'_>) -> Poll<Result<(), String>> {
        let Self::Opening(opening) = self else { return Poll::Pending };
        let opened = ready!(Pin::new(opening).poll(context));
        let opened = opened.unwrap_or_else(|_| Err("opening a feed has panicked".to_owned()));
        Poll::Ready(opened.map(|feed| *self = Self::Feed(feed)))
    }
}

impl PacedSource {
    fn take(
        &mut self,
        unix_us: u64,
        sensors: &mut impl Sensors,
    ) -> Option<Result<Captured, String>> {
        match &mut self.input {
            CaptureInput::Opening(_) => None,
            CaptureInput::Feed(feed) => feed.take(unix_us),
            CaptureInput::Sensors(ids) => {
                let key = Key(slot_at(unix_us, self.declared_rate));
                let readings = ids.iter().map(|id| sensors.read(*id, key).into()).collect();
                Some(Ok(Captured { readings, payload: bytes::Bytes::new(), age_us: 0 }))
            }
        }
    }
}

fn slot_at(unix_us: u64, rate: f64) -> u64 {
    (unix_us as f64 / SECOND_US as f64 * rate) as u64
}

fn open_feed(
    settings: FeedSettings,
    role: &ChainRole,
    source: SourceRole,
) -> Result<CaptureInput, String> {
    // That only starts ffmpeg, which must have an owner at once so that a stop ends it.
    if settings.is_video() {
        return Feed::open(&settings, role, &source).map(CaptureInput::Feed);
    }
    let ((opened, opening), role) = (oneshot::channel(), role.clone());
    std::thread::Builder::new()
        .name("opening".to_owned())
        .spawn(move || _ = opened.send(Feed::open(&settings, &role, &source)))
        .map_err(|error| format!("cannot start a thread: {error}"))?;
    Ok(CaptureInput::Opening(opening))
}

fn find_sensors(
    name: &str,
    role: &ChainRole,
    sensors: &mut impl Sensors,
) -> Result<CaptureInput, String> {
    let ids: Option<Vec<_>> = role.features.iter().map(|feature| sensors.find(feature)).collect();
    ids.filter(|ids| !ids.is_empty() && !role.needs_payloads).map(CaptureInput::Sensors).ok_or_else(|| {
        let instead = if role.needs_payloads { "" } else { ", or --play a recording" };
        format!(
            "source {}: this device has nothing to capture it from. Give --config a device file with [sources.{name}]{instead}",
            quoted(name)
        )
    })
}
