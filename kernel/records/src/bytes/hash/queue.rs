//! Holds messages back until enough of them can be hashed side by side.

use std::ops::Range;

use super::Hash;
use super::lanes::{self, Block, LANES, Vectors};

/// Few enough to stay in the cache, and enough for the lanes to find messages of like length.
const MAX_MESSAGES: usize = 16 * LANES;
const MAX_BLOCKS: usize = 4096;
/// A longer message is hashed at once, since too few of its size would fit.
const MAX_MESSAGE_BYTES: usize = MAX_BLOCKS * size_of::<Block>() / LANES;

struct Waiting {
    index: usize,
    length: usize,
    blocks: Range<usize>,
}

/// Messages that wait to be hashed. Each digest goes to a `take`, with its message's index: at once,
/// in a later `push`, or in `flush`.
pub struct HashQueue {
    vectors: Option<Vectors>,
    waiting: Vec<Waiting>,
    blocks: Vec<Block>,
}

impl Default for HashQueue {
    fn default() -> Self {
        Self { vectors: Vectors::best(), waiting: Vec::new(), blocks: Vec::new() }
    }
}

impl HashQueue {
    pub fn push(
        &mut self,
        index: usize,
        hash: Hash,
        message: &[u8],
        mut take: impl FnMut(usize, &[u8]),
    ) {
        if hash != Hash::Sha256 || self.vectors.is_none() || message.len() > MAX_MESSAGE_BYTES {
            return take(index, hash.of(message).bytes());
        }
        let start = self.blocks.len();
        lanes::pad(message, &mut self.blocks);
        let blocks = start..self.blocks.len();
        self.waiting.push(Waiting { index, length: message.len(), blocks });
        if self.waiting.len() >= MAX_MESSAGES || self.blocks.len() >= MAX_BLOCKS {
            self.flush(take);
        }
    }

    pub fn flush(&mut self, mut take: impl FnMut(usize, &[u8])) {
        let Some(vectors) = self.vectors else { return };
        self.waiting.sort_unstable_by_key(|message| message.blocks.len());
        let blocks_of = |message: &Waiting| &self.blocks[message.blocks.clone()];
        let mut rest = &self.waiting[..];
        while let [shorter @ .., longest] = rest {
            let (others, group) = rest.split_at(rest.len().saturating_sub(LANES));
            let padded: [_; LANES] =
                std::array::from_fn(|lane| group.get(lane).map_or(&[][..], blocks_of));
            // All lanes run until the longest message ends.
            let useful: usize = padded.iter().map(|blocks| blocks.len()).sum();
            if useful >= vectors.min_lanes * longest.blocks.len() {
                vectors.hash(&padded, |lane, digest| take(group[lane].index, digest));
                rest = others;
            } else {
                let message = &blocks_of(longest).as_flattened()[..longest.length];
                take(longest.index, Hash::Sha256.of(message).bytes());
                rest = shorter;
            }
        }
        self.waiting.clear();
        self.blocks.clear();
    }
}

#[cfg(test)]
mod tests;
