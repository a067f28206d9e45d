//! The ways in which a field may write a key.

use std::borrow::Cow;

use super::jwk::{Jwk, as_jwk};
use crate::bytes::encoding;
use crate::bytes::fields::{Field, Value};
use crate::reason::{Reason, Result};
use crate::schemes::interface::bad_key;

const OCA: &str = "oca:";
/// A compressed point of 192 bits.
const MIN_HEX_DIGITS: usize = 50;

/// From hex, base64, PEM, a JWK or OCPP's text.
pub fn key_bytes(field: Field<'_>) -> Result<Cow<'_, [u8]>> {
    match field.value {
        // Python's libraries and files give PEM as bytes, though it is text.
        Value::Bytes(bytes) if bytes.trim_ascii_start().starts_with(b"-----BEGIN") => {
            let text = Value::Text(String::from_utf8_lossy(bytes));
            Ok(key_bytes(Field { value: &text, ..field })?.into_owned().into())
        }
        Value::Text(text) if text.starts_with(OCA) => from_ocpp(text.as_bytes().into()),
        _ => match as_jwk(field) {
            Some(json) => Ok(Jwk::read(json)?.spki.into()),
            None => from_ocpp(field.bytes(encoding::any, Reason::BadKey)?),
        },
    }
}

/// OCPP sends the base64 of a text: `oca:ENCODING:asn1:KEY`, or the key's hex. No key's own bytes
/// are such a text, and they are left as they are.
#[inline(always)]
fn from_ocpp(bytes: Cow<'_, [u8]>) -> Result<Cow<'_, [u8]>> {
    let is_hex = |byte: &u8| byte.is_ascii_hexdigit() || byte.is_ascii_whitespace();
    let is_text = bytes.starts_with(OCA.as_bytes())
        || bytes.len() >= MIN_HEX_DIGITS && bytes.iter().all(is_hex);
    if is_text {
        read_ocpp_text(&String::from_utf8_lossy(&bytes)).map(Cow::Owned)
    } else {
        Ok(bytes)
    }
}

fn read_ocpp_text(text: &str) -> Result<Vec<u8>> {
    let key = match text.splitn(4, ':').collect::<Vec<_>>()[..] {
        [hex] | [_, "base16", "asn1", hex] => {
            let digits = hex.trim_start().trim_start_matches("0x").trim_start_matches("0X");
            encoding::hex(&digits.replace(|letter: char| !letter.is_ascii_hexdigit(), ""))
        }
        [_, "base64", "asn1", base64] => encoding::base64(base64),
        _ => Err("starts with oca:, but not with oca:base16:asn1: or oca:base64:asn1:"),
    };
    key.map_err(bad_key)
}
