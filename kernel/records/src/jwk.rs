//! JSON Web Keys (RFC 7517, and RFC 7518, section 6.2).

use sigfleet_ecdsa::Curve;

use crate::encoding::{self, IS_PRIVATE};
use crate::envelopes::jws;
use crate::fields::{Field, Fields, Schema, Value};
use crate::hash::Hash;
use crate::key_info;
use crate::options::Limits;
use crate::public_key::{bad_key, read_curve};
use crate::reason::{Reason, Refusal};

/// The members of a JWK that are read.
struct JwkSchema;

impl Schema for JwkSchema {
    const NAMES: &[&str] = &["kty", "use", "key_ops", "alg", "crv", "x", "y", "d"];
}

type Members<'a> = Fields<'a, JwkSchema, 8>;

/// An elliptic-curve public key that was given as a JWK.
pub struct Jwk {
    pub spki: Vec<u8>,
    /// The hash that its `alg` names.
    pub hash: Option<Hash>,
}

impl Jwk {
    pub fn read(json: &str) -> Result<Self, Refusal> {
        let members = read_members(json)?;
        other_purpose(&members).map_or_else(|| Self::of(&members), |why| Err(bad_key(why)))
    }

    /// Reads the key even if it is not meant for ECDSA signatures.
    pub fn read_for_any_purpose(json: &str) -> Result<Self, Refusal> {
        Self::of(&read_members(json)?)
    }

    pub fn reads(member: &str) -> bool {
        JwkSchema::position(member).is_some()
    }

    fn of(members: &Members) -> Result<Self, Refusal> {
        let [_, _, _, alg, Some(crv), Some(x), Some(y), _] = members.all() else {
            return Err(bad_key("is a JWK that lacks crv, x or y"));
        };
        let curve = read_curve(crv)?;
        let hash = alg.and_then(|alg| jws::algorithm(alg.text().ok()?)).map(|(_, hash)| hash);
        let spki = key_info::write(curve, &coordinate(x, curve)?, &coordinate(y, curve)?);
        Ok(Self { spki, hash })
    }

    /// A set may hold keys for other algorithms and uses, which are passed over (section 5).
    pub fn is_for_another_purpose(json: &str) -> bool {
        read_members(json)
            .is_ok_and(|members| members.has("kty") && other_purpose(&members).is_some())
    }
}

fn read_members(json: &str) -> Result<Members<'_>, Refusal> {
    let members = Members::of_json(json.as_bytes(), Limits::default().nesting)
        .map_err(|refusal| bad_key(format_args!("is a damaged JWK: {}", refusal.detail)))?;
    if members.has("d") { Err(bad_key(IS_PRIVATE)) } else { Ok(members) }
}

fn other_purpose(members: &Members) -> Option<&'static str> {
    let [kty, usage, key_ops, alg, ..] = members.all();
    let is = |value: &Value, word: &str| matches!(value, Value::Text(text) if text == word);
    let verifies = |key_ops: Field| {
        key_ops.items(1).is_ok_and(|operations| operations.iter().any(|each| is(each, "verify")))
    };
    let is_ecdsa = |alg: Field| alg.text().is_ok_and(|name| jws::algorithm(name).is_some());
    if !kty.is_some_and(|kty| is(kty.value, "EC")) {
        Some("is not an ECDSA key: the kty of its JWK is not EC")
    } else if usage.is_none_or(|usage| is(usage.value, "sig"))
        && key_ops.is_none_or(verifies)
        && alg.is_none_or(is_ecdsa)
    {
        None
    } else {
        Some("is a JWK whose use, key_ops or alg is not for ECDSA signatures")
    }
}

/// Some libraries drop leading zeros, and Java's adds one.
fn coordinate(field: Field, curve: Curve) -> Result<Vec<u8>, Refusal> {
    let bytes = field.bytes(encoding::base64, Reason::BadKey)?;
    let digits = &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..];
    let Some(zeros) = curve.bytes().checked_sub(digits.len()) else {
        return Err(bad_key(format_args!(
            "is a JWK whose {} is too long for {}",
            field.name,
            curve.name()
        )));
    };
    Ok([&vec![0; zeros], digits].concat())
}
