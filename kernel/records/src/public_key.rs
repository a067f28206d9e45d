//! The forms of a public key: SPKI (RFC 5480), a certificate, a SEC 1 point, or bare X‖Y.

use std::borrow::Cow;

use sigfleet_ecdsa::{Curve, Int, PublicKey, from_be_bytes};

use crate::der::{self, Der};
use crate::encoding::{self, IS_PRIVATE};
use crate::fields::{Field, Value};
use crate::hash::Hash;
use crate::jwk::Jwk;
use crate::key_info::{self, KeyInfo, is_private_key};
use crate::reason::{Reason, Refusal};
use crate::record::Scheme;

/// A certificate, its signed part, the SPKI, and that one's algorithm.
const SEQUENCE_DEPTH: usize = 4;

pub fn read_curve(field: Field) -> Result<Curve, Refusal> {
    field.choice(Curve::from_name, Reason::UnknownCurve, Curve::ALL.into_iter().map(Curve::name))
}

pub fn bad_key(why: impl std::fmt::Display) -> Refusal {
    Reason::BadKey.because(format!("public_key {why}"))
}

/// A public key of any scheme.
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
                key_info::write(key.curve(), &x[start..], &y[start..])
            }
        }
    }

    pub fn fingerprint(&self) -> String {
        format!("sha256:{}", const_hex::encode(Hash::Sha256.of(&self.to_bytes()).bytes()))
    }

    /// A number that is equal for all keys with one secret, whatever their scheme or variant: the x
    /// of a point (the secrets of Q and −Q give each other away), or else a hash of the key's body.
    pub(crate) fn identity(&self) -> Int {
        let body = match self {
            Self::Ecdsa(key) => return *key.x(),
            // Skips the header: a mark, a version, and the scheme's label after its length.
            Self::Other { bytes, .. } => match &**bytes {
                [b's', b'f', b'p', b'k', _, label, rest @ ..] => rest.get(usize::from(*label)..),
                _ => None,
            }
            .unwrap_or(bytes),
        };
        let digest = Hash::Sha256.of(body);
        let number = match body {
            [2..=4, point @ ..] | point if matches!(point.len(), 32 | 64) => &point[..32],
            _ => digest.bytes(),
        };
        from_be_bytes(number).expect("32 bytes fit")
    }
}

/// The JSON of a key that is given as a JWK.
pub fn as_jwk<'a>(field: Field<'a>) -> Option<&'a str> {
    let (Value::Object(json) | Value::Text(json)) = field.value else { return None };
    json.trim_start().starts_with('{').then_some(json)
}

/// From hex, base64, PEM or a JWK.
pub fn read_bytes(field: Field<'_>) -> Result<Cow<'_, [u8]>, Refusal> {
    match field.value {
        // Python's libraries and files give PEM as bytes, though it is text.
        Value::Bytes(bytes) if bytes.trim_ascii_start().starts_with(b"-----BEGIN") => {
            let text = Value::Text(String::from_utf8_lossy(bytes));
            Ok(read_bytes(Field { value: &text, ..field })?.into_owned().into())
        }
        _ => match as_jwk(field) {
            Some(json) => Ok(Jwk::read(json)?.spki.into()),
            None => field.bytes(encoding::any, Reason::BadKey),
        },
    }
}

/// Every key that `bytes` can mean: at least one. Only a compressed point with no stated curve
/// can mean several, since half of all x lie on any one curve.
pub fn readings(bytes: &[u8], scheme: Scheme, stated: Option<Curve>) -> Result<Vec<Key>, Refusal> {
    if let Scheme::Other(scheme) = scheme {
        return Ok(vec![Key::Other { scheme, bytes: bytes.into() }]);
    }
    // Mending is slow, so it is tried only on DER that names no supported key as it stands.
    let mut info = KeyInfo::read(bytes).filter(|info| info.is_ec && info.curve.is_some());
    let mended;
    if info.is_none() && Der::sequence(bytes).is_some() {
        mended = der::with_shortest_lengths(bytes, SEQUENCE_DEPTH);
        info = KeyInfo::read(&mended);
    }
    let (point, curve) = match info {
        Some(info) => (info.point, Some(named_curve(&info, stated)?)),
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
    Err(if is_private_key(&der::with_shortest_lengths(bytes, 1)) {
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

fn named_curve(info: &KeyInfo, stated: Option<Curve>) -> Result<Curve, Refusal> {
    if !info.is_ec {
        return Err(bad_key("is not an ECDSA key"));
    }
    let Some(curve) = info.curve else {
        return Err(Reason::UnknownCurve.because("public_key does not name a supported curve"));
    };
    match stated {
        Some(stated) if stated != curve => {
            Err(bad_key(format_args!("is on {}, but curve says {}", curve.name(), stated.name())))
        }
        _ => Ok(curve),
    }
}

/// `None` if the bytes are not shaped like a point of `curve`; `Some(None)` if it is off the curve.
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
