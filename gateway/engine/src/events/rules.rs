//! A task's `events` key. It is no part of the stored definition, since nothing learned depends on it.

use fogline_core::learn::Class;
use fogline_core::time::SECOND_US;
use fogline_host::settings::{SettingsError, Value};
use fogline_host::wording::quoted;

use crate::task::{Kind, TaskPlan};

const MAX_SPAN_US: u64 = 7 * 86_400 * SECOND_US;
/// Where one of two classes is called so, the other is the alarm.
const CALM_NAMES: [&str; 5] = ["0", "no", "off", "normal", "ok"];

/// The default raises nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventRules {
    pub classes: Vec<Class>,
    /// How long such a class must be decided, with no other in between, before its alarm opens.
    pub confirm_us: u64,
    /// How long it must then not be decided, before that clears.
    pub hold_us: u64,
    /// Whether time alone clears one. Otherwise it takes another class, so that a dead sensor does not.
    pub clears_in_silence: bool,
}

impl EventRules {
    pub const KEY: &str = "events";

    pub fn read(value: Option<&Value>, plan: &TaskPlan) -> Result<Self, SettingsError> {
        let period_us = match (&plan.kind, value) {
            (Kind::Peers(_), None) => return Ok(Self::default()),
            (Kind::Peers(_), Some(value)) => {
                return Err(value
                    .error("a peers site raises its own events, so the task takes no `events`"));
            }
            (Kind::Chain(_), _) => 0,
            (Kind::Fusion(_), _) => plan.schedule.period_us,
        };
        let classes = plan.classes();
        let calm = CALM_NAMES.iter().find_map(|name| classes.find(name)).unwrap_or(Class(0));
        let mut rules = Self {
            classes: classes
                .iter()
                .map(|(class, _)| class)
                .filter(|class| *class != calm)
                .collect(),
            confirm_us: period_us,
            hold_us: if period_us == 0 { 30 * SECOND_US } else { 5 * period_us },
            clears_in_silence: plan.chain().is_some(),
        };
        match value {
            Some(table) if table.any_section().is_ok() => rules.amend(table, plan)?,
            Some(flag) if !flag.flag()? => return Ok(Self::default()),
            _ => {}
        }
        // Decisions come a period apart, give or take, and a span of whole periods must not hang on that.
        rules.confirm_us = rules.confirm_us.saturating_sub(period_us / 2);
        rules.hold_us = rules.hold_us.saturating_sub(period_us / 2);
        Ok(rules)
    }

    fn amend(&mut self, table: &Value, plan: &TaskPlan) -> Result<(), SettingsError> {
        let table = table.section(&["classes", "confirm", "hold"])?;
        let span = |span: &Value| span.duration_us(0..=MAX_SPAN_US);
        self.confirm_us = table.or("confirm", self.confirm_us, span)?;
        self.hold_us = table.or("hold", self.hold_us, span)?;
        let Some(list) = table.get("classes") else { return Ok(()) };
        let find = |name: &String| {
            let unknown =
                || list.error(format!("{} {}", quoted(name), plan.classes().complaint(name)));
            plan.classes().find(name).ok_or_else(unknown)
        };
        let names = list.distinct_texts(1..=plan.classes().len())?;
        self.classes = names.iter().map(find).collect::<Result<_, _>>()?;
        Ok(())
    }
}
