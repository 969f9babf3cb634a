//! How a replay's cost grows with its rows, and with its sites.

use fogline_tests::Shape;

use crate::BenchOptions;
use crate::learners::METHODS;
use crate::pinned::Workload;
use crate::table::{MarkdownTable, Target, number};

pub fn measure(options: &BenchOptions) {
    rows(options);
    if options.wants("peers") {
        peers(options);
    }
}

fn rows(options: &BenchOptions) {
    let mut table = MarkdownTable::new(
        "Ten times the rows",
        &["set", "method", "seconds", "times as long", "peak MB", "times the memory"],
    );
    for short in Workload::both().iter().filter(|workload| options.wants(&workload.name)) {
        let long = short.repeated(10);
        for (method, _) in METHODS {
            let [few, many] = [short, &long].map(|workload| workload.replay(method, options));
            table.row(&[
                &short.name,
                &format!("`{method}`"),
                &format!("{} and {}", number(few.seconds), number(many.seconds)),
                &Target::AtMost(11.0).judge(many.seconds / few.seconds),
                &format!("{} and {}", number(few.peak_mb), number(many.peak_mb)),
                &Target::AtMost(1.1).judge(many.peak_mb / few.peak_mb),
            ]);
        }
    }
}

fn peers(options: &BenchOptions) {
    let mut table = MarkdownTable::new(
        "Many peers",
        &["sites", "µs a site and row", "times that of 20", "peak MB"],
    );
    let rows = if options.quick { 500 } else { 2_000 };
    let mut of_few = None;
    for (name, sites) in [("20", 20), ("1,000", 1_000)] {
        let road = Workload::generated(Shape::Road, sites, rows, "--label-delay 15");
        let pass = road.replay("graded", options);
        let cost_us = pass.seconds * 1e6 / (sites * road.rows) as f64;
        let ratio = of_few.replace(cost_us).map(|few| Target::AtMost(1.0).judge(cost_us / few));
        table.row(&[name, &number(cost_us), &ratio.unwrap_or_default(), &number(pass.peak_mb)]);
    }
}
