//! Fills a batch, and sees to it that every signature has its digest by the end.

use foldhash::HashMap;
use sigfleet_ecdsa::{Batch, PublicKey};

use crate::hash::{Hash, HashQueue};
use crate::reason::{Reason, Refusal};
use crate::record::{Content, Signed};
use crate::signature::Decoded;
use crate::trust::Candidate;

#[derive(Default)]
pub struct Packer {
    batch: Batch,
    /// From a key's place in the keyring to its index in the batch, which spares comparing keys.
    listed_keys: HashMap<u32, u32>,
    unhashed: HashQueue,
}

impl Packer {
    pub fn reserve(&mut self, signatures: usize) {
        self.batch.reserve(signatures);
    }

    /// Gives the signature's index in the batch. `key` is the candidate's.
    #[inline]
    pub fn push(
        &mut self,
        signed: &Signed,
        signature: &Decoded,
        candidate: &Candidate,
        key: &PublicKey,
    ) -> Result<usize, Refusal> {
        let Self { batch, listed_keys, unhashed } = self;
        if let Content::Digest(digest) = &signed.content {
            check_length(digest, candidate.hash)?;
        }
        let key = match candidate.place {
            Some(place) => {
                *listed_keys.entry(place).or_insert_with(|| batch.add_key(key) as u32) as usize
            }
            None => batch.add_key(key),
        };
        let index = batch.push_without_digest(key, signature.r, signature.s, signed.hint);
        match &signed.content {
            Content::Digest(digest) => batch.set_digest(index, digest),
            Content::Message(message) => {
                let take = |index, digest: &[u8]| batch.set_digest(index, digest);
                unhashed.push(index, candidate.hash, message, take);
            }
        }
        Ok(index)
    }

    pub fn finish(mut self) -> Batch {
        self.unhashed.flush(|index, digest| self.batch.set_digest(index, digest));
        self.batch
    }
}

fn check_length(digest: &[u8], hash: Hash) -> Result<(), Refusal> {
    let (length, expected) = (digest.len(), hash.length());
    let detail = || format!("digest_hex has {length} bytes, but {} gives {expected}", hash.name());
    if length == expected { Ok(()) } else { Err(Reason::BadField.because(detail())) }
}
