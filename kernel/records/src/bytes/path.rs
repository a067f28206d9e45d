//! Paths into JSON, such as `uplink.readings[0].value`.

use super::fields::Value;
use super::{encoding, json};

/// Stands for every item of an array.
pub const EVERY: &str = "[*]";

/// Says why a path cannot be followed, if so.
pub fn check(path: &str) -> Result<(), &'static str> {
    let precedes_name = |dots| {
        let mut pieces = path.split(dots).skip(1);
        pieces.any(|piece: &str| piece.starts_with(|first: char| first.is_alphanumeric()))
    };
    if precedes_name("..") {
        return Err("has two dots in a row");
    }
    let mut pieces = path.split('[');
    let first = pieces.next().unwrap_or_default();
    let (mut before, is_one_title) = (first, !precedes_name(".") && !path.contains(EVERY));
    for piece in pieces {
        let (index, after) = piece.split_once(']').ok_or("has a [ that is not closed")?;
        let is_index = index == "*" || index.parse::<isize>().is_ok();
        // A column's title may have brackets, as in "Value [hex]" or "form[data][value]".
        let is_in_title = before.ends_with(' ') || is_one_title && !is_index;
        if !is_index && (!is_in_title || index.is_empty() || index.contains([':', '*'])) {
            return Err("has brackets with neither a number, *, nor a last START:END in them");
        } else if after.contains(']') {
            return Err("has a ] that is not opened");
        } else if !(after.is_empty() || after.starts_with(['.', ' ']) || is_in_title) {
            return Err("lacks a dot after a ]");
        }
        before = after;
    }
    if first.contains(']') { Err("has a ] that is not opened") } else { Ok(()) }
}

/// What is left of `path` if its first step is `name`. A name may itself hold dots.
pub fn after_step(path: &str, is_name: impl Fn(&str) -> bool) -> Option<&str> {
    let ends = path.match_indices(['.', '[']).map(|(at, _)| at).chain([path.len()]);
    let (_, rest) = ends.map(|end| path.split_at(end)).find(|(step, _)| is_name(step))?;
    Some(rest.strip_prefix('.').unwrap_or(rest))
}

/// The values at `path` within `value`: more than one if a name on the way is repeated.
/// Text that holds JSON is entered too, as a database's column or a signed message does; and so
/// is JSON in base64, and a compact JWS as its `header` and `payload`.
pub fn follow(value: &Value, path: &str, nesting: usize) -> Vec<Value<'static>> {
    if path.is_empty() {
        return vec![value.to_owned()];
    }
    match value {
        Value::Text(text) if !text.trim_start().starts_with(['{', '[']) => {
            let inner = match text.trim().split('.').collect::<Vec<_>>()[..] {
                [whole] => Some((whole, path)),
                [header, payload, _] => [("header", header), ("payload", payload)]
                    .into_iter()
                    .find_map(|(name, part)| Some((part, after_step(path, |step| step == name)?))),
                _ => None,
            };
            let enter = |(text, path)| Some(within(&encoding::base64(text).ok()?, path, nesting));
            inner.and_then(enter).unwrap_or_default()
        }
        Value::Text(json) | Value::Object(json) | Value::Other(json) => {
            within(json.as_bytes(), path, nesting)
        }
        _ => Vec::new(),
    }
}

/// The same, within a document. What is not JSON holds nothing.
pub fn within(json: &[u8], path: &str, nesting: usize) -> Vec<Value<'static>> {
    let (mut found, mut entered) = (Vec::new(), 0);
    let mut enter = |rest: Option<&str>, token: json::Token| {
        if let Some(rest) = rest {
            entered += 1;
            found.extend(follow(&token.into(), rest, nesting));
        }
    };
    let is_json = if json.trim_ascii_start().starts_with(b"[") {
        let mut items = Vec::new();
        let is_json = json::read_array(json, nesting, |token| items.push(token));
        let (step, rest) = path.split_at(path.find(['.', ']']).unwrap_or(path.len()));
        // A negative index counts from the end.
        let position =
            |index: isize| usize::try_from(index).ok().or(items.len().checked_add_signed(index));
        let index = step.trim_start_matches('[').parse().ok();
        if let Some(&item) = index.and_then(position).and_then(|position| items.get(position)) {
            enter(Some(rest.trim_start_matches([']', '.'])), item);
        }
        is_json
    } else {
        json::read_object(json, nesting, |name, token| {
            let name = name.unescape();
            enter(after_step(path, |step| name.as_deref() == Some(step)), token);
        })
    };
    // Of a repeated name, another parser may keep the one that leads nowhere.
    if entered > 1 && found.len() == 1 {
        found.push(Value::Null);
    }
    is_json.map_or(Vec::new(), |()| found)
}
