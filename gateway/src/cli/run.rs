//! `run`

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use fogline_agent::internal::{BrokerAddress, Failure, block_on, listed, stop_requested};
use tracing::{info, warn};

use crate::deployment::{Broker, Deployment};
use crate::live::{serve, start_broker};

#[derive(Args)]
pub(super) struct Run {
    /// The deployment file
    deployment: PathBuf,
}

impl Run {
    pub fn execute(self) -> Result<(), Failure> {
        let deployment = Arc::new(Deployment::load(&self.deployment)?);
        deployment.warnings.iter().for_each(|warning| warn!("{warning}"));
        block_on(async {
            let stop = stop_requested()?;
            let broker = reach(&deployment.broker).await?;
            info!(
                "deployment {:?} is waiting for {}",
                deployment.name,
                listed(deployment.devices.iter().map(String::as_str))
            );
            serve(&deployment, broker, stop).await;
            Ok(())
        })
    }
}

async fn reach(broker: &Broker) -> Result<BrokerAddress, Failure> {
    let listen = match broker {
        Broker::External(address) => return Ok(address.clone()),
        Broker::Embedded(listen) => *listen,
    };
    let address = start_broker(listen).await.map_err(|error| {
        let advice = match error.kind() {
            ErrorKind::AddrInUse => format!("If that is your broker, set url = \"mqtt://{listen}\" under [broker]. If not, set `listen` there to a free port"),
            _ => "Set `listen` under [broker] to an address of this machine".to_owned(),
        };
        Failure::Other(format!("the embedded broker cannot listen on {listen}: {error}. {advice}"))
    })?;
    info!(
        "the embedded broker is listening on mqtt://{}",
        std::net::SocketAddr::new(listen.ip(), address.port())
    );
    Ok(address.into())
}
