//! Keeps the records that await labels within one budget, however many rooms and tasks there are.

use std::iter::successors;

use fogline_host::settings::{Checked, Table, duration_text};

use crate::task::TaskPlan;

/// For the fusion tasks that set no `label_window`, together.
pub(super) const BUDGET_BYTES: usize = 16_000_000;

/// What a task's records take in the end, if it leaves their number to the default.
fn claim_bytes(task: &TaskPlan, table: &Table<'_>) -> Option<usize> {
    let cost = task.settings.window_cost()?;
    let is_usual = !table.child("label_window").is_set();
    is_usual.then_some(cost.slots * cost.slot_bytes)
}

/// The most that one task gets. It falls by sixteenths, so that a small change seldom moves it.
fn share_bytes(claims: &[usize]) -> usize {
    let fits =
        |share: &usize| claims.iter().map(|claim| claim.min(share)).sum::<usize>() <= BUDGET_BYTES;
    successors(Some(BUDGET_BYTES), |share| Some(share * 15 / 16)).find(fits).unwrap_or(0)
}

/// Has the tasks that would take too much `read` again within their share. Returns a warning if
/// that leaves any with few records.
pub(super) fn ration(
    tasks: &mut [TaskPlan],
    tables: &[Table<'_>],
    read: impl Fn(&Table<'_>, usize) -> Checked<TaskPlan>,
) -> Checked<Option<String>> {
    let mut claimants: Vec<_> = (tasks.iter_mut().zip(tables))
        .filter_map(|(task, table)| Some((claim_bytes(task, table)?, task, table)))
        .collect();
    let share = share_bytes(&Vec::from_iter(claimants.iter().map(|(claim, ..)| *claim)));
    for (_, task, table) in claimants.iter_mut().filter(|(claim, ..)| *claim > share) {
        **task = read(table, share)?;
    }
    let short = claimants.iter().filter_map(|(_, task, table)| {
        let cost = task.settings.window_cost().filter(|cost| cost.is_short)?;
        Some((task.shape.label_reach_us?, cost.slot_bytes, table))
    });
    Ok(short.min_by_key(|(reach_us, ..)| *reach_us).map(|(reach_us, slot_bytes, table)| {
        let advice = format!(
            "a label can be only {} late, since the deployment's records would take much memory. For more, set `label_window`: every 1,000 take {:.1} MB",
            duration_text(reach_us),
            slot_bytes as f64 / 1_000.0
        );
        table.error(advice).to_string()
    }))
}

#[cfg(test)]
mod tests {
    use crate::deployment::Deployment;

    /// Each task's window, and the warnings.
    fn windows(tasks: &[(usize, &str)]) -> (Vec<u32>, Vec<String>) {
        let task = |(place, (rooms, keys)): (usize, &(usize, &str))| {
            let each = Vec::from_iter((0..*rooms).map(|room| format!("r{room}")));
            format!(
                "[tasks.t{place}]\nkind = 'fusion'\nclasses = [0, 1]\neach = {each:?}\nsites.s.features = ['x']\nsites.s.device = '{{each}}'\n{keys}\n"
            )
        };
        let text = String::from_iter(tasks.iter().enumerate().map(task));
        let text = format!("name = 'test'\n{text}");
        let Deployment { tasks, warnings, .. } = crate::testing::read("test.toml", &text).unwrap();
        (
            tasks.iter().map(|task| task.settings.window_cost().unwrap().slots as u32).collect(),
            warnings,
        )
    }

    #[test]
    fn a_large_task_gets_fewer_records_and_a_warning_and_a_small_one_keeps_its_week() {
        assert_eq!(windows(&[(20, "period = '60s'")]), (vec![10_080], vec![]));
        assert_eq!(windows(&[(1, "period = '10s'")]), (vec![60_480], vec![]));
        let (kept, warnings) = windows(&[(1_000, "period = '1s'")]);
        assert_eq!(kept, [470]);
        assert!(warnings[0].contains("`label_window`: every 1,000 take 34.0 MB"), "{warnings:?}");
        let (kept, warnings) = windows(&[(500, "period = '1s'"), (1, "period = '60s'")]);
        assert_eq!((kept, warnings.len()), (vec![882, 10_080], 1));
    }

    #[test]
    fn records_are_kept_until_their_class_is_assumed_whatever_that_takes() {
        let assuming = "period = '1s'\nunlabelled = { class = '0', after = '2h' }";
        assert_eq!(windows(&[(1_000, assuming)]).0, [7_200 + 256]);
    }

    #[test]
    fn another_window_is_no_other_duty_for_a_device() {
        let [short, long] = [100, 200].map(|window| {
            let keys = format!("method = 'votes'\nlabel_window = {window}");
            crate::testing::deployment(&keys).tasks[0].roles[0].clone()
        });
        assert!(short.encoded != long.encoded && short.asks_the_same_as(&long));
    }

    #[test]
    fn a_window_that_is_set_is_kept_and_takes_nothing_from_the_others() {
        let set = "period = '1s'\nlabel_window = 86400";
        assert_eq!(
            windows(&[(1_000, set), (30, "period = '60s'")]),
            (vec![86_400, 10_080], vec![])
        );
    }
}
