//! Operating points against worked examples and brute force.

mod choosing;
mod surveying;

/// Every way to take one entry from each list.
fn combinations<T: Clone>(lists: &[Vec<T>]) -> Vec<Vec<T>> {
    lists.iter().fold(vec![Vec::new()], |starts, list| {
        let longer = |start: &Vec<T>, last: &T| [start, std::slice::from_ref(last)].concat();
        starts.iter().flat_map(|start| list.iter().map(move |last| longer(start, last))).collect()
    })
}
