//! Three devices tell what an office is being used for.

mod client;
mod room;

use std::io;
use std::io::Write;

use fogline_host::failure::Failure;

use self::client::{LABEL_DELAY_SLOTS, OfficeClient};
use self::room::OfficeModel;
use super::runner::DemoRunner;

const SEED: u64 = 1;

/// Runs the office until `stop`.
pub(crate) async fn office(stop: impl Future<Output = ()>) -> Result<(), Failure> {
    let stage =
        DemoRunner::set("office.toml", include_str!("office.toml"), OfficeModel::new(SEED)).await?;
    let mut audience = OfficeClient::new(&stage.config.deployment, &stage.world, stage.broker());
    let out = &mut io::stdout();
    let show = async {
        stage.introduce(out, "office", "decisions")?;
        writeln!(out, "Labels come {LABEL_DELAY_SLOTS} minutes late.\n")?;
        audience.watch(out).await
    };
    stage.run(show, stop).await?;
    audience.write_summary(out).map_err(|error| Failure::writing("the output", &error))
}
