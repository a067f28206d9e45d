//! The trust rules: which keys may vouch for a record.

use smallvec::{SmallVec, smallvec};

use crate::fields::missing;
use crate::hash::Hash;
use crate::keyring::{Entry, Keyring};
use crate::public_key::{self, Key};
use crate::reason::{Reason, Refusal};
use crate::record::{Content, Signed};

/// A revoked or expired key is tried only to name the reason, and costs one more verification per
/// record. So only the last few of an id are tried.
const MAX_RETIRED_KEYS: usize = 4;

/// Which weak or unusual signatures the verifier accepts.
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
    /// Its name and place in the keyring.
    pub id: Option<&'a str>,
    pub place: Option<u32>,
    pub key: &'a Key,
    pub hash: Hash,
    /// The verdict's reason if this key turns out to be the signer, unless that makes it valid.
    pub objection: Option<Reason>,
}

/// Nearly always there is one.
pub type Candidates<'a> = SmallVec<[Candidate<'a>; 1]>;

/// A keyring, a policy and a time, which together choose the keys to try.
pub struct Trust<'a> {
    pub keyring: Option<&'a Keyring>,
    pub policy: Policy,
    /// The verifier's time, in Unix seconds.
    pub now: f64,
}

impl<'a> Trust<'a> {
    /// The keys to try, at least one. `carried` are the readings of the record's own key.
    #[inline]
    pub fn candidates(
        &self,
        signed: &Signed,
        carried: Option<&'a [Key]>,
    ) -> Result<Candidates<'a>, Refusal> {
        match (self.keyring, &signed.signer.key_id, carried) {
            (Some(ring), id, _) if ring.lone_keys().len() > 0 => {
                let by_id = id.iter().flat_map(|id| ring.with_id(id));
                let keys = carried.filter(|_| id.is_none()).unwrap_or_default();
                let listed = by_id.chain(keys.iter().flat_map(|key| ring.with_key(key)));
                let entries = listed.filter(|entry| !entry.is_lone).chain(ring.lone_keys());
                self.among(entries, signed, carried)
            }
            (Some(ring), Some(id), _) => self.among(ring.with_id(id).iter(), signed, carried),
            (Some(ring), None, Some(keys)) => {
                self.among(keys.iter().flat_map(|key| ring.with_key(key)), signed, carried)
            }
            (None, _, Some(keys)) => {
                let hash = signed.signer.hash.unwrap_or(Hash::Sha256);
                Ok(smallvec![Candidate {
                    id: None,
                    place: None,
                    key: public_key::settled(keys)?,
                    hash,
                    objection: None,
                }])
            }
            (None, Some(_), None) => Err(Reason::UnknownKey.into()),
            (_, None, None) => Err(missing("key_id or public_key, and --keys is not one key file")),
        }
    }

    /// Those `entries` that the record does not contradict, with the ones in force first.
    #[inline]
    fn among(
        &self,
        entries: impl Iterator<Item = &'a Entry>,
        signed: &Signed,
        carried: Option<&[Key]>,
    ) -> Result<Candidates<'a>, Refusal> {
        let (mut candidates, mut reason_for_none) = (Candidates::new(), Reason::UnknownKey);
        let signer = &signed.signer;
        for entry in entries {
            reason_for_none = Reason::KeyMismatch;
            // What an entry states, a record cannot override.
            if carried.is_none_or(|keys| keys.contains(&entry.key))
                && signer.scheme.is_none_or(|scheme| scheme == entry.key.scheme())
                && signer.curve.is_none_or(|curve| Some(curve) == entry.key.curve())
                && signer.hash.zip(entry.hash).is_none_or(|(named, stated)| named == stated)
            {
                candidates.push(self.candidate(signed, entry));
            }
        }
        if candidates.len() > 1 {
            candidates.sort_by_key(|candidate| candidate.objection.is_some());
            let in_force = candidates.partition_point(|candidate| candidate.objection.is_none());
            let first_kept = in_force.max(candidates.len().saturating_sub(MAX_RETIRED_KEYS));
            candidates.drain(in_force..first_kept);
        }
        if candidates.is_empty() { Err(reason_for_none.into()) } else { Ok(candidates) }
    }

    fn candidate(&self, signed: &Signed, entry: &'a Entry) -> Candidate<'a> {
        let hash = entry.hash.or(signed.signer.hash).unwrap_or(Hash::Sha256);
        let is_digest = matches!(signed.content, Content::Digest(_));
        let objection = entry
            .objection(self.now)
            .or((is_digest && !self.policy.allow_digest).then_some(Reason::DigestNotAllowed))
            .or((hash == Hash::Sha1 && !self.policy.allow_sha1).then_some(Reason::Sha1NotAllowed));
        Candidate {
            id: Some(&entry.id),
            place: Some(entry.place),
            key: &entry.key,
            hash,
            objection,
        }
    }
}
