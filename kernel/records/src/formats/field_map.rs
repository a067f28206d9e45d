//! `--field NAME=PATH`: where the fields of a record stand in other people's columns and JSON.
//! `--key-field` says the same of a keyring's entries.

use super::envelopes::meters::METERS;
use super::schemas::{
    ALTERNATIVES, ENVELOPES, EntrySchema, JWS_MEMBERS, RecordFields, RecordSchema, TIME,
};
use super::slice::{Slice, split_slice};
use crate::bytes::fields::{Field, Fields, Schema, Value, loosely_equal};
use crate::bytes::{json, path};
use crate::reason::{Reason, Refusal, Result};

#[derive(Clone, Debug)]
struct Mapping {
    name: &'static str,
    /// The field's position in the schema.
    position: usize,
    path: String,
    slice: Option<Slice>,
}

/// The user's `--field` options with `--time-field`, or else the `--key-field` options.
#[derive(Clone, Debug, Default)]
pub struct FieldMap {
    mappings: Vec<Mapping>,
    /// A bit for each field that is no longer read under its own name.
    replaced: u32,
    /// The columns and paths of a keyring that are known not to matter.
    ignored: Vec<String>,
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
    pub fn new(fields: &[[String; 2]], time_field: Option<&str>) -> Result<Self, String> {
        let names = RecordSchema::NAMES.iter().copied();
        let names =
            Vec::from_iter(names.filter(|name| *name != TIME && !JWS_MEMBERS.contains(name)));
        let mut map = Self::default();
        for [name, path] in fields {
            let name = if METERS.iter().any(|meter| meter.name == name) { "ocmf" } else { name };
            map.add::<RecordSchema>(one_of(&names, name, path)?, path)?;
        }
        time_field.map(|path| map.add::<RecordSchema>(TIME, path)).transpose()?;
        for Mapping { name, position, .. } in &map.mappings {
            // An envelope is never passed over for an alternative, since it would go unverified
            // into a valid record.
            let rivals = ALTERNATIVES.iter().filter(|it| it.contains(name)).copied().flatten();
            let rivals = rivals.filter(|rival| !ENVELOPES.contains(rival));
            map.replaced |= 1 << position | bits_of::<RecordSchema>(rivals);
        }
        Ok(map)
    }

    /// Keyrings of several forms may be merged, so a mapping replaces a field only where it is
    /// `found_by`.
    pub fn for_keys(fields: &[[String; 2]], ignored: Vec<String>) -> Result<Self, String> {
        let replaced = bits_of::<EntrySchema>(ignored.iter());
        let mut map = Self { mappings: Vec::new(), replaced, ignored };
        for [name, path] in fields {
            map.add::<EntrySchema>(one_of(EntrySchema::MAPPABLE, name, path)?, path)?;
        }
        match map.has_arrays() {
            true => Err(format!("a path into a keyring's entry cannot have {}", path::EVERY)),
            false => Ok(map),
        }
    }

    /// The map for one header or one entry, which `has_path` for some of the mappings.
    pub(crate) fn found_by(&self, has_path: impl Fn(&str) -> bool) -> Self {
        let mut found = self.clone();
        found.mappings.retain(|mapping| has_path(&mapping.path));
        found.replaced |= bits_of::<EntrySchema>(found.pairs().map(|(name, _)| name));
        found
    }

