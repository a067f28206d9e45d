//! The forms of a public key: SPKI (RFC 5480), a SEC 1 point, or bare X‖Y.

use sigfleet_ecdsa::{Curve, PublicKey, from_be_bytes};

use crate::der::{BIT_STRING, Der, INTEGER, OBJECT_IDENTIFIER, SEQUENCE};
use crate::fields::Field;
use crate::reason::{Reason, Refusal};

/// 1.2.840.10045.2.1
const EC_PUBLIC_KEY: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x02, 0x01];

pub fn read_curve(field: Field) -> Result<Curve, Refusal> {
    field.choice(Curve::from_name, Reason::UnknownCurve, &Curve::ALL.map(Curve::name))
}

fn bad_key(why: impl std::fmt::Display) -> Refusal {
    Reason::BadKey.because(format!("public_key {why}"))
}

/// Every key that `bytes` can mean: at least one. Only a compressed point with no stated curve
/// can mean several, since half of all x lie on any one curve.
pub fn readings(bytes: &[u8], stated: Option<Curve>) -> Result<Vec<PublicKey>, Refusal> {
    let (point, curve) = match read_spki(bytes) {
        Some((algorithm, point)) => (point, Some(named_curve(algorithm, stated)?)),
        None => (bytes, stated),
    };
    let curves = Curve::ALL.into_iter().filter(|&known| curve.is_none_or(|curve| curve == known));
    let attempts: Vec<_> = curves.filter_map(|curve| read_point(point, curve)).collect();
    let has_known_form = !attempts.is_empty();
    let keys: Vec<_> = attempts.into_iter().flatten().collect();
    if !keys.is_empty() {
        return Ok(keys);
    }
    let on = curve.map_or("any supported curve", Curve::name);
    Err(if is_private_key(bytes) {
        bad_key("is a private key; give the public key, and keep this one secret")
    } else if has_known_form {
        bad_key(format_args!("is not a point on {on}"))
    } else {
        bad_key(format_args!("has {} bytes, and is neither SPKI nor a point on {on}", bytes.len()))
    })
}

/// The one key among `readings`.
pub fn settled(readings: &[PublicKey]) -> Result<&PublicKey, Refusal> {
    let [key] = readings else {
        let names: Vec<_> = readings.iter().map(|key| key.curve().name()).collect();
        return Err(bad_key(format_args!("lies on {}; add a curve field", names.join(" and "))));
    };
    Ok(key)
}

/// The algorithm identifier and the point of a SubjectPublicKeyInfo.
fn read_spki(bytes: &[u8]) -> Option<(Der<'_>, &[u8])> {
    let mut der = Der::sequence(bytes)?;
    let algorithm = der.nested(SEQUENCE)?;
    let point = der.element(BIT_STRING)?.strip_prefix(&[0])?;
    der.is_finished().then_some((algorithm, point))
}

fn named_curve(mut algorithm: Der, stated: Option<Curve>) -> Result<Curve, Refusal> {
    if algorithm.element(OBJECT_IDENTIFIER) != Some(EC_PUBLIC_KEY) {
        return Err(bad_key("is not an ECDSA key"));
    }
    let oid = algorithm.element(OBJECT_IDENTIFIER);
    let Some(curve) = Curve::ALL.into_iter().find(|curve| Some(curve.params().oid) == oid) else {
        return Err(Reason::UnknownCurve.because("public_key does not name a supported curve"));
    };
    match stated {
        Some(stated) if stated != curve => {
            Err(bad_key(format_args!("is on {}, but curve says {}", curve.name(), stated.name())))
        }
        _ => Ok(curve),
    }
}

/// `None` if the bytes have no form of a point of `curve`; then `None` within if it is off it.
fn read_point(bytes: &[u8], curve: Curve) -> Option<Option<PublicKey>> {
    let width = curve.bytes();
    let coordinates = match bytes {
        [prefix @ (2 | 3), x @ ..] if x.len() == width => {
            return Some(PublicKey::from_compressed(curve, from_be_bytes(x)?, *prefix == 3).ok());
        }
        [4, both @ ..] | both if both.len() == 2 * width => both,
        _ => return None,
    };
    let (x, y) = coordinates.split_at(width);
    Some(PublicKey::new(curve, from_be_bytes(x)?, from_be_bytes(y)?).ok())
}

/// Both PKCS #8 and SEC 1 private keys start with a small version number.
fn is_private_key(bytes: &[u8]) -> bool {
    matches!(Der::sequence(bytes).and_then(|mut der| der.element(INTEGER)), Some([0 | 1]))
}
