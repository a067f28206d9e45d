//! Limits on trust in other people's words. Unknown fields are ignored, but to ignore one of these
//! would trust a key too far.

use super::EntrySchema;
use crate::csv::Dialect;
use crate::fields::{Schema, Value};
use crate::framing::Layout;
use crate::json;
use crate::reason::{Reason, Refusal};

const FORMAT_VERSION: &str = "1";

#[rustfmt::skip]
const PARTS_OF_LIMITS: &[&str] = &[
    "revok", "revoc", "expir", "disabled", "notbefore", "notafter", "validfrom", "validuntil",
];
const LIMITS: &[&str] = &["exp", "nbf", "validto"];
const NO_LIMIT: &[&str] = &["", "none", "never"];
const SWITCHES: &[&str] = &["active", "isactive", "enabled", "isenabled", "valid", "trusted"];
const NO: &[&str] = &["false", "f", "no", "n", "0"];
const STATES: &[&str] = &["revoked", "expired"];

/// The members of an entry, or of a JWK set.
pub fn refuse_in_json(json: &[u8], nesting: usize) -> Result<(), Refusal> {
    refuse_members(json, nesting, |name| EntrySchema::position(name).is_some())
}

/// The cells of a CSV file's rows.
pub struct Unread {
    dialect: Dialect,
    /// For each column, its title, unless it is read.
    titles: Vec<Option<String>>,
}

impl Unread {
    pub fn columns_of(layout: &Layout) -> Self {
        let (dialect, mut titles) = (Dialect::of(&layout.header, layout.separator, b'\n'), vec![]);
        _ = dialect.read_row(&layout.header, |cell| {
            let title = cell.lossy_text().trim().to_owned();
            titles.push(EntrySchema::position(&title).is_none().then_some(title));
        });
        Self { dialect, titles }
    }

    pub fn refuse_in(&self, row: &[u8]) -> Result<(), Refusal> {
        let (mut titles, mut outcome) = (self.titles.iter(), Ok(()));
        _ = self.dialect.read_row(row, |cell| {
            if let (Some(Some(title)), Ok(())) = (titles.next(), &outcome) {
                outcome = refuse(title, &cell.lossy_text());
            }
        });
        outcome
    }
}

fn refuse_members(json: &[u8], nesting: usize, is_read: fn(&str) -> bool) -> Result<(), Refusal> {
    let mut outcome = Ok(());
    json::read_object(json, nesting, |name, token| {
        let name = name.unescape().unwrap_or_default();
        if outcome.is_err() || is_read(&name) && !matches!(token, json::Token::Object(_)) {
            return;
        }
        outcome = match token.into() {
            Value::Object(json) => refuse(&name, &json)
                .and_then(|()| refuse_members(json.as_bytes(), nesting, |_| false)),
            Value::Text(text) | Value::Number(text) | Value::Other(text) => refuse(&name, &text),
            _ => Ok(()),
        };
    })?;
    outcome
}

fn refuse(name: &str, value: &str) -> Result<(), Refusal> {
    // More letters than any word above has are as good as all.
    let letters = |text: &str| -> String {
        let letters = text.chars().filter(|letter| letter.is_alphanumeric()).take(64);
        letters.map(|letter| letter.to_ascii_lowercase()).collect()
    };
    let (kind, word) = (&*letters(name), &*letters(value));
    // Not plain `version`, which exports use for a key's or a firmware's.
    if kind == "sigfleetkeyring" && !["", FORMAT_VERSION].contains(&value.trim()) {
        return Err(Reason::BadField.because(format!(
            "it has format version {value:.20}, and this sigfleet reads only {FORMAT_VERSION}"
        )));
    }
    let is_limit = LIMITS.contains(&kind) || PARTS_OF_LIMITS.iter().any(|part| kind.contains(part));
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
