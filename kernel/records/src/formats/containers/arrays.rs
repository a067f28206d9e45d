//! Records whose `--field` paths have `[*]`. Several such paths go through their arrays in step.

use crate::bytes::fields::Value;
use crate::bytes::{encoding, json, path};
use crate::formats::entry::Entries;
use crate::formats::extraction::Extractor;
use crate::formats::field_map::Source;
use crate::formats::schemas::RecordFields;
use crate::reason::{Reason, Refusal, Result};

/// A path that has been followed up to a `[*]`, which its source's path comes after.
struct Open<'m> {
    source: Source<'m>,
    array: Value<'static>,
    /// The way so far, with an index for each earlier `[*]`.
    place: String,
}

pub fn open(record: &[u8], extractor: &Extractor, entries: &mut Entries) -> Result<()> {
    let mut fields = RecordFields::default();
    extractor.extract_whole(record, &mut fields)?;
    fields.refuse_repeats()?;
    // Until now, the field of such a path holds the array at its first `[*]`.
    let arrays = extractor.options.fields.with_arrays().map(|(place, source)| {
        let array = fields.get(source.name).map_or(Value::Null, |field| field.value.to_owned());
        fields.replace(source.name, Value::Null);
        Open { source, array, place: place.into() }
    });
    let arrays: Vec<_> = arrays.collect();
    each_item(&arrays, &mut fields, extractor.options.limits.nesting, entries)
}

/// `fields` has what the items share. The fields of the `arrays` are absent, and are left so.
fn each_item(
    arrays: &[Open],
    fields: &mut RecordFields,
    nesting: usize,
    entries: &mut Entries,
) -> Result<()> {
    let items: Vec<_> = arrays.iter().map(|open| items_of(&open.array, nesting)).collect();
    if let Some(at) = items.iter().position(Vec::is_empty) {
        let place = &arrays[at].place;
        return entries.push(place, fields, Err(nothing_at(&format!("{place}{}", path::EVERY))));
    }
    for index in 0..items.iter().map(Vec::len).max().unwrap_or(0) {
        let (mut deeper, mut read) = (Vec::new(), Ok(()));
        for (Open { source, place, .. }, items) in arrays.iter().zip(&items) {
            let (steps, after) = source.up_to_array();
            let place = format!(
                "{place}[{index}]{}{steps}",
                if steps.starts_with('[') || steps.is_empty() { "" } else { "." }
            );
            let mut found =
                items.get(index).map_or(Vec::new(), |item| path::follow(item, steps, nesting));
            match (found.pop(), after) {
                _ if !found.is_empty() => {
                    read =
                        Err(Reason::RepeatedField
                            .because(format!("a name in {place} appears twice")));
                }
                (None | Some(Value::Null), _) => read = Err(nothing_at(&place)),
                (Some(array), Some(source)) => deeper.push(Open { source, array, place }),
                (Some(value), None) => fields.replace(source.name, source.sliced(value)),
            }
        }
        if deeper.is_empty() || read.is_err() {
            entries.push(&format!("{}[{index}]", arrays[0].place), fields, read)?;
        } else {
            each_item(&deeper, fields, nesting, entries)?;
        }
        arrays.iter().for_each(|open| fields.replace(open.source.name, Value::Null));
    }
    Ok(())
}

/// A cell or a string may hold the array as text, or in base64.
fn items_of(array: &Value, nesting: usize) -> Vec<Value<'static>> {
    let (Value::Text(text) | Value::Other(text)) = array else { return Vec::new() };
    let (decoded, mut items) = (encoding::base64(text), Vec::new());
    let json = decoded.as_deref().unwrap_or(text.as_bytes());
    let read = json::read_array(json, nesting, |token| items.push(Value::from(token).to_owned()));
    read.map_or(Vec::new(), |()| items)
}

fn nothing_at(place: &str) -> Refusal {
    Reason::MissingField.because(format!("--field finds nothing at {place}"))
}
