//! A report as a person reads it.

use std::fmt;
use std::fmt::{Display, Formatter};

use fogline_core::time::SECOND_US;
use fogline_engine::labels::Outcome;
use fogline_engine::scores::{Detection, Scores, share};
use fogline_host::settings::duration_text;
use fogline_host::wording::{Table, byte_size, grouped, percent};

use super::Report;
use crate::replay::kinds::TroubleHistory;

const DAY_US: f64 = 86_400.0 * SECOND_US as f64;
/// The JSON has them all.
const TROUBLE_SITES_SHOWN: usize = 20;

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [records, scored, delay] =
            [self.records, self.scores.scored, self.label_delay].map(grouped);
        writeln!(
            f,
            "Task {} by method {}: {records} rows read, {scored} scored, labels {delay} rows late",
            self.task, self.method
        )?;
        if let Some(horizon_s) = self.horizon_s {
            let ahead = duration_text((horizon_s * SECOND_US as f64).round() as u64);
            writeln!(f, "Each decision is scored against the label {ahead} after its row")?;
        }
        self.detection.map_or(Ok(()), |detection| write_detection(f, &detection))?;
        self.chain.as_ref().map_or(Ok(()), |chain| chain.fmt(f))?;
        write_scores(f, &self.scores)?;
        super::subjects::write_rooms(f, &self.each)?;
        if let expired @ 1.. = self.labels[Outcome::Expired] {
            writeln!(
                f,
                "\n{} labels came after their records were let go. Raise `label_window` above the delay.",
                grouped(expired)
            )?;
        }
        self.write_costs(f)?;
        self.trouble_sites.as_ref().map_or(Ok(()), |history| write_trouble_sites(f, history))
    }
}

impl Report {
    fn write_costs(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(bytes_per_row) = share(self.bytes, self.records - self.skipped) else {
            return Ok(());
        };
        let a_day = byte_size((bytes_per_row * DAY_US / self.period_us as f64) as u64);
        let mut table = Table::new("<><");
        table.row([
            "bytes",
            &grouped(self.bytes),
            &format!("{bytes_per_row:.1} a row, {a_day} a day"),
        ]);
        if let Some(raw_bytes) = self.raw_bytes {
            table.row([
                "share of raw",
                &percent(self.share_of_raw),
                &format!("sending every reading takes {} bytes", grouped(raw_bytes)),
            ]);
        }
        table.row(["MQTT packets", &grouped(self.messages), "to and from devices"]);
        if let Some(costs) = self.costs {
            let features = format!("{} of all features", percent(Some(costs.feature_share)));
            table.row([
                "fragments per 100 rows",
                &format!("{:.2}", costs.fragments_per_100),
                &features,
            ]);
            table.row([
                "critical path",
                &format!("{:.2} µs", costs.critical_path_us),
                "mean, on this machine",
            ]);
            table.row([
                "between completions",
                &format!("{:.2} µs", costs.between_completions_us),
                "mean, on this machine",
            ]);
        }
        write!(f, "\nCost\n{table}")
    }
}

fn write_detection(f: &mut Formatter<'_>, detection: &Detection) -> fmt::Result {
    let figure = |value: Option<f64>, unit: &str| {
        value.map_or_else(|| "-".to_owned(), |value| format!("{value:.2}{unit}"))
    };
    let mut table = Table::new("<><");
    if detection.false_incidents_per_day.is_some() {
        table.row(["events", &grouped(detection.events), "runs of 1s in a site's label"]);
        table.row(["detected", &percent(detection.detected), "by an alarm within `detect_within`"]);
        table.row(["time to detect", &figure(detection.time_to_detect_s, " s"), "mean"]);
        table.row(["false alarms", &percent(detection.false_alarm_rate), "of rows labelled 0"]);
        table.row([
            "opened in time",
            &percent(detection.opened_in_time),
            "of events, as an incident",
        ]);
        table.row([
            "false incidents",
            &figure(detection.false_incidents_per_day, ""),
            "a day at each site",
        ]);
    }
    table.row(["incidents", &grouped(detection.incidents), "which --decisions shows"]);
    write!(f, "\nDetection\n{table}")
}

fn write_scores(f: &mut Formatter<'_>, scores: &Scores) -> fmt::Result {
    if scores.scored == 0 {
        return writeln!(f, "\nNothing was scored: no row after the skipped ones has a label.");
    }
    let verdict = |baseline: Option<f64>| {
        if baseline > scores.accuracy { "the learner LOSES to this" } else { "" }
    };
    let mut table = Table::new("<><");
    table.row(["the learner", &percent(scores.accuracy)]);
    table.row([
        "guessing the majority",
        &percent(scores.majority_accuracy),
        verdict(scores.majority_accuracy),
    ]);
    table.row([
        "repeating the last label",
        &percent(scores.last_label_accuracy),
        verdict(scores.last_label_accuracy),
    ]);
    let mut classes = Table::new("<>>>");
    classes.row(["class", "rows", "precision", "recall"]);
    for class in &scores.classes {
        classes.row([
            &class.class,
            &grouped(class.rows),
            &percent(class.precision),
            &percent(class.recall),
        ]);
    }
    write!(f, "\nAccuracy\n{table}\n{classes}")?;
    scores.calibration_error.map_or(Ok(()), |error| {
        writeln!(f, "\n  Confidence is {:.1} points from accuracy, on average.", 100.0 * error)
    })
}

fn write_trouble_sites(
    f: &mut Formatter<'_>,
    TroubleHistory(lives): &TroubleHistory,
) -> fmt::Result {
    if lives.is_empty() {
        return writeln!(f, "\nNo trouble site was created. The first takes 500 wrong decisions.");
    }
    let earlier = lives.len().saturating_sub(TROUBLE_SITES_SHOWN);
    let mut table = Table::new(">>><<");
    table.row(["order", "from row", "to row", "removed for", "sources"]);
    for life in &lives[earlier..] {
        let to_row = life.removed_row.map_or_else(|| "end".to_owned(), grouped);
        table.row([
            &life.order.to_string(),
            &grouped(life.created_row),
            &to_row,
            life.removed_for.as_deref().unwrap_or(""),
            &life.name,
        ]);
    }
    write!(f, "\nTrouble sites\n{table}")?;
    if earlier > 0 {
        writeln!(f, "  and {} earlier ones, which --json lists", grouped(earlier as u64))?;
    }
    Ok(())
}
