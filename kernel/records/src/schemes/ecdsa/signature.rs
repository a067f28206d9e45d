//! The forms of a signature: strict DER, then fixed width, those of chips, then lenient DER.

use sigfleet_ecdsa::Curve;

use super::tpm;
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
        Encoded::Fixed(bytes) if is_fixed(bytes, curve) => {
            (&bytes[..bytes.len() / 2], &bytes[bytes.len() / 2..], false)
        }
        Encoded::Fixed(bytes) => {
            return Err(Reason::BadSignatureEncoding.because(format!(
                "signature has {} bytes, but must be the {} bytes of r and s on {}, never DER",
                bytes.len(),
                2 * curve.scalar_bytes(),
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
        _ if is_fixed(bytes, curve) => {
            let (r, s) = bytes.split_at(bytes.len() / 2);
            return Ok((r, s, false));
        }
        Some((r, s, Some(_))) if lenient_der => return Ok((r, s, true)),
        Some((_, _, Some(fault))) => {
            format!("signature is not strict DER: {fault}; --lenient-der accepts that")
        }
        None => match of_chip(bytes) {
            Some([r, s]) => return Ok((r, s, false)),
            None => format!(
                "signature has {} bytes, and is neither DER nor the {} bytes of r and s on {}",
                bytes.len(),
                2 * curve.scalar_bytes(),
                curve.name()
            ),
        },
    };
    Err(Reason::BadSignatureEncoding.because(detail))
}

/// Ecdsa-Sig-Value (RFC 3279, section 2.2.3): r, s, and how it departs from DER.
#[inline(always)]
fn read_der(bytes: &[u8]) -> Option<(&[u8], &[u8], Option<&'static str>)> {
    let mut der = Der::padded_sequence(bytes)?;
    let (r, s) = (der.unsigned()?, der.unsigned()?);
    der.is_finished().then_some((r, s, der.fault))
}

/// On secp224k1 the order has a byte more than a coordinate, and signers pad to either.
#[inline(always)]
fn is_fixed(bytes: &[u8], curve: Curve) -> bool {
    bytes.len() == 2 * curve.bytes() || bytes.len() == 2 * curve.scalar_bytes()
}

/// A TPM's structure, or as OPTIGA gives them: two strict integers with no sequence around them.
#[cold]
fn of_chip(bytes: &[u8]) -> Option<[&[u8]; 2]> {
    let mut der = Der::elements(bytes);
    match [der.unsigned(), der.unsigned()] {
        [Some(r), Some(s)] if der.is_finished() && der.fault.is_none() => Some([r, s]),
        _ => tpm::signature(bytes).map(|(_, numbers)| numbers),
    }
}
