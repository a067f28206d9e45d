//! The values of EDL meters, as a `<signedMeterValue>` that has the signed bytes ready-made.

use super::shared::{Signatures, damaged, of_meter};
use crate::bytes::encoding;
use crate::bytes::fields::{Field, Schema, missing, owned};
use crate::bytes::xml::Element;
use crate::formats::key_field::key_bytes;
use crate::formats::limits::Limits;
use crate::reason::{Reason, Result};
use crate::schemes::interface::{Curve, Encoded};

pub const ROOT: &str = "signedMeterValue";
/// Each with its curve, and the length of r‖s.
const METHODS: [(&str, Curve, usize); 2] =
    [("ECDSA192SHA256", "P-192", 48), ("ECDSA256SHA256", "P-256", 64)];
/// These follow r‖s, and are no part of the signature.
const LOG_BOOK_BYTES: usize = 2;

struct ValueSchema;

impl Schema for ValueSchema {
    #[rustfmt::skip]
    const NAMES: &[&str] = &[
        "publicKey", "meterValueSignature", "signatureMethod", "encodingMethod", "encodedMeterValue",
    ];
}

pub fn open(value: &[u8], _: Limits) -> Result<Signatures> {
    let element = Element::<ValueSchema, 5>::read(value)?;
    if element.start.local_name().as_ref() != ROOT {
        return Err(damaged(format!("the root of an EDL value must be <{ROOT}>")));
    }
    let required = |name| element.children.get(name).ok_or_else(|| missing(name));
    let is_edl = |name: &str| name.eq_ignore_ascii_case("EDL").then_some(());
    required("encodingMethod")?.choice(is_edl, Reason::BadEnvelope, ["EDL"])?;
    let (_, curve, length) = required("signatureMethod")?.choice(
        |name| METHODS.into_iter().find(|(known, ..)| *known == name),
        Reason::UnknownAlgorithm,
        METHODS.map(|(name, ..)| name),
    )?;
    let key = element.children.get("publicKey").map(key_bytes).transpose()?;
    let bytes = |field| Field::bytes(field, encoding::any, Reason::BadEnvelope);
    let (message, signature) =
        (bytes(required("encodedMeterValue")?)?, bytes(required("meterValueSignature")?)?);
    let end = if signature.len() == length + LOG_BOOK_BYTES { length } else { signature.len() };
    Ok(of_meter(curve, key.as_deref(), &message, Encoded::Fixed(owned(&signature[..end]))))
}
