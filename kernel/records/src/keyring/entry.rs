//! One key of a keyring, and the terms on which it is trusted.

use std::ops::RangeInclusive;

use crate::fields::{Field, Fields, Schema, letters, missing};
use crate::hash::Hash;
use crate::jwk::Jwk;
use crate::options::Options;
use crate::public_key::{self, Key};
use crate::reason::{Reason, Refusal};
use crate::record::Scheme;
use crate::time;

pub struct EntrySchema;

impl Schema for EntrySchema {
    #[rustfmt::skip]
    const NAMES: &[&str] = &[
        "key_id", "public_key", "curve", "hash", "scheme", "not_before", "not_after", "status",
        // An entry that is itself a JWK has these in place of the first two.
        "kid", "kty",
    ];

    /// Takes "Status" and "Not After" too: to ignore them as unknown would trust a key too far.
    fn position(name: &str) -> Option<usize> {
        let exact = Self::NAMES.iter().position(|known| *known == name);
        exact.or_else(|| {
            let letters: String = letters(name).collect();
            let is_named =
                |known: &&str| known.bytes().filter(|&byte| byte != b'_').eq(letters.bytes());
            Self::NAMES.iter().position(is_named)
        })
    }
}

pub type EntryFields<'a> = Fields<'a, EntrySchema, 10>;

#[derive(Clone)]
pub struct Entry {
    pub id: Box<str>,
    /// Among its keyring's entries.
    pub(crate) place: u32,
    pub key: Key,
    pub hash: Option<Hash>,
    /// In Unix seconds.
    validity: RangeInclusive<f64>,
    pub(super) is_revoked: bool,
}

impl Entry {
    /// Why this key cannot vouch for a record at the verifier's time `now`, if so.
    pub fn objection(&self, now: f64) -> Option<Reason> {
        if self.is_revoked {
            Some(Reason::RevokedKey)
        } else if now < *self.validity.start() {
            Some(Reason::KeyNotYetValid)
        } else {
            (!self.validity.contains(&now)).then_some(Reason::ExpiredKey)
        }
    }

    /// A key that `needs_id` and has none is refused; another is named by its fingerprint.
    pub(super) fn read(
        fields: &EntryFields,
        needs_id: bool,
        options: &Options,
    ) -> Result<Self, Refusal> {
        fields.refuse_repeats()?;
        let [key_id, public_key, curve, hash, scheme, not_before, not_after, status, kid, _kty] =
            fields.all();
        let id = key_id.or(kid).map(Field::label).transpose()?;
        if id.is_none() && needs_id {
            return Err(missing("key_id"));
        }

        let scheme =
            scheme.map(|field| Scheme::read(field, options)).transpose()?.unwrap_or(Scheme::Ecdsa);
        let (curve, hash) = scheme.read_parameters(curve, hash)?;
        let public_key = public_key.ok_or_else(|| missing("public_key"))?;
        let readings = public_key::readings(&public_key::read_bytes(public_key)?, scheme, curve)?;
        let key = public_key::settled(&readings)?.clone();
        let jwk = public_key
            .object()
            .or_else(|_| public_key.text())
            .ok()
            .filter(|text| text.trim_start().starts_with('{'));
        let start = not_before.map(read_time).transpose()?.map_or(f64::MIN, |span| *span.start());
        let end = not_after.map(read_time).transpose()?.map_or(f64::MAX, |span| *span.end());
        Ok(Self {
            id: id.map_or_else(|| key.fingerprint().into(), Box::from),
            place: 0,
            key,
            hash: hash.or(jwk.and_then(|json| Jwk::read(json).ok()?.hash)),
            validity: start..=end,
            is_revoked: status.map(read_is_revoked).transpose()?.unwrap_or(false),
        })
    }
}

fn read_time(field: Field) -> Result<RangeInclusive<f64>, Refusal> {
    time::span(field.label()?)
        .map_err(|why| Reason::BadField.because(format!("{} {why}", field.with_value())))
}

fn read_is_revoked(field: Field) -> Result<bool, Refusal> {
    let lookup = |status: &str| match status.to_ascii_lowercase().as_str() {
        "active" => Some(false),
        "revoked" => Some(true),
        _ => None,
    };
    field.choice(lookup, Reason::BadField, ["active", "revoked"])
}
