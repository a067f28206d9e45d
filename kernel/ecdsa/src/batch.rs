//! The packed form in which every algorithm takes its signatures.

use indexmap::IndexSet;

use crate::curve::Params;
use crate::int::{Int, from_be_bytes, is_below};
use crate::key::PublicKey;

#[derive(Clone, Debug)]
pub struct Signature {
    /// An index into the batch's keys.
    pub key: usize,
    /// The digest, cut to the bit length of n; it may exceed n.
    pub e: Int,
    pub r: Int,
    pub s: Int,
    /// Which of the points with x ≡ r is the nonce point, from 0 to 3. It may be wrong.
    pub hint: Option<u8>,
}

impl Signature {
    /// FIPS 186-5, section 6.4.2, step 1.
    pub fn is_in_range(&self, n: &Int) -> bool {
        [&self.r, &self.s].iter().all(|value| !value.is_zero_vartime() && is_below(value, n))
    }

    /// Whether r + n < p, so that x(R) may be r + n as well as r.
    #[inline(always)]
    pub fn may_wrap(&self, curve: &Params) -> bool {
        is_below(&self.r, &curve.p.wrapping_sub(&curve.n))
    }
}

/// Signatures on any curves, with each distinct key held once.
#[derive(Default)]
pub struct Batch {
    keys: IndexSet<PublicKey, foldhash::fast::RandomState>,
    /// The bit length of each key's n, kept apart so that a digest can be cut without loading its key.
    bits: Vec<u16>,
    signatures: Vec<Signature>,
}

impl Batch {
    pub fn reserve(&mut self, signatures: usize) {
        self.signatures.reserve(signatures);
    }

    pub fn push(&mut self, key: &PublicKey, digest: &[u8], r: Int, s: Int, hint: Option<u8>) {
        let key = self.add_key(key);
        let index = self.push_without_digest(key, r, s, hint);
        self.set_digest(index, digest);
    }

    /// Gives the key's index, which is the same however often it is added.
    pub fn add_key(&mut self, key: &PublicKey) -> usize {
        self.keys.get_index_of(key).unwrap_or_else(|| {
            self.bits.push(key.curve().bits() as u16);
            self.keys.insert_full(key.clone()).0
        })
    }

    /// For callers that hash in bulk. Gives the signature's index, for `set_digest`, which must
    /// follow before the batch is verified.
    #[inline]
    pub fn push_without_digest(&mut self, key: usize, r: Int, s: Int, hint: Option<u8>) -> usize {
        self.signatures.push(Signature { key, e: Int::ZERO, r, s, hint });
        self.signatures.len() - 1
    }

    #[inline]
    pub fn set_digest(&mut self, index: usize, digest: &[u8]) {
        let signature = &mut self.signatures[index];
        signature.e = leftmost_bits(digest, self.bits[signature.key].into());
    }

    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    pub fn key(&self, index: usize) -> &PublicKey {
        &self.keys[index]
    }

    pub fn key_count(&self) -> usize {
        self.keys.len()
    }
}

/// FIPS 186-5, section 6.4.2, step 3.
#[inline]
fn leftmost_bits(digest: &[u8], bits: usize) -> Int {
    let kept = &digest[..digest.len().min(bits.div_ceil(8))];
    let value = from_be_bytes(kept).expect("no longer than n");
    match (8 * kept.len()).saturating_sub(bits) {
        0 => value,
        spare_bits => value.shr_vartime(spare_bits as u32),
    }
}
