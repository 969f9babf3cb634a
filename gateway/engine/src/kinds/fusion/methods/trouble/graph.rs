//! Which nodes there are, and which feeds which.

use fogline_learn::AdaptiveForest;

use super::pairs::Pair;
use super::site::{Node, TroubleSite};
use crate::kinds::fusion::settings::FusionSettings;

/// A node feeds at most one trouble site, so the graph is a set of binary trees.
pub(super) struct Graph {
    /// By rising id, so every trouble site comes after its sources.
    pub nodes: Vec<Node>,
    pub primaries: usize,
    classes: usize,
    forest_bytes: usize,
    pub(super) next_id: usize,
}

impl Graph {
    pub fn new(settings: &FusionSettings) -> Self {
        let primaries = settings.sites.len();
        let nodes = settings.sites.iter().zip(settings.columns()).enumerate().map(
            |(id, (site, columns))| Node::new(id, site.name.clone(), 0, columns.collect(), None),
        );
        // There can be one trouble site fewer than primaries, and a stacker.
        let forest_bytes = settings.memory_bytes / primaries;
        Self {
            nodes: nodes.collect(),
            primaries,
            classes: settings.classes.len(),
            forest_bytes,
            next_id: primaries,
        }
    }

    pub fn forest_bytes(&self) -> usize {
        self.forest_bytes
    }

    pub fn get(&self, id: usize) -> Option<&Node> {
        self.nodes.binary_search_by_key(&id, |node| node.id).ok().map(|place| &self.nodes[place])
    }

    pub fn both(&self, pair: Pair) -> Option<[&Node; 2]> {
        Some([self.get(pair[0])?, self.get(pair[1])?])
    }

    pub fn trouble_sites(&self) -> impl Iterator<Item = (&Node, &TroubleSite)> {
        self.nodes[self.primaries..].iter().filter_map(|node| Some((node, node.trouble.as_ref()?)))
    }

    /// The trouble site that a node feeds.
    pub fn fed_by(&self, id: usize) -> Option<(&Node, &TroubleSite)> {
        self.trouble_sites().find(|(_, site)| site.sources.contains(&id))
    }

    /// The nodes that feed no trouble site.
    pub fn free(&self) -> Vec<usize> {
        self.nodes.iter().map(|node| node.id).filter(|&id| self.fed_by(id).is_none()).collect()
    }

    /// Adds a trouble site, unless a source does not exist.
    pub fn join(&mut self, pair: Pair, created_at: u64, seed: u64) -> Option<&mut Node> {
        let sources = self.both(pair)?;
        let columns = sources.map(|source| &source.columns[..]).concat();
        let [first, second] = sources.map(|node| {
            if node.order == 0 { node.name.clone() } else { format!("({})", node.name) }
        });
        let order = 1 + sources[0].order.max(sources[1].order);
        let site = TroubleSite::new(
            sources,
            created_at,
            AdaptiveForest::new(columns.len(), self.classes, self.forest_bytes, seed),
        );
        self.nodes.push(Node::new(
            self.next_id,
            format!("{first} + {second}"),
            order,
            columns,
            Some(site),
        ));
        self.next_id += 1;
        self.nodes.last_mut()
    }

    pub fn remove(&mut self, id: usize) -> Option<Node> {
        let place = self.nodes.iter().position(|node| node.id == id)?;
        Some(self.nodes.remove(place))
    }
}
