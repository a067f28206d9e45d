//! `--field NAME=PATH`: where the fields of a record stand in other people's columns and JSON.

use super::schemas::{ALTERNATIVES, ENVELOPES, JWS_MEMBERS, RecordFields, RecordSchema};
use crate::bytes::fields::{Field, Fields, Schema, Value};
use crate::bytes::{encoding, json, path};
use crate::reason::{Reason, Refusal, Result};

/// `[start:end]` of a value's bytes, as Python would take it. A radio payload often has the message
/// and its signature in one.
#[derive(Clone, Copy, Debug)]
struct Slice(Option<isize>, Option<isize>);

#[derive(Clone, Debug)]
struct Mapping {
    name: &'static str,
    path: String,
    slice: Option<Slice>,
}

/// The user's `--field` options.
#[derive(Clone, Debug, Default)]
pub struct FieldMap {
    mappings: Vec<Mapping>,
}

/// How one member or column fills one field.
#[derive(Clone, Copy)]
pub struct Source<'m> {
    pub name: &'static str,
    /// The field's position in the schema.
    position: usize,
    /// What is left of the path, within the member or column.
    pub path: &'m str,
    slice: Option<Slice>,
}

impl FieldMap {
    pub fn new(fields: &[[String; 2]]) -> Result<Self, String> {
        let mut mappings = Vec::<Mapping>::new();
        let names = &RecordSchema::NAMES[..RecordSchema::NAMES.len() - JWS_MEMBERS.len()];
        for [name, path] in fields {
            let Some(&name) = names.iter().find(|known| *known == name) else {
                return Err(format!("{name:?} is not one of {}", names.join(", ")));
            };
            if mappings.iter().any(|mapping| mapping.name == name) {
                return Err(format!("{name} is mapped twice"));
            }
            let (path, slice) = without_slice(path.trim_start_matches("$."));
            if path.is_empty() {
                return Err(format!("{name} needs a column or a path, as in {name}=data.value"));
            }
            mappings.push(Mapping { name, path: path.into(), slice });
        }
        Ok(Self { mappings })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.mappings.is_empty()
    }

    /// The fields that a member or column fills. `is_named` says whether it has a given name.
    pub(crate) fn sources<S: Schema>(&self, is_named: impl Fn(&str) -> bool) -> Vec<Source<'_>> {
        let mapped = self.mappings.iter().filter_map(|mapping| {
            let path = path::after_step(&mapping.path, &is_named)?;
            Some(Source {
                name: mapping.name,
                position: S::position(mapping.name)?,
                path,
                slice: mapping.slice,
            })
        });
        let mut sources: Vec<_> = mapped.collect();
        // A column named `hash` that holds the digest is not the name of a hash as well.
        if let Some((position, name)) = S::NAMES.iter().enumerate().find(|(_, name)| is_named(name))
            && !self.replaces(name)
            && (sources.is_empty() || ["id", "key_id"].contains(name))
        {
            sources.push(Source { name, position, path: "", slice: None });
        }
        sources
    }

    /// Adds the members of a JSON object to a record's fields.
    #[inline]
    pub(crate) fn read_json<'a>(
        &self,
        json: &'a [u8],
        fields: &mut RecordFields<'a>,
        nesting: usize,
    ) -> Result<()> {
        if self.is_empty() {
            return fields.read_json(json, nesting);
        }
        json::read_object(json, nesting, |name, token| {
            let name = name.unescape().unwrap_or_default();
            for source in self.sources::<RecordSchema>(|known| known == name) {
                source.fill(fields, token.into(), nesting);
            }
        })
    }

    /// A missing field is likelier to be a mistyped path than a broken record.
    pub(crate) fn add_hint(&self, mut refusal: Refusal, fields: &RecordFields) -> Refusal {
        if refusal.reason == Reason::MissingField
            && let Some(mapping) = self.mappings.iter().find(|mapping| !fields.has(mapping.name))
        {
            refusal.detail += &format!("; --field finds nothing at {}", mapping.path);
        }
        refusal
    }

    /// Whether this field or an alternative to it is mapped. An envelope is never passed over for
    /// an alternative, since it would go unverified into a valid record.
    fn replaces(&self, name: &str) -> bool {
        let rivals = ALTERNATIVES.iter().filter(|names| names.contains(&name)).copied().flatten();
        let is_mapped = |name: &str| self.mappings.iter().any(|mapping| mapping.name == name);
        is_mapped(name) || !ENVELOPES.contains(&name) && rivals.copied().any(is_mapped)
    }
}

fn without_slice(path: &str) -> (&str, Option<Slice>) {
    let bound = |text: &str| if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) };
    let split = || {
        let (path, bounds) = path.strip_suffix(']')?.rsplit_once('[')?;
        let (start, end) = bounds.split_once(':')?;
        Some((path, Some(Slice(bound(start)?, bound(end)?))))
    };
    split().unwrap_or((path, None))
}

impl Source<'_> {
    pub fn is_whole_message(&self) -> bool {
        self.name == "message" && self.path.is_empty() && self.slice.is_none()
    }

    #[inline(always)]
    pub fn fill<'a, S: Schema, const N: usize>(
        self,
        fields: &mut Fields<'a, S, N>,
        value: Value<'a>,
        nesting: usize,
    ) {
        if self.path.is_empty() {
            self.set(fields, value);
        } else {
            let found = path::follow(&value, self.path, nesting);
            // Finding nothing counts too, so that a repeat of this member is noticed.
            if found.is_empty() {
                fields.set_at(self.position, Value::Null);
            }
            found.into_iter().for_each(|found| self.set(fields, found));
        }
    }

    #[inline(always)]
    fn set<'a, S: Schema, const N: usize>(self, fields: &mut Fields<'a, S, N>, value: Value<'a>) {
        match self.slice {
            Some(slice) => {
                fields.set_at(self.position, slice.of(Field { name: self.name, value: &value }))
            }
            None => fields.set_at(self.position, value),
        }
    }
}

impl Slice {
    fn of(self, field: Field) -> Value<'static> {
        if matches!(field.value, Value::Null | Value::Unusable(_)) {
            return field.value.to_owned();
        }
        let decode = match field.name {
            "message_b64" => encoding::base64,
            "message_hex" | "digest_hex" => encoding::hex,
            _ => encoding::any,
        };
        let Ok(bytes) = field.bytes(decode, Reason::BadField) else {
            return Value::Unusable("cannot be cut from what is neither hex nor base64");
        };
        let offset = |at: isize| usize::try_from(at).ok().or(bytes.len().checked_add_signed(at));
        let (start, end) =
            (self.0.map_or(Some(0), offset), self.1.map_or(Some(bytes.len()), offset));
        match start.zip(end).and_then(|(start, end)| bytes.get(start..end)) {
            Some(part) => Value::Bytes(part.to_vec().into()),
            None => Value::Unusable("lies beyond the bytes that it is cut from"),
        }
    }
}
