//! Ed25519 (RFC 8032): its keys and names. The arithmetic is in `sigfleet_ed25519`.

use std::sync::Arc;

use sigfleet_ed25519::{KeyError, PublicKey, passes_self_test, verify};
use spki::ObjectIdentifier;

use super::interface::{
    Alg, Answer, Batch, Candidate, Curve, Delegated, JwkReader, Key, KeyData, Parameters, Policy,
    Remarks, Scheme, SchemeId, Signed, answer, bad_key,
};
use super::key_info::{self, KeyInfo, is_private_key, ssh_parts};
use crate::bytes::encoding::{self, IS_PRIVATE};
use crate::bytes::fields::Field;
use crate::bytes::hash::{Hash, HashQueue};
use crate::reason::{Reason, Result};

const CURVE: Curve = "Ed25519";
/// RFC 8410.
const OID: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.112");

/// The scheme's row in the table.
pub struct Ed25519;

/// From SPKI, a certificate or OpenSSH's form.
fn unwrapped(bytes: &[u8]) -> Option<&[u8]> {
    let in_spki = KeyInfo::read(bytes).filter(|info| info.is_for(OID)).map(|info| info.key);
    in_spki.or_else(|| ssh_parts(bytes, "ssh-ed25519").map(|[key]| key))
}

fn read_curve(field: Field) -> Result<Curve> {
    field.choice(
        |name| name.eq_ignore_ascii_case(CURVE).then_some(CURVE),
        Reason::UnknownCurve,
        [CURVE],
    )
}

impl Scheme for Ed25519 {
    fn read_key(&self, scheme: SchemeId, bytes: &[u8], _: Option<Curve>) -> Result<Vec<Key>> {
        let raw = unwrapped(bytes).unwrap_or(bytes).try_into().map_err(|_| {
            bad_key(if is_private_key(bytes) { IS_PRIVATE } else { "is not a key of Ed25519" })
        })?;
        let key = PublicKey::new(raw).map_err(|error| match error {
            KeyError::NotCanonical => bad_key("is not in the canonical form of Ed25519"),
            KeyError::SmallOrder => bad_key("has a small order on Ed25519, so anyone can sign for it"),
            KeyError::NotOnCurve => bad_key(
                "has 32 bytes, but is no point of Ed25519; it may be X alone, or a private key, which must be kept secret",
            ),
        })?;
        Ok(vec![Key { scheme, data: Arc::new(key) }])
    }

    fn recognises(&self, bytes: &[u8], curve: Option<Curve>) -> bool {
        curve
            .map_or_else(|| bytes.len() == 32 || unwrapped(bytes).is_some(), |curve| curve == CURVE)
    }

    fn new_batch(&self, _: Policy, _: &[String]) -> Box<dyn Batch> {
        Box::<Signatures>::default()
    }

    fn read_parameters(&self, curve: Option<Field>, _: Option<Field>) -> Result<Parameters> {
        Ok(Parameters { curve: curve.map(read_curve).transpose()?, ..Parameters::default() })
    }

    /// RFC 8037, RFC 9053 and RFC 9864.
    fn algorithms(&self) -> &'static [(Alg<'static>, Option<Curve>, Option<Hash>)] {
        &[
            (Alg::Jws("EdDSA"), Some(CURVE), None),
            (Alg::Jws("Ed25519"), Some(CURVE), None),
            (Alg::Cose(-8), Some(CURVE), None),
            (Alg::Cose(-19), Some(CURVE), None),
        ]
    }

    fn jwk_reader(&self, kty: &str) -> Option<JwkReader> {
        (kty == "OKP").then_some(|member| {
            let [Some(crv), Some(x)] = ["crv", "x"].map(member) else {
                return Err(bad_key("is a JWK that lacks crv or x"));
            };
            read_curve(crv)?;
            Ok(key_info::write(OID, None, &x.bytes(encoding::base64, Reason::BadKey)?))
        })
    }
}

impl KeyData for PublicKey {
    fn to_bytes(&self) -> Vec<u8> {
        key_info::write(OID, None, &PublicKey::to_bytes(*self))
    }

    fn curve(&self) -> Option<Curve> {
        Some(CURVE)
    }

    /// y alone, since the secrets of A and −A give each other away.
    fn identity(&self) -> [u8; 32] {
        let mut y = PublicKey::to_bytes(*self);
        y[31] &= 0x7f;
        y
    }

    fn equals(&self, other: &Key) -> bool {
        other.downcast() == Some(self)
    }
}

#[derive(Default)]
struct Signatures {
    packed: sigfleet_ed25519::Batch,
    unhashed: HashQueue<u64>,
}

impl Batch for Signatures {
    fn push(&mut self, signed: &Signed, candidate: &Candidate) -> Result<Remarks> {
        let (message, signature) = signed.message_and_signature("ed25519")?;
        let signature: &[u8; 64] = signature.try_into().map_err(|_| {
            let detail =
                format!("signature has {} bytes, but one of Ed25519 has 64", signature.len());
            Reason::BadSignatureEncoding.because(detail)
        })?;
        let key: PublicKey = *candidate.key.downcast().expect("the key chose this batch");
        let (index, parts) =
            (self.packed.push(key, signature), [&signature[..32], &key.to_bytes(), message]);
        self.unhashed
            .push(index, Hash::Sha512, &parts, |at, digest| self.packed.set_digest(at, digest));
        Ok(Remarks::default())
    }

    fn close(&mut self) {
        self.unhashed.flush(|index, digest| self.packed.set_digest(index, digest));
    }

    fn verify(&self, Delegated { verifier, .. }: Delegated) -> Vec<Answer> {
        if !self.packed.is_empty() && !passes_self_test(verifier.backend) {
            let name = verifier.backend.name();
            let detail = format!("the {name} backend failed its known-answer check on Ed25519");
            return vec![Err(Reason::SchemeUnavailable.because(detail)); self.packed.len()];
        }
        verify(&self.packed, verifier).into_iter().map(answer).collect()
    }
}
