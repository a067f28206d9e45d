//! Paths into JSON, such as `uplink.readings[0].value`.

use super::fields::Value;
use super::json;

/// What is left of `path` if its first step is `name`. A name may itself hold dots.
pub fn after_step(path: &str, is_name: impl Fn(&str) -> bool) -> Option<&str> {
    let ends = path.match_indices(['.', '[']).map(|(at, _)| at).chain([path.len()]);
    let (_, rest) = ends.map(|end| path.split_at(end)).find(|(step, _)| is_name(step))?;
    Some(rest.strip_prefix('.').unwrap_or(rest))
}

/// The values at `path` within `value`: more than one if a name on the way is repeated.
/// Text that holds JSON is entered too, as a database's column or a signed message does.
pub fn follow(value: &Value, path: &str, nesting: usize) -> Vec<Value<'static>> {
    if path.is_empty() {
        return vec![value.to_owned()];
    }
    match value {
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
        let mut positions = 0_usize..;
        json::read_array(json, nesting, |token| {
            let position = positions.next();
            enter(
                after_step(path, |step| step.trim_matches(['[', ']']).parse().ok() == position),
                token,
            );
        })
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
