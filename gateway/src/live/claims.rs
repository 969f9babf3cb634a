//! Gateways tell each other which tasks they run, so that no two run the same.
//!
//! The later claimant yields. It does not take over when the other stops, since it lacks that one's
//! model. It takes over only when the other gives the task up, or when it is reloaded itself.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use fogline_engine::deployment::Deployment;
use fogline_host::logging::Throttle;
use fogline_host::wording::{listed, quoted};
use serde::{Deserialize, Serialize};
use tracing::{error, info};

/// Claims are also sent on connecting. Repeating them finds a duplicate after a network partition heals.
pub(super) const CLAIM_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct TaskClaim {
    #[serde(flatten)]
    claimant: Claimant,
    process: u32,
    /// Differs at every start.
    instance: u32,
    /// Each with the Unix time in microseconds since which it has run there, or `None` if it was yielded.
    tasks: BTreeMap<String, Option<u64>>,
}

/// Stays the same across a restart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Claimant {
    gateway: Option<String>,
    host: String,
}

pub(super) struct Claims {
    pub topic: String,
    own: TaskClaim,
    /// The tasks that it has yielded, each with the gateway that runs it.
    ceded: BTreeMap<String, Claimant>,
    is_due: bool,
    has_changed: bool,
    conflict_log: Throttle,
}

impl Claims {
    pub fn new(deployment: &Deployment, instance: u32, unix_us: u64) -> Self {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let claimant = Claimant { gateway: deployment.gateway().map(str::to_owned), host };
        let mut claims = Self {
            topic: format!("fogline/{}/claims", deployment.name),
            own: TaskClaim {
                claimant,
                process: std::process::id(),
                instance,
                tasks: BTreeMap::new(),
            },
            ceded: BTreeMap::new(),
            is_due: false,
            has_changed: false,
            conflict_log: Throttle::default(),
        };
        claims.assign(deployment, unix_us);
        claims
    }

    /// Claims all of a deployment's tasks, including those that it had yielded.
    pub fn assign(&mut self, deployment: &Deployment, unix_us: u64) {
        let since = |task: &String| self.own.tasks.get(task).copied().flatten().or(Some(unix_us));
        self.own.tasks =
            deployment.tasks.iter().map(|it| (it.name.clone(), since(&it.name))).collect();
        self.ceded.clear();
        (self.is_due, self.conflict_log) = (true, Throttle::default());
    }

    pub fn repeat(&mut self) {
        self.is_due = true;
    }

    /// Takes a message from the [`topic`](Self::topic), and ignores an invalid one.
    ///
    /// Returns whether a later claimant has just started a task that runs here.
    pub fn handle_claim(&mut self, payload: &[u8], unix_us: u64) -> bool {
        let other = serde_json::from_slice::<TaskClaim>(payload).ok();
        let Some(other) = other.filter(|it| it.instance != self.own.instance) else { return false };
        let (mut kept, mut lost, mut is_challenged) = (Vec::new(), Vec::new(), false);
        for (task, since) in &mut self.own.tasks {
            match (*since, other.tasks.get(task)) {
                (Some(own), Some(&Some(theirs)))
                    if (theirs, other.instance) < (own, self.own.instance) =>
                {
                    (*since, self.has_changed, self.is_due) = (None, true, true);
                    self.ceded.insert(task.clone(), other.claimant.clone());
                    self.conflict_log = Throttle::default();
                    lost.push(task.as_str());
                }
                (Some(_), Some(theirs)) => {
                    // The other has not yet heard the earlier claim.
                    is_challenged |= theirs.is_some();
                    kept.push(task.as_str());
                }
                (None, Some(Some(_))) => {
                    self.ceded.insert(task.clone(), other.claimant.clone());
                    lost.push(task.as_str());
                }
                (None, None) if self.ceded.get(task) == Some(&other.claimant) => {
                    (*since, self.has_changed, self.is_due) = (Some(unix_us), true, true);
                    self.ceded.remove(task);
                    info!(task, "{other} has given the task up, so it runs here now");
                }
                _ => {}
            }
        }
        if kept.len() + lost.len() > 0 && self.conflict_log.admit().is_some() {
            report(&other, kept, lost);
        }
        self.is_due |= is_challenged;
        is_challenged
    }

