//! The Open Charge Metering Format: `OCMF|{payload}|{signature}`.

use super::shared::{Signatures, damaged};
use crate::bytes::fields::{Field, Fields, Schema, missing, owned};
use crate::bytes::hash::Hash;
use crate::bytes::{encoding, json};
use crate::formats::key_field::key_bytes;
use crate::formats::limits::Limits;
use crate::reason::{Reason, Refusal, Result};
use crate::schemes::ecdsa::curve_named;
use crate::schemes::interface::{
    Content, Curve, Encoded, OcmfMembers, Parameters, SchemeId, Signed, Signer,
};

pub const HEADER: &str = "OCMF|";

/// Whether a line has the header and both sections.
pub fn is_whole(line: &[u8]) -> bool {
    let is_object = |text| json::read_object(text, Limits::default().nesting, |_, _| ()).is_ok();
    sections_of(line).is_some_and(|(_, signature)| is_object(signature))
}

/// The payload and the signature section.
fn sections_of(record: &[u8]) -> Option<(&[u8], &[u8])> {
    let sections = record.trim_ascii().strip_prefix(HEADER.as_bytes())?;
    let bar = memchr::memrchr(b'|', sections)?;
    Some((&sections[..bar], &sections[bar + 1..]))
}

struct PayloadSchema;

impl Schema for PayloadSchema {
    /// The serial numbers of the meter and of the gateway. The gateway signs for a meter that has no
    /// key, and must not be able to speak for one that has.
    const NAMES: &[&str] = &["MS", "GS"];
}

struct SignatureSchema;

impl Schema for SignatureSchema {
    /// The algorithm, encoding, media type and data; and a public key, which some meters add.
    const NAMES: &[&str] = &["SA", "SE", "SM", "SD", "PK"];
}

pub fn open(record: &[u8], limits: Limits) -> Result<Signatures> {
    let (payload, signature) =
        sections_of(record).ok_or_else(|| damaged("expected OCMF|{payload}|{signature}"))?;
    let in_section = |name: &'static str| {
        move |refusal: Refusal| {
            refusal.reason.because(format!("in the {name} section, {}", refusal.detail))
        }
    };
    let (serials, members) = read_payload(payload, limits).map_err(in_section("payload"))?;
    let section = Fields::<SignatureSchema, 5>::of_json(signature, limits.nesting)
        .map_err(in_section("signature"))?;

    let [algorithm, text_form, media_type, data, key] = section.all();
    let (curve, hash) = algorithm.map(read_algorithm).transpose()?.unzip();
    let parameters =
        Parameters { scheme: Some(SchemeId::DEFAULT), curve, hash: hash.or(Some(Hash::Sha256)) };
    let only = |field: Field, choices: &[&str]| {
        let lookup =
            |text: &str| choices.iter().position(|choice| choice.eq_ignore_ascii_case(text));
        field.choice(lookup, Reason::BadEnvelope, choices.iter().copied())
    };
    media_type.map(|field| only(field, &["application/x-der"])).transpose()?;
    let decoder = text_form.map(|field| only(field, &["hex", "base64"])).transpose()?;
    let decode = [encoding::hex, encoding::base64][decoder.unwrap_or(0)];
    let data = data.ok_or_else(|| missing("SD"))?.bytes(decode, Reason::BadSignatureEncoding)?;
    let public_key = key.map(key_bytes).transpose()?.as_deref().map(owned);

    let mut ids: Vec<_> =
        serials.all().into_iter().filter_map(|serial| serial?.label().ok()).map(Some).collect();
    ids.dedup();
    if ids.is_empty() {
        ids.push(None);
    }
    let signed = |(place, id): (usize, Option<&str>)| Signed {
        signer: Signer {
            key_id: id.map(owned),
            binary_id: None,
            public_key: public_key.clone(),
            chain: None,
            parameters,
        },
        content: Content::Message(owned(payload)),
        payload: None,
        signature: Encoded::Whole(owned(&*data)),
        hint: None,
        is_fallback: place > 0,
        ocmf: Some(members),
    };
    Ok(ids.into_iter().enumerate().map(signed).map(Ok).collect())
}

fn read_payload(
    payload: &[u8],
    limits: Limits,
) -> Result<(Fields<'_, PayloadSchema, 2>, OcmfMembers)> {
    let (mut serials, mut members) = (Fields::default(), OcmfMembers::default());
    json::read_object(payload, limits.nesting, |name, token| {
        let name = name.unescape().unwrap_or_default();
        serials.set(&name, || token.into());
        if let Some(position) = ["PG", "MS", "RD"].iter().position(|known| *known == name)
            && let Some(text) = token.written()
        {
            let start = text.as_ptr().addr() - payload.as_ptr().addr();
            members[position] = (start as u32, (start + text.len()) as u32);
        }
    })?;
    serials.refuse_repeats()?;
    Ok((serials, members))
}

fn read_algorithm(field: Field) -> Result<(Curve, Hash)> {
    let lookup = |name: &str| {
        let (curve, hash) = name.strip_prefix("ECDSA-")?.split_once('-')?;
        curve_named(curve).zip(Hash::from_name(hash))
    };
    field.choice(
        lookup,
        Reason::UnknownAlgorithm,
        ["ECDSA-secp256r1-SHA256", "or the like on a supported curve"],
    )
}
