//! The trust rules: which keys may vouch for a record.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::authorities::{Authorities, Standing};
use super::carried::CarriedKeys;
use super::keyring::{Entry, Keyring};
use crate::bytes::fields::missing;
use crate::bytes::hash::Hash;
use crate::formats::options::Options;
use crate::reason::{Reason, Refusal, Result};
use crate::schemes;
use crate::schemes::interface::{Candidate, Content, Key, SchemeId, Signed, Signer};

/// A revoked or expired key is tried only to name the reason, and costs one more verification per
/// record. So only the last few of an id are tried.
const MAX_RETIRED_KEYS: usize = 4;

/// The keys to try on one signature. Nearly always there is one.
pub type Candidates<'a> = SmallVec<[Candidate<'a>; 1]>;

/// A keyring, a policy and a time, which together choose the keys to try.
#[derive(Clone, Copy)]
pub struct Trust<'a> {
    pub keyring: Option<&'a Keyring>,
    pub options: &'a Options,
    /// The verifier's time, in Unix seconds.
    pub now: f64,
    /// When the record at hand was received, if dates are compared with that.
    pub(crate) received: Option<f64>,
}

impl<'a> Trust<'a> {
    pub fn new(keyring: Option<&'a Keyring>, options: &'a Options, now: f64) -> Self {
        Self { keyring, options, now, received: None }
    }

    pub(crate) fn at(self, received: Option<f64>) -> Self {
        Self { received, ..self }
    }

