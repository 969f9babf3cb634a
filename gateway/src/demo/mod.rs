//! The demo: a broker, a gateway and agents in one process, on real loopback sockets.

mod audience;
mod office;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;

use fogline_agent::internal::{BrokerAddress, Failure, Identity, drive, new_device, unix_us};
use tokio::task::LocalSet;

use self::audience::{Audience, LABEL_DELAY_SLOTS};
use self::office::Office;
use crate::deployment::{Broker, Deployment, Document};
use crate::live::{Server, start_broker};

const OFFICE_SEED: u64 = 1;

/// Runs the office until `stop`.
pub(crate) async fn office(stop: impl Future<Output = ()>) -> Result<(), Failure> {
    let deployment = Arc::new(Deployment::from_document(&Document::parse(
        "office.toml",
        include_str!("office.toml"),
    )?)?);
    let address = start_free_broker().await?;
    let broker = BrokerAddress::from(address);
    let office = Rc::new(Office::new(deployment.tasks[0].schedule.slot_at(unix_us()), OFFICE_SEED));
    let agents = LocalSet::new();
    for device in &deployment.devices {
        let identity = Identity {
            broker: broker.clone(),
            deployment: deployment.name.clone(),
            device: device.clone(),
        };
        let office = Rc::clone(&office);
        agents.spawn_local(async move {
            drive(&identity, new_device(), None, &mut &*office, std::future::pending()).await
        });
    }
    let mut audience = Audience::new(&deployment, &office, broker.clone());
    let mut server = Server::start(&deployment, broker, None)?;
    let out = &mut io::stdout();
    let show = async {
        introduce(out, &deployment, address)?;
        tokio::select! {
            () = server.run_until(stop) => audience.write_summary(out),
            failed = audience.watch(out) => failed,
        }
    };
    agents.run_until(show).await.map_err(|error| Failure::writing("the output", &error))
}

async fn start_free_broker() -> Result<SocketAddr, Failure> {
    match start_broker(Broker::USUAL_ADDRESS).await {
        Ok(address) => Ok(address),
        Err(_) => start_broker((Broker::USUAL_ADDRESS.ip(), 0).into())
            .await
            .map_err(|error| Failure::Other(format!("cannot start the broker: {error}"))),
    }
}

fn introduce(out: &mut impl Write, deployment: &Deployment, broker: SocketAddr) -> io::Result<()> {
    writeln!(
        out,
        "Fogline demo. The office and its data are simulated, at 100 minutes a second; the rest is real."
    )?;
    writeln!(
        out,
        "{} agents and a gateway talk MQTT through mqtt://{broker}, by method {}.",
        deployment.devices.len(),
        deployment.tasks[0].method_name()
    )?;
    writeln!(
        out,
        "Labels come {LABEL_DELAY_SLOTS} minutes late. Ctrl-C stops it. To listen in:\n"
    )?;
    writeln!(
        out,
        "    mosquitto_sub -h {} -p {} -t 'fogline/{}/decisions/#'\n",
        broker.ip(),
        broker.port(),
        deployment.name
    )
}
