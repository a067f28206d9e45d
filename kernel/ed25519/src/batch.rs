//! The packed form in which signatures wait to be verified.

use indexmap::IndexSet;
use sigfleet_arithmetic::Curve;

use crate::forms::{Encoding, words_of};
use crate::key::PublicKey;

/// One signature, in little-endian words.
pub(crate) struct Signature {
    pub key: usize,
    pub r: Encoding,
    pub s: [u64; 4],
    /// SHA-512 of R, the key and the message.
    pub digest: [u64; 8],
}

impl Signature {
    /// S < L, or else a sender could make another signature of any genuine one.
    pub fn is_in_range(&self) -> bool {
        self.s.iter().rev().lt(Curve::W25519.params().n.as_words()[..4].iter().rev())
    }
}

/// Signatures, with each distinct key held once.
#[derive(Default)]
pub struct Batch {
    pub(crate) keys: IndexSet<PublicKey, foldhash::fast::RandomState>,
    pub(crate) signatures: Vec<Signature>,
}

impl Batch {
    /// Gives the index for `set_digest`, which must follow before the batch is verified.
    pub fn push(&mut self, key: PublicKey, signature: &[u8; 64]) -> usize {
        let (key, r, s) =
            (self.keys.insert_full(key).0, words_of(signature), words_of(&signature[32..]));
        self.signatures.push(Signature { key, r, s, digest: [0; 8] });
        self.signatures.len() - 1
    }

    pub fn set_digest(&mut self, index: usize, digest: &[u8]) {
        self.signatures[index].digest = words_of(digest);
    }

    pub fn len(&self) -> usize {
        self.signatures.len()
    }

    pub fn is_empty(&self) -> bool {
        self.signatures.is_empty()
    }
}
