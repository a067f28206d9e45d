//! Formats that wrap a payload and its signatures. Each reader only finds the signed bytes, the
//! signature and what is said of the key; decoding keys and trusting them is done as for any record.

pub mod cose;
pub mod jws;
pub mod ocmf;

use std::borrow::Cow;

use crate::fields::Field;
use crate::options::Limits;
use crate::reason::{Reason, Refusal};
use crate::record::{Content, Scheme, Signed, Signer};

/// Each costs a verification, and a copy of the payload.
const MOST_SIGNATURES: usize = 16;

/// One that cannot be read does not spoil the others.
pub type Signatures = Vec<Result<Signed<'static>, Refusal>>;

/// `outer` and `content` are the record's other fields: its own word on the key, which comes
/// before the envelope's, and a detached payload.
pub fn open<'a>(
    envelope: Field,
    outer: &Signer<'a>,
    content: Option<Content>,
    limits: Limits,
) -> Result<Vec<Result<Signed<'a>, Refusal>>, Refusal> {
    let detached = match &content {
        Some(Content::Digest(_)) => {
            let detail = format!("give digest_hex or {}, not both", envelope.name);
            return Err(Reason::ConflictingFields.because(detail));
        }
        Some(Content::Message(message)) => Some(&**message),
        None => None,
    };
    let signatures = match envelope.name {
        "ocmf" => ocmf::open(envelope, detached, limits),
        "jws" => jws::open(envelope, detached, limits),
        _ => cose::open(envelope, detached),
    }?;
    let with_outer = |signed: Signed<'static>| {
        let inner = signed.signer;
        if outer.scheme.is_some_and(|scheme| scheme != Scheme::Ecdsa)
            || outer.curve.zip(inner.curve).is_some_and(|(one, other)| one != other)
            || outer.hash.zip(inner.hash).is_some_and(|(one, other)| one != other)
        {
            let detail =
                format!("scheme, curve or hash contradicts the algorithm in {}", envelope.name);
            return Err(Reason::ConflictingFields.because(detail));
        }
        let signer = Signer {
            key_id: outer.key_id.clone().or(inner.key_id),
            public_key: outer.public_key.clone().or(inner.public_key),
            scheme: Some(Scheme::Ecdsa),
            curve: inner.curve.or(outer.curve),
            hash: inner.hash,
        };
        Ok(Signed { signer, ..signed })
    };
    Ok(signatures.into_iter().map(|signed| signed.and_then(with_outer)).collect())
}

fn damaged(detail: impl Into<String>) -> Refusal {
    Reason::BadEnvelope.because(detail)
}

/// The payload, which must be within the envelope or beside it.
fn one_payload<T>(within: Option<T>, detached: Option<T>) -> Result<T, Refusal> {
    match (within, detached) {
        (Some(payload), None) | (None, Some(payload)) => Ok(payload),
        (Some(_), Some(_)) => Err(Reason::ConflictingFields
            .because("the payload is not detached, so the record must have no message")),
        (None, None) => Err(Reason::MissingField
            .because("the payload is detached; give it as message, message_hex or message_b64")),
    }
}

fn check_count(signatures: usize) -> Result<(), Refusal> {
    let detail =
        || format!("there are {signatures} signatures; from 1 to {MOST_SIGNATURES} are read");
    (1..=MOST_SIGNATURES).contains(&signatures).then_some(()).ok_or_else(|| damaged(detail()))
}

fn owned<T: ToOwned + ?Sized>(borrowed: &T) -> Cow<'static, T> {
    Cow::Owned(borrowed.to_owned())
}
