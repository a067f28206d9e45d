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
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use sha2::{Digest, Sha256};

    use super::*;

    /// Every message must get its digest, once, on every instruction set.
    fn check(lengths: impl Iterator<Item = usize>, min_lanes: Option<usize>, rng: &mut StdRng) {
        let messages: Vec<Vec<u8>> =
            lengths.map(|length| (0..length).map(|_| rng.random()).collect()).collect();
        let expected: Vec<_> =
            messages.iter().map(|message| Sha256::digest(message).to_vec()).enumerate().collect();
        for mut vectors in Vectors::available().map(Some).chain([None]) {
            if let Some((vectors, min_lanes)) = vectors.as_mut().zip(min_lanes) {
                vectors.min_lanes = min_lanes;
            }
            let (mut queue, mut found) = (HashQueue { vectors, ..HashQueue::default() }, vec![]);
            let mut take = |index, digest: &[u8]| found.push((index, digest.to_vec()));
            for (index, message) in messages.iter().enumerate() {
                queue.push(index, Hash::Sha256, message, &mut take);
            }
            queue.flush(take);
            found.sort();
            assert_eq!(found, expected, "{vectors:?}");
        }
    }

    #[test]
    fn lanes_agree_with_sha2_at_every_length_and_fill() {
        let mut rng = StdRng::seed_from_u64(180);
        for length in 0..=260 {
            for fill in 1..=LANES {
                check(std::iter::repeat_n(length, fill), Some(1), &mut rng);
            }
        }
    }

    #[test]
    fn messages_of_mixed_lengths_get_their_own_digests() {
        let mut rng = StdRng::seed_from_u64(256);
        for (count, max_bits) in [(0, 1), (7, 15), (40, 10), (3 * MAX_MESSAGES, 8), (400, 15)] {
            let mut length = |_| rng.random_range(0..1 << max_bits) >> rng.random_range(0..8);
            let lengths: Vec<usize> = (0..count).map(&mut length).collect();
            for min_lanes in [None, Some(1)] {
                check(lengths.iter().copied(), min_lanes, &mut rng);
            }
        }
        check(MAX_MESSAGE_BYTES - 20..MAX_MESSAGE_BYTES + 3, None, &mut rng);
    }
}
