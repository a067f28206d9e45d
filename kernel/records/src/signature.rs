//! The forms of a signature: strict DER, then fixed width, then lenient DER.

use std::borrow::Cow;

use sigfleet_ecdsa::{Curve, Int, from_be_bytes};

use crate::der::Der;
use crate::reason::{Reason, Refusal};

/// A signature as a record gives it. How to split it can depend on the curve.
#[derive(Clone)]
pub enum Encoded<'a> {
    Whole(Cow<'a, [u8]>),
    /// r‖s, which is all that JWS and COSE allow.
    Fixed(Cow<'a, [u8]>),
    Parts {
        r: Cow<'a, [u8]>,
        s: Cow<'a, [u8]>,
    },
}

pub struct Decoded {
    pub r: Int,
    pub s: Int,
    pub needed_lenience: bool,
}

impl Encoded<'_> {
    #[inline]
    pub fn decode(&self, curve: Curve, lenient_der: bool) -> Result<Decoded, Refusal> {
        let (r, s, needed_lenience) = match self {
            Self::Parts { r, s } => (&**r, &**s, false),
            Self::Whole(bytes) => split(bytes, curve, lenient_der)?,
            Self::Fixed(bytes) if bytes.len() == 2 * curve.bytes() => {
                (&bytes[..curve.bytes()], &bytes[curve.bytes()..], false)
            }
            Self::Fixed(bytes) => {
                return Err(Reason::BadSignatureEncoding.because(format!(
                    "signature has {} bytes, but must be the {} bytes of r and s on {}, never DER",
                    bytes.len(),
                    2 * curve.bytes(),
                    curve.name()
                )));
            }
        };
        // A number too large to hold is out of range, like any other from n up.
        let number = |bytes| from_be_bytes(bytes).unwrap_or(Int::MAX);
        Ok(Decoded { r: number(r), s: number(s), needed_lenience })
    }
}

#[inline]
fn split(bytes: &[u8], curve: Curve, lenient_der: bool) -> Result<(&[u8], &[u8], bool), Refusal> {
    let detail = match read_der(bytes) {
        Some((r, s, None)) => return Ok((r, s, false)),
        _ if bytes.len() == 2 * curve.bytes() => {
            let (r, s) = bytes.split_at(bytes.len() / 2);
            return Ok((r, s, false));
        }
        Some((r, s, Some(_))) if lenient_der => return Ok((r, s, true)),
        Some((_, _, Some(fault))) => {
            format!("signature is not strict DER: {fault}; --lenient-der accepts that")
        }
        None => format!(
            "signature has {} bytes, and is neither DER nor the {} bytes of r and s on {}",
            bytes.len(),
            2 * curve.bytes(),
            curve.name()
        ),
    };
    Err(Reason::BadSignatureEncoding.because(detail))
}

/// Ecdsa-Sig-Value (RFC 3279, section 2.2.3): r, s, and how it departs from DER.
#[inline]
fn read_der(bytes: &[u8]) -> Option<(&[u8], &[u8], Option<&'static str>)> {
    let mut der = Der::sequence(bytes)?;
    let (r, s) = (der.unsigned()?, der.unsigned()?);
    der.is_finished().then_some((r, s, der.fault))
}
