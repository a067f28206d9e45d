//! Verdicts as JSON Lines.

use sigfleet_records::{Detail, Id, Reason, Value, Verdict, read_object};

use crate::columns::Columns;
use crate::inert::inert_character;

pub fn to_json_lines(verdicts: &Columns) -> Vec<u8> {
    let mut out = Vec::with_capacity(80 * verdicts.reasons().len());
    for verdict in verdicts.rows() {
        out.extend_from_slice(b"{\"index\":");
        out.extend_from_slice(itoa::Buffer::new().format(verdict.index).as_bytes());
        match verdict.id {
            Some(Id { text, is_json: true }) => json_member(&mut out, "id", text),
            Some(Id { text, is_json: false }) => text_member(&mut out, "id", text),
            None => {}
        }
        if let Some(key_id) = verdict.key_id {
            text_member(&mut out, "key_id", key_id);
        }
        if let Some(counter) = verdict.counter {
            number_member(&mut out, "counter", counter);
        }
        if verdict.reason == Reason::Valid {
            out.extend_from_slice(br#","verdict":"valid""#);
        } else {
            text_member(&mut out, "verdict", verdict.reason.verdict());
            text_member(&mut out, "reason", verdict.reason.code());
        }
        if verdict.lenient_der {
            json_member(&mut out, "lenient_der", "true");
        }
        if let Some(Detail { file, line, place, text }) = verdict.detail {
            if let Some(file) = file {
                text_member(&mut out, "file", file);
            }
            number_member(&mut out, "line", line);
            if !place.is_empty() {
                text_member(&mut out, "place", place);
            }
            if !text.is_empty() {
                text_member(&mut out, "detail", text);
            }
        }
        out.extend_from_slice(b"}\n");
    }
    out
}

/// Reads verdicts that were stored: the output of a job to resume, or a pickle.
pub fn from_json_lines(lines: &[u8]) -> Option<Columns> {
    let (mut columns, mut members) = (Columns::default(), Vec::new());
    for line in lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        members.clear();
        // An id's nesting was limited when its record was read.
        read_object(line, usize::MAX, |name, value| members.push((name.unescape(), value.into())))
            .ok()?;
        let get = |wanted| match members.iter().find(|(name, _)| name.as_deref() == Some(wanted)) {
            Some((_, Value::Text(text))) => Some(Id { text, is_json: false }),
            Some((_, Value::Number(text) | Value::Object(text) | Value::Other(text))) => {
                Some(Id { text, is_json: true })
            }
            _ => None,
        };
        let text = |name| get(name).map(|value| value.text);
        let number = |name| text(name)?.parse().ok();
        let (file, detail) = (text("file"), text("detail").unwrap_or_default());
        let place = text("place").unwrap_or_default();
        columns.push(Verdict {
            id: get("id"),
            key_id: text("key_id"),
            counter: number("counter"),
            lenient_der: get("lenient_der").is_some(),
            detail: number("line").map(|line| Detail { file, line, place, text: detail }),
            ..Verdict::new(number("index")?, Reason::from_code(text("reason").unwrap_or_default())?)
        });
    }
    Some(columns)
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
    write_text(out, text);
}

#[inline(always)]
pub fn write_text(out: &mut Vec<u8>, text: &str) {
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

/// The size of some records once their control characters are escaped, as in a verdict that
/// repeats their ids. 0xc2 leads the C1 set in UTF-8.
pub fn size_with_escapes(records: &[u8]) -> usize {
    // Sums that fit a byte are vectorised best.
    let count = |run: &[u8]| {
        run.iter().map(|&byte| u8::from(matches!(byte, ..0x20 | 0x7f | 0xc2))).sum::<u8>()
    };
    let escaped: usize = records.chunks(128).map(|run| usize::from(count(run))).sum();
    records.len() + escaped * (r"\u0000".len() - 1)
}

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