    pub fn runs(&self, task: &str) -> bool {
        !self.ceded.contains_key(task)
    }

    pub fn ceded(&self) -> impl Iterator<Item = &String> {
        self.ceded.keys()
    }

    /// Whether [`runs`](Self::runs) has changed.
    pub fn poll_change(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    /// Its claim, if that is to be published now.
    pub fn poll_claim(&mut self) -> Option<Vec<u8>> {
        std::mem::take(&mut self.is_due).then(|| serde_json::to_vec(&self.own).ok())?
    }
}

fn report(other: &TaskClaim, kept: Vec<&str>, lost: Vec<&str>) {
    for (tasks, advice) in [
        (
            kept,
            "This one was first, and goes on. Stop the other, or give all gateways the same [gateways]",
        ),
        (
            lost,
            "That one was first, so this one stands back until it is reloaded, or the other gives the task up",
        ),
    ] {
        if !tasks.is_empty() {
            error!("two gateways claim {}: this one, and {other}. {advice}", listed(tasks));
        }
    }
}

impl fmt::Display for TaskClaim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Claimant { gateway, host } = &self.claimant;
        let name = gateway.as_deref().map_or_else(|| "the one".to_owned(), quoted);
        write!(f, "{name} on host {} (process {})", quoted(host), self.process)
    }
}

#[cfg(test)]
mod tests {
    use fogline_engine::testing::parse;

    use super::*;

    fn tasks(names: &[&str]) -> std::sync::Arc<Deployment> {
        let task = |name| {
            format!(
                "tasks.{name} = {{ kind = 'fusion', period = '1s', classes = [0, 1], sites.s.features = ['x'] }}\n"
            )
        };
        parse(&format!("name = 'd'\n{}", String::from_iter(names.iter().map(task))))
    }

    /// Passes claims round until there are no more, which must be soon.
    fn settle(gateways: &mut [&mut Claims], unix_us: u64) {
        for _ in 0..10 {
            let claims = Vec::from_iter(gateways.iter_mut().filter_map(|it| it.poll_claim()));
            if claims.is_empty() {
                return;
            }
            for claim in claims {
                gateways.iter_mut().for_each(|it| _ = it.handle_claim(&claim, unix_us));
            }
        }
        panic!("the gateways never stop answering each other");
    }

    #[test]
    fn of_gateways_that_start_in_one_instant_exactly_one_runs_the_task() {
        let [mut a, mut b, mut c] =
            [3, 1, 2].map(|instance| Claims::new(&tasks(&["t"]), instance, 5));
        settle(&mut [&mut a, &mut b, &mut c], 6);
        assert_eq!([&a, &b, &c].map(|it| it.runs("t")), [false, true, false]);
    }

    #[test]
    fn the_later_claimant_keeps_its_other_tasks_and_takes_over_only_what_is_given_up() {
        let mut first = Claims::new(&tasks(&["t", "u"]), 9, 1);
        let mut second = Claims::new(&tasks(&["t", "v"]), 1, 2);
        settle(&mut [&mut first, &mut second], 3);
        assert!(first.runs("t") && !first.poll_change());
        assert!(!second.runs("t") && second.runs("v") && second.poll_change());

        let mut restarted = Claims::new(&tasks(&["t", "u"]), 8, 4);
        settle(&mut [&mut restarted, &mut second], 5);
        assert!(restarted.runs("t") && !second.runs("t"));

        restarted.assign(&tasks(&["u"]), 6);
        settle(&mut [&mut restarted, &mut second], 7);
        assert!(second.runs("t") && second.poll_change());
    }
}
