//! Scaled dot-product attention.

use super::lanes::softmax;
use super::products::add_rows;

/// Which keys a query sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mask {
    /// All of them.
    None,
    /// The first query sees the first key, and each later query one more, as in PyTorch.
    Causal,
    /// The last query sees every key, and each earlier query one fewer, as in FlashAttention.
    CausalFromEnd,
}

pub struct AttentionShape {
    /// In the whole batch.
    heads: usize,
    heads_per_group: usize,
    queries: usize,
    keys: usize,
    depth: usize,
    value_depth: usize,
}

impl AttentionShape {
    pub fn of(q: &[usize], k: &[usize], v: &[usize]) -> Option<Self> {
        let (heads, &[queries, depth]) = q.split_last_chunk()?;
        let (groups, &[keys, key_depth]) = k.split_last_chunk()?;
        let (&value_depth, like_keys) = v.split_last()?;
        let heads_per_group = match (heads, groups) {
            _ if heads == groups => 1,
            ([batch @ .., heads], [same @ .., groups])
                if batch == same && *groups > 0 && heads % groups == 0 =>
            {
                heads / groups
            }
            _ => return None,
        };
        (depth == key_depth && like_keys == &k[..k.len() - 1]).then_some(Self {
            heads: heads.iter().product(),
            heads_per_group,
            queries,
            keys,
            depth,
            value_depth,
        })
    }

    pub fn attend(&self, q: &[f64], k: &[f64], v: &[f64], mask: Mask) -> Vec<f64> {
        let &Self {
            queries,
            keys,
            depth,
            value_depth,
            ..
        } = self;
        let scale = 1.0 / (depth as f64).sqrt();
        let mut outputs = vec![0.0; self.heads * queries * value_depth];
        for head in 0..self.heads {
            let first_key = head / self.heads_per_group * keys;
            // With the keys as columns, a query's scores are a sum of rows, which vectorises.
            let element = |index| k[(first_key + index % keys) * depth + index / keys];
            let columns: Vec<f64> = (0..depth * keys).map(element).collect();
            for query in 0..queries {
                let row = head * queries + query;
                let seen = match mask {
                    Mask::None => keys,
                    Mask::Causal => keys.min(query + 1),
                    Mask::CausalFromEnd => (keys + query + 1).saturating_sub(queries),
                };
                let mut scores = vec![0.0; seen];
                add_rows(&mut scores, &q[row * depth..][..depth], &columns, keys);
                scores.iter_mut().for_each(|score| *score *= scale);
                softmax(&mut scores);
                let sums = &mut outputs[row * value_depth..][..value_depth];
                add_rows(sums, &scores, &v[first_key * value_depth..], value_depth);
            }
        }
        outputs
    }
}
