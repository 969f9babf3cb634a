//! `demo lectures`: a chain task that finds slides with code in four videos.
//!
//! `script` lists what each lecture shows, and `videos` draws that on a `canvas` and encodes it.
//! `scorers` are the stages' programs, and `tools` runs ffmpeg and Tesseract. The `client` prints
//! hits and sends labels, and `summary` prints the final tables.

mod canvas;
mod client;
mod scorers;
mod script;
mod summary;
mod tools;
mod videos;

use std::io;
use std::io::Write;
use std::net::SocketAddr;
use std::path::Path;
use std::rc::Rc;

use fogline_agent::device_file::DeviceFile;
use fogline_agent::driver::{DeviceResources, drive, new_device};
use fogline_agent::identity::Identity;
use fogline_core::{Key, Reading, SensorId, Sensors};
use fogline_host::failure::Failure;
use fogline_io::mqtt::BrokerAddress;
use tokio::sync::watch;
use tokio::task::{JoinSet, LocalSet};

use self::client::{LABEL_DELAY, LecturesClient};
pub(crate) use self::scorers::DemoScorer;
use super::setup::{deployment_with_page, start_free_broker, write_page_url};
use crate::deployment_file::HttpSettings;
use crate::live::Server;

/// Runs the lectures until `stop`.
pub(crate) async fn lectures(
    page: HttpSettings,
    stop: impl Future<Output = ()>,
) -> Result<(), Failure> {
    tools::require()?;
    let unwritten = |error| Failure::writing("the output", &error);
    let out = &mut io::stdout();
    writeln!(out, "Fogline demo. Four lecture videos are generated now; the rest is real.")
        .map_err(unwritten)?;
    let folder = tempfile::Builder::new().prefix("fogline-lectures-").tempdir();
    let folder = folder.map_err(|error| Failure::writing("a temporary folder", &error))?;
    let videos = videos::make_videos(folder.path())?;
    let resources = Rc::new(device_resources(folder.path())?);
    let config = deployment_with_page("lectures.toml", include_str!("lectures.toml"), page)?;
    let deployment = &config.deployment;
    let broker = BrokerAddress::from(start_free_broker().await?);
    let mut server = Server::start(&config, broker.clone(), None, None)?;
    introduce(out, &broker, server.http_address(), folder.path()).map_err(unwritten)?;

    let mut client = LecturesClient::new(deployment, videos, broker.clone());
    let show = async {
        client.wait_until_connected().await;
        let (running, stopped) = watch::channel(());
        let mut agents = JoinSet::new();
        for device in deployment.devices.iter().cloned() {
            let identity =
                Identity { broker: broker.clone(), deployment: deployment.name.clone(), device };
            agents.spawn_local(run_agent(identity, Rc::clone(&resources), stopped.clone()));
        }
        let outcome = tokio::select! {
            failed = client.watch(out) => failed.map_err(unwritten),
            () = server.run_until(stop) => Ok(()),
        };
        // Each agent must stop its ffmpeg and its programs before the folder is deleted.
        drop(running);
        agents.join_all().await;
        outcome
    };
    LocalSet::new().run_until(show).await?;
    let status = server.chain_status(0).expect("the task is a chain");
    summary::write(out, &status, &client).map_err(unwritten)
}

/// One device file serves all devices.
fn device_resources(folder: &Path) -> Result<DeviceResources, Failure> {
    let path = folder.join("device.toml");
    std::env::current_exe()
        .and_then(|own| std::os::unix::fs::symlink(own, folder.join("fogline-gateway")))
        .and_then(|()| std::fs::write(&path, include_str!("device.toml")))
        .map_err(|error| Failure::writing("the device file", &error))?;
    Ok(DeviceResources { file: DeviceFile::load(&path)?, ..DeviceResources::default() })
}

fn introduce(
    out: &mut impl Write,
    broker: &BrokerAddress,
    page: Option<SocketAddr>,
    folder: &Path,
) -> io::Result<()> {
    writeln!(
        out,
        "Their frames pass changed → slide → text → code: the first stage on each source, the others on two workers.
Six agents and a gateway talk MQTT through {broker}, and each stage's truth comes {} s late.
Ctrl-C stops it. Until then the videos are in {}",
        LABEL_DELAY.as_secs(),
        folder.display()
    )?;
    write_page_url(out, page)?;
    writeln!(out, "Slides with code, as Tesseract reads them:\n")
}

async fn run_agent(
    identity: Identity,
    resources: Rc<DeviceResources>,
    mut stopped: watch::Receiver<()>,
) {
    let stop = async { _ = stopped.changed().await };
    drive(&identity, new_device(), None, &resources, &mut NoSensors, stop).await;
}

struct NoSensors;

impl Sensors for NoSensors {
    fn find(&mut self, _: &str) -> Option<SensorId> {
        None
    }

    fn read(&mut self, _: SensorId, _: Key) -> Reading {
        Reading::MISSING
    }
}
