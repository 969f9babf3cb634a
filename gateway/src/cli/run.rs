//! `run`: starts the live gateway, and reloads it on SIGHUP.

use std::io::ErrorKind;
use std::path::PathBuf;

use clap::Args;
use fogline_host::failure::Failure;
use fogline_host::wording::listed;
use fogline_io::mqtt::{BrokerAddress, BrokerNode};
use fogline_io::process::{StateFlags, Supervisor, block_on, listen, stop_requested};
use jiff::Timestamp;
use tokio::signal::unix::SignalKind;
use tracing::{error, info, warn};

use crate::access::provisioning_warnings;
use crate::deployment_file::DeploymentFile;
use crate::live::{BrokerAuth, EmbeddedBroker, Server};
use crate::store::Store;

#[derive(Args)]
pub(super) struct RunCommand {
    /// The deployment file. SIGHUP reads it again
    deployment: PathBuf,
    /// Run only the tasks that [gateways] gives to this one [default: $FOGLINE_GATEWAY]
    #[arg(long, value_name = "NAME")]
    gateway: Option<String>,
    #[command(flatten)]
    state: StateFlags,
}

impl RunCommand {
    pub fn execute(self) -> Result<(), Failure> {
        block_on(async {
            let (mut stop, mut hangups) =
                (Box::pin(stop_requested()?), listen(SignalKind::hangup())?);
            let mut config = self.load()?;
            let deployment = &config.deployment;
            let folder =
                self.state.folder(|home| home.gateway(&deployment.name, deployment.gateway()))?;
            let store = folder.as_deref().map(Store::lock).transpose()?;
            let (address, embedded) = resolve_broker(&config).await?;
            let mut server = Server::start(&config, address, store)?;
            info!(
                "deployment {:?} is waiting for {}",
                config.deployment.name,
                listed(config.deployment.devices.iter().map(String::as_str))
            );
            let supervisor = Supervisor::find();
            loop {
                supervisor.ready(&format!("Running deployment {:?}", config.deployment.name));
                let wants_reload = async {
                    tokio::select! {
                        () = &mut stop => false,
                        _ = hangups.recv() => true,
                    }
                };
                if !server.run_until(supervisor.feed_until(wants_reload)).await {
                    supervisor.stopping();
                    return server.stop().await;
                }
                supervisor.reloading();
                match self.load_for_reload(&config) {
                    Ok(changed) => {
                        config = changed;
                        server.reload(&config.deployment).await;
                        info!("reloaded {}", self.deployment.display());
                    }
                    Err(failure) => error!("{failure}. The deployment goes on as it was"),
                }
                // Reload the accounts even if the deployment is invalid, since one may have been revoked.
                if let Some(embedded) = &embedded {
                    match BrokerAuth::load(&config) {
                        Ok(auth) => embedded.set_auth(auth),
                        Err(failure) => error!("{failure}. The accounts stay as they were"),
                    }
                }
            }
        })
    }

    fn load(&self) -> Result<DeploymentFile, Failure> {
        let config = DeploymentFile::load(&self.deployment)?;
        config.warnings.iter().for_each(|warning| warn!("{warning}"));
        provisioning_warnings(&config, Timestamp::now()).iter().for_each(|it| warn!("{it}"));
        // A service unit has a fixed command line, so the name can also come from the environment.
        let name = self.gateway.clone().or_else(|| std::env::var("FOGLINE_GATEWAY").ok());
        let own_part = config.of_gateway(name.as_deref());
        own_part
            .map_err(|cause| Failure::BadInput(format!("{}: {cause}", self.deployment.display())))
    }

    fn load_for_reload(&self, running: &DeploymentFile) -> Result<DeploymentFile, Failure> {
        let changed = self.load()?;
        let is_alike = changed.deployment.name == running.deployment.name
            && changed.broker == running.broker
            && changed.http == running.http
            && changed.home_assistant == running.home_assistant;
        is_alike.then_some(changed).ok_or_else(|| {
            Failure::BadInput(format!(
                "{}: a new `name`, `home_assistant`, [broker] or [http] needs a restart",
                self.deployment.display()
            ))
        })
    }
}

/// Returns the broker's address, after starting the embedded broker if it is used.
async fn resolve_broker(
    config: &DeploymentFile,
) -> Result<(BrokerAddress, Option<EmbeddedBroker>), Failure> {
    let address = config.broker.checked_address()?;
    let Some(listen) = config.broker.listen else {
        // Each gateway starts at another node, so that a cluster shares the load.
        let deployment = &config.deployment;
        let place =
            deployment.gateways.iter().position(|it| Some(&*it.name) == deployment.gateway());
        return Ok((address.starting_at(place.unwrap_or(0)), None));
    };
    let embedded = EmbeddedBroker::start(listen, BrokerAuth::load(config)?).await.map_err(|error| {
        let advice = match error.kind() {
            ErrorKind::AddrInUse => format!("If that is your broker, set url = \"mqtt://{listen}\" under [broker]. If not, set `listen` there to a free port"),
            _ => "Set `listen` under [broker] to an address of this machine".to_owned(),
        };
        Failure::Other(format!("the embedded broker cannot listen on {listen}: {error}. {advice}"))
    })?;
    let scheme = if address.has_tls() { "mqtts" } else { "mqtt" };
    info!("the embedded broker is listening on {scheme}://{}", embedded.address);
    let node = BrokerNode { port: embedded.address.port(), ..address.nodes()[0].clone() };
    let address = BrokerAddress::from(node).with(address.credentials().clone());
    Ok((address.map_err(Failure::bad_input)?, Some(embedded)))
}
