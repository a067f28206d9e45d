//! The keys that a verifier trusts.

use std::ops::{Range, RangeInclusive};

use foldhash::HashMap;
use sigfleet_ecdsa::PublicKey;

use crate::fields::{Field, Fields, Schema, Value, missing};
use crate::hash::Hash;
use crate::public_key::{self, read_curve};
use crate::reason::{Reason, Refusal};
use crate::record::{read_key_bytes, read_scheme};
use crate::{lines, time};

pub struct Entry {
    pub id: Box<str>,
    pub key: PublicKey,
    pub hash: Option<Hash>,
    /// In Unix seconds.
    validity: RangeInclusive<f64>,
    is_revoked: bool,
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
}

pub struct Keyring {
    /// Sorted by id.
    entries: Vec<Entry>,
    by_id: HashMap<Box<str>, Range<usize>>,
    by_key: HashMap<PublicKey, Vec<usize>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum KeyringError {
    Empty,
    BadEntry { line: u64, detail: String },
}

impl std::fmt::Display for KeyringError {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Empty => write!(out, "it holds no keys"),
            Self::BadEntry { line, detail } => write!(out, "line {line}: {detail}"),
        }
    }
}

impl std::error::Error for KeyringError {}

impl Keyring {
    /// One bad entry refuses the whole ring: it may be the one that revokes a key.
    pub fn from_json_lines(data: &[u8]) -> Result<Self, KeyringError> {
        let read = |(before, line): (u64, &[u8])| {
            let bad = |refusal: Refusal| KeyringError::BadEntry {
                line: before + 1,
                detail: refusal.detail,
            };
            read_entry(line).map_err(bad)
        };
        let entries: Vec<Entry> = lines::records(data).map(read).collect::<Result<_, _>>()?;
        if entries.is_empty() { Err(KeyringError::Empty) } else { Ok(Self::new(entries)) }
    }

    fn new(mut entries: Vec<Entry>) -> Self {
        entries.sort_by(|a, b| a.id.cmp(&b.id));
        let mut by_id = HashMap::<_, Range<usize>>::default();
        let mut by_key = HashMap::<_, Vec<usize>>::default();
        for (index, entry) in entries.iter().enumerate() {
            by_id.entry(entry.id.clone()).or_insert(index..index).end += 1;
            by_key.entry(entry.key.clone()).or_default().push(index);
        }
        // A key is revoked because others may hold it, under whatever name it is listed.
        for twins in by_key.values() {
            if twins.iter().any(|&twin| entries[twin].is_revoked) {
                twins.iter().for_each(|&twin| entries[twin].is_revoked = true);
            }
        }
        Self { entries, by_id, by_key }
    }

    pub(crate) fn with_id(&self, id: &str) -> &[Entry] {
        self.by_id.get(id).map_or(&[], |range| &self.entries[range.clone()])
    }

    pub(crate) fn with_key<'a>(
        &'a self,
        key: &PublicKey,
    ) -> impl Iterator<Item = &'a Entry> + use<'a> {
        self.by_key.get(key).into_iter().flatten().map(|&index| &self.entries[index])
    }
}

struct EntrySchema;

impl Schema for EntrySchema {
    #[rustfmt::skip]
    const NAMES: &[&str] = &[
        "key_id", "public_key", "curve", "hash", "scheme", "not_before", "not_after", "status",
        // Other people's words for the last three, known only so that they can be refused.
        "revoked", "revoked_at", "expires", "expires_at", "expiry", "valid_from", "valid_until", "valid_to",
    ];

    /// Takes "Status" and "Not After" too: to ignore them as unknown would trust a key too far.
    fn position(name: &str) -> Option<usize> {
        let name = name.trim().to_ascii_lowercase().replace([' ', '-', '_'], "");
        Self::NAMES
            .iter()
            .position(|known| known.bytes().filter(|&byte| byte != b'_').eq(name.bytes()))
    }
}

fn read_entry(line: &[u8]) -> Result<Entry, Refusal> {
    let mut fields = Fields::<EntrySchema, 16>::default();
    fields.read_json(line)?;
    fields.refuse_repeats()?;
    let [key_id, public_key, curve, hash, scheme, not_before, not_after, status, misnamed @ ..] =
        fields.all();
    let limits_trust = |field: &Field| !matches!(field.value, Value::Other("false"));
    if let Some(Field { name, .. }) = misnamed.into_iter().flatten().find(limits_trust) {
        let detail = format!("{name} would be ignored; use status, not_before or not_after");
        return Err(Reason::BadField.because(detail));
    }

    let id = key_id.ok_or_else(|| missing("key_id"))?.label()?.into();
    scheme.map(read_scheme).transpose()?;
    let key_bytes = read_key_bytes(public_key.ok_or_else(|| missing("public_key"))?)?;
    let readings = public_key::readings(&key_bytes, curve.map(read_curve).transpose()?)?;
    let start = not_before.map(read_time).transpose()?.map_or(f64::MIN, |span| *span.start());
    let end = not_after.map(read_time).transpose()?.map_or(f64::MAX, |span| *span.end());
    Ok(Entry {
        id,
        key: public_key::settled(&readings)?.clone(),
        hash: hash.map(Hash::read).transpose()?,
        validity: start..=end,
        is_revoked: status.map(read_is_revoked).transpose()?.unwrap_or(false),
    })
}

fn read_time(field: Field) -> Result<RangeInclusive<f64>, Refusal> {
    time::span(field.label()?).ok_or_else(|| field.must_be(time::FORMS))
}

fn read_is_revoked(field: Field) -> Result<bool, Refusal> {
    let lookup = |status: &str| match status.to_ascii_lowercase().as_str() {
        "active" => Some(false),
        "revoked" => Some(true),
        _ => None,
    };
    field.choice(lookup, Reason::BadField, &["active", "revoked"])
}
