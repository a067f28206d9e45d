//! Verdicts as JSON Lines.

use std::io::Write;

use crate::fields::Value;
use crate::reader::Parsed;
use crate::reason::Reason;

/// Where a batch stands in the input.
pub struct Origin<'a> {
    pub file: Option<&'a str>,
    pub first_index: u64,
    pub first_line: u64,
}

pub struct Verdicts {
    pub lines: Vec<u8>,
    /// Each record's `Reason`, by number.
    pub reasons: Vec<u8>,
}

impl Parsed {
    /// `holds` says for each signature of the batch whether it holds.
    pub fn render(&self, holds: &[bool], origin: &Origin) -> Verdicts {
        assert_eq!(holds.len(), self.meanings.len(), "one answer per signature");
        let mut lines = Vec::with_capacity(self.names.len() + 48 * self.records.len());
        let mut reasons = Vec::with_capacity(self.records.len());
        for (index, record) in (origin.first_index..).zip(&self.records) {
            let mut tried = record.signatures.iter().cloned().flatten();
            let signer = tried.find(|&signature| holds[signature]).map(|held| &self.meanings[held]);
            let reason = match &record.signatures {
                Ok(_) => signer.map_or(Reason::BadSignature, |signer| signer.reason),
                Err(refusal) => refusal.reason,
            };
            let names = signer.and_then(|signer| signer.names.as_ref()).unwrap_or(&record.names);
            reasons.push(reason as u8);

            lines.extend_from_slice(b"{\"index\":");
            lines.extend_from_slice(itoa::Buffer::new().format(index).as_bytes());
            lines.extend_from_slice(&self.names[names.clone()]);
            text_member(&mut lines, "verdict", reason.verdict());
            if reason != Reason::Valid {
                text_member(&mut lines, "reason", reason.code());
            }
            if signer.is_some_and(|signer| signer.needed_lenience) {
                json_member(&mut lines, "lenient_der", "true");
            }
            if let Err(refusal) = &record.signatures
                && !refusal.detail.is_empty()
            {
                if let Some(file) = origin.file {
                    text_member(&mut lines, "file", file);
                }
                json_member(
                    &mut lines,
                    "line",
                    &(origin.first_line + record.lines_before).to_string(),
                );
                text_member(&mut lines, "detail", &refusal.detail);
            }
            lines.extend_from_slice(b"}\n");
        }
        Verdicts { lines, reasons }
    }
}

/// The members that echo a record's names.
pub fn names(out: &mut Vec<u8>, id: Option<&Value>, key_id: Option<&str>) {
    match id {
        Some(Value::Text(text)) => text_member(out, "id", text),
        Some(Value::Bytes(bytes)) => text_member(out, "id", &const_hex::encode(bytes)),
        Some(Value::Number(json)) => json_member(out, "id", json),
        Some(Value::Object(json) | Value::Other(json)) => json_member(out, "id", json),
        Some(Value::Null | Value::Unusable(_)) | None => {}
    }
    if let Some(key_id) = key_id {
        text_member(out, "key_id", key_id);
    }
}

#[inline]
fn member_name(out: &mut Vec<u8>, name: &str) {
    out.extend_from_slice(b",\"");
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b"\":");
}

#[inline]
fn text_member(out: &mut Vec<u8>, name: &str, text: &str) {
    member_name(out, name);
    out.push(b'"');
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~') & (byte != b'"') & (byte != b'\\');
    if text.bytes().all(is_plain) {
        out.extend_from_slice(text.as_bytes());
    } else {
        for character in text.chars() {
            if matches!(character, '"' | '\\') {
                out.push(b'\\');
            }
            inert_character(out, character);
        }
    }
    out.push(b'"');
}

/// In checked JSON, white space is outside strings, and what `inert_character` escapes is inside.
fn json_member(out: &mut Vec<u8>, name: &str, json: &str) {
    member_name(out, name);
    for character in json.chars() {
        inert_character(out, if character.is_ascii_whitespace() { ' ' } else { character });
    }
}

/// Escapes what would steer a terminal, break a line or reorder the text around it.
fn inert_character(out: &mut Vec<u8>, character: char) {
    let steers = character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if steers {
        write!(out, "\\u{:04x}", u32::from(character)).expect("a Vec takes any write");
    } else {
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
}
