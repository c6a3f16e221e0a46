//! Which clusters a kernel may be launched in.

/// What a kernel's directives say about its clusters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterRules {
    /// The only cluster that may be launched, from `__cluster_dims__`.
    pub required: Option<[u32; 3]>,
    /// Whether the kernel or the launch must give a cluster, from `.explicitcluster`.
    pub is_explicit: bool,
    /// The most blocks that a cluster may have, from `.maxclusterrank`.
    pub max_blocks: Option<u32>,
}

impl ClusterRules {
    /// The cluster that a launch has, or the reason why it cannot start. `given` is the launch's
    /// own cluster, and `card_blocks` the most blocks that the card allows in one.
    pub fn resolve(
        &self,
        given: Option<[u32; 3]>,
        grid: [u32; 3],
        card_blocks: u32,
    ) -> Result<Option<[u32; 3]>, String> {
        let cluster = match (self.required, given) {
            (Some(required), Some(given)) if required != given => {
                return Err(format!(
                    "the kernel requires a cluster of {required:?}, and the launch gives {given:?}"
                ));
            }
            (Some(cluster), _) | (None, Some(cluster)) => cluster,
            (None, None) if self.is_explicit => {
                return Err("the kernel must be launched with a cluster size".to_owned());
            }
            (None, None) => return Ok(None),
        };
        let blocks = cluster.into_iter().fold(1, u32::saturating_mul);
        let most = card_blocks.min(self.max_blocks.unwrap_or(u32::MAX));
        if !(1..=most).contains(&blocks) {
            return Err(format!(
                "a cluster of {cluster:?} has {blocks} blocks, and may have 1 to {most}"
            ));
        }
        if (0..3).any(|axis| !grid[axis].is_multiple_of(cluster[axis])) {
            return Err(format!(
                "the grid {grid:?} is not a multiple of its cluster {cluster:?}"
            ));
        }
        Ok(Some(cluster))
    }
}
