//! `demo office`: a fusion task in which three devices tell how an office is being used.
//!
//! `room` simulates the office, and the `client` prints scores and sends labels.

mod client;
mod room;

use std::io;
use std::io::Write;

use fogline_host::failure::Failure;

use self::client::{LABEL_DELAY_SLOTS, OfficeClient};
use self::room::OfficeModel;
use super::runner::DemoRunner;
use crate::deployment_file::HttpSettings;

const SEED: u64 = 1;

/// Runs the office until `stop`.
pub(crate) async fn office(
    page: HttpSettings,
    stop: impl Future<Output = ()>,
) -> Result<(), Failure> {
    let runner =
        DemoRunner::start("office.toml", include_str!("office.toml"), OfficeModel::new(SEED), page)
            .await?;
    let mut client = OfficeClient::new(&runner.config.deployment, &runner.world, runner.broker());
    let out = &mut io::stdout();
    let show = async {
        runner.introduce(out, "office", "decisions")?;
        writeln!(out, "Labels come {LABEL_DELAY_SLOTS} minutes late.\n")?;
        client.watch(out).await
    };
    runner.run(show, stop).await?;
    client.write_summary(out).map_err(|error| Failure::writing("the output", &error))
}
