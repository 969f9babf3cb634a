//! The fusion methods. Each is a site policy in the core plus a learner here.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FusionMethod {
    /// Short codes, when the decision may change.
    #[default]
    Codes,
    /// Ballots, and fragments only when the gateway is unsure.
    Votes,
    /// Trouble sites.
    Hdsm,
    /// Trouble sites whose sources are gated.
    Podsm,
    /// Every reading.
    Raw,
    /// Readings that have moved by a fixed share of their spread.
    Delta,
}

impl FusionMethod {
    pub const NAMED: [(&str, Self); 6] = [
        ("codes", Self::Codes),
        ("votes", Self::Votes),
        ("hdsm", Self::Hdsm),
        ("podsm", Self::Podsm),
        ("raw", Self::Raw),
        ("delta", Self::Delta),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED.iter().find(|(_, method)| *method == self).map_or("", |(name, _)| name)
    }

    /// Methods of one family have the same reports and the same models.
    pub fn family(self) -> Self {
        match self {
            Self::Codes | Self::Raw | Self::Delta => Self::Codes,
            Self::Votes => Self::Votes,
            Self::Hdsm | Self::Podsm => Self::Hdsm,
        }
    }

    pub fn has_trouble_sites(self) -> bool {
        matches!(self, Self::Hdsm | Self::Podsm)
    }

    /// Whether a site's silence means that nothing has changed.
    pub fn speaks_on_change(self) -> bool {
        matches!(self, Self::Codes | Self::Votes | Self::Delta)
    }

    /// The sites are sent the labels once in this many slots. `None` if they do not learn.
    pub fn label_batch(self) -> Option<u64> {
        match self {
            Self::Hdsm | Self::Podsm => Some(1),
            Self::Votes => Some(16),
            Self::Codes | Self::Raw | Self::Delta => None,
        }
    }
}
