//! Bytes written as text. Errors complete a sentence that starts with the field's name, and never
//! quote the text, which may be a secret pasted in the wrong place.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD_INDIFFERENT as BASE64;

use crate::fields::{Field, Value};
use crate::reason::{Reason, Refusal};

type Decoded = Result<Vec<u8>, &'static str>;

impl<'a> Field<'a> {
    /// The field's bytes; text that `decode` cannot read is refused for `reason`.
    pub fn bytes(
        self,
        decode: impl FnOnce(&str) -> Decoded,
        reason: Reason,
    ) -> Result<Cow<'a, [u8]>, Refusal> {
        if let Value::Bytes(bytes) = self.value {
            return Ok(Cow::Borrowed(bytes));
        }
        let bytes = decode(self.text()?);
        bytes.map(Cow::Owned).map_err(|why| reason.because(format!("{} {why}", self.name)))
    }
}

/// The groups of digits in hex as tools print it: with or without 0x, spaces and colons.
fn hex_groups(text: &str) -> Option<Vec<&str>> {
    // PostgreSQL writes bytes after a \x.
    let text = text.strip_prefix("\\x").unwrap_or(text);
    let groups = text.split(|character: char| character == ':' || character.is_whitespace());
    let groups =
        groups.map(|group| group.strip_prefix("0x").or(group.strip_prefix("0X")).unwrap_or(group));
    let all_hex = |group: &str| group.bytes().all(|byte| byte.is_ascii_hexdigit());
    groups.filter(|group| !group.is_empty()).map(|group| all_hex(group).then_some(group)).collect()
}

/// "1 2" could be one byte or two, so each group must be whole bytes.
fn whole_bytes(groups: &[&str]) -> Decoded {
    let bytes = groups.iter().map(const_hex::decode).collect::<Result<Vec<_>, _>>();
    bytes.map(|bytes| bytes.concat()).map_err(|_| "has an odd number of hex digits")
}

pub fn hex(text: &str) -> Decoded {
    const_hex::decode(text).or_else(|_| whole_bytes(&hex_groups(text).ok_or("is not hex")?))
}

/// A number in hex, which need not fill its first byte.
pub fn hex_number(text: &str) -> Decoded {
    const_hex::decode(text).or_else(|_| {
        let groups = hex_groups(text).ok_or("is not hex")?;
        let (first, rest) = groups.split_first().ok_or("is not hex")?;
        let first = "0".repeat(first.len() % 2) + first;
        whole_bytes(&[&[first.as_str()], rest].concat())
    })
}

/// Standard or URL-safe, padded or not, on one line or several.
pub fn base64(text: &str) -> Decoded {
    let standard = |byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    };
    let cleaned = || text.bytes().filter(|byte| !byte.is_ascii_whitespace()).map(standard);
    let bytes = BASE64.decode(text).or_else(|_| BASE64.decode(cleaned().collect::<Vec<_>>()));
    bytes.map_err(|_| "is not base64")
}

pub const IS_PRIVATE: &str = "is a private key; give the public key, and keep this one secret";

/// One PEM block (RFC 7468), even if its line breaks were lost or turned into `\n`. Of a chain of
/// certificates it is the first, which is the device's own.
fn pem(text: &str) -> Decoded {
    if text.contains("PRIVATE KEY") {
        return Err(IS_PRIVATE);
    }
    let parts: Vec<_> = text.split("-----").skip(1).collect();
    let (blocks, loose) = parts.as_chunks::<4>();
    let is_chain = blocks.iter().all(|[begin, ..]| *begin == "BEGIN CERTIFICATE");
    match blocks {
        [[begin, body, end, _], more @ ..]
            if begin.starts_with("BEGIN ")
                && end.starts_with("END ")
                && loose.is_empty()
                && (more.is_empty() || is_chain) =>
        {
            base64(&body.replace("\\n", "").replace("\\r", ""))
                .map_err(|_| "has a damaged PEM body")
        }
        _ => Err("must be exactly one PEM block, from its BEGIN line to its END line"),
    }
}

/// Hex, else PEM, else base64.
pub fn any(text: &str) -> Decoded {
    let may_be_hex =
        |byte: u8| byte.is_ascii_hexdigit() || !byte.is_ascii_graphic() || b"xX:\\".contains(&byte);
    if let Ok(bytes) = const_hex::decode(text) {
        Ok(bytes)
    } else if let Some(groups) = text.bytes().all(may_be_hex).then(|| hex_groups(text)).flatten() {
        whole_bytes(&groups)
    } else if text.contains("-----BEGIN") {
        pem(text)
    } else {
        base64(text).map_err(|_| "is neither hex, base64 nor PEM")
    }
}
