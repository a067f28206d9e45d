//! The packed form in which every algorithm takes its signatures.

use indexmap::IndexSet;
use sigfleet_arithmetic::int::{self, Int, read_be_bytes};
use sigfleet_arithmetic::{Curve, Params};

use crate::key::PublicKey;

/// A signature and its digest, as a `Batch` gives them back.
#[derive(Clone, Debug)]
pub struct Signature {
    /// An index into the batch's keys.
    pub key: usize,
    /// The digest, cut to the bit length of n; it may exceed n.
    pub e: Int,
    /// If r or s was too wide for its curve, it is the largest number that is not: still above n.
    pub r: Int,
    pub s: Int,
    /// Which of the points with x ≡ r is the nonce point, from 0 to 3. It may be wrong.
    pub hint: Option<u8>,
}

/// All that a batch knows of a signature, but for its numbers.
pub(crate) struct Entry {
    /// Where its e, r and s begin in the batch's words.
    start: usize,
    key: u32,
    pub curve: Curve,
    /// The words of each number. Asking the curve costs a jump.
    width: u8,
    pub hint: Option<u8>,
    /// Whether r and s are from 1 to n − 1: FIPS 186-5, section 6.4.2, step 1. Where n
    /// exceeds p, r must also be below p, since no x is equal to a larger one.
    pub is_in_range: bool,
    /// Whether r + n < p, so that x(R) may be r + n as well as r.
    pub may_wrap: bool,
}

impl Entry {
    pub fn key(&self) -> usize {
        self.key as usize
    }
}

/// One of a signature's numbers.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    E,
    R,
    S,
}

/// Signatures on any curves, with each distinct key held once.
#[derive(Default)]
pub struct Batch {
    keys: IndexSet<PublicKey, foldhash::fast::RandomState>,
    /// Each key's curve, kept apart so that a signature can be added without loading its key.
    curves: Vec<Curve>,
    entries: Vec<Entry>,
    /// The numbers, little-endian, each only as wide as its curve.
    words: Vec<u64>,
}

impl Batch {
    pub fn reserve(&mut self, signatures: usize) {
        self.entries.reserve(signatures);
        self.words.reserve(3 * (signatures * Curve::P256.words() + Int::LIMBS));
    }

    pub fn push(&mut self, key: &PublicKey, digest: &[u8], r: Int, s: Int, hint: Option<u8>) {
        let key = self.add_key(key);
        let index = self.push_without_digest(key, &r.to_be_bytes(), &s.to_be_bytes(), hint);
        self.set_digest(index, digest);
    }

    /// Returns the key's index, which is the same however often it is added.
    pub fn add_key(&mut self, key: &PublicKey) -> usize {
        // A device's records often come together, and comparing is quicker than hashing.
        if self.keys.last() == Some(key) {
            return self.keys.len() - 1;
        }
        self.keys.get_index_of(key).unwrap_or_else(|| {
            self.curves.push(key.curve());
            self.keys.insert_full(key.clone()).0
        })
    }

    /// For callers that hash in bulk. Returns the signature's index, for `set_digest`, which must
    /// follow before the batch is verified. `r` and `s` are big-endian.
    #[inline]
    pub fn push_without_digest(
        &mut self,
        key: usize,
        r: &[u8],
        s: &[u8],
        hint: Option<u8>,
    ) -> usize {
        let (curve, start) = (self.curves[key], self.words.len());
        let width = curve.words();
        // Zeros of a fixed length are much quicker to append.
        self.words.extend_from_slice(&[0; 3 * Int::LIMBS]);
        self.words.truncate(start + 3 * width);
        let (r_words, s_words) = self.words[start + width..].split_at_mut(width);
        for (bytes, words) in [(r, &mut *r_words), (s, &mut *s_words)] {
            if !read_be_bytes(bytes, words) {
                words.fill(u64::MAX);
            }
        }
        let (r, s) = (&*r_words, &*s_words);
        let Params { p, n, .. } = curve.params();
        let is_in_range = |number| !is_zero(number) && is_below(number, n);
        self.entries.push(Entry {
            start,
            key: key.try_into().expect("a batch is far smaller"),
            curve,
            width: width as u8,
            hint,
            is_in_range: is_in_range(r) && is_in_range(s) && is_below(r, p),
            // p − n is only half as long as p, so the top word rules out nearly every r.
            may_wrap: r[width - 1] >> 32 == 0 && n < p && is_below(r, &p.wrapping_sub(n)),
        });
        self.entries.len() - 1
    }

    #[inline]
    pub fn set_digest(&mut self, index: usize, digest: &[u8]) {
        let Entry { start, curve, .. } = self.entries[index];
        write_leftmost_bits(digest, curve.bits(), &mut self.words[start..][..curve.words()]);
    }

    pub fn signatures(&self) -> impl ExactSizeIterator<Item = Signature> {
        self.entries.iter().enumerate().map(|(index, entry)| {
            let [e, r, s] = [Number::E, Number::R, Number::S].map(|name| self.int(index, name));
            Signature { key: entry.key(), e, r, s, hint: entry.hint }
        })
    }

    pub fn key(&self, index: usize) -> &PublicKey {
        &self.keys[index]
    }

    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The distinct curves of its keys.
    pub(crate) fn curves(&self) -> Vec<Curve> {
        let mut distinct = Vec::new();
        for curve in &self.curves {
            if !distinct.contains(curve) {
                distinct.push(*curve);
            }
        }
        distinct
    }

    #[inline(always)]
    pub(crate) fn words(&self, index: usize, number: Number) -> &[u64] {
        let Entry { start, width, .. } = self.entries[index];
        &self.words[start + number as usize * usize::from(width)..][..width.into()]
    }

    pub(crate) fn int(&self, index: usize, number: Number) -> Int {
        int::from_words(self.words(index, number))
    }
}

#[inline]
fn is_zero(words: &[u64]) -> bool {
    words.iter().all(|&word| word == 0)
}

/// For a `limit` of no more words. The first comparison nearly always decides.
#[inline]
fn is_below(words: &[u64], limit: &Int) -> bool {
    words.iter().rev().lt(limit.as_words()[..words.len()].iter().rev())
}

/// FIPS 186-5, section 6.4.2, step 3.
#[inline]
fn write_leftmost_bits(digest: &[u8], bits: usize, words: &mut [u64]) {
    let kept = &digest[..digest.len().min(bits.div_ceil(8))];
    read_be_bytes(kept, words);
    if let spare_bits @ 1.. = (8 * kept.len()).saturating_sub(bits) {
        let shifted = int::from_words(words).shr_vartime(spare_bits as u32);
        words.copy_from_slice(&shifted.as_words()[..words.len()]);
    }
}