    /// The keys to try, at least one.
    #[inline(always)]
    pub(crate) fn candidates(
        &self,
        signed: &Signed,
        carried_keys: &'a mut CarriedKeys,
    ) -> Result<Candidates<'a>> {
        let Some(bytes) = self.carried_by(&signed.signer)? else {
            return self.listed(signed, None);
        };
        let carried = carried_keys.read(bytes, signed.signer.parameters, self.authorities())?;
        match carried.standing.as_deref().zip(self.keyring) {
            // A certificate that is none of our authorities' business is only a key.
            Some((standing, ring))
                if !standing.is_foreign() || ring.with_key(&carried.keys[0]).next().is_none() =>
            {
                Ok([self.certified(signed, &carried.keys[0], standing, ring)?].into())
            }
            _ => self.listed(signed, Some(&carried.keys)),
        }
    }

    /// Like `candidates`, for a later round of a signature that had several. It skips the
    /// authorities, since a certificate gives only one candidate.
    pub(crate) fn candidates_again(
        &self,
        signed: &Signed,
        carried_keys: &'a mut CarriedKeys,
    ) -> Result<Candidates<'a>> {
        let Some(bytes) = self.carried_by(&signed.signer)? else {
            return self.listed(signed, None);
        };
        self.listed(signed, Some(&carried_keys.read(bytes, signed.signer.parameters, None)?.keys))
    }

    /// The signer's own key or certificates, if it has any that count.
    #[inline(always)]
    pub fn carried_by<'s>(&self, signer: &'s Signer) -> Result<Option<&'s [u8]>> {
        let key = signer.public_key.as_deref();
        let Some(chain) = &signer.chain else { return Ok(key) };
        let is_needed = match self.authorities() {
            Some(_) => !key.is_some_and(schemes::is_certificate),
            None => {
                let is_unnamed =
                    |ring: &Keyring| signer.key_id.is_none() && ring.lone_keys().len() == 0;
                key.is_none() && self.keyring.is_none_or(is_unnamed)
            }
        };
        if !is_needed {
            return Ok(key);
        }
        let chain = chain.as_deref().map_err(Refusal::clone)?;
        let read = |bytes| schemes::read_key(bytes, signer.parameters);
        match key {
            Some(key) if !read(key)?.contains(&read(chain)?[0]) => {
                Err(Reason::KeyMismatch.because("the record's key is not that of its certificate"))
            }
            _ => Ok(Some(chain)),
        }
    }

    fn authorities(&self) -> Option<&'a Authorities> {
        self.keyring?.authorities()
    }

    /// The time with which dates are compared.
    fn time(&self) -> f64 {
        self.received.unwrap_or(self.now)
    }

    /// The key of a certificate that the record carries, under the name that it gives the device.
    fn certified(
        &self,
        signed: &Signed,
        key: &'a Key,
        standing: &'a Standing,
        ring: &'a Keyring,
    ) -> Result<Candidate<'a>> {
        let (signer, name) = (&signed.signer, standing.common_name.as_deref());
        // A listed key keeps the keyring's id. With two ids it would have two replay counters.
        let listed = ring.with_key(key).map(|entry| &*entry.id);
        let id =
            listed.min_by_key(|&id| (Some(id) != name, id)).filter(|_| name.is_some()).or(name);
        if let Some(name) = name.filter(|name| names_another(signer, name))
            && signer.key_id.as_deref() != id
        {
            return Err(Reason::KeyMismatch.because(format!("the certificate is of {name:?}")));
        } else if matches!(key.scheme, SchemeId::External(_)) {
            return Err(Reason::KeyMismatch.because("this scheme has no certificates"));
        }
        let own = Candidate { id, ..own_key(signed, key) };
        let objection = (ring.limits_on(key).objection(self.time()).map(|reason| (reason, "")))
            .or_else(|| self.objection_to_chain(standing))
            .or(id.is_none().then_some((Reason::NoCommonName, "")));
        Ok(self.objecting(own, objection, signed))
    }

    /// The keyring's keys for the record, or without a keyring its own.
    #[inline(always)]
    fn listed(&self, signed: &Signed, carried: Option<&'a [Key]>) -> Result<Candidates<'a>> {
        let id = match (&signed.signer.binary_id, self.keyring) {
            (Some(bytes), Some(ring)) => {
                signed.signer.key_id.as_deref().map(|id| ring.spelling(id, bytes))
            }
            _ => signed.signer.key_id.as_deref(),
        };
        match (self.keyring, id, carried) {
            (Some(ring), id, _) if ring.lone_keys().len() > 0 => {
                let by_id = id.iter().flat_map(|id| ring.with_id(id));
                let keys = carried.filter(|_| id.is_none()).unwrap_or_default();
                let listed = by_id.chain(keys.iter().flat_map(|key| ring.with_key(key)));
                let entries = listed.filter(|entry| !entry.is_lone).chain(ring.lone_keys());
                self.among(entries, signed, carried)
            }
            (Some(ring), Some(id), _) => match ring.with_id(id) {
                [] => Err(ring.unknown(id)),
                entries => self.among(entries.iter(), signed, carried),
            },
            (Some(ring), None, Some(keys)) => {
                self.among(keys.iter().flat_map(|key| ring.with_key(key)), signed, carried)
            }
            (None, _, Some(keys)) => Ok([own_key(signed, schemes::only_key(keys)?)].into()),
            (None, Some(_), None) => Err(Reason::UnknownKey.into()),
            (_, None, None) => Err(missing("key_id or public_key, and --keys is not one key file")),
        }
    }

    /// The candidate to try first: the one that last succeeded, if it would give the same valid
    /// verdict as any candidate before it. So the order of trying never shows in a verdict.
    pub(crate) fn likeliest<'c>(&self, candidates: &'c [Candidate<'a>]) -> &'c Candidate<'a> {
        let first = &candidates[0];
        let last = self.last_success(first.place).map(|last| last.load(Relaxed));
        // Whether a signature needs lenient DER can depend on the curve.
        let is_alike = |other: &&Candidate| {
            other.id == first.id
                && other.objection.is_none()
                && (!self.options.policy.lenient_der
                    || other.key.data.curve() == first.key.data.curve())
        };
        candidates.iter().take_while(is_alike).find(|it| it.place == last).unwrap_or(first)
    }

    /// Remembers which key succeeded, among the candidates that start at the place `first`.
    pub(crate) fn note_success(&self, first: Option<u32>, place: Option<u32>) {
        if let Some((last, place)) = self.last_success(first).zip(place) {
            last.store(place, Relaxed);
        }
    }

    fn last_success(&self, first: Option<u32>) -> Option<&AtomicU32> {
        Some(&self.keyring?.last_successes[first? as usize])
    }

    /// Those `entries` that the record does not contradict, with the ones in force first.
    #[inline(always)]
    fn among(
        &self,
        entries: impl Iterator<Item = &'a Entry>,
        signed: &Signed,
        carried: Option<&[Key]>,
    ) -> Result<Candidates<'a>> {
        let (mut candidates, mut reason_for_none) = (Candidates::new(), Reason::UnknownKey);
        let stated = signed.signer.parameters;
        for entry in entries {
            reason_for_none = Reason::KeyMismatch;
            // What an entry states, a record cannot override.
            if carried.is_none_or(|keys| keys.contains(&entry.key))
                && stated.scheme.is_none_or(|it| {
                    it == entry.scheme || it.key_scheme() == entry.scheme || it == entry.key.scheme
                })
                && stated.curve.is_none_or(|curve| Some(curve) == entry.key.data.curve())
                && stated.hash.zip(entry.hash).is_none_or(|(stated, listed)| stated == listed)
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

    #[inline(always)]
    fn candidate(&self, signed: &Signed, entry: &'a Entry) -> Candidate<'a> {
        let stated = signed.signer.parameters;
        let listed = Candidate {
            id: Some(&entry.id),
            place: Some(entry.place),
            scheme: stated.scheme.filter(|&it| it != entry.key.scheme).unwrap_or(entry.scheme),
            hash: entry.hash.or(stated.hash).unwrap_or(Hash::Sha256),
            ..own_key(signed, &entry.key)
        };
        self.objecting(listed, self.objection_to(entry), signed)
    }

    /// Why an entry is not in force, if so, with any cause in words.
    #[inline(always)]
    pub fn objection_to(&self, entry: &'a Entry) -> Option<(Reason, &'a str)> {
        entry.objection(self.time()).map(|reason| (reason, "")).or_else(|| {
            let (certificate, authorities) = (entry.certificate.as_ref()?, self.authorities()?);
            match certificate.standing(authorities) {
                Some(standing) => self.objection_to_chain(standing),
                None => Some((Reason::BadCertificate, "")),
            }
        })
    }

    #[inline(always)]
    fn objection_to_chain(&self, standing: &'a Standing) -> Option<(Reason, &'a str)> {
        if self.keyring?.revokes_an_issuer(standing) {
            return Some((Reason::RevokedKey, "the keyring revokes the key of an issuer"));
        }
        standing.objection(self.time(), self.now)
    }

    /// The candidate with this `objection`, or else with any that the policy has to a weak form.
    #[inline(always)]
    fn objecting(
        &self,
        candidate: Candidate<'a>,
        objection: Option<(Reason, &'a str)>,
        signed: &Signed,
    ) -> Candidate<'a> {
        let ((reason, detail), policy) = (objection.unzip(), self.options.policy);
        let is_digest = matches!(signed.content, Content::Digest(_));
        let is_sha1 = candidate.hash == Hash::Sha1;
        let objection = reason
            .or((is_digest && !policy.allow_digest).then_some(Reason::DigestNotAllowed))
            .or((is_sha1 && !policy.allow_sha1).then_some(Reason::Sha1NotAllowed));
        Candidate { objection, detail: detail.unwrap_or_default(), ..candidate }
    }
}

/// A key of which nothing is known but what the record says.
#[inline(always)]
fn own_key<'a>(signed: &Signed, key: &'a Key) -> Candidate<'a> {
    let stated = signed.signer.parameters;
    let (scheme, hash) = (stated.scheme.unwrap_or(key.scheme), stated.hash.unwrap_or(Hash::Sha256));
    Candidate { id: None, place: None, key, scheme, hash, objection: None, detail: "" }
}

/// A certificate writes a binary id in hex, in either case.
fn names_another(signer: &Signer, common_name: &str) -> bool {
    let is_in_hex = |id: &[u8]| const_hex::encode(id).eq_ignore_ascii_case(common_name);
    signer.key_id.as_deref().is_some_and(|id| id != common_name)
        && !signer.binary_id.as_deref().is_some_and(is_in_hex)
}
