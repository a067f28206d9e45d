//! One key of a keyring, and the terms on which it is trusted.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::Arc;

use smol_str::SmolStr;

use super::certificate::Certificate;
use crate::bytes::fields::{Field, missing};
use crate::bytes::hash::Hash;
use crate::bytes::time;
use crate::formats::jwk::{Jwk, as_jwk};
use crate::formats::key_field::key_bytes;
use crate::formats::options::Options;
use crate::formats::schemas::EntryFields;
use crate::reason::{Reason, Result};
use crate::schemes;
use crate::schemes::interface::{Key, Parameters, SchemeId};

const FORMAT_VERSION: &str = "1";

/// One key of a keyring, under one id.
#[derive(Clone)]
pub struct Entry {
    pub id: SmolStr,
    /// Its position among the keyring's entries.
    pub(crate) place: u32,
    pub(super) shares_id_with_next: bool,
    pub key: Key,
    /// The key's own scheme, or another that uses the same keys, such as `rsa-pss`.
    pub scheme: SchemeId,
    pub hash: Option<Hash>,
    pub(super) terms: Terms,
    /// Kept only if `Options::keeps_certificates`.
    pub(crate) certificate: Option<Arc<Certificate>>,
    /// Whether it was a key file of its own, which serves every record, whatever id that names.
    pub(crate) is_lone: bool,
}

impl Entry {
    /// Why the keyring's own terms withhold this key at that `time`, if so.
    #[inline]
    pub fn objection(&self, time: f64) -> Option<Reason> {
        self.terms.objection(time)
    }

    pub(super) fn says_the_same_as(&self, other: &Self) -> bool {
        (&self.id, &self.key, self.scheme, self.hash, self.terms, self.is_lone)
            == (&other.id, &other.key, other.scheme, other.hash, other.terms, other.is_lone)
            && self.certificate == other.certificate
    }

    /// A key without an id is refused if it `needs_id`, and otherwise named by its fingerprint.
    pub(super) fn read(fields: &EntryFields, needs_id: bool, options: &Options) -> Result<Self> {
        fields.refuse_repeats()?;
        let terms = Terms::read(fields)?;
        let [key_id, public_key, curve, hash, scheme, .., kid, _kty] = fields.all();
        let id = key_id.or(kid).map(Field::label).transpose()?;
        if id.is_none() && needs_id {
            return Err(missing("key_id"));
        }

        let stated = schemes::read_parameters([scheme, curve, hash], &options.schemes)?;
        let public_key = public_key.ok_or_else(|| missing("public_key"))?;
        let (bytes, implied) = match as_jwk(public_key).map(Jwk::read).transpose()? {
            Some(jwk) => (Cow::Owned(jwk.spki), jwk.implied),
            None => (key_bytes(public_key)?, Parameters::default()),
        };
        let key = schemes::only_key(&schemes::read_key(&bytes, stated)?)?.clone();
        let certificate = match options.keeps_certificates {
            true => Certificate::read(&bytes, as_jwk(public_key), &key, options)?,
            false => None,
        };
        let id = id.map_or_else(|| key.fingerprint().into(), SmolStr::from);
        let (scheme, hash) = (stated.scheme.or(implied.scheme), stated.hash.or(implied.hash));
        let scheme = scheme.unwrap_or(key.scheme);
        Ok(Self {
            id,
            place: 0,
            shares_id_with_next: false,
            key,
            scheme,
            hash,
            terms,
            certificate,
            is_lone: false,
        })
    }
}

/// When a key is trusted. Times are in Unix seconds, and both ends count.
#[derive(Clone, Copy, PartialEq)]
pub struct Terms {
    pub not_before: f64,
    pub not_after: f64,
    pub is_revoked: bool,
}

impl Terms {
    pub const UNLIMITED: Self =
        Self { not_before: f64::MIN, not_after: f64::MAX, is_revoked: false };
    pub const REVOKED: Self = Self { is_revoked: true, ..Self::UNLIMITED };

    pub fn read(fields: &EntryFields) -> Result<Self> {
        let [.., not_before, not_after, status, version, _kid, _kty] = fields.all();
        // A later version may limit keys in ways that this one would miss.
        let version = version.map(Field::label).transpose()?.map_or("", str::trim);
        if !["", FORMAT_VERSION].contains(&version) {
            return Err(Reason::BadField.because(format!(
                "it has format version {version:.20}, and this sigfleet reads only {FORMAT_VERSION}"
            )));
        }
        Ok(Self {
            not_before: not_before
                .map(read_time)
                .transpose()?
                .map_or(f64::MIN, |span| *span.start()),
            not_after: not_after.map(read_time).transpose()?.map_or(f64::MAX, |span| *span.end()),
            is_revoked: status.map(read_is_revoked).transpose()?.unwrap_or(false),
        })
    }

    #[inline]
    pub fn objection(self, time: f64) -> Option<Reason> {
        if self.is_revoked {
            Some(Reason::RevokedKey)
        } else if time < self.not_before {
            Some(Reason::KeyNotYetValid)
        } else {
            (!(self.not_before..=self.not_after).contains(&time)).then_some(Reason::ExpiredKey)
        }
    }

    /// Applies the limits of `other` as well.
    pub fn narrow(&mut self, other: Self) {
        self.not_before = self.not_before.max(other.not_before);
        self.not_after = self.not_after.min(other.not_after);
        self.is_revoked |= other.is_revoked;
    }

    /// Covers the dates of `other` as well, as a renewal does. Nothing undoes a revocation.
    pub fn renew(&mut self, other: Self) {
        self.not_before = self.not_before.min(other.not_before);
        self.not_after = self.not_after.max(other.not_after);
        self.is_revoked |= other.is_revoked;
    }
}

fn read_time(field: Field) -> Result<RangeInclusive<f64>> {
    time::span(field.label()?)
        .map_err(|why| Reason::BadField.because(format!("{} {why}", field.with_value())))
}

pub fn read_is_revoked(field: Field) -> Result<bool> {
    let lookup = |status: &str| match status.to_ascii_lowercase().as_str() {
        "active" => Some(false),
        "revoked" => Some(true),
        _ => None,
    };
    field.choice(lookup, Reason::BadField, ["active", "revoked"])
}
