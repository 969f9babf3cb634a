//! What the network shows of itself. Its sites send votes, so those are all that it has of them.

use fogline_core::Reading;
use fogline_core::learn::{Class, Vote};
use fogline_learn::LabelledSample;

use super::memo::TroubleMemo;
use super::network::TroubleNetwork;
use crate::kinds::fusion::view::TroubleSiteInfo;
use crate::task::SiteVote;

impl TroubleNetwork {
    /// Every site's vote, and those of the trouble sites that ran.
    pub(super) fn votes_in(&self, memo: &TroubleMemo) -> Vec<SiteVote> {
        let (sites, runs) = (&self.graph.nodes[..self.graph.primaries], memo.runs.0.iter());
        let of_sites = sites.iter().map(|site| {
            let sent = Some(memo.gather(&site.columns)).filter(|it| !fogline_learn::is_blank(it));
            SiteVote::of(memo.vote(site.id), &sent.unwrap_or_default())
        });
        let of_trouble_sites = runs.filter(|run| run.node >= sites.len()).map(|run| {
            let name =
                self.graph.get(run.node).map_or("a trouble site that is gone", |it| &it.name);
            SiteVote { name: name.to_owned(), ..SiteVote::of(run.vote, &[]) }
        });
        of_sites.chain(of_trouble_sites).collect()
    }

    /// From labelled records, newest first. A vote is two features: its class and its confidence.
    pub(super) fn sample_of_votes(
        &self,
        labelled: impl Iterator<Item = (TroubleMemo, Class)>,
    ) -> LabelledSample {
        let columns: Vec<_> =
            (0..self.graph.primaries).map(|site| 2 * site..2 * site + 2).collect();
        let features = |vote: Option<Vote>| match vote {
            Some(vote) => [vote.class.0.into(), vote.confidence.probability()].map(Reading::new),
            None => [Reading::MISSING; 2],
        };
        let records = labelled.take(LabelledSample::room_for(&columns)).map(|(memo, class)| {
            (memo.primary_votes(columns.len()).into_iter().flat_map(features).collect(), class)
        });
        LabelledSample { records: records.collect(), columns, ..LabelledSample::default() }
    }

    pub fn trouble_sites(&self) -> Vec<TroubleSiteInfo> {
        let sites = self.graph.trouble_sites().filter_map(|(node, site)| {
            let sources = self.graph.both(site.sources)?.map(|source| source.name.clone());
            Some(TroubleSiteInfo { name: node.name.clone(), sources })
        });
        sites.collect()
    }
}
