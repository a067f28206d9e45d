//! Verdicts as JSON Lines.

use crate::fields::Value;
use crate::parsed::{Answers, Parsed};
use crate::reason::Reason;

pub struct Verdicts {
    pub lines: Vec<u8>,
    /// Each record's `Reason`, by number.
    pub reasons: Vec<u8>,
}

impl Parsed {
    /// `file` is named in the verdicts of records that cannot be read.
    pub fn render(&self, answers: Answers, file: Option<&str>) -> Verdicts {
        self.assert_answered(answers);
        let mut lines = Vec::with_capacity(self.names.len() + 48 * self.records.len());
        let mut reasons = Vec::with_capacity(self.records.len());
        for record in &self.records {
            let outcome = self.outcome(record, answers);
            let reason = outcome.map_or_else(|refusal| refusal.reason, |signer| signer.reason);
            let names =
                outcome.ok().and_then(|signer| signer.names.as_ref()).unwrap_or(&record.names);
            reasons.push(reason as u8);

            lines.extend_from_slice(b"{\"index\":");
            lines.extend_from_slice(itoa::Buffer::new().format(record.span.index).as_bytes());
            lines.extend_from_slice(&self.names[names.clone()]);
            if let Some(counter) = outcome.ok().and_then(|signer| signer.counter) {
                number_member(&mut lines, "counter", counter);
            }
            text_member(&mut lines, "verdict", reason.verdict());
            if reason != Reason::Valid {
                text_member(&mut lines, "reason", reason.code());
            }
            match outcome {
                Ok(signer) if signer.needed_lenience => {
                    json_member(&mut lines, "lenient_der", "true")
                }
                Err(refusal) if !refusal.detail.is_empty() => {
                    if let Some(file) = file {
                        text_member(&mut lines, "file", file);
                    }
                    number_member(&mut lines, "line", record.span.line);
                    text_member(&mut lines, "detail", &refusal.detail);
                }
                _ => {}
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

fn number_member(out: &mut Vec<u8>, name: &str, number: u64) {
    member_name(out, name);
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

#[inline(always)]
fn text_member(out: &mut Vec<u8>, name: &str, text: &str) {
    member_name(out, name);
    out.push(b'"');
    if text.bytes().all(|byte| IS_PLAIN[usize::from(byte)]) {
        out.extend_from_slice(text.as_bytes());
    } else {
        escaped_text(out, text);
    }
    out.push(b'"');
}

/// The bytes that stand for themselves in a string, whatever is around them.
const IS_PLAIN: [bool; 256] = {
    let (mut is_plain, mut byte) = ([false; 256], b' ');
    while byte <= b'~' {
        is_plain[byte as usize] = byte != b'"' && byte != b'\\';
        byte += 1;
    }
    is_plain
};

fn escaped_text(out: &mut Vec<u8>, text: &str) {
    for character in text.chars() {
        if matches!(character, '"' | '\\') {
            out.push(b'\\');
        }
        inert_character(out, character);
    }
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
        let digit = |shift: u32| b"0123456789abcdef"[character as usize >> shift & 15];
        out.extend_from_slice(&[b'\\', b'u', digit(12), digit(8), digit(4), digit(0)]);
    } else {
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
}
