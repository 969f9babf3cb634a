//! Runs the gateway's own devices. Each is an agent's driver on the deployment's broker, and is
//! started again only when what it reads has changed.

use std::collections::BTreeSet;
use std::path::PathBuf;

use fogline_agent::driver::drive_inputs;
use fogline_agent::identity::Identity;
use fogline_host::failure::Failure;
use fogline_host::settings::Secret;
use fogline_io::inputs::{FedFeature, InputSettings, Inputs, RecordingPlayer};
use fogline_io::mqtt::BrokerAddress;
use fogline_io::process::Monotonic;
use tokio::sync::watch;

use super::own_thread::{OwnThread, StopSignal};
use crate::deployment_file::{
    DeploymentFile, HOME_ASSISTANT_DEVICE, HomeAssistantSource, INPUTS_DEVICE,
};
use crate::home_assistant_source::{SourceStatus, follow};

/// All that a device runs on.
#[derive(Clone)]
enum DevicePlan {
    Inputs(InputSettings),
    HomeAssistant {
        source: HomeAssistantSource,
        features: BTreeSet<String>,
        /// A token's file may have got another one.
        token: Option<Secret>,
    },
}

impl DevicePlan {
    fn all_of(config: &DeploymentFile) -> Vec<Self> {
        let (deployment, own) = (&config.deployment, &config.own_devices);
        let is_read = |device| deployment.device(device).is_some() && deployment.speaks_for(device);
        let inputs = (own.has(INPUTS_DEVICE) && is_read(INPUTS_DEVICE))
            .then(|| Self::Inputs(own.inputs.clone()));
        // It is followed before any task reads it, so that the page can say whether it answers.
        let home_assistant = own.home_assistant.clone().map(|source| Self::HomeAssistant {
            features: match is_read(HOME_ASSISTANT_DEVICE) {
                true => deployment.whole().sensors_of(HOME_ASSISTANT_DEVICE),
                false => BTreeSet::new(),
            },
            token: source.token.load().ok(),
            source,
        });
        inputs.into_iter().chain(home_assistant).collect()
    }

    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Inputs(own), Self::Inputs(other)) => own.is_like(other),
            (
                Self::HomeAssistant { source, features, token },
                Self::HomeAssistant {
                    source: their_source,
                    features: their_features,
                    token: their_token,
                },
            ) => (source, features, token) == (their_source, their_features, their_token),
            _ => false,
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Inputs(_) => INPUTS_DEVICE,
            Self::HomeAssistant { .. } => HOME_ASSISTANT_DEVICE,
        }
    }

    async fn run(
        self,
        (identity, folder): (Identity, Option<PathBuf>),
        status: watch::Sender<SourceStatus>,
        stop: StopSignal,
    ) -> Result<(), Failure> {
        let stop = async { _ = stop.await };
        let (source, names) = match self {
            Self::Inputs(settings) => {
                let inputs =
                    Inputs::start(&settings, Some(&identity.broker), RecordingPlayer::default())?;
                return drive_inputs(&identity, inputs.lenient(), folder, stop).await;
            }
            Self::HomeAssistant { source, features, .. } => (source, features),
        };
        let (features, clock) = (
            Vec::from_iter(names.iter().map(|it| FedFeature::new(it))),
            Monotonic::counting_sleep(),
        );
        let device = async {
            if features.is_empty() {
                stop.await;
                return Ok(());
            }
            drive_inputs(&identity, Inputs::fed(&features, clock).lenient(), folder, stop).await
        };
        let outcome = tokio::select! {
            outcome = device => outcome,
            never = follow(&source, (&features, clock), &status) => match never {},
        };
        status.send_modify(|it| (it.is_connected, it.error) = (false, None));
        outcome
    }
}

pub(super) struct OwnDeviceThreads {
    /// The gateway's, in which each has a folder.
    state: Option<PathBuf>,
    status: watch::Sender<SourceStatus>,
    running: Vec<(DevicePlan, OwnThread)>,
}

impl OwnDeviceThreads {
    pub fn new(state: Option<PathBuf>, status: watch::Sender<SourceStatus>) -> Self {
        Self { state, status, running: Vec::new() }
    }

    /// Stops those that `config` does not have as they are, or all without one.
    pub async fn keep_only(&mut self, config: Option<&DeploymentFile>) {
        let wanted = config.map(DevicePlan::all_of).unwrap_or_default();
        let is_outdated =
            |(plan, _): &mut (DevicePlan, _)| !wanted.iter().any(|it| it.is_like(plan));
        for (_, thread) in Vec::from_iter(self.running.extract_if(.., is_outdated)) {
            thread.stop().await;
        }
    }

    pub fn start_missing(&mut self, config: &DeploymentFile, broker: &BrokerAddress) {
        for plan in DevicePlan::all_of(config) {
            if self.running.iter().all(|(running, _)| running.name() != plan.name()) {
                let (deployment, device) = (config.deployment.name.clone(), plan.name().to_owned());
                let folder = self.state.as_ref().map(|state| state.join("devices").join(&device));
                let place = (Identity { broker: broker.clone(), deployment, device }, folder);
                let (own, status) = (plan.clone(), self.status.clone());
                let thread =
                    OwnThread::spawn(plan.name(), async |stop| own.run(place, status, stop).await);
                self.running.push((plan, thread));
            }
        }
    }
}
