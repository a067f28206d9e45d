//! The forms of a signature: strict DER, then fixed width, then lenient DER.

use sigfleet_ecdsa::Curve;

use crate::bytes::der::Der;
use crate::reason::{Reason, Result};
use crate::schemes::interface::Encoded;

/// The two numbers of a signature, big-endian.
pub struct Decoded<'a> {
    pub r: &'a [u8],
    pub s: &'a [u8],
    pub needed_lenient_der: bool,
}

#[inline(always)]
pub fn decode<'a>(signature: &'a Encoded, curve: Curve, lenient_der: bool) -> Result<Decoded<'a>> {
    let (r, s, needed_lenient_der) = match signature {
        Encoded::Parts { r, s } => (&**r, &**s, false),
        Encoded::Whole(bytes) => split(bytes, curve, lenient_der)?,
        Encoded::Fixed(bytes) if bytes.len() == 2 * curve.bytes() => {
            (&bytes[..curve.bytes()], &bytes[curve.bytes()..], false)
        }
        Encoded::Fixed(bytes) => {
            return Err(Reason::BadSignatureEncoding.because(format!(
                "signature has {} bytes, but must be the {} bytes of r and s on {}, never DER",
                bytes.len(),
                2 * curve.bytes(),
                curve.name()
            )));
        }
    };
    Ok(Decoded { r, s, needed_lenient_der })
}

#[inline(always)]
fn split(bytes: &[u8], curve: Curve, lenient_der: bool) -> Result<(&[u8], &[u8], bool)> {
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
#[inline(always)]
fn read_der(bytes: &[u8]) -> Option<(&[u8], &[u8], Option<&'static str>)> {
    let mut der = Der::sequence(bytes)?;
    let (r, s) = (der.unsigned()?, der.unsigned()?);
    der.is_finished().then_some((r, s, der.fault))
}
