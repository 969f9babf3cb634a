//! What every demo runs on: a deployment whose devices sense a simulated world.

use std::cell::Cell;
use std::io;
use std::io::Write;
use std::net::SocketAddr;
use std::rc::Rc;

use fogline_agent::driver::{DeviceResources, drive, new_device};
use fogline_agent::identity::Identity;
use fogline_core::time::SECOND_US;
use fogline_engine::deployment::Deployment;
use fogline_engine::gateway::PublicTopic;
use fogline_host::failure::Failure;
use fogline_host::settings::Document;
use fogline_host::time::unix_us;
use fogline_io::mqtt::{BrokerAddress, Connection, Session};
use tokio::task::LocalSet;

use super::timeline::{Timeline, WorldModel};
use crate::deployment_file::{Broker, DeploymentFile, HttpSettings};
use crate::live::{BrokerAuth, EmbeddedBroker, Server};

pub(super) struct DemoRunner<M: WorldModel> {
    pub config: DeploymentFile,
    pub world: Rc<Timeline<M>>,
    address: SocketAddr,
    /// Known once the gateway runs.
    page: Cell<Option<SocketAddr>>,
}

impl<M: WorldModel + 'static> DemoRunner<M> {
    /// Reads the deployment and starts the broker.
    pub async fn set(name: &str, text: &str, model: M) -> Result<Self, Failure> {
        let config = deployment_with_page(name, text)?;
        let address = start_free_broker().await?;
        let opening = config.deployment.tasks[0].schedule.slot_at(unix_us());
        Ok(Self {
            config,
            world: Rc::new(Timeline::new(opening, model)),
            address,
            page: Cell::new(None),
        })
    }

    pub fn broker(&self) -> BrokerAddress {
        self.address.into()
    }

    /// `subject` is the public topic that is worth listening to.
    pub fn introduce(&self, out: &mut impl Write, world: &str, subject: &str) -> io::Result<()> {
        let (Deployment { name, devices, tasks, .. }, broker) =
            (&*self.config.deployment, self.address);
        let speed = SECOND_US / tasks[0].schedule.period_us;
        writeln!(
            out,
            "Fogline demo. The {world} and its data are simulated, at {speed} minutes a second; the rest is real."
        )?;
        writeln!(
            out,
            "{} agents and a gateway talk MQTT through mqtt://{broker}, by method {}.",
            devices.len(),
            tasks[0].shape.method
        )?;
        invite(out, self.page.get())?;
        writeln!(out, "Ctrl-C stops it. To listen in:\n")?;
        writeln!(
            out,
            "    mosquitto_sub -h {} -p {} -t 'fogline/{name}/{subject}/#'\n",
            broker.ip(),
            broker.port()
        )
    }

    /// Runs the gateway and the agents until `stop`, or until `show` cannot write.
    pub async fn run(
        &self,
        show: impl Future<Output = io::Result<()>>,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Failure> {
        let agents = LocalSet::new();
        for device in &self.config.deployment.devices {
            let identity = Identity {
                broker: self.broker(),
                deployment: self.config.deployment.name.clone(),
                device: device.clone(),
            };
            let world = Rc::clone(&self.world);
            agents.spawn_local(async move {
                drive(
                    &identity,
                    new_device(),
                    None,
                    &DeviceResources::default(),
                    &mut &*world,
                    std::future::pending(),
                )
                .await
            });
        }
        let mut server = Server::start(&self.config, self.broker(), None)?;
        self.page.set(server.page());
        let both = async {
            tokio::select! {
                biased;
                failed = show => failed,
                () = server.run_until(stop) => Ok(()),
            }
        };
        agents.run_until(both).await.map_err(|error| Failure::writing("the output", &error))
    }
}

pub(super) fn deployment_with_page(name: &str, text: &str) -> Result<DeploymentFile, Failure> {
    let mut config = DeploymentFile::from_document(&Document::parse(name, text)?)?;
    config.http = Some(HttpSettings::DEMO);
    Ok(config)
}

/// Says where the page is.
pub(super) fn invite(out: &mut impl Write, page: Option<SocketAddr>) -> io::Result<()> {
    page.map_or(Ok(()), |page| writeln!(out, "\nWatch it and teach it at http://{page}\n"))
}

/// Connects a client that is neither a device nor the gateway.
pub(super) fn outside_client(broker: BrokerAddress, filters: Vec<String>) -> Connection {
    let client_id = "fogline-demo-audience".to_owned();
    Connection::open(
        broker,
        Session { client_id, keep_alive: Session::DEVICE_KEEP_ALIVE, filters, will: None },
    )
}

/// A public topic of the deployment's only task.
pub(super) fn topic(deployment: &Deployment, subject: &'static str) -> String {
    PublicTopic { deployment: &deployment.name, subject, task: &deployment.tasks[0].name }
        .to_string()
}

pub(super) async fn start_free_broker() -> Result<SocketAddr, Failure> {
    let start = |listen| EmbeddedBroker::start(listen, BrokerAuth::default());
    let started = match start(Broker::USUAL_ADDRESS).await {
        Err(_) => start((Broker::USUAL_ADDRESS.ip(), 0).into()).await,
        usual => usual,
    };
    let failure = |error| Failure::Other(format!("cannot start the broker: {error}"));
    started.map(|broker| broker.address).map_err(failure)
}
