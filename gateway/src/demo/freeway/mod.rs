//! Ten speed sensors watch a freeway for collisions.

mod client;
mod traffic;

use std::io;
use std::io::Write;

use fogline_host::failure::Failure;

use self::client::FreewayClient;
use self::traffic::Freeway;
use super::runner::DemoRunner;

const SEED: u64 = 1;

/// Runs the freeway until `stop`.
pub(crate) async fn freeway(stop: impl Future<Output = ()>) -> Result<(), Failure> {
    let stage =
        DemoRunner::set("freeway.toml", include_str!("freeway.toml"), Freeway::new(SEED)).await?;
    let mut operator = FreewayClient::new(&stage.config.deployment, &stage.world, stage.broker());
    let out = &mut io::stdout();
    let show = async {
        stage.introduce(out, "freeway", "events")?;
        writeln!(
            out,
            "The sites see only speeds. Lines in brackets are the truth, which an operator reports once a collision is over."
        )?;
        writeln!(
            out,
            "At this speed they cannot learn the time of day, so rush hours raise false alarms.\n"
        )?;
        operator.watch(out).await
    };
    stage.run(show, stop).await?;
    operator.write_summary(out).map_err(|error| Failure::writing("the output", &error))
}
