//! One operating point for every source, within the stages' capacities.
//!
//! The aim is the greatest sum of rate × importance × utility. A price on each stage's load gets
//! close. Prices move sources in jumps, so what capacity they leave is then spent greedily, and a
//! bounded search looks for trades, such as trimming one source so that another need not be shut.

use std::array;

use super::{MOST_STAGES, Point};

/// Prices are sought within this factor of the greatest worth of an item.
const PRICE_RANGE: f64 = 1e9;
const BISECTIONS: usize = 22;
/// One stage's price moves the others' loads, so each is set several times.
const PRICE_ROUNDS: usize = 3;
const GREEDY_ROUNDS: usize = 4;
/// The part by which sums may differ through rounding alone.
pub(super) const ROUNDING: f64 = 1e-9;

pub(super) type PerStage = [f64; MOST_STAGES];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Demand<'a> {
    pub points: &'a [Point],
    pub rate: f64,
    pub importance: f64,
    pub theta: f64,
}

/// The index of each demand's point. Ties go to less load.
///
/// `capacities` are items a second, audits included. The first stage's is ignored, since no
/// threshold changes its load. A stage that is overloaded whatever is chosen gets the least load.
pub(crate) fn choose(demands: &[Demand<'_>], capacities: &[f64], audit: f64) -> Vec<usize> {
    let allocation = Allocation::new(demands, capacities, audit);
    let prices = allocation.prices();
    let mut chosen = allocation.best_offers(&prices);
    if prices.iter().any(|price| *price > 0.0) {
        allocation.spend_the_rest(&prices, &mut chosen);
        chosen = super::branch_and_bound::improve(&allocation, &prices, chosen);
    }
    chosen.iter().map(|offer| offer.point).collect()
}

/// A point's worth and load for each item of its source.
#[derive(Default)]
pub(super) struct PricedPoint {
    point: usize,
    pub rate: f64,
    pub worth: f64,
    /// Zero at stages without a limit.
    load: PerStage,
}

impl PricedPoint {
    pub fn profit(&self, prices: &PerStage) -> f64 {
        self.worth - prices.iter().zip(&self.load).map(|(price, load)| price * load).sum::<f64>()
    }

    pub fn added_to(&self, load: &PerStage) -> PerStage {
        array::from_fn(|stage| load[stage] + self.rate * self.load[stage])
    }

    fn taken_from(&self, load: &PerStage) -> PerStage {
        array::from_fn(|stage| load[stage] - self.rate * self.load[stage])
    }
}

pub(super) struct Allocation {
    /// Each source's, the lightest first; never empty.
    pub offers: Vec<Vec<PricedPoint>>,
    pub limits: PerStage,
    greatest_worth: f64,
}

impl Allocation {
    fn new(demands: &[Demand<'_>], capacities: &[f64], audit: f64) -> Self {
        let capacity =
            |stage: usize| capacities.get(stage).filter(|limit| stage > 0 && limit.is_finite());
        let offers_of = |demand: &Demand<'_>| {
            let mut offers: Vec<PricedPoint> = (demand.points.iter().enumerate())
                .map(|(index, point)| PricedPoint {
                    point: index,
                    rate: demand.rate,
                    worth: demand.importance * point.utility(demand.theta),
                    load: array::from_fn(|stage| {
                        let reach = capacity(stage).and(point.reach.get(stage));
                        reach.map_or(0.0, |reach| reach + audit * (1.0 - reach))
                    }),
                })
                .collect();
            let reach = |offer: &PricedPoint| demand.points[offer.point].reach.iter().sum::<f64>();
            offers.sort_by(|a, b| reach(a).total_cmp(&reach(b)));
            offers.resize_with(offers.len().max(1), PricedPoint::default);
            offers
        };
        let offers: Vec<Vec<PricedPoint>> = demands.iter().map(offers_of).collect();
        let limits = array::from_fn(|stage| {
            let least: f64 = offers.iter().map(|offers| least_load(offers, stage)).sum();
            capacity(stage).map_or(f64::INFINITY, |limit| limit.max(least) * (1.0 + ROUNDING))
        });
        let greatest_worth = offers.iter().flatten().map(|o| o.worth.abs()).fold(0.0, f64::max);
        Self { offers, limits, greatest_worth }
    }

    /// Each source's most profitable offer.
    fn best_offers(&self, prices: &PerStage) -> Vec<&PricedPoint> {
        let best = self.offers.iter().filter_map(|offers| {
            let priced = offers.iter().map(|offer| (offer.profit(prices), offer));
            priced.reduce(|best, next| if next.0 > best.0 { next } else { best })
        });
        best.map(|(_, offer)| offer).collect()
    }

    pub fn fits(&self, load: &PerStage) -> bool {
        load.iter().zip(&self.limits).all(|(load, limit)| load <= limit)
    }

    fn prices(&self) -> PerStage {
        let mut prices = [0.0; MOST_STAGES];
        for _ in 0..PRICE_ROUNDS {
            let before = prices;
            // A later stage's price also relieves the earlier ones, which may then need none.
            for stage in (1..MOST_STAGES).rev().filter(|stage| self.limits[*stage].is_finite()) {
                prices[stage] = self.least_price(|price| {
                    let mut prices = prices;
                    prices[stage] = price;
                    load_of(&self.best_offers(&prices))[stage] <= self.limits[stage]
                });
            }
            if prices == before {
                break;
            }
        }
        // The rounds need not settle, and a surcharge on every stage always ends an overload.
        let raised = |surcharge: f64| -> PerStage {
            array::from_fn(|s| if self.limits[s].is_finite() { prices[s] + surcharge } else { 0.0 })
        };
        raised(
            self.least_price(|surcharge| {
                self.fits(&load_of(&self.best_offers(&raised(surcharge))))
            }),
        )
    }

    fn least_price(&self, is_enough: impl Fn(f64) -> bool) -> f64 {
        if is_enough(0.0) {
            return 0.0;
        }
        let (mut low, mut high) = (1.0 / PRICE_RANGE, PRICE_RANGE);
        for _ in 0..BISECTIONS {
            let middle = (low * high).sqrt();
            if is_enough(middle * self.greatest_worth) { high = middle } else { low = middle }
        }
        high * self.greatest_worth
    }

    /// Takes any better offer that fits, starting with those that the prices only just ruled out.
    fn spend_the_rest<'a>(&'a self, prices: &PerStage, chosen: &mut [&'a PricedPoint]) {
        let mut upgrades = Vec::new();
        for (source, (offers, own)) in self.offers.iter().zip(&*chosen).enumerate() {
            let better = offers.iter().filter(|offer| offer.worth > own.worth && offer.rate > 0.0);
            upgrades.extend(better.map(|o| (own.profit(prices) - o.profit(prices), source, o)));
        }
        upgrades.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut load = load_of(chosen);
        for _ in 0..GREEDY_ROUNDS {
            for &(_, source, offer) in &upgrades {
                let changed = offer.added_to(&chosen[source].taken_from(&load));
                if offer.worth > chosen[source].worth && self.fits(&changed) {
                    (chosen[source], load) = (offer, changed);
                }
            }
        }
    }
}

fn load_of(chosen: &[&PricedPoint]) -> PerStage {
    chosen.iter().fold([0.0; MOST_STAGES], |load, offer| offer.added_to(&load))
}

/// The fewest items a second that a source can send to a stage.
pub(super) fn least_load(offers: &[PricedPoint], stage: usize) -> f64 {
    offers.iter().map(|offer| offer.rate * offer.load[stage]).fold(f64::INFINITY, f64::min)
}
