//! Holds messages back until enough of them can be hashed side by side.

use std::ops::Range;

use super::Hash;
use super::lanes::{self, Block, LANES, Vectors};

/// Few enough to stay in the cache, and enough for the lanes to find messages of like length.
const MOST_MESSAGES: usize = 16 * LANES;
const MOST_BLOCKS: usize = 4096;
/// Of a longer one, too few would fit.
const LONGEST_MESSAGE: usize = MOST_BLOCKS * size_of::<Block>() / LANES;

struct Waiting {
    ticket: usize,
    length: usize,
    blocks: Range<usize>,
}

/// Each digest goes to a `take`, with its message's ticket: at once, in a later `push`, or in `flush`.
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
        ticket: usize,
        hash: Hash,
        message: &[u8],
        mut take: impl FnMut(usize, &[u8]),
    ) {
        if hash != Hash::Sha256 || self.vectors.is_none() || message.len() > LONGEST_MESSAGE {
            return take(ticket, hash.of(message).bytes());
        }
        let start = self.blocks.len();
        lanes::pad(message, &mut self.blocks);
        let blocks = start..self.blocks.len();
        self.waiting.push(Waiting { ticket, length: message.len(), blocks });
        if self.waiting.len() >= MOST_MESSAGES || self.blocks.len() >= MOST_BLOCKS {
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
            if useful >= vectors.fewest_lanes * longest.blocks.len() {
                vectors.hash(&padded, |lane, digest| take(group[lane].ticket, digest));
                rest = others;
            } else {
                let message = &blocks_of(longest).as_flattened()[..longest.length];
                take(longest.ticket, Hash::Sha256.of(message).bytes());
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
    fn check(lengths: impl Iterator<Item = usize>, fewest_lanes: Option<usize>, rng: &mut StdRng) {
        let messages: Vec<Vec<u8>> =
            lengths.map(|length| (0..length).map(|_| rng.random()).collect()).collect();
        let expected: Vec<_> =
            messages.iter().map(|message| Sha256::digest(message).to_vec()).enumerate().collect();
        for mut vectors in Vectors::available().map(Some).chain([None]) {
            if let Some((vectors, fewest_lanes)) = vectors.as_mut().zip(fewest_lanes) {
                vectors.fewest_lanes = fewest_lanes;
            }
            let (mut queue, mut found) = (HashQueue { vectors, ..HashQueue::default() }, vec![]);
            let mut take = |ticket, digest: &[u8]| found.push((ticket, digest.to_vec()));
            for (ticket, message) in messages.iter().enumerate() {
                queue.push(ticket, Hash::Sha256, message, &mut take);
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
        for (count, most_bits) in [(0, 1), (7, 15), (40, 10), (3 * MOST_MESSAGES, 8), (400, 15)] {
            let mut length = |_| rng.random_range(0..1 << most_bits) >> rng.random_range(0..8);
            let lengths: Vec<usize> = (0..count).map(&mut length).collect();
            for fewest_lanes in [None, Some(1)] {
                check(lengths.iter().copied(), fewest_lanes, &mut rng);
            }
        }
        check(LONGEST_MESSAGE - 20..LONGEST_MESSAGE + 3, None, &mut rng);
    }
}
