//! Steers a site to its false-alarm rate. Slots earn credit and alarms spend it; the less is left,
//! the higher the threshold. Every alarm is false until a label says otherwise, so late labels
//! and no labels are both safe.

/// The share of the target rate that is earned. The rest absorbs the swings of the balance.
const TARGET_SHARE: f32 = 0.9;
/// Slots' worth of credit that can be saved, and the fewest alarms that this may come to.
const HORIZON: f32 = 4096.0;
const LEAST_CAPACITY: f32 = 4.0;

pub(super) struct AlarmBudget {
    income: f32,
    capacity: f32,
    credit: f32,
}

crate::stored!(AlarmBudget { credit });

impl AlarmBudget {
    pub fn new(false_alarm_rate: f32) -> Self {
        let income = TARGET_SHARE * false_alarm_rate;
        let capacity = (income * HORIZON).max(LEAST_CAPACITY);
        Self { income, capacity, credit: capacity / 4.0 }
    }

    pub fn inherit(&mut self, old: &Self) {
        self.credit = old.credit / old.capacity * self.capacity;
    }

    /// Each halving of the credit asks for twice the evidence.
    pub fn threshold(&self) -> f32 {
        if self.credit < 1.0 {
            f32::INFINITY
        } else {
            libm::logf(self.capacity / self.credit) * core::f32::consts::LOG2_E
        }
    }

    pub fn charge(&mut self, alarmed: bool) {
        self.add(self.income - f32::from(alarmed));
    }

    /// Undoes the charges for some slots that turned out to be an incident.
    pub fn refund(&mut self, slots: u64, alarms: u32) {
        self.add(alarms as f32 - self.income * slots as f32);
    }

    fn add(&mut self, amount: f32) {
        self.credit = (self.credit + amount).max(0.0).min(self.capacity);
    }
}