    /// Each field that is mapped, and its path.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.mappings.iter().map(|mapping| (mapping.name, &*mapping.path))
    }

    /// What is left of each path that is mapped or ignored, if it starts with `start`.
    pub(crate) fn paths_after<'m>(&'m self, start: &str) -> impl Iterator<Item = &'m str> {
        let paths = self.pairs().map(|(_, path)| path).chain(self.ignored.iter().map(|it| &**it));
        paths.filter_map(move |path| path::after_step(path, |step| loosely_equal(step, start)))
    }

    fn add<S: Schema>(&mut self, name: &'static str, path: &str) -> Result<(), String> {
        if self.path_of(name).is_some() {
            return Err(format!("{name} is mapped twice"));
        }
        let (path, slice) = split_slice(path.trim_start_matches("$."));
        // The items of a file that is one array are its records already.
        let path = path.strip_prefix("[*].").or(path.strip_prefix("$[*].")).unwrap_or(path);
        path::check(path).map_err(|why| format!("the path {path:?} {why}"))?;
        if path.is_empty() {
            return Err(format!("{name} needs a column or a path, as in {name}=data.value"));
        }
        let position = S::position(name).expect("the name is the schema's");
        self.mappings.push(Mapping { name, position, path: path.into(), slice });
        Ok(())
    }

    #[inline]
    pub(crate) fn path_of(&self, name: &str) -> Option<&str> {
        self.mappings.iter().find(|mapping| mapping.name == name).map(|mapping| &*mapping.path)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.mappings.is_empty() && self.ignored.is_empty()
    }

    /// The paths that have a `[*]`: each up to the first, and a source for the rest.
    pub(crate) fn with_arrays(&self) -> impl Iterator<Item = (&str, Source<'_>)> {
        self.mappings.iter().filter_map(|mapping| {
            let (before, after) = mapping.source().up_to_array();
            Some((before, after?))
        })
    }

    pub fn has_arrays(&self) -> bool {
        self.with_arrays().next().is_some()
    }

    /// Whether it says where a record's message, signature or envelope is.
    pub(crate) fn maps_signed_parts(&self) -> bool {
        self.mappings
            .iter()
            .any(|mapping| ALTERNATIVES.iter().any(|names| names.contains(&mapping.name)))
    }

    /// Follows the paths that have found nothing so far into the record's JWS, if it has one.
    /// A device's own time never stands in for a missing one, unless the record `is_only_jws`.
    pub fn enter_jws(&self, fields: &mut RecordFields, is_only_jws: bool, nesting: usize) {
        for mapping in &self.mappings {
            if let Some(jws) = fields.get("jws")
                && ["payload.", "header."].iter().any(|start| mapping.path.starts_with(start))
                && !fields.has(mapping.name)
                && (is_only_jws || mapping.name != TIME)
            {
                let mut found = path::follow(jws.value, &mapping.path, nesting).into_iter();
                let source = mapping.source();
                fields.replace(mapping.name, source.sliced(found.next().unwrap_or(Value::Null)));
                found.for_each(|repeat| source.set(fields, repeat));
            }
        }
    }

    /// The fields that a member or column fills. `is_named` says whether it has a given name.
    pub(crate) fn sources<S: Schema>(&self, is_named: impl Fn(&str) -> bool) -> Vec<Source<'_>> {
        let mapped = self.mappings.iter().filter_map(|mapping| {
            let whole = mapping.source();
            // Up to a `[*]`, the path leads to the array, which `containers` then goes through.
            let (path, after) = whole.up_to_array();
            let slice = whole.slice.filter(|_| after.is_none());
            Some(Source { path: path::after_step(path, &is_named)?, slice, ..whole })
        });
        let mut sources: Vec<_> = mapped.collect();
        // A column named `hash` that holds the digest is not the name of a hash as well.
        let leaves_whole = |source: &Source| source.name == TIME && !source.path.is_empty();
        if let Some((position, name)) = S::NAMES.iter().enumerate().find(|(_, name)| is_named(name))
            && !self.replaces(position)
            && (sources.iter().all(leaves_whole) || ["id", "key_id"].contains(name))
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
            // Most members start no path, and for those the list of sources is not worth making.
            if self.mappings.iter().any(|mapping| mapping.path.starts_with(&*name)) {
                for source in self.sources::<RecordSchema>(|known| known == name) {
                    source.fill(fields, token.into(), nesting);
                }
            } else if let Some(position) = RecordSchema::position(&name)
                && !self.replaces(position)
            {
                fields.set_at(position, token.into());
            }
        })
    }

    /// A missing field is likelier to be a mistyped path than a broken record.
    pub(crate) fn add_hint(&self, mut refusal: Refusal, fields: &RecordFields) -> Refusal {
        if refusal.reason == Reason::MissingField
            && let Some(mapping) = self.mappings.iter().find(|mapping| !fields.has(mapping.name))
        {
            let flag = if mapping.name == TIME { "--time-field" } else { "--field" };
            refusal.detail += &format!("; {flag} finds nothing at {}", mapping.path);
        }
        refusal
    }

    /// Whether the field at this position, or an alternative to it, is mapped.
    pub(crate) fn replaces(&self, position: usize) -> bool {
        self.replaced >> position & 1 == 1
    }
}

fn bits_of<S: Schema>(names: impl Iterator<Item = impl AsRef<str>>) -> u32 {
    names.filter_map(|name| S::position(name.as_ref())).fold(0, |bits, at| bits | 1 << at)
}

fn one_of(names: &[&'static str], name: &str, path: &str) -> Result<&'static str, String> {
    let known = names.iter().copied().find(|known| *known == name);
    known.ok_or_else(|| {
        let mut error = format!("{name:?} is not one of {}", names.join(", "));
        if names.contains(&path) {
            error += &format!("; if it is your column, put the field first: {path}={name}");
        }
        error
    })
}

impl Mapping {
    fn source(&self) -> Source<'_> {
        let Self { name, position, ref path, slice } = *self;
        Source { name, position, path, slice }
    }
}

impl<'m> Source<'m> {
    /// The path up to its next `[*]`, and if there is one, a source for what follows.
    pub fn up_to_array(self) -> (&'m str, Option<Self>) {
        self.path.split_once(path::EVERY).map_or((self.path, None), |(before, after)| {
            (before, Some(Self { path: after.trim_start_matches('.'), ..self }))
        })
    }

    #[inline(always)]
    pub fn sliced(self, value: Value<'_>) -> Value<'_> {
        match self.slice {
            Some(slice) => slice.of(Field { name: self.name, value: &value }),
            None => value,
        }
    }

    pub fn is_sliced(&self) -> bool {
        self.slice.is_some()
    }

    pub fn is_whole_message(&self) -> bool {
        self.name == "message" && self.is_whole()
    }

    /// Whether the field is all of its member or column.
    pub fn is_whole(&self) -> bool {
        self.path.is_empty() && self.slice.is_none()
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
        fields.set_at(self.position, self.sliced(value));
    }
}
