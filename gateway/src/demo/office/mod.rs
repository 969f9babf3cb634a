//! Three devices tell what an office is being used for.

mod audience;
mod room;

use std::io::{self, Write};

use fogline_agent::internal::Failure;

use self::audience::{Audience, LABEL_DELAY_SLOTS};
use self::room::Room;
use super::stage::Stage;

const SEED: u64 = 1;

/// Runs the office until `stop`.
pub(crate) async fn office(stop: impl Future<Output = ()>) -> Result<(), Failure> {
    let stage = Stage::set("office.toml", include_str!("office.toml"), Room::new(SEED)).await?;
    let mut audience = Audience::new(&stage.deployment, &stage.world, stage.broker());
    let out = &mut io::stdout();
    let show = async {
        stage.introduce(out, "office", "decisions")?;
        writeln!(out, "Labels come {LABEL_DELAY_SLOTS} minutes late.\n")?;
        audience.watch(out).await
    };
    stage.run(show, stop).await?;
    audience.write_summary(out).map_err(|error| Failure::writing("the output", &error))
}
