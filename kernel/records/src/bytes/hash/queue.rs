//! Holds messages back until enough of them can be hashed side by side.

use std::ops::Range;

use super::Hash;
use super::lanes::{self, LANES, Vectors};
use super::words::Word;

/// Few enough to stay in the cache, and enough for the lanes to find messages of like length.
const MAX_MESSAGES: usize = 16 * LANES;
const MAX_BYTES: usize = 256 << 10;
/// A longer message is hashed at once, since too few of its size would fit.
const MAX_MESSAGE_BYTES: usize = MAX_BYTES / LANES;

struct Waiting {
    index: usize,
    length: usize,
    padded: Range<usize>,
}

/// Messages that wait for the hash whose word is `W`. Each digest goes to a `take`, with its
/// message's index: at once, in a later `push`, or in `flush`.
pub struct HashQueue<W> {
    vectors: Option<Vectors<W>>,
    waiting: Vec<Waiting>,
    padded: Vec<u8>,
}

impl<W: Word> Default for HashQueue<W> {
    fn default() -> Self {
        Self { vectors: Vectors::best(), waiting: Vec::new(), padded: Vec::new() }
    }
}

impl<W: Word> HashQueue<W> {
    /// The message is its `parts`, end to end.
    #[inline]
    pub fn push(
        &mut self,
        index: usize,
        hash: Hash,
        parts: &[&[u8]],
        mut take: impl FnMut(usize, &[u8]),
    ) {
        let length = parts.iter().map(|part| part.len()).sum();
        if hash != W::HASH || self.vectors.is_none() || length > MAX_MESSAGE_BYTES {
            let digest =
                if let [whole] = parts { hash.of(whole) } else { hash.of(&parts.concat()) };
            return take(index, digest.bytes());
        }
        let start = self.padded.len();
        lanes::pad::<W>(parts, &mut self.padded);
        self.waiting.push(Waiting { index, length, padded: start..self.padded.len() });
        if self.waiting.len() >= MAX_MESSAGES || self.padded.len() >= MAX_BYTES {
            self.flush(take);
        }
    }

    pub fn flush(&mut self, mut take: impl FnMut(usize, &[u8])) {
        let Some(vectors) = self.vectors else { return };
        self.waiting.sort_unstable_by_key(|message| message.padded.len());
        let blocks_of = |message: &Waiting| &self.padded[message.padded.clone()];
        let mut rest = &self.waiting[..];
        while let [shorter @ .., longest] = rest {
            let (others, group) = rest.split_at(rest.len().saturating_sub(LANES));
            let padded: [_; LANES] =
                std::array::from_fn(|lane| group.get(lane).map_or(&[][..], blocks_of));
            // All lanes run until the longest message ends.
            let useful: usize = padded.iter().map(|blocks| blocks.len()).sum();
            if useful >= vectors.min_lanes * longest.padded.len() {
                vectors.hash(&padded, |lane, digest| take(group[lane].index, digest));
                rest = others;
            } else {
                let message = &blocks_of(longest)[..longest.length];
                take(longest.index, W::HASH.of(message).bytes());
                rest = shorter;
            }
        }
        self.waiting.clear();
        self.padded.clear();
    }
}

#[cfg(test)]
mod tests;
