//! What the certificate authorities say of a chain. The caller examines each distinct chain once.
//! Its answer holds for all times, so only dates are compared for each record.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use crate::bytes::der;
use crate::bytes::hash::Hash;
use crate::reason::Reason;
use crate::schemes;
use crate::schemes::interface::Parameters;

/// About 100 MB. When the cache is full, half of it is dropped.
const MAX_CHAINS: usize = 1 << 18;

/// Takes the certificates of a chain, the device's first. `None` if the caller was interrupted, in
/// which case it must discard the batch.
pub type Examine = dyn Fn(Vec<&[u8]>) -> Option<Standing> + Send + Sync;

/// Something that a path to an authority needs, and the reason if it is lacking.
pub struct Condition {
    pub reason: Reason,
    pub detail: String,
    /// When it is met, in Unix seconds. Empty if never.
    pub span: RangeInclusive<f64>,
}

/// What is known of one chain.
pub struct Standing {
    /// Of the device, if an authority vouches for it.
    pub common_name: Option<String>,
    /// The conditions of each path. There are several if an authority was renewed.
    pub paths: Vec<Vec<Condition>>,
    /// The `identity` of each issuer's key, since a keyring may revoke it.
    pub(crate) issuers: Vec<[u8; 32]>,
}

/// Empty while a thread examines the chain. Others that need it wait for the lock.
type Slot = Arc<Mutex<Option<Arc<Standing>>>>;

/// The caller's authorities and CRLs, with a cache of their answers.
pub struct Authorities {
    examine: Box<Examine>,
    /// By the chain's SHA-256.
    known: Mutex<HashMap<[u8; 32], Slot>>,
}

impl Authorities {
    pub fn new(examine: Box<Examine>) -> Self {
        Self { examine, known: Mutex::default() }
    }

    /// Of certificates that stand end to end.
    pub(crate) fn standing(&self, chain: &[u8]) -> Option<Arc<Standing>> {
        let slot = self.slot(*Hash::Sha256.of(chain).bytes().first_chunk().expect("it has 32"));
        let mut standing = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if standing.is_none() {
            *standing = (self.examine)(der::sequences(chain).collect()).map(Arc::new);
        }
        standing.clone()
    }

    fn slot(&self, digest: [u8; 32]) -> Slot {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= MAX_CHAINS {
            let mut keeps = [true, false].into_iter().cycle();
            known.retain(|_, _| keeps.next() == Some(true));
        }
        known.entry(digest).or_default().clone()
    }
}

impl Standing {
    /// `issuers` are the certificates above the device's, on any of the `paths`.
    pub fn new(common_name: Option<String>, paths: Vec<Vec<Condition>>, issuers: &[&[u8]]) -> Self {
        // No keyring can hold a key that cannot be read.
        let keys = issuers.iter().flat_map(|it| schemes::read_key(it, Parameters::default()));
        let issuers = keys.filter_map(|keys| Some(keys.first()?.data.identity())).collect();
        Self { common_name, paths, issuers }
    }

    /// Why no path holds, if so. Certificates are judged at `time`, and CRLs `now`.
    #[inline]
    pub(crate) fn objection(&self, time: f64, now: f64) -> Option<(Reason, &str)> {
        let is_lacking = |condition: &&Condition| {
            !condition.span.contains(if condition.reason == Reason::StaleCrl {
                &now
            } else {
                &time
            })
        };
        let mut objection = None;
        for path in &self.paths {
            let lacking = path.iter().find(is_lacking)?;
            // If several paths fail, a reason that is not about dates tells the user more.
            if objection.is_none_or(|(reason, _)| is_about_dates(reason)) {
                objection = Some((lacking.reason, &*lacking.detail));
            }
        }
        objection.or(Some((Reason::UnknownIssuer, "")))
    }

    /// Whether it leads to none of the authorities.
    #[inline]
    pub(crate) fn is_foreign(&self) -> bool {
        self.paths.iter().flatten().all(|condition| condition.reason == Reason::UnknownIssuer)
    }

    /// From the earliest start of a path to the latest end.
    pub(crate) fn dates(&self) -> Option<(f64, f64)> {
        let of_path = |path: &Vec<Condition>| {
            let dates = path.iter().filter(|condition| is_about_dates(condition.reason));
            let spans = dates.map(|condition| condition.span.clone().into_inner());
            spans.reduce(|one, other| (one.0.max(other.0), one.1.min(other.1)))
        };
        let spans = self.paths.iter().filter_map(of_path);
        spans.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)))
    }
}

fn is_about_dates(reason: Reason) -> bool {
    matches!(reason, Reason::ExpiredCertificate | Reason::CertificateNotYetValid)
}

#[cfg(test)]
mod tests;
