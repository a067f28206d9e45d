//! JSON Web Keys (RFC 7517), and the other ways in which a field may write a key.

use std::borrow::Cow;

use super::options::Limits;
use crate::bytes::encoding::{self, IS_PRIVATE};
use crate::bytes::fields::{Field, Fields, Schema, Value};
use crate::bytes::hash::Hash;
use crate::reason::{Reason, Result};
use crate::schemes;
use crate::schemes::interface::{Alg, JwkReader, Parameters, bad_key};

const UNKNOWN_TYPE: &str = "is not an ECDSA key: the kty of its JWK is not EC";

/// The members of a JWK that are read.
struct JwkSchema;

impl Schema for JwkSchema {
    const NAMES: &[&str] = &["kty", "use", "key_ops", "alg", "crv", "x", "y", "d"];
}

type Members<'a> = Fields<'a, JwkSchema, 8>;

/// A public key that was given as a JWK.
pub struct Jwk {
    pub spki: Vec<u8>,
    /// The hash that its `alg` names.
    pub hash: Option<Hash>,
}

impl Jwk {
    pub fn read(json: &str) -> Result<Self> {
        let members = read_members(json)?;
        other_purpose(&members).map_or_else(|| Self::of(&members), |why| Err(bad_key(why)))
    }

    /// Reads the key even if it is not meant for ECDSA signatures.
    pub fn read_for_any_purpose(json: &str) -> Result<Self> {
        Self::of(&read_members(json)?)
    }

    pub fn reads(member: &str) -> bool {
        JwkSchema::position(member).is_some()
    }

    fn of(members: &Members) -> Result<Self> {
        // A JWK with a mistyped `kty` may still withdraw the point that it holds.
        let read = reader_of(members).or_else(|| schemes::jwk_reader("EC"));
        let read = read.ok_or_else(|| bad_key(UNKNOWN_TYPE))?;
        let hash = members.get("alg").and_then(algorithm_in).and_then(|implied| implied.hash);
        Ok(Self { spki: read(&|name| members.get(name))?, hash })
    }

    /// A set may hold keys for other algorithms and uses, which are passed over (section 5).
    pub fn is_for_another_purpose(json: &str) -> bool {
        read_members(json)
            .is_ok_and(|members| members.has("kty") && other_purpose(&members).is_some())
    }
}

fn read_members(json: &str) -> Result<Members<'_>> {
    let members = Members::of_json(json.as_bytes(), Limits::default().nesting)
        .map_err(|refusal| bad_key(format_args!("is a damaged JWK: {}", refusal.detail)))?;
    if members.has("d") { Err(bad_key(IS_PRIVATE)) } else { Ok(members) }
}

fn reader_of(members: &Members) -> Option<JwkReader> {
    schemes::jwk_reader(members.get("kty")?.text().ok()?)
}

/// What the `alg` of a JWK or a JWS implies.
pub fn algorithm_in(alg: Field) -> Option<Parameters> {
    schemes::algorithm(Alg::Jws(alg.text().ok()?))
}

fn other_purpose(members: &Members) -> Option<&'static str> {
    let [_, usage, key_ops, alg, ..] = members.all();
    let is = |value: &Value, word: &str| matches!(value, Value::Text(text) if text == word);
    let verifies = |key_ops: Field| {
        key_ops.items(1).is_ok_and(|operations| operations.iter().any(|each| is(each, "verify")))
    };
    if reader_of(members).is_none() {
        Some(UNKNOWN_TYPE)
    } else if usage.is_none_or(|usage| is(usage.value, "sig"))
        && key_ops.is_none_or(verifies)
        && alg.is_none_or(|alg| algorithm_in(alg).is_some())
    {
        None
    } else {
        Some("is a JWK whose use, key_ops or alg is not for ECDSA signatures")
    }
}

/// The JSON of a key that is given as a JWK.
pub fn as_jwk<'a>(field: Field<'a>) -> Option<&'a str> {
    let (Value::Object(json) | Value::Text(json)) = field.value else { return None };
    json.trim_start().starts_with('{').then_some(json)
}

/// From hex, base64, PEM or a JWK.
pub fn key_bytes(field: Field<'_>) -> Result<Cow<'_, [u8]>> {
    match field.value {
        // Python's libraries and files give PEM as bytes, though it is text.
        Value::Bytes(bytes) if bytes.trim_ascii_start().starts_with(b"-----BEGIN") => {
            let text = Value::Text(String::from_utf8_lossy(bytes));
            Ok(key_bytes(Field { value: &text, ..field })?.into_owned().into())
        }
        _ => match as_jwk(field) {
            Some(json) => Ok(Jwk::read(json)?.spki.into()),
            None => field.bytes(encoding::any, Reason::BadKey),
        },
    }
}
