//! Logs of OCPP-J 1.6 and 2.0.1: a frame such as `[2, id, action, payload]` stands in a line.

use memchr::{memchr_iter, memmem};

use crate::bytes::brackets::Brackets;
use crate::bytes::fields::{Fields, Schema, Value, missing};
use crate::bytes::json::{self, Token};
use crate::formats::entry::Entries;
use crate::formats::envelopes::jws;
use crate::formats::envelopes::meters::{is_mentioned, meter_of};
use crate::formats::limits::Limits;
use crate::formats::schemas::RecordFields;
use crate::reason::{Reason, Result};

/// Text with one of these holds a signed value, which must not be passed over.
const MARKS: [&str; 3] = ["SignedData", "signedMeterValue", "signedMeterData"];

struct SampleSchema;

impl Schema for SampleSchema {
    const NAMES: &[&str] = &["format", "value", "signedMeterValue"];
}

struct SignedSchema;

impl Schema for SignedSchema {
    const NAMES: &[&str] = &["signedMeterData", "publicKey"];
}

/// Where the first frame starts, whole or not.
fn start_of_frame(line: &[u8]) -> Option<usize> {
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
    memchr_iter(b'[', line).filter(starts_frame).find(|at| !is_loggers(at))
}

/// Splits a line into the logger's own text, a frame, and the rest.
fn split(line: &[u8]) -> Option<[&[u8]; 3]> {
    let (text, rest) = line.split_at(start_of_frame(line)?);
    let end = Brackets::default().end(rest).ok().flatten();
    let (frame, rest) = rest.split_at(end.unwrap_or(rest.len()));
    Some([text, frame, rest])
}

pub fn has_frame(line: &[u8]) -> bool {
    let is_json = |frame| json::read_array(frame, Limits::default().nesting, |_| ()).is_ok();
    !starts_object(line) && split(line).is_some_and(|[_, frame, _]| is_json(frame))
}

fn starts_object(text: &[u8]) -> bool {
    text.strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\""))
}

/// The length of the first line of `text`, with the further lines of an indented frame that starts
/// on it. `None` if that takes more input, unless the text `is_all`.
pub fn bytes_of_lines(text: &[u8], is_all: bool) -> Option<usize> {
    let indent = |line: &[u8]| line.iter().take_while(|byte| b" \t".contains(byte)).count();
    let mut lines = text.split_inclusive(|&byte| byte == b'\n');
    let first = lines.next()?;
    let mut bytes = first.len();
    if !matches!(first.trim_ascii_end(), [.., b'[' | b'{']) {
        return Some(bytes);
    }
    for (count, line) in lines.take_while(|line| is_all || line.ends_with(b"\n")).enumerate() {
        let is_inner = indent(line) > indent(first);
        if !is_inner && !matches!(line.trim_ascii_start(), [b']' | b'}', ..]) {
            return Some(bytes);
        }
        bytes += line.len();
        if count == 0 && start_of_frame(&text[..bytes]).is_none_or(|at| at >= first.len()) {
            return Some(first.len());
        } else if !is_inner {
            return Some(bytes);
        }
    }
    is_all.then_some(bytes)
}

pub fn open(line: &[u8], limits: Limits, entries: &mut Entries) -> Result<()> {
    let mut rest = line.trim_ascii();
    while let Some([text, frame, after]) = split(rest) {
        refuse_record(text)?;
        let mut items = Vec::new();
        json::read_array(frame, limits.nesting, |item| items.push(item)).map_err(|refusal| {
            refusal.reason.because(format!("in the OCPP frame, {}", refusal.detail))
        })?;
        let id = items.get(1).map_or(Value::Null, |&id| id.into());
        let mut walk = Walk { id, nesting: limits.nesting, place: String::new(), entries };
        items.into_iter().try_for_each(|item| walk.enter(item, false))?;
        rest = after;
    }
    refuse_record(rest)
}

fn refuse_record(text: &[u8]) -> Result<()> {
    let is_record = starts_object(text) || jws::starts_compact(text) || meter_of(text).is_some();
    let has_mark = MARKS.iter().any(|mark| memmem::find(text, mark.as_bytes()).is_some());
    if is_record || has_mark || is_mentioned(text) {
        return Err(Reason::BadEnvelope.because("the line has a record outside any OCPP frame"));
    }
    Ok(())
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
                    let claims = claims_signature(&name, member);
                    is_signed |= claims;
                    sample.set(&name, || member.into());
                    if !claims {
                        children.push((format!(".{name:.40}"), member, name == "sampledValue"));
                    }
                })?;
                if is_signed {
                    let nesting = self.nesting;
                    self.push(|fields| read_sample(&sample, fields, nesting))?;
                } else {
                    self.entries.unsigned += u64::from(is_sample);
                }
            }
            // A vendor's own member, as in DataTransfer, may hold a value too, or JSON with one.
            _ => match Value::from(token) {
                Value::Text(text)
                    if text.contains("signedMeter") || is_mentioned(text.as_bytes()) =>
                {
                    self.enter_text(&text)?;
                }
                _ => {}
            },
        }
        let length = self.place.len();
        for (step, child, is_sample) in children {
            self.place += &step;
            self.enter(child, is_sample)?;
            self.place.truncate(length);
        }
        Ok(())
    }

    fn enter_text(&mut self, text: &str) -> Result<()> {
        if json::read_object(text.as_bytes(), self.nesting, |_, _| ()).is_ok() {
            return self.enter(Token::Object(text), false);
        } else if !is_mentioned(text.as_bytes()) {
            return Ok(());
        }
        self.push(|fields| {
            fields.set("ocmf", || Value::Text(text.to_owned().into()));
            Ok(())
        })
    }

    fn push(&mut self, read: impl FnOnce(&mut RecordFields) -> Result<()>) -> Result<()> {
        let mut fields = RecordFields::default();
        fields.set("id", || self.id.to_owned());
        let read = read(&mut fields);
        self.entries.push(self.place.trim_start_matches('.'), &fields, read)
    }
}

/// Some stations leave out the format, so a value that looks signed counts too.
fn claims_signature(name: &str, member: Token) -> bool {
    match (name, Value::from(member)) {
        ("signedMeterValue", value) => !matches!(value, Value::Null),
        ("signedMeterData", _) => true,
        ("format", Value::Text(format)) => format.eq_ignore_ascii_case("SignedData"),
        ("value", Value::Text(text)) => is_signed(&text),
        _ => false,
    }
}

fn is_signed(value: &str) -> bool {
    value.contains("signedMeterData") || is_mentioned(value.as_bytes())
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
        (Some(_), Some(text)) if is_signed(text) => {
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
