//! A branch-and-bound search for a better choice than prices alone can find.
//!
//! No choice that fits is worth more than the sources' best profits plus the price of all capacity,
//! less each source's regret: the profit that it gives up. Only offers of small regret can help.

use std::array;

use super::MOST_STAGES;
use super::choice::{Allocation, PerStage, PricedPoint, ROUNDING, least_load};

/// Offers tried. A search that needs no more has found the best choice there is.
const MOST_TRIES: usize = 10_000;
/// Bounds the recursion. Among more sources, any one's jump is too small a part to matter.
const MOST_SOURCES: usize = 64;

pub(super) fn improve<'a>(
    allocation: &'a Allocation,
    prices: &PerStage,
    chosen: Vec<&'a PricedPoint>,
) -> Vec<&'a PricedPoint> {
    if chosen.len() > MOST_SOURCES {
        return chosen;
    }
    let priced = prices.iter().zip(&allocation.limits).filter(|(price, _)| **price > 0.0);
    let mut ceiling: f64 = priced.map(|(price, limit)| price * limit).sum();
    let mut regrets = Vec::new();
    for (offers, own) in allocation.offers.iter().zip(&chosen) {
        let profit = |offer: &PricedPoint| offer.rate * offer.profit(prices);
        let best = offers.iter().map(profit).fold(f64::NEG_INFINITY, f64::max);
        ceiling += best;
        // An idle source weighs nothing here, and keeps what the prices gave it.
        let open = offers.iter().filter(|offer| offer.rate > 0.0 || std::ptr::eq(*offer, *own));
        let mut ranked: Vec<_> = open.map(|offer| (best - profit(offer), offer)).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        regrets.push(ranked);
    }
    let mut least_loads = vec![[0.0; MOST_STAGES]; chosen.len() + 1];
    for (source, offers) in allocation.offers.iter().enumerate().rev() {
        least_loads[source] =
            array::from_fn(|s| least_loads[source + 1][s] + least_load(offers, s));
    }
    let mut search = BranchAndBound {
        allocation,
        least_loads,
        worth: worth_of(&chosen),
        best: chosen,
        path: Vec::new(),
        tries: 0,
    };
    search.descend(&regrets, &[0.0; MOST_STAGES], ceiling);
    search.best
}

fn worth_of(chosen: &[&PricedPoint]) -> f64 {
    chosen.iter().map(|offer| offer.rate * offer.worth).sum()
}

struct BranchAndBound<'a> {
    allocation: &'a Allocation,
    /// What the sources from each one on must send at least.
    least_loads: Vec<PerStage>,
    best: Vec<&'a PricedPoint>,
    worth: f64,
    /// The offers being tried for the first sources.
    path: Vec<&'a PricedPoint>,
    tries: usize,
}

impl<'a> BranchAndBound<'a> {
    fn is_better(&self, worth: f64) -> bool {
        worth > self.worth + ROUNDING * self.worth.abs()
    }

    fn descend(&mut self, regrets: &[Vec<(f64, &'a PricedPoint)>], load: &PerStage, ceiling: f64) {
        let Some((own, later)) = regrets.split_first() else {
            let worth = worth_of(&self.path);
            if self.is_better(worth) {
                (self.best, self.worth) = (self.path.clone(), worth);
            }
            return;
        };
        for &(regret, offer) in own {
            if self.tries >= MOST_TRIES || !self.is_better(ceiling - regret) {
                return;
            }
            self.tries += 1;
            let (load, to_come) = (offer.added_to(load), self.least_loads[self.path.len() + 1]);
            if self.allocation.fits(&array::from_fn(|stage| load[stage] + to_come[stage])) {
                self.path.push(offer);
                self.descend(later, &load, ceiling - regret);
                self.path.pop();
            }
        }
    }
}
