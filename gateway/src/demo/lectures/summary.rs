//! The tables that are printed when the demo ends.

use std::io;
use std::io::Write;

use fogline_engine::kinds::chain::ChainStatus;
use fogline_engine::scores::share;
use fogline_host::wording::{TextTable, grouped, percent};

use super::client::{LectureProgress, LecturesClient};

pub(super) fn write(
    out: &mut impl Write,
    status: &ChainStatus,
    client: &LecturesClient<'_>,
) -> io::Result<()> {
    let (mut funnels, mut points) = (TextTable::new("<>>>>>>>"), TextTable::new("<>>>>>>>><"));
    funnels.row(["source", "frames", "changed", "slide", "text", "code", "wanted", "crossed"]);
    #[rustfmt::skip]
    points.row(["source", "changed", "slide", "text", "code", "rate", "theta", "psi", "utility", "taught by"]);
    for source in &status.sources {
        let Some(seen) = client.lectures.get(source.name.as_str()) else { continue };
        let [frames, changed, slide, text, code] = seen.funnel.map(grouped);
        let (wanted, crossed) =
            (grouped(seen.wanted), percent(share(seen.crossed, seen.funnel[0])));
        funnels.row([&source.name, &frames, &changed, &slide, &text, &code, &wanted, &crossed]);

        let [changed, slide, text, code] = [0, 1, 2, 3].map(|it| threshold(source.thresholds[it]));
        let (rate, theta) = (format!("{:.2}/s", source.rate), format!("{:.3}", source.theta));
        let psi = percent(source.counts.on_time());
        let utility = source.counts.utility(source.usual_theta);
        let utility = utility.map_or_else(|| "-".to_owned(), |utility| format!("{utility:.4}"));
        #[rustfmt::skip]
        points.row([&source.name, &changed, &slide, &text, &code, &rate, &theta, &psi, &utility, source.taught_by]);
    }
    let total = |count: fn(&LectureProgress) -> u64| client.lectures.values().map(count).sum();
    let (frames, crossed) = (total(|seen| seen.funnel[0]), total(|seen| seen.crossed));
    writeln!(
        out,
        "\nThe frames that passed each stage, and those that were wanted, being a new slide with code:\n{funnels}"
    )?;
    writeln!(
        out,
        "Thresholds and results. Theta is what a false alarm costs, and psi the share decided in time:\n{points}"
    )?;
    writeln!(
        out,
        "Frames that crossed the network: {} of {} ({}).",
        grouped(crossed),
        grouped(frames),
        percent(share(crossed, frames))
    )
}

fn threshold(threshold: f32) -> String {
    match threshold {
        f32::NEG_INFINITY => "open".to_owned(),
        f32::INFINITY => "shut".to_owned(),
        _ => format!("{threshold:.2}"),
    }
}
