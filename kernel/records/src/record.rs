//! A record's fields, checked and decoded.

use std::borrow::Cow;

use sigfleet_ecdsa::Curve;

use crate::encoding;
use crate::fields::{Field, Fields, Schema, Value, missing};
use crate::hash::{Digest, Hash};
use crate::public_key::read_curve;
use crate::reason::{Reason, Refusal};
use crate::signature::Encoded;

pub struct RecordSchema;

impl Schema for RecordSchema {
    const NAMES: &[&str] = &[
        "id",
        "key_id",
        "message",
        "signature",
        "public_key",
        "curve",
        "hash",
        "scheme",
        "message_hex",
        "message_b64",
        "digest_hex",
        "r",
        "s",
        "recovery_id",
    ];
}

pub type RecordFields<'a> = Fields<'a, RecordSchema, 14>;

/// What was signed.
pub enum Content<'a> {
    Message(Cow<'a, [u8]>),
    Digest(Cow<'a, [u8]>),
}

impl Content<'_> {
    pub fn digest(&self, hash: Hash) -> Result<Digest, Refusal> {
        match self {
            Self::Message(message) => Ok(hash.of(message)),
            Self::Digest(digest) if digest.len() == hash.length() => Ok(Digest::new(digest)),
            Self::Digest(digest) => Err(Reason::BadField.because(format!(
                "digest_hex has {} bytes, but {} gives {}",
                digest.len(),
                hash.name(),
                hash.length()
            ))),
        }
    }
}

pub struct Record<'a> {
    pub key_id: Option<&'a str>,
    pub public_key: Option<Cow<'a, [u8]>>,
    pub curve: Option<Curve>,
    pub hash: Option<Hash>,
    pub content: Content<'a>,
    pub signature: Encoded<'a>,
    pub hint: Option<u8>,
}

impl<'a> Record<'a> {
    pub fn decode(fields: &'a RecordFields) -> Result<Self, Refusal> {
        fields.refuse_repeats()?;
        #[rustfmt::skip]
        let [
            _id, key_id, message, signature, public_key, curve, hash, scheme,
            message_hex, message_b64, digest_hex, r, s, recovery_id,
        ] = fields.all();
        scheme.map(read_scheme).transpose()?;
        let record = Self {
            key_id: key_id.map(Field::label).transpose()?,
            public_key: public_key.map(read_key_bytes).transpose()?,
            curve: curve.map(read_curve).transpose()?,
            hash: hash.map(Hash::read).transpose()?,
            content: read_content([message, message_hex, message_b64, digest_hex])?,
            signature: read_signature(signature, r, s)?,
            hint: recovery_id.and_then(read_hint),
        };
        if key_id.is_none() && public_key.is_none() {
            return Err(missing("key_id or public_key"));
        }
        Ok(record)
    }
}

/// A hint never changes a verdict, so one that cannot be read is no hint.
fn read_hint(field: Field) -> Option<u8> {
    field.label().ok()?.trim().parse().ok().filter(|&hint| hint < 4)
}

pub fn read_scheme(field: Field) -> Result<(), Refusal> {
    let is_ecdsa = |name: &str| name.eq_ignore_ascii_case("ecdsa").then_some(());
    field.choice(is_ecdsa, Reason::UnknownScheme, &["ecdsa"])
}

pub fn read_key_bytes(field: Field<'_>) -> Result<Cow<'_, [u8]>, Refusal> {
    // Python's libraries and files give PEM as bytes, though it is text.
    if let Value::Bytes(bytes) = field.value
        && bytes.trim_ascii_start().starts_with(b"-----BEGIN")
    {
        let text = Value::Text(String::from_utf8_lossy(bytes));
        return Ok(read_key_bytes(Field { value: &text, ..field })?.into_owned().into());
    }
    field.bytes(encoding::any, Reason::BadKey)
}

fn conflict(one: Field, other: Field) -> Refusal {
    Reason::ConflictingFields.because(format!("give {} or {}, not both", one.name, other.name))
}

fn read_content(alternatives: [Option<Field<'_>>; 4]) -> Result<Content<'_>, Refusal> {
    let mut present = alternatives.into_iter().flatten();
    let field =
        present.next().ok_or_else(|| missing("message, message_hex, message_b64 or digest_hex"))?;
    if let Some(other) = present.next() {
        return Err(conflict(field, other));
    }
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
