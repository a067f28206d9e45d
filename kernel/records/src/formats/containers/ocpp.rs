//! Logs of OCPP-J 1.6 and 2.0.1: a frame such as `[2, id, action, payload]` ends a line.

use memchr::{memchr_iter, memmem};

use super::entry::Entries;
use crate::bytes::fields::{Fields, Schema, Value, missing};
use crate::bytes::json::{self, Token};
use crate::formats::envelopes::meters::{meter_of, unwrapped};
use crate::formats::envelopes::{jws, ocmf};
use crate::formats::options::Limits;
use crate::formats::schemas::RecordFields;
use crate::reason::{Reason, Result};

/// Text with one of these holds a signed value, which must not be passed over.
const MARKS: [&str; 4] = ["SignedData", "signedMeterValue", "signedMeterData", ocmf::HEADER];

struct SampleSchema;

impl Schema for SampleSchema {
    const NAMES: &[&str] = &["format", "value", "signedMeterValue"];
}

struct SignedSchema;

impl Schema for SignedSchema {
    const NAMES: &[&str] = &["signedMeterData", "publicKey"];
}

/// Splits a line into the logger's own text and the frame, whole or not.
fn split(line: &[u8]) -> (&[u8], Option<&[u8]>) {
    let starts_frame = |&at: &usize| {
        let mut marks = line[at + 1..].iter().filter(|byte| !byte.is_ascii_whitespace());
        matches!(
            [marks.next(), marks.next(), marks.next()],
            [Some(b'2'..=b'6'), Some(b','), Some(b'"') | None]
        )
    };
    // Every frame has an object. Brackets that close before one are the logger's.
    let is_loggers = |&at: &usize| {
        let end = memchr::memchr3(b'[', b']', b'{', &line[at + 1..]).map(|end| at + 1 + end);
        end.is_some_and(|end| line[end] == b']' && end + 1 < line.len())
    };
    let mut starts = memchr_iter(b'[', line).filter(starts_frame);
    starts.find(|at| !is_loggers(at)).map_or((line, None), |at| (&line[..at], Some(&line[at..])))
}

pub fn has_frame(line: &[u8]) -> bool {
    let is_json = |frame| json::read_array(frame, Limits::default().nesting, |_| ()).is_ok();
    split(line).1.is_some_and(is_json)
}

pub fn open(line: &[u8], limits: Limits, entries: &mut Entries) -> Result<()> {
    let (text, frame) = split(line.trim_ascii());
    let is_record = text.starts_with(b"{") || jws::starts_compact(text) || meter_of(text).is_some();
    if is_record || MARKS.iter().any(|mark| memmem::find(text, mark.as_bytes()).is_some()) {
        return Err(Reason::BadEnvelope.because("the line has a record outside any OCPP frame"));
    }
    let (Some(frame), mut items) = (frame, Vec::new()) else { return Ok(()) };
    json::read_array(frame, limits.nesting, |item| items.push(item)).map_err(|refusal| {
        refusal.reason.because(format!("in the OCPP frame, {}", refusal.detail))
    })?;
    let id = items.get(1).map_or(Value::Null, |&id| id.into());
    let mut walk = Walk { id, nesting: limits.nesting, place: String::new(), entries };
    items.into_iter().try_for_each(|item| walk.enter(item, false))
}

/// Looks for sampled values at any depth, so that no action or version hides one.
struct Walk<'a, 'e> {
    id: Value<'a>,
    nesting: usize,
    place: String,
    entries: &'e mut Entries,
}

impl Walk<'_, '_> {
    fn enter(&mut self, token: Token, is_sample: bool) -> Result<()> {
        let mut children = Vec::new();
        match token {
            Token::Other(array) if array.starts_with('[') => {
                json::read_array(array.as_bytes(), self.nesting, |item| {
                    children.push((format!("[{}]", children.len()), item, is_sample));
                })?;
            }
            Token::Object(object) => {
                let (mut sample, mut is_signed) = (Fields::<SampleSchema, 3>::default(), false);
                json::read_object(object.as_bytes(), self.nesting, |name, member| {
                    let name = name.unescape().unwrap_or_default();
                    is_signed |= claims_signature(&name, member);
                    sample.set(&name, || member.into());
                    if matches!(member, Token::Object(_) | Token::Other(_))
                        && name != "signedMeterValue"
                    {
                        children.push((format!(".{name:.40}"), member, name == "sampledValue"));
                    }
                })?;
                if is_signed {
                    let mut fields = RecordFields::default();
                    fields.set("id", || self.id.to_owned());
                    let read = read_sample(&sample, &mut fields, self.nesting);
                    self.entries.push(self.place.trim_start_matches('.'), &fields, read)?;
                } else {
                    self.entries.unsigned += u64::from(is_sample);
                }
            }
            _ => {}
        }
        let length = self.place.len();
        for (step, child, is_sample) in children {
            self.place += &step;
            self.enter(child, is_sample)?;
            self.place.truncate(length);
        }
        Ok(())
    }
}

/// Some stations leave out the format, so a value that looks signed counts too.
fn claims_signature(name: &str, member: Token) -> bool {
    match (name, Value::from(member)) {
        ("signedMeterValue", value) => !matches!(value, Value::Null),
        ("signedMeterData", _) => true,
        ("format", Value::Text(format)) => format.eq_ignore_ascii_case("SignedData"),
        ("value", Value::Text(text)) => {
            text.contains("signedMeterData")
                || meter_of(&unwrapped(&text)).is_some_and(|meter| meter.name != "edl")
        }
        _ => false,
    }
}

fn read_sample(
    sample: &Fields<SampleSchema, 3>,
    fields: &mut RecordFields,
    nesting: usize,
) -> Result<()> {
    sample.refuse_repeats()?;
    let [_, value, object] = sample.all();
    let text = value.and_then(|value| value.text().ok());
    let json = match (object, text) {
        (Some(_), Some(text))
            if text.contains("signedMeterData") || meter_of(&unwrapped(text)).is_some() =>
        {
            return Err(
                Reason::ConflictingFields.because("value and signedMeterValue are both signed")
            );
        }
        (Some(object), _) => object.object()?,
        (None, Some(text)) if text.trim_start().starts_with('{') => text,
        (None, Some(text)) => {
            fields.set("ocmf", || Value::Text(text.to_owned().into()));
            return Ok(());
        }
        (None, None) => return Err(missing("signed value in the entry")),
    };
    let signed = Fields::<SignedSchema, 2>::of_json(json.as_bytes(), nesting)?;
    let [data, key] = signed.all();
    let data = data.ok_or_else(|| missing("signedMeterData"))?;
    fields.set("ocmf", || data.value.to_owned());
    fields.set("public_key", || key.map_or(Value::Null, |key| key.value.to_owned()));
    Ok(())
}
