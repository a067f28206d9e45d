//! The trust rules: which keys may vouch for a record.

use sigfleet_ecdsa::PublicKey;

use crate::hash::Hash;
use crate::keyring::{Entry, Keyring};
use crate::public_key;
use crate::reason::{Reason, Refusal};
use crate::record::{Content, Record};

/// A key out of force is tried only to name the reason, and each costs a verification of every
/// record. So only those listed last are.
const MOST_RETIRED_KEYS: usize = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    pub lenient_der: bool,
    pub low_s: bool,
    /// Anyone can make up a digest and a signature that match a given key.
    pub allow_digest: bool,
    pub allow_sha1: bool,
}

/// A key to try on a record.
pub struct Candidate<'a> {
    /// Its name in the keyring.
    pub id: Option<&'a str>,
    pub key: &'a PublicKey,
    pub hash: Hash,
    /// The verdict's reason if this key turns out to be the signer, unless that makes it valid.
    pub objection: Option<Reason>,
}

pub struct Trust<'a> {
    pub keyring: Option<&'a Keyring>,
    pub policy: Policy,
    /// The verifier's time, in Unix seconds.
    pub now: f64,
}

impl<'a> Trust<'a> {
    /// The keys to try, at least one. `carried` are the readings of the record's own key.
    pub fn candidates(
        &self,
        record: &Record,
        carried: Option<&'a [PublicKey]>,
    ) -> Result<Vec<Candidate<'a>>, Refusal> {
        let Some(keyring) = self.keyring else {
            let key = public_key::settled(carried.ok_or(Reason::UnknownKey)?)?;
            let hash = record.hash.unwrap_or(Hash::Sha256);
            return Ok(vec![Candidate { id: None, key, hash, objection: None }]);
        };
        let Some(id) = record.key_id else {
            let entries = carried.into_iter().flatten().flat_map(|key| keyring.with_key(key));
            return self.among(entries, record, carried);
        };
        self.among(keyring.with_id(id).iter(), record, carried)
    }

    /// Those `entries` that the record does not contradict, with the ones in force first.
    fn among(
        &self,
        entries: impl Iterator<Item = &'a Entry>,
        record: &Record,
        carried: Option<&[PublicKey]>,
    ) -> Result<Vec<Candidate<'a>>, Refusal> {
        let (mut candidates, mut reason_for_none) = (Vec::new(), Reason::UnknownKey);
        for entry in entries {
            reason_for_none = Reason::KeyMismatch;
            // What an entry states, a record cannot override.
            if carried.is_none_or(|keys| keys.contains(&entry.key))
                && record.curve.is_none_or(|curve| curve == entry.key.curve())
                && record.hash.zip(entry.hash).is_none_or(|(named, stated)| named == stated)
            {
                candidates.push(self.candidate(record, entry));
            }
        }
        candidates.sort_by_key(|candidate| candidate.objection.is_some());
        let in_force = candidates.partition_point(|candidate| candidate.objection.is_none());
        candidates
            .drain(in_force..in_force.max(candidates.len().saturating_sub(MOST_RETIRED_KEYS)));
        if candidates.is_empty() { Err(reason_for_none.into()) } else { Ok(candidates) }
    }

    fn candidate(&self, record: &Record, entry: &'a Entry) -> Candidate<'a> {
        let hash = entry.hash.or(record.hash).unwrap_or(Hash::Sha256);
        let is_digest = matches!(record.content, Content::Digest(_));
        let objection = entry
            .objection(self.now)
            .or((is_digest && !self.policy.allow_digest).then_some(Reason::DigestNotAllowed))
            .or((hash == Hash::Sha1 && !self.policy.allow_sha1).then_some(Reason::Sha1NotAllowed));
        Candidate { id: Some(&entry.id), key: &entry.key, hash, objection }
    }
}
