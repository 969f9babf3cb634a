//! Whose rate is cut, and by how much, when the sources ask for more than the chain can take.
//!
//! A cut costs importance × (1 − granted / requested)². Importances are positive.

use super::turns::TurnRequest;

/// The part of its request that a source keeps, so that it is never silenced for the others.
const LEAST_SHARE: f64 = 0.1;

/// The cheapest rates that fit the budget and leave every source a tenth of its request.
///
/// If even the tenths do not fit, all requests are scaled alike.
pub(crate) fn share_out(requests: &[TurnRequest], budget: f64) -> Vec<f64> {
    let requested: f64 = requests.iter().map(|request| request.rate).sum();
    let scaled = |share: f64| requests.iter().map(|request| share * request.rate).collect();
    let budget = budget.max(0.0);
    if requested <= budget {
        scaled(1.0)
    } else if LEAST_SHARE * requested >= budget {
        scaled(budget / requested)
    } else {
        let floors: Vec<f64> = scaled(LEAST_SHARE);
        fill(requests, &floors, budget).rates
    }
}

/// The cost of granting a request this rate.
pub(super) fn cost(request: &TurnRequest, rate: f64) -> f64 {
    if rate >= request.rate {
        return 0.0;
    }
    let cut = 1.0 - rate / request.rate;
    request.importance * cut * cut
}

pub(super) struct WaterFilling {
    pub rates: Vec<f64>,
    /// How fast the cost would fall with more budget.
    pub price: f64,
}

/// The cheapest rates that are no lower than `floors`, which must themselves fit the budget.
///
/// At the optimum every source above its floor has the same marginal cost, the price.
pub(super) fn fill(requests: &[TurnRequest], floors: &[f64], budget: f64) -> WaterFilling {
    let cut_per_price =
        |request: &TurnRequest| request.rate * request.rate / (2.0 * request.importance);
    let mut claims: Vec<_> = (requests.iter().zip(floors))
        .filter(|(request, floor)| request.rate > **floor)
        .map(|(request, floor)| (request.rate - floor, cut_per_price(request)))
        .map(|(wanted, give)| (wanted / give, wanted, give))
        .collect();
    claims.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));

    // Sources leave their floors one by one as the price falls.
    let spare = (budget - floors.iter().sum::<f64>()).max(0.0);
    let (mut price, mut all_wanted, mut all_give) = (0.0, 0.0, 0.0);
    for (price_at_floor, wanted, give) in claims {
        if price >= price_at_floor {
            break;
        }
        all_wanted += wanted;
        all_give += give;
        price = ((all_wanted - spare) / all_give).max(0.0);
    }
    let rates = (requests.iter().zip(floors))
        .map(|(request, floor)| (request.rate - price * cut_per_price(request)).max(*floor));
    WaterFilling { rates: rates.collect(), price }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(rate: f64, importance: f64) -> TurnRequest {
        TurnRequest { rate, importance, deadline_s: 1.0 }
    }

    #[test]
    fn requests_that_fit_are_granted_and_tenths_that_do_not_are_scaled_alike() {
        let requests = [request(10.0, 1.0), request(0.0, 1.0), request(30.0, 9.0)];
        assert_eq!(share_out(&requests, f64::INFINITY), [10.0, 0.0, 30.0]);
        assert_eq!(share_out(&requests, 40.0), [10.0, 0.0, 30.0]);
        assert_eq!(share_out(&requests, 32.0), [6.0, 0.0, 26.0]);
        assert_eq!(share_out(&requests, 2.0), [0.5, 0.0, 1.5]);
        assert_eq!(share_out(&requests, 0.0), [0.0; 3]);
        assert!(share_out(&[], 1.0).is_empty());
    }

    #[test]
    fn no_rates_on_a_fine_grid_cost_less() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let requests = [(); 3].map(|()| request(0.1 + 10.0 * rng.f64(), 0.1 + 5.0 * rng.f64()));
            let budget = (0.11 + 0.88 * rng.f64()) * requests.iter().map(|r| r.rate).sum::<f64>();
            let total = |rates: &[f64]| -> f64 {
                requests.iter().zip(rates).map(|(request, rate)| cost(request, *rate)).sum()
            };
            let keeps_tenths = |rates: &[f64]| {
                requests.iter().zip(rates).all(|(request, rate)| *rate >= 0.1 * request.rate)
            };
            let rates = share_out(&requests, budget);
            assert!(keeps_tenths(&rates) && (rates.iter().sum::<f64>() - budget).abs() < 1e-9);
            for (i, j) in (10..=100).flat_map(|i| (10..=100).map(move |j| (i, j))) {
                let first = requests[0].rate * f64::from(i) / 100.0;
                let second = requests[1].rate * f64::from(j) / 100.0;
                let rival = [first, second, budget - first - second];
                assert!(!keeps_tenths(&rival) || total(&rates) <= total(&rival) + 1e-12);
            }
        }
    }
}
