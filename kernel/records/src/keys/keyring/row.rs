//! One entry as a file gives it: a CSV row or a JSON object.

use super::entry::{Entry, Terms};
use super::notes::{Notes, shortened};
use super::unread::refuse_limits;
use crate::bytes::fields::{Schema, Value};
use crate::bytes::json;
use crate::formats::columns::Columns;
use crate::formats::jwk::{Jwk, as_jwk};
use crate::formats::options::Options;
use crate::formats::schemas::{EntryFields, EntrySchema};
use crate::reason::{Refusal, Result};
use crate::schemes::interface::Key;

/// The fields of an entry, before they are decoded.
#[derive(Default)]
pub struct Row<'a> {
    pub fields: EntryFields<'a>,
    /// Whether the row itself is a JWK, which needs no id.
    pub is_jwk: bool,
    /// The first field that is not read and seems to limit trust.
    pub unread_limit: Option<Refusal>,
}

impl<'a> Row<'a> {
    pub fn from_csv(
        row: &'a [u8],
        columns: &Columns,
        options: &Options,
        notes: &mut Notes,
    ) -> Result<Self> {
        let (mut fields, mut this) = (EntryFields::default(), Self::default());
        columns.read(row, &mut fields, options.limits, |title, cell| {
            if !(title.is_empty() && cell.is_blank()) {
                let text = cell.text().unwrap_or_else(|| cell.lossy_text());
                this.skip(title, &Value::Text(text), options, notes);
            }
        })?;
        this.fields = fields;
        Ok(this)
    }

    pub fn from_json(json: &'a [u8], options: &Options, notes: &mut Notes) -> Result<Self> {
        let (mut this, mut jwk_members) = (Self::default(), Vec::new());
        json::read_object(json, options.limits.nesting, |name, token| {
            let name = name.unescape().unwrap_or_default();
            match EntrySchema::position(&name) {
                Some(position) => this.fields.set_at(position, token.into()),
                None if Jwk::reads(&name) => jwk_members.push((name, token)),
                None => this.skip(&name, &token.into(), options, notes),
            }
        })?;
        this.fields.refuse_repeats()?;
        this.is_jwk = this.fields.has("kty") && !this.fields.has("public_key");
        if this.is_jwk {
            let whole = Value::Object(String::from_utf8_lossy(json.trim_ascii()));
            this.fields.replace("public_key", whole);
        } else {
            for (name, token) in jwk_members {
                this.skip(&name, &token.into(), options, notes);
            }
        }
        Ok(this)
    }

    /// Notes a field that is not read, and checks it for a limit.
    pub fn skip(&mut self, name: &str, value: &Value, options: &Options, notes: &mut Notes) {
        notes.add_field(name);
        if self.unread_limit.is_none() {
            self.unread_limit = refuse_limits(name, value, options.limits.nesting).err();
        }
    }

    pub fn into_entry(
        mut self,
        needs_id: bool,
        options: &Options,
        notes: &mut Notes,
    ) -> Result<Entry> {
        let entry = Entry::read(&self.fields, needs_id && !self.is_jwk, options)?;
        let fields = std::mem::take(&mut self.fields);
        let key = fields.get("public_key").expect("the entry has a key");
        if let Some(jwk) = as_jwk(key).filter(|_| !self.is_jwk) {
            json::read_object(jwk.as_bytes(), options.limits.nesting, |name, token| {
                let name = name.unescape().unwrap_or_default();
                if !Jwk::reads(&name) {
                    self.skip(&name, &token.into(), options, notes);
                }
            })?;
        } else if is_chain(key.value) {
            notes.chains.add(|| format!("the key {:?}", shortened(&entry.id)));
        }
        // No further limit matters to a revoked key.
        self.unread_limit.filter(|_| !entry.terms.is_revoked).map_or(Ok(entry), Err)
    }

    /// The terms of a row that adds no key. A limit that cannot be read counts as a revocation.
    pub fn strictest_terms(&self) -> Terms {
        let terms = Terms::read(&self.fields).ok().filter(|_| self.unread_limit.is_none());
        terms.unwrap_or(Terms::REVOKED)
    }

    /// The key alone, whatever the row's terms, and whatever purpose its JWK states.
    pub fn into_key(mut self, options: &Options) -> Result<Key> {
        if let Some(json) = self.fields.get("public_key").and_then(as_jwk) {
            let spki = Jwk::read_for_any_purpose(json)?.spki;
            self.fields.replace("public_key", Value::Bytes(spki.into()));
        }
        for term in ["not_before", "not_after", "status"] {
            self.fields.replace(term, Value::Null);
        }
        Ok(Entry::read(&self.fields, false, options)?.key)
    }
}

/// Whether a key that was read has several PEM blocks, which only certificates may have.
fn is_chain(key: &Value) -> bool {
    let bytes = match key {
        Value::Text(text) => text.as_bytes(),
        Value::Bytes(bytes) => bytes,
        _ => return false,
    };
    // One block has twenty dashes, and counting them is much quicker than the search.
    let mut dashes = memchr::memchr_iter(b'-', bytes);
    dashes.nth(20).is_some() && memchr::memmem::find_iter(bytes, b"-----BEGIN").nth(1).is_some()
}
