//! Ten speed sensors watch a freeway for collisions.

mod operator;
mod traffic;

use std::io::{self, Write};

use fogline_agent::internal::Failure;

use self::operator::Operator;
use self::traffic::Freeway;
use super::stage::Stage;

const SEED: u64 = 1;

/// Runs the freeway until `stop`.
pub(crate) async fn freeway(stop: impl Future<Output = ()>) -> Result<(), Failure> {
    let stage =
        Stage::set("freeway.toml", include_str!("freeway.toml"), Freeway::new(SEED)).await?;
    let mut operator = Operator::new(&stage.deployment, &stage.world, stage.broker());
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
