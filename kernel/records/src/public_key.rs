//! The forms of a public key: SPKI (RFC 5480), a certificate, a SEC 1 point, or bare X‖Y.

use std::borrow::Cow;

use sigfleet_ecdsa::{Curve, PublicKey, from_be_bytes};

use crate::der::{self, BIT_STRING, Der, INTEGER, OBJECT_IDENTIFIER, SEQUENCE};
use crate::encoding::{self, IS_PRIVATE};
use crate::fields::{Field, Value};
use crate::hash::Hash;
use crate::jwk::Jwk;
use crate::reason::{Reason, Refusal};
use crate::record::Scheme;

/// 1.2.840.10045.2.1
const EC_PUBLIC_KEY: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x02, 0x01];

pub fn read_curve(field: Field) -> Result<Curve, Refusal> {
    field.choice(Curve::from_name, Reason::UnknownCurve, Curve::ALL.into_iter().map(Curve::name))
}

pub fn bad_key(why: impl std::fmt::Display) -> Refusal {
    Reason::BadKey.because(format!("public_key {why}"))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Ecdsa(PublicKey),
    /// Only its scheme, which is one of `Options::schemes`, can read it.
    Other {
        scheme: usize,
        bytes: Box<[u8]>,
    },
}

impl Key {
    pub fn scheme(&self) -> Scheme {
        match *self {
            Self::Ecdsa(_) => Scheme::Ecdsa,
            Self::Other { scheme, .. } => Scheme::Other(scheme),
        }
    }

    pub fn curve(&self) -> Option<Curve> {
        if let Self::Ecdsa(key) = self { Some(key.curve()) } else { None }
    }

    /// For ECDSA, its SPKI.
    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Other { bytes, .. } => bytes.to_vec(),
            Self::Ecdsa(key) => {
                let [x, y] = [key.x(), key.y()].map(|number| number.to_be_bytes());
                let start = x.len() - key.curve().bytes();
                spki(key.curve(), &x[start..], &y[start..])
            }
        }
    }

    pub fn fingerprint(&self) -> String {
        format!("sha256:{}", const_hex::encode(Hash::Sha256.of(&self.to_bytes()).bytes()))
    }
}

/// The coordinates have the curve's width.
pub fn spki(curve: Curve, x: &[u8], y: &[u8]) -> Vec<u8> {
    let [kind, name] =
        [EC_PUBLIC_KEY, curve.params().oid].map(|oid| der::write(OBJECT_IDENTIFIER, &[oid]));
    let point = der::write(BIT_STRING, &[&[0, 4], x, y]);
    der::write(SEQUENCE, &[&der::write(SEQUENCE, &[&kind, &name]), &point])
}

/// From hex, base64, PEM or a JWK.
pub fn read_bytes(field: Field<'_>) -> Result<Cow<'_, [u8]>, Refusal> {
    match field.value {
        // Python's libraries and files give PEM as bytes, though it is text.
        Value::Bytes(bytes) if bytes.trim_ascii_start().starts_with(b"-----BEGIN") => {
            let text = Value::Text(String::from_utf8_lossy(bytes));
            Ok(read_bytes(Field { value: &text, ..field })?.into_owned().into())
        }
        Value::Object(json) | Value::Text(json) if json.trim_start().starts_with('{') => {
            Ok(Jwk::read(json)?.spki.into())
        }
        _ => field.bytes(encoding::any, Reason::BadKey),
    }
}

/// Every key that `bytes` can mean: at least one. Only a compressed point with no stated curve
/// can mean several, since half of all x lie on any one curve.
pub fn readings(bytes: &[u8], scheme: Scheme, stated: Option<Curve>) -> Result<Vec<Key>, Refusal> {
    if let Scheme::Other(scheme) = scheme {
        return Ok(vec![Key::Other { scheme, bytes: bytes.into() }]);
    }
    let (point, curve) =
        match Der::sequence(bytes).and_then(read_spki).or_else(|| read_certificate(bytes)) {
            Some((algorithm, point)) => (point, Some(named_curve(algorithm, stated)?)),
            None => (bytes, stated),
        };
    let curves = Curve::ALL.into_iter().filter(|&known| curve.is_none_or(|curve| curve == known));
    let mut attempts = curves.clone().filter_map(|curve| read_point(point, curve)).peekable();
    let has_known_form = attempts.peek().is_some();
    let mut keys = Vec::with_capacity(1);
    keys.extend(attempts.flatten().map(Key::Ecdsa));
    if !keys.is_empty() {
        return Ok(keys);
    }
    let on = curve.map_or("any supported curve", Curve::name);
    Err(if is_private_key(bytes) {
        bad_key(IS_PRIVATE)
    } else if let Some(curve) = curves.clone().find(|&curve| is_little_endian(point, curve)) {
        bad_key(format_args!(
            "has the wrong byte order: it is a point on {} only if read as little-endian",
            curve.name()
        ))
    } else if has_known_form {
        bad_key(format_args!("is not a point on {on}"))
    } else if curves.clone().any(|curve| curve.bytes() == bytes.len()) {
        let length = bytes.len();
        bad_key(format_args!(
            "has {length} bytes, so it is X alone, or a private key, which must be kept secret"
        ))
    } else {
        bad_key(format_args!("has {} bytes, and is neither SPKI nor a point on {on}", bytes.len()))
    })
}

/// The one key among `readings`.
pub fn settled(readings: &[Key]) -> Result<&Key, Refusal> {
    let [key] = readings else {
        let names: Vec<_> = readings.iter().filter_map(Key::curve).map(Curve::name).collect();
        return Err(bad_key(format_args!("lies on {}; add a curve field", names.join(" and "))));
    };
    Ok(key)
}

/// The algorithm identifier and the point, from within a SubjectPublicKeyInfo.
fn read_spki(mut der: Der<'_>) -> Option<(Der<'_>, &[u8])> {
    let algorithm = der.nested(SEQUENCE)?;
    let point = der.element(BIT_STRING)?.strip_prefix(&[0])?;
    der.is_finished().then_some((algorithm, point))
}

/// The same from an X.509 certificate (RFC 5280, section 4.1), of which nothing is checked.
fn read_certificate(bytes: &[u8]) -> Option<(Der<'_>, &[u8])> {
    const VERSION: u8 = 0xa0;
    let mut signed = Der::sequence(bytes)?.nested(SEQUENCE)?;
    signed.element(VERSION);
    // The serial number, then the algorithm, issuer, validity and subject.
    for tag in [INTEGER, SEQUENCE, SEQUENCE, SEQUENCE, SEQUENCE] {
        signed.element(tag)?;
    }
    read_spki(signed.nested(SEQUENCE)?)
}

/// Radio chips reverse each coordinate, or both as one.
fn is_little_endian(point: &[u8], curve: Curve) -> bool {
    let width = curve.bytes();
    let both = if point.len() == 2 * width + 1 { &point[1..] } else { point };
    if both.len() != 2 * width {
        return false;
    }
    let each = both.chunks(width).flat_map(|number| number.iter().rev());
    let forms: [Vec<u8>; 2] = [each.copied().collect(), both.iter().rev().copied().collect()];
    forms.iter().any(|form| read_point(form, curve).flatten().is_some())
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
