//! A record's fields, checked and decoded.

use std::borrow::Cow;

use super::envelopes;
use super::key_field::key_bytes;
use super::options::Options;
use super::schemas::{RecordFields, RecordSchema};
use crate::bytes::encoding;
use crate::bytes::fields::{Field, Schema, Value, missing};
use crate::reason::{Reason, Refusal, Result};
use crate::schemes;
use crate::schemes::interface::{Content, Encoded, Signed, Signer};

/// `id`, `key_id`, `message`, `signature` and the time of receipt.
const USUAL_FIELDS: usize = 5;

/// Hands `take` each signature of a record, or why that one cannot be read: at least one, unless
/// the whole record is refused.
#[inline]
pub fn decode<'a>(
    fields: &'a RecordFields,
    options: &Options,
    take: impl FnMut(Result<&Signed<'a>>),
) -> Result<()> {
    fields.refuse_repeats()?;
    // For the usual record, the compiler makes a copy without the checks on all other fields.
    if fields.has_only_first(USUAL_FIELDS) {
        decode_fields(fields.first(USUAL_FIELDS), options, take)
    } else {
        decode_fields(fields.all(), options, take)
    }
}

#[inline(always)]
fn decode_fields<'a>(
    fields: [Option<Field<'a>>; RecordSchema::NAMES.len()],
    options: &Options,
    mut take: impl FnMut(Result<&Signed<'a>>),
) -> Result<()> {
    #[rustfmt::skip]
    let [
        _id, key_id, message, signature, _time, public_key, curve, hash, scheme,
        message_hex, message_b64, digest_hex, r, s, recovery_id, ocmf, jws, cose,
        payload, protected, signatures,
    ] = fields;
    let parameters = schemes::read_parameters([scheme, curve, hash], &options.schemes)?;
    let key_id = key_id.map(Field::label).transpose()?.map(Cow::Borrowed);
    let public_key = public_key.map(key_bytes).transpose()?;
    let mut signer = Signer { key_id, binary_id: None, public_key, chain: None, parameters };
    let content_field = only_one([message, message_hex, message_b64, digest_hex])?;
    let content = content_field.map(read_content).transpose()?;

    // Whoever reads a valid record may look for the reading in any place that can hold one. So all
    // but the place that is verified must be empty.
    let filled = [ocmf, jws, cose].map(|field| field.filter(|it| it.value.could_be_envelope()));
    let envelope = match (signature.or(r).or(s), only_one(filled)?) {
        (Some(own), Some(envelope)) => return Err(conflict(own, envelope)),
        (Some(_), None) => None,
        (None, envelope) => envelope.or(ocmf).or(jws).or(cose),
    };
    if payload.is_some()
        && let Some(verified) = envelope.or(content_field)
        && is_also_jws([protected, signatures], content.as_ref())
    {
        return Err(envelopes::jws::also_a_record(verified.name));
    }

    if let Some(envelope) = envelope {
        for signed in &envelopes::open(envelope, &signer, content, options.limits)? {
            take(signed.as_ref().map_err(Refusal::clone));
        }
        return Ok(());
    }
    let content =
        content.ok_or_else(|| missing("message, message_hex, message_b64 or digest_hex"))?;
    let signature = read_signature(signature, r, s)?;
    if let (None, Encoded::Whole(bytes)) = (parameters.hash, &signature) {
        signer.parameters.hash = schemes::ecdsa::hash_within(bytes);
    }
    take(Ok(&Signed {
        signer,
        content,
        payload: None,
        signature,
        hint: recovery_id.and_then(read_hint),
        is_fallback: false,
        ocmf: None,
    }));
    Ok(())
}

/// Whether a record that has a `payload` could be taken for a JWS: it has the other members of one,
/// or its message is what a JWS signs.
fn is_also_jws(members: [Option<Field>; 2], content: Option<&Content>) -> bool {
    members.iter().flatten().any(|member| envelopes::jws::is_own_member(member.name, member.value))
        || matches!(content, Some(Content::Message(signed)) if envelopes::jws::starts_compact(signed))
}

/// A hint never changes a verdict, so one that cannot be read is no hint.
fn read_hint(field: Field) -> Option<u8> {
    field.label().ok()?.trim().parse().ok().filter(|&hint| hint < 4)
}

fn conflict(one: Field, other: Field) -> Refusal {
    Reason::ConflictingFields.because(format!("give {} or {}, not both", one.name, other.name))
}

#[inline(always)]
fn only_one<const N: usize>(alternatives: [Option<Field>; N]) -> Result<Option<Field>> {
    let mut present = alternatives.into_iter().flatten();
    match (present.next(), present.next()) {
        (Some(one), Some(other)) => Err(conflict(one, other)),
        (one, _) => Ok(one),
    }
}

#[inline(always)]
fn read_content(field: Field<'_>) -> Result<Content<'_>> {
    Ok(match (field.name, field.value) {
        ("message", Value::Text(text)) => Content::Message(text.as_bytes().into()),
        ("message", Value::Object(json)) => Content::Message(json.as_bytes().into()),
        ("message", Value::Bytes(bytes)) => Content::Message(Cow::Borrowed(bytes)),
        ("message", _) => return Err(field.must_be("text or a JSON object")),
        ("message_hex", _) => Content::Message(field.bytes(encoding::hex, Reason::BadField)?),
        ("message_b64", _) => Content::Message(field.bytes(encoding::base64, Reason::BadField)?),
        _ => Content::Digest(field.bytes(encoding::hex, Reason::BadField)?),
    })
}

#[inline(always)]
fn read_signature<'a>(
    whole: Option<Field<'a>>,
    r: Option<Field<'a>>,
    s: Option<Field<'a>>,
) -> Result<Encoded<'a>> {
    let number = |field: Field<'a>| field.bytes(encoding::hex_number, Reason::BadSignatureEncoding);
    match (whole, r, s) {
        (Some(whole), None, None) => {
            Ok(Encoded::Whole(whole.bytes(encoding::any, Reason::BadSignatureEncoding)?))
        }
        (None, Some(r), Some(s)) => Ok(Encoded::Parts { r: number(r)?, s: number(s)? }),
        (Some(whole), Some(part), _) | (Some(whole), _, Some(part)) => Err(conflict(whole, part)),
        (None, Some(_), None) => Err(missing("s to go with r")),
        (None, None, Some(_)) => Err(missing("r to go with s")),
        (None, None, None) => Err(missing("signature")),
    }
}
