//! The keys that records carry. Devices repeat theirs, and a compressed one costs a square root,
//! so what a key's bytes mean is remembered from batch to batch.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::authorities::{Authorities, Standing};
use crate::reason::{Reason, Refusal, Result};
use crate::schemes;
use crate::schemes::interface::{Curve, Key, Parameters, SchemeId};

/// Enough for some 20,000 keys. The cache is emptied when it is full.
const MAX_BYTES: usize = 8 << 20;
/// About what a key takes besides its own bytes.
const BYTES_PER_KEY: usize = 320;

/// What some bytes were found to mean, under a stated scheme and curve.
struct Reading {
    /// Of the bytes and what was stated.
    hash: u64,
    bytes: Box<[u8]>,
    stated: (Option<SchemeId>, Option<Curve>),
    carried: Result<Carried>,
}

/// What a record's own key is.
pub struct Carried {
    /// Every key that its bytes can mean.
    pub keys: Vec<Key>,
    /// If it is a certificate, and there are authorities.
    pub standing: Option<Arc<Standing>>,
}

/// A cache of decoded keys. It must be used with one keyring only, whose authorities it reflects.
#[derive(Default)]
pub struct CarriedKeys {
    readings: HashTable<Reading>,
    hasher: RandomState,
    bytes: usize,
}

impl CarriedKeys {
    pub(crate) fn read(
        &mut self,
        bytes: &[u8],
        stated: Parameters,
        authorities: Option<&Authorities>,
    ) -> Result<&Carried> {
        if self.bytes > MAX_BYTES {
            self.readings.clear();
            self.bytes = 0;
        }
        let mut read = || {
            self.bytes += BYTES_PER_KEY + bytes.len();
            let keys = schemes::read_key(bytes, stated)?;
            let authorities = authorities.filter(|_| schemes::is_certificate(bytes));
            let standing = authorities.map(|it| it.standing(bytes).ok_or(Reason::BadCertificate));
            Ok(Carried { keys, standing: standing.transpose()? })
        };
        let stated = (stated.scheme, stated.curve);
        let hash = self.hasher.hash_one((bytes, stated));
        let is_it = |known: &Reading| *known.bytes == *bytes && known.stated == stated;
        let reading = self.readings.entry(hash, is_it, |known| known.hash);
        let new = || Reading { hash, bytes: bytes.into(), stated, carried: read() };
        reading.or_insert_with(new).into_mut().carried.as_ref().map_err(Refusal::clone)
    }
}

#[cfg(test)]
mod tests;
