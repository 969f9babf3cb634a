//! What a replay found of a fusion task's trouble sites: their costs, and when each came and went.

use std::fmt;
use std::fmt::Formatter;

use fogline_engine::kinds::fusion::{Costs, TroubleEvent};
use fogline_host::wording::{TextTable, grouped, percent};
use serde::Serialize;

use crate::replay::report::KindReport;

#[derive(Clone, Debug, Serialize)]
struct TroubleSiteSpan {
    #[serde(skip)]
    id: usize,
    name: String,
    order: usize,
    created_row: u64,
    removed_row: Option<u64>,
    removed_for: Option<String>,
}

/// Oldest first.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct TroubleHistory(Vec<TroubleSiteSpan>);

impl TroubleHistory {
    /// Records an event that happened while `row` was being played.
    pub fn add(&mut self, TroubleEvent { id, name, order, removal }: TroubleEvent, row: u64) {
        match (removal, self.0.iter_mut().rfind(|span| span.id == id)) {
            (Some(removal), Some(span)) => {
                (span.removed_row, span.removed_for) = (Some(row), Some(removal.to_string()))
            }
            (Some(_), None) => {}
            (None, _) => self.0.push(TroubleSiteSpan {
                id,
                name,
                order,
                created_row: row,
                removed_row: None,
                removed_for: None,
            }),
        }
    }
}

/// The JSON has them all.
const TROUBLE_SITES_SHOWN: usize = 20;

#[derive(Debug, Serialize)]
pub(crate) struct FusionReport {
    #[serde(flatten)]
    pub costs: Option<Costs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trouble_sites: Option<TroubleHistory>,
}

impl KindReport for FusionReport {
    fn add_costs(&self, table: &mut TextTable) {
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
    }

    fn write_last(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.trouble_sites.as_ref().map_or(Ok(()), |history| write_trouble_sites(f, history))
    }
}

fn write_trouble_sites(
    f: &mut Formatter<'_>,
    TroubleHistory(spans): &TroubleHistory,
) -> fmt::Result {
    if spans.is_empty() {
        return writeln!(f, "\nNo trouble site was created. The first takes 500 wrong decisions.");
    }
    let earlier = spans.len().saturating_sub(TROUBLE_SITES_SHOWN);
    let mut table = TextTable::new(">>><<");
    table.row(["order", "from row", "to row", "removed for", "sources"]);
    for span in &spans[earlier..] {
        let to_row = span.removed_row.map_or_else(|| "end".to_owned(), grouped);
        table.row([
            &span.order.to_string(),
            &grouped(span.created_row),
            &to_row,
            span.removed_for.as_deref().unwrap_or(""),
            &span.name,
        ]);
    }
    write!(f, "\nTrouble sites\n{table}")?;
    if earlier > 0 {
        writeln!(f, "  and {} earlier ones, which --json lists", grouped(earlier as u64))?;
    }
    Ok(())
}
