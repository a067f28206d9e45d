//! Limits on trust in other people's words. Unknown fields are ignored, but to ignore one of these
//! would trust a key too far.

use super::EntrySchema;
use crate::fields::{Schema, Value};
use crate::json::{self, Token};
use crate::reason::{Reason, Refusal};

const FORMAT_VERSION: &str = "1";

#[rustfmt::skip]
const PARTS_OF_LIMITS: &[&str] = &[
    "revok", "revoc", "expir", "disabled", "notbefore", "notafter", "validfrom", "validuntil",
];
const LIMITS: &[&str] = &["exp", "nbf", "validto"];
/// These say whether or where a key could be revoked, and not that it is.
#[rustfmt::skip]
const NOT_LIMITS: &[&str] = &[
    "revocable", "irrevocable", "revocationurl", "revocationuri", "revocationendpoint",
    "revocationlisturl", "revocationlisturi",
];
const NO_LIMIT: &[&str] = &["", "none", "never"];
const SWITCHES: &[&str] = &["active", "isactive", "enabled", "isenabled", "valid", "trusted"];
const NO: &[&str] = &["false", "f", "no", "n", "0"];
const STATES: &[&str] = &["revoked", "expired"];

/// The members of a JWK set.
pub fn refuse_in_set(json: &[u8], nesting: usize) -> Result<(), Refusal> {
    refuse_members(json, nesting, |name| EntrySchema::position(name).is_some())
}

/// A member that `is_read` may still be an object that holds others.
pub fn refuse_member(
    name: &str,
    token: Token,
    is_read: bool,
    nesting: usize,
) -> Result<(), Refusal> {
    if is_read && !matches!(token, Token::Object(_)) {
        return Ok(());
    }
    match token.into() {
        Value::Object(json) => {
            refuse(name, &json)?;
            refuse_members(json.as_bytes(), nesting, |_| false)
        }
        Value::Text(text) | Value::Number(text) | Value::Other(text) => refuse(name, &text),
        _ => Ok(()),
    }
}

fn refuse_members(json: &[u8], nesting: usize, is_read: fn(&str) -> bool) -> Result<(), Refusal> {
    let mut outcome = Ok(());
    json::read_object(json, nesting, |name, token| {
        if outcome.is_ok() {
            let name = name.unescape().unwrap_or_default();
            outcome = refuse_member(&name, token, is_read(&name), nesting);
        }
    })?;
    outcome
}

/// A member or a cell that is not read.
pub fn refuse(name: &str, value: &str) -> Result<(), Refusal> {
    // More letters than any word above has are as good as all.
    let letters = |text: &str| -> String {
        let mut letters = String::with_capacity(64);
        letters.extend(text.chars().filter(|letter| letter.is_alphanumeric()).take(64));
        letters.make_ascii_lowercase();
        letters
    };
    let (kind, word) = (&*letters(name), &*letters(value));
    // Not plain `version`, which exports use for a key's or a firmware's.
    if kind == "sigfleetkeyring" && !["", FORMAT_VERSION].contains(&value.trim()) {
        return Err(Reason::BadField.because(format!(
            "it has format version {value:.20}, and this sigfleet reads only {FORMAT_VERSION}"
        )));
    }
    let is_limit = LIMITS.contains(&kind)
        || PARTS_OF_LIMITS.iter().any(|part| kind.contains(part)) && !NOT_LIMITS.contains(&kind);
    let limits = if NO.contains(&word) {
        SWITCHES.contains(&kind)
    } else {
        STATES.contains(&word) || is_limit && !NO_LIMIT.contains(&word)
    };
    if !limits {
        return Ok(());
    }
    let name = if name.is_empty() { "a column with no name" } else { name };
    Err(Reason::BadField.because(format!(
        "{name:.40} would be ignored; use the entry's own status, not_before or not_after"
    )))
}
