//! Decodes ECDSA signatures and hashes their messages, into the form that the arithmetic takes.

use foldhash::HashMap;
use sigfleet_ecdsa::{Curve, PublicKey, from_be_bytes};

use super::signature::Decoded;
use crate::bytes::hash::HashQueue;
use crate::reason::{Reason, Result};
use crate::schemes::interface::{
    Answer, Batch, Candidate, Content, Delegated, Policy, Remarks, Signed, answer,
};

/// A batch of ECDSA signatures. The caller verifies it, with the backend and tables of its choice.
pub struct EcdsaBatch {
    pub packed: sigfleet_ecdsa::Batch,
    /// From a key's place in the keyring to its index in the batch, which spares loading the key.
    listed_keys: HashMap<u32, (u32, Curve)>,
    unhashed: HashQueue<u32>,
    policy: Policy,
}

impl EcdsaBatch {
    pub(super) fn new(policy: Policy) -> Self {
        let (packed, listed_keys, unhashed) = Default::default();
        Self { packed, listed_keys, unhashed, policy }
    }
}

impl Batch for EcdsaBatch {
    fn reserve(&mut self, signatures: usize) {
        self.packed.reserve(signatures);
        self.listed_keys.reserve(signatures.min(1024));
    }

    fn push(&mut self, signed: &Signed, candidate: &Candidate) -> Result<Remarks> {
        let Self { packed, listed_keys, unhashed, policy } = self;
        let mut add_key = || {
            let key: &PublicKey = candidate.key.downcast().expect("the key chose this batch");
            (packed.add_key(key) as u32, key.curve())
        };
        let (key, curve) = match candidate.place {
            Some(place) => *listed_keys.entry(place).or_insert_with(add_key),
            None => add_key(),
        };
        let Decoded { r, s, needed_lenient_der } =
            super::signature::decode(&signed.signature, curve, policy.lenient_der)?;
        if let Content::Digest(digest) = &signed.content {
            candidate.hash.check_length(digest)?;
        }
        let index = packed.push_without_digest(key as usize, r, s, signed.hint);
        let mut set_digest = |index, digest: &[u8]| packed.set_digest(index, digest);
        match &signed.content {
            Content::Digest(digest) => set_digest(index, digest),
            Content::Message(message) => {
                unhashed.push(index, candidate.hash, &[message], set_digest)
            }
        }
        let is_refused =
            policy.low_s && from_be_bytes(s).is_none_or(|s| s > curve.params().n.shr_vartime(1));
        Ok(Remarks { needed_lenient_der, objection: is_refused.then_some(Reason::HighS) })
    }

    fn close(&mut self) {
        self.unhashed.flush(|index, digest| self.packed.set_digest(index, digest));
    }

    fn verify(&self, delegated: Delegated) -> Vec<Answer> {
        delegated.ecdsa.iter().copied().map(answer).collect()
    }
}
