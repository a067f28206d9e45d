//! JSON Web Keys (RFC 7517).

use super::limits::Limits;
use crate::bytes::encoding::{self, IS_PRIVATE};
use crate::bytes::fields::{Field, Fields, Schema, Value};
use crate::reason::{Reason, Result};
use crate::schemes;
use crate::schemes::interface::{Alg, JwkReader, Parameters, SchemeId, bad_key};

const UNKNOWN_TYPE: &str = "is a JWK whose kty is not supported";

/// The members of a JWK that are read.
struct JwkSchema;

impl Schema for JwkSchema {
    const NAMES: &[&str] = &["kty", "use", "key_ops", "alg", "crv", "x", "y", "n", "e", "d"];
}

type Members<'a> = Fields<'a, JwkSchema, 10>;

/// A public key that was given as a JWK.
pub struct Jwk {
    pub spki: Vec<u8>,
    /// What its `alg` names.
    pub implied: Parameters,
}

impl Jwk {
    pub fn read(json: &str) -> Result<Self> {
        let members = read_members(json)?;
        other_purpose(&members).map_or_else(|| Self::of(&members), |why| Err(bad_key(why)))
    }

    /// Reads the key even if it is not meant for signatures.
    pub fn read_for_any_purpose(json: &str) -> Result<Self> {
        Self::of(&read_members(json)?)
    }

    pub fn reads(member: &str) -> bool {
        JwkSchema::position(member).is_some()
    }

    fn of(members: &Members) -> Result<Self> {
        // A JWK with a mistyped `kty` may still withdraw the point that it holds.
        let read = reader_of(members).or_else(|| schemes::jwk_reader("EC"));
        let (_, read) = read.ok_or_else(|| bad_key(UNKNOWN_TYPE))?;
        let implied = members.get("alg").and_then(algorithm_in).unwrap_or_default();
        Ok(Self { spki: read(&|name| members.get(name))?, implied })
    }

    pub fn is_of_default_scheme(json: &str) -> bool {
        let scheme = read_members(json).ok().and_then(|members| reader_of(&members));
        scheme.is_none_or(|(scheme, _)| scheme == SchemeId::DEFAULT)
    }

    /// A set may hold keys for other algorithms, curves and uses, which are passed over (section 5).
    pub fn is_for_another_purpose(json: &str) -> bool {
        read_members(json).is_ok_and(|members| {
            let is_on_other_curve =
                || Self::of(&members).is_err_and(|refusal| refusal.reason == Reason::UnknownCurve);
            members.has("kty") && (other_purpose(&members).is_some() || is_on_other_curve())
        })
    }
}

fn read_members(json: &str) -> Result<Members<'_>> {
    let members = Members::of_json(json.as_bytes(), Limits::default().nesting)
        .map_err(|refusal| bad_key(format_args!("is a damaged JWK: {}", refusal.detail)))?;
    if members.has("d") { Err(bad_key(IS_PRIVATE)) } else { Ok(members) }
}

fn reader_of(members: &Members) -> Option<(SchemeId, JwkReader)> {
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
    let Some((key_scheme, _)) = reader_of(members) else { return Some(UNKNOWN_TYPE) };
    if usage.is_none_or(|usage| is(usage.value, "sig"))
        && key_ops.is_none_or(verifies)
        && alg.is_none_or(|alg| {
            algorithm_in(alg).and_then(|it| it.scheme).map(SchemeId::key_scheme) == Some(key_scheme)
        })
    {
        None
    } else {
        Some("is a JWK whose use, key_ops or alg is not for signatures that are supported")
    }
}

/// The JSON of a key that is given as a JWK.
pub fn as_jwk<'a>(field: Field<'a>) -> Option<&'a str> {
    let (Value::Object(json) | Value::Text(json)) = field.value else { return None };
    // An array in C has braces too.
    json.trim_start()
        .strip_prefix('{')
        .filter(|rest| !rest.trim_start().starts_with('0'))
        .and(Some(json))
}

/// The certificates in the `x5c` of a JWK or a JWS, end to end (RFC 7515, section 4.1.6).
pub fn chain_in(x5c: Field) -> Result<Vec<u8>> {
    let read = |value| {
        let certificate = Field { name: "each of x5c", value };
        certificate.bytes(encoding::base64, Reason::BadKey)
    };
    Ok(x5c.items(1)?.iter().map(read).collect::<Result<Vec<_>>>()?.concat())
}
