//! `demo freeway`: a peers task in which ten speed sensors detect collisions.
//!
//! `traffic` simulates the road, and the `client` prints alarms and sends labels.

mod client;
mod traffic;

use std::io;
use std::io::Write;

use fogline_host::failure::Failure;

use self::client::FreewayClient;
use self::traffic::Freeway;
use super::runner::DemoRunner;
use crate::deployment_file::HttpSettings;

const SEED: u64 = 1;

/// Runs the freeway until `stop`.
pub(crate) async fn freeway(
    page: HttpSettings,
    stop: impl Future<Output = ()>,
) -> Result<(), Failure> {
    let runner =
        DemoRunner::start("freeway.toml", include_str!("freeway.toml"), Freeway::new(SEED), page)
            .await?;
    let mut client = FreewayClient::new(&runner.config.deployment, &runner.world, runner.broker());
    let out = &mut io::stdout();
    let show = async {
        runner.introduce(out, "freeway", "events")?;
        writeln!(
            out,
            "The sites see only speeds. Lines in brackets are the truth, which an operator reports once a collision is over."
        )?;
        writeln!(
            out,
            "At this speed they cannot learn the time of day, so rush hours raise false alarms.\n"
        )?;
        client.watch(out).await
    };
    runner.run(show, stop).await?;
    client.write_summary(out).map_err(|error| Failure::writing("the output", &error))
}
