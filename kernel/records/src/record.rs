//! A record's fields, checked and decoded.

use std::borrow::Cow;

use sigfleet_ecdsa::Curve;

use crate::fields::{Field, Fields, Schema, Value, missing};
use crate::hash::Hash;
use crate::options::Options;
use crate::public_key::{self, read_curve};
use crate::reason::{Reason, Refusal};
use crate::signature::Encoded;
use crate::{encoding, envelopes};

pub struct RecordSchema;

impl Schema for RecordSchema {
    #[rustfmt::skip]
    const NAMES: &[&str] = &[
        "id", "key_id", "message", "signature", "public_key", "curve", "hash", "scheme",
        "message_hex", "message_b64", "digest_hex", "r", "s", "recovery_id", "ocmf", "jws", "cose",
        "payload", "protected", "signatures",
    ];
    const FOREIGN: &[&str] = JWS_MEMBERS;
    const CONTENTS: &[&str] =
        &["message", "message_hex", "message_b64", "digest_hex", "ocmf", "jws", "cose"];
}

pub type RecordFields<'a> = Fields<'a, RecordSchema, 20>;

/// The fields that hold a payload and its signatures in a format of their own.
pub const ENVELOPES: &[&str] = &["ocmf", "jws", "cose"];
pub const JWS_MEMBERS: &[&str] = &["payload", "protected", "signatures"];
/// Fields of which a record may have only one.
pub const ALTERNATIVES: &[&[&str]] = &[
    &["message", "message_hex", "message_b64", "digest_hex"],
    &["signature", "r", "ocmf", "jws", "cose"],
    &["signature", "s", "ocmf", "jws", "cose"],
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scheme {
    Ecdsa,
    /// Its place in `Options::schemes`.
    Other(usize),
}

impl Scheme {
    pub fn name(self, options: &Options) -> &str {
        if let Self::Other(place) = self { &options.schemes[place] } else { "ecdsa" }
    }

    pub(crate) fn read(field: Field, options: &Options) -> Result<Self, Refusal> {
        let all = [Self::Ecdsa].into_iter().chain((0..options.schemes.len()).map(Self::Other));
        let names = all.clone().map(|scheme| scheme.name(options));
        let named =
            |name: &str| all.clone().find(|scheme| scheme.name(options).eq_ignore_ascii_case(name));
        field.choice(named, Reason::UnknownScheme, names)
    }

    /// The `curve` and `hash` fields. Keys of other schemes describe themselves.
    pub(crate) fn read_parameters(
        self,
        curve: Option<Field>,
        hash: Option<Field>,
    ) -> Result<(Option<Curve>, Option<Hash>), Refusal> {
        if self != Self::Ecdsa {
            return Ok((None, None));
        }
        Ok((curve.map(read_curve).transpose()?, hash.map(Hash::read).transpose()?))
    }
}

/// What was signed.
#[derive(Clone)]
pub enum Content<'a> {
    Message(Cow<'a, [u8]>),
    Digest(Cow<'a, [u8]>),
}

/// What a record says of its key.
#[derive(Clone, Default)]
pub struct Signer<'a> {
    pub key_id: Option<Cow<'a, str>>,
    pub public_key: Option<Cow<'a, [u8]>>,
    pub scheme: Option<Scheme>,
    pub curve: Option<Curve>,
    pub hash: Option<Hash>,
}

/// One signature of a record.
#[derive(Clone)]
pub struct Signed<'a> {
    pub signer: Signer<'a>,
    pub content: Content<'a>,
    /// The device's own data, where what was signed wraps it.
    pub payload: Option<Cow<'a, [u8]>>,
    pub signature: Encoded<'a>,
    pub hint: Option<u8>,
    /// The signature before it under another name, which counts only if that one's is unknown.
    pub is_fallback: bool,
}

/// Hands `take` each signature of a record, or why that one cannot be read: at least one, unless
/// the whole record is refused.
#[inline]
pub fn decode<'a>(
    fields: &'a RecordFields,
    options: &Options,
    mut take: impl FnMut(Result<&Signed<'a>, Refusal>),
) -> Result<(), Refusal> {
    fields.refuse_repeats()?;
    #[rustfmt::skip]
    let [
        _id, key_id, message, signature, public_key, curve, hash, scheme,
        message_hex, message_b64, digest_hex, r, s, recovery_id, ocmf, jws, cose,
        payload, protected, signatures,
    ] = fields.all();
    let scheme = scheme.map(|field| Scheme::read(field, options)).transpose()?;
    let (curve, hash) = scheme.unwrap_or(Scheme::Ecdsa).read_parameters(curve, hash)?;
    let key_id = key_id.map(Field::label).transpose()?.map(Cow::Borrowed);
    let public_key = public_key.map(public_key::read_bytes).transpose()?;
    let signer = Signer { key_id, public_key, scheme, curve, hash };
    let content_field = only_one([message, message_hex, message_b64, digest_hex])?;
    let content = content_field.map(read_content).transpose()?;

    // Whoever reads a valid record may look for the reading in any place that can hold one. So all
    // but the place that is verified must be empty.
    let envelope = match signature.or(r).or(s) {
        None => only_one([ocmf, jws, cose])?,
        Some(own) => match [ocmf, jws, cose].iter().flatten().find(|it| it.value.holds_data()) {
            Some(&envelope) => return Err(conflict(own, envelope)),
            None => None,
        },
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
    take(Ok(&Signed {
        signer,
        content: content
            .ok_or_else(|| missing("message, message_hex, message_b64 or digest_hex"))?,
        payload: None,
        signature: read_signature(signature, r, s)?,
        hint: recovery_id.and_then(read_hint),
        is_fallback: false,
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

fn only_one<const N: usize>(alternatives: [Option<Field>; N]) -> Result<Option<Field>, Refusal> {
    let mut present = alternatives.into_iter().flatten();
    match (present.next(), present.next()) {
        (Some(one), Some(other)) => Err(conflict(one, other)),
        (one, _) => Ok(one),
    }
}

#[inline]
fn read_content(field: Field<'_>) -> Result<Content<'_>, Refusal> {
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

#[inline]
fn read_signature<'a>(
    whole: Option<Field<'a>>,
    r: Option<Field<'a>>,
    s: Option<Field<'a>>,
) -> Result<Encoded<'a>, Refusal> {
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
