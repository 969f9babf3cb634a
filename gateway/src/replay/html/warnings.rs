//! Keeps the warnings that a replay logs, since the reader of its HTML report does not see the terminal.

use std::fmt::{Debug, Write};
use std::sync::{Arc, Mutex, PoisonError};

use tracing::field::Field;
use tracing::{Dispatch, Event, Level, Metadata, Subscriber, dispatcher};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// Any further ones are only counted.
const MOST_WARNINGS: usize = 20;

#[derive(Default)]
struct Warnings {
    /// No two are alike.
    kept: Vec<String>,
    left_out: u64,
}

struct WarningLayer {
    warnings: Arc<Mutex<Warnings>>,
    /// The program's own log, which still gets every event.
    log: Dispatch,
}

impl<S: Subscriber> Layer<S> for WarningLayer {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        *metadata.level() <= Level::WARN || self.log.enabled(metadata)
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if self.log.enabled(event.metadata()) {
            self.log.event(event);
        }
        if *event.metadata().level() > Level::WARN {
            return;
        }
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(text, "{value:?}"),
                name => write!(text, " {name}={value:?}"),
            };
        });
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        match warnings.kept.len() {
            _ if warnings.kept.contains(&text) => {}
            MOST_WARNINGS.. => warnings.left_out += 1,
            _ => warnings.kept.push(text),
        }
    }
}

/// Collects what this thread logs as a warning or an error, for as long as it lives.
pub(super) struct WarningRecorder {
    warnings: Arc<Mutex<Warnings>>,
    _guard: dispatcher::DefaultGuard,
}

impl WarningRecorder {
    pub fn start() -> Self {
        let (warnings, log) = (Arc::default(), dispatcher::get_default(Dispatch::clone));
        let layer = WarningLayer { warnings: Arc::clone(&warnings), log };
        let _guard = tracing::subscriber::set_default(tracing_subscriber::registry().with(layer));
        Self { warnings, _guard }
    }

    pub fn finish(self) -> Vec<String> {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        let Warnings { mut kept, left_out } = std::mem::take(&mut *warnings);
        kept.extend((left_out > 0).then(|| format!("{left_out} more warnings are in the log")));
        kept
    }
}
