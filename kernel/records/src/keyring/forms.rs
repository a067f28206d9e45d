//! The forms of a keyring file: a table in JSON or CSV, a JWK set, or one key.

use super::Keyring;
use super::entry::{Entry, EntryFields, EntrySchema};
use super::overlooked;
use crate::columns::Columns;
use crate::csv::SEPARATORS;
use crate::field_map::FieldMap;
use crate::fields::{Field, Fields, Schema, Value};
use crate::framing::{Format, Framer, FramingLost, Subject, records_in, without_mark};
use crate::json;
use crate::jwk::Jwk;
use crate::options::{Limits, Options};
use crate::reason::Refusal;

/// Few enough to hold twice.
const ENTRIES_AT_ONCE: usize = 4096;

#[derive(Debug, PartialEq, Eq)]
pub struct KeyringError {
    pub line: Option<u64>,
    pub detail: String,
}

impl From<Refusal> for KeyringError {
    fn from(refusal: Refusal) -> Self {
        Self { line: None, detail: refusal.detail }
    }
}

impl From<FramingLost> for KeyringError {
    fn from(FramingLost(detail): FramingLost) -> Self {
        Self { line: None, detail }
    }
}

struct DocumentSchema;

impl Schema for DocumentSchema {
    const NAMES: &[&str] = &["keys", "kty", "key_id"];
}

impl Keyring {
    /// One bad entry refuses the whole ring: it may be the one that revokes a key.
    pub fn read(data: &[u8], options: &Options) -> Result<Self, KeyringError> {
        // The limits are on records. A keyring is the verifier's own.
        let options = &Options { limits: Limits::default(), ..options.clone() };
        if let Some(mut entry) = read_lone_key(data, options)? {
            entry.id = entry.key.fingerprint().into();
            return Ok(Self::new(vec![entry], true));
        }
        let document =
            Fields::<DocumentSchema, 3>::of_json(without_mark(data), options.limits.nesting);
        let entries = match document.as_ref().map(Fields::all) {
            Ok([Some(keys), None, None]) => {
                overlooked::refuse_in_set(without_mark(data), options.limits.nesting)?;
                read_set(keys, options)?
            }
            _ => read_table(data, options)?,
        };
        if entries.is_empty() {
            return Err(KeyringError { line: None, detail: "it holds no keys".into() });
        }
        Ok(Self::new(entries, false))
    }
}

/// A table with one row must never pass for this, which would trust its key for every id.
fn read_lone_key(data: &[u8], options: &Options) -> Result<Option<Entry>, Refusal> {
    let read = |key: Value| {
        let mut fields = EntryFields::default();
        fields.set("public_key", || key);
        Entry::read(&fields, false, options).map(Some)
    };
    let text = without_mark(data).trim_ascii();
    let is_one_word = |line: &[u8]| !line.iter().any(|byte| b"\",;\t|{[".contains(byte));
    let is_pem = text.starts_with(b"-----BEGIN")
        || text.starts_with(b"Certificate:")
        || text.starts_with(b"Bag Attributes");
    let is_der = data.starts_with(&[0x30]) && data.iter().take(8).any(|&byte| byte < b'\t');
    if text.is_empty() || data.len() > options.limits.record_bytes || has_pem_in_a_row(text) {
        Ok(None)
    } else if let binary @ Ok(_) = read(Value::Bytes(data.into())) {
        binary
    } else if is_der {
        read(Value::Bytes(data.into()))
    } else if is_pem || is_one_word(text) {
        read(Value::Text(String::from_utf8_lossy(text)))
    } else if EntryFields::of_json(text, options.limits.nesting)
        .is_ok_and(|entry| entry.has("kty") && !entry.has("key_id") && !entry.has("public_key"))
    {
        read_json_entry(text, options).map(Some)
    } else {
        Ok(None)
    }
}

/// Whether a PEM block shares a line with other cells, which may name or revoke it.
fn has_pem_in_a_row(text: &[u8]) -> bool {
    let find = memchr::memmem::find;
    let is_in_a_row = |line: &[u8]| {
        let line = line.trim_ascii();
        let after_end = find(line, b"-----END").and_then(|end| line.get(end + 5..));
        let after = after_end.and_then(|rest| rest.get(find(rest, b"-----")? + 5..));
        find(line, b"-----BEGIN").is_some_and(|at| at > 0)
            || after
                .and_then(<[u8]>::first)
                .is_some_and(|byte| SEPARATORS.contains(byte) || *byte == b' ')
    };
    !text.starts_with(b"{")
        && find(text, b"-----").is_some()
        && text.split(|byte| b"\r\n".contains(byte)).any(is_in_a_row)
}

fn read_set(keys: Field, options: &Options) -> Result<Vec<Entry>, KeyringError> {
    let mut entries = Vec::new();
    for (number, value) in (1..).zip(&keys.items(options.limits.nesting)?) {
        let json = Field { name: "each of keys", value }.object()?;
        if !Jwk::is_for_another_purpose(json) {
            let numbered = |refusal: Refusal| KeyringError {
                line: None,
                detail: format!("key {number}: {}", refusal.detail),
            };
            entries.push(read_json_entry(json.as_bytes(), options).map_err(numbered)?);
        }
    }
    Ok(entries)
}

fn read_table(data: &[u8], options: &Options) -> Result<Vec<Entry>, KeyringError> {
    let mut framer = Framer::new(None, Subject::Keys, options.limits, 0);
    framer.push(data);
    framer.end();
    let (mut entries, no_map) = (Vec::new(), FieldMap::default());
    while let Some(batch) = framer.cut(ENTRIES_AT_ONCE, true)? {
        let layout = framer.layout().expect("there is a batch");
        let columns = Columns::new::<EntrySchema>(&layout.header, layout.separator, &no_map);
        for (span, record) in records_in(&batch.data, &batch.spans) {
            let entry = options.limits.check(record).and_then(|()| {
                if layout.format == Format::Csv {
                    read_row_entry(record, &columns, options)
                } else {
                    read_json_entry(record, options)
                }
            });
            entries.push(
                entry
                    .map_err(|refusal| KeyringError { line: Some(span.line), ..refusal.into() })?,
            );
        }
    }
    Ok(entries)
}

fn read_row_entry(row: &[u8], columns: &Columns, options: &Options) -> Result<Entry, Refusal> {
    let (mut fields, mut unread) = (EntryFields::default(), Ok(()));
    columns.read(row, &mut fields, options.limits, |title, cell| {
        if unread.is_ok() {
            unread = overlooked::refuse(title, &cell.lossy_text());
        }
    })?;
    unread.and_then(|()| Entry::read(&fields, true, options))
}

fn read_json_entry(json: &[u8], options: &Options) -> Result<Entry, Refusal> {
    let (mut fields, mut unread, nesting) =
        (EntryFields::default(), Ok(()), options.limits.nesting);
    json::read_object(json, nesting, |name, token| {
        let name = name.unescape().unwrap_or_default();
        let position = EntrySchema::position(&name);
        if let Some(position) = position {
            fields.set_at(position, token.into());
        }
        if unread.is_ok() {
            unread = overlooked::refuse_member(&name, token, position.is_some(), nesting);
        }
    })?;
    fields.refuse_repeats().and(unread)?;
    let is_jwk = fields.has("kty") && !fields.has("public_key");
    if is_jwk {
        fields.replace("public_key", Value::Object(String::from_utf8_lossy(json.trim_ascii())));
    }
    Entry::read(&fields, !is_jwk, options)
}
