//! RSA signatures (RFC 8017), with the padding of PKCS #1 v1.5 or PSS, by two libraries.
//!
//! The `rsa` crate takes any salt length, exponent and digest, and so has the last word. `ring` is
//! twice as fast, and is asked first: whatever it accepts is valid.

mod key;

use std::sync::Arc;

use ring::signature as fast;
use rsa::{BoxedUint, Pkcs1v15Sign, Pss};
use sha2::digest::const_oid::AssociatedOid;
use sha2::digest::{Digest, FixedOutputReset};

use super::interface::{
    Alg, Answer, Batch, Candidate, Content, Curve, Delegated, Encoded, JwkReader, Key, Parameters,
    Policy, Remarks, Scheme, SchemeId, Signed, answer,
};
use crate::bytes::fields::Field;
use crate::bytes::hash::Hash;
use crate::reason::{Reason, Result};
use key::PublicKey;

/// The scheme's rows in the table. The keys of all three are those of the first.
#[derive(Clone, Copy, PartialEq)]
pub enum Rsa {
    EitherPadding,
    Pkcs1,
    Pss,
}

/// Takes the key, whether the padding is PSS, the digest and the signature.
type Verify = fn(&rsa::PublicKey, bool, &[u8], &[u8]) -> bool;
/// For PKCS #1 and for PSS, with a salt as long as the digest.
type Fast = Option<[&'static fast::RsaParameters; 2]>;

static HASHES: [(Hash, Verify, Fast); 6] = [
    (
        Hash::Sha256,
        verify::<sha2::Sha256>,
        Some([&fast::RSA_PKCS1_2048_8192_SHA256, &fast::RSA_PSS_2048_8192_SHA256]),
    ),
    (
        Hash::Sha384,
        verify::<sha2::Sha384>,
        Some([&fast::RSA_PKCS1_2048_8192_SHA384, &fast::RSA_PSS_2048_8192_SHA384]),
    ),
    (
        Hash::Sha512,
        verify::<sha2::Sha512>,
        Some([&fast::RSA_PKCS1_2048_8192_SHA512, &fast::RSA_PSS_2048_8192_SHA512]),
    ),
    (Hash::Sha224, verify::<sha2::Sha224>, None),
    (Hash::Sha512_224, verify::<sha2::Sha512_224>, None),
    (Hash::Sha512_256, verify::<sha2::Sha512_256>, None),
];

fn verify<D: Digest + FixedOutputReset + AssociatedOid>(
    key: &rsa::PublicKey,
    is_pss: bool,
    digest: &[u8],
    signature: &[u8],
) -> bool {
    match is_pss {
        true => key.verify(Pss { salt_len: None, ..Pss::<D>::new() }, digest, signature),
        false => key.verify(Pkcs1v15Sign::new::<D>(), digest, signature),
    }
    .is_ok()
}

impl Scheme for Rsa {
    fn read_key(&self, scheme: SchemeId, bytes: &[u8], _: Option<Curve>) -> Result<Vec<Key>> {
        Ok(vec![Key { scheme, data: Arc::new(PublicKey::read(bytes)?) }])
    }

    fn recognises(&self, bytes: &[u8], curve: Option<Curve>) -> bool {
        // An ECDSA signature is two numbers too, but far shorter than any modulus that was ever used.
        curve.is_none() && bytes.len() > 72 && PublicKey::within(bytes).is_some()
    }

    fn key_scheme_name(&self) -> Option<&'static str> {
        Some("rsa")
    }

    fn new_batch(&self, _: Policy, _: &[String]) -> Box<dyn Batch> {
        Box::new(Signatures { padding: *self, waiting: Vec::new() })
    }

    fn read_parameters(&self, _: Option<Field>, hash: Option<Field>) -> Result<Parameters> {
        Ok(Parameters { hash: hash.map(Hash::read).transpose()?, ..Parameters::default() })
    }

    /// RFC 7518, RFC 8230 and RFC 8812.
    fn algorithms(&self) -> &'static [(Alg<'static>, Option<Curve>, Option<Hash>)] {
        match self {
            Self::EitherPadding => &[],
            Self::Pkcs1 => &[
                (Alg::Jws("RS256"), None, Some(Hash::Sha256)),
                (Alg::Jws("RS384"), None, Some(Hash::Sha384)),
                (Alg::Jws("RS512"), None, Some(Hash::Sha512)),
                (Alg::Cose(-257), None, Some(Hash::Sha256)),
                (Alg::Cose(-258), None, Some(Hash::Sha384)),
                (Alg::Cose(-259), None, Some(Hash::Sha512)),
            ],
            Self::Pss => &[
                (Alg::Jws("PS256"), None, Some(Hash::Sha256)),
                (Alg::Jws("PS384"), None, Some(Hash::Sha384)),
                (Alg::Jws("PS512"), None, Some(Hash::Sha512)),
                (Alg::Cose(-37), None, Some(Hash::Sha256)),
                (Alg::Cose(-38), None, Some(Hash::Sha384)),
                (Alg::Cose(-39), None, Some(Hash::Sha512)),
            ],
        }
    }

    fn jwk_reader(&self, kty: &str) -> Option<JwkReader> {
        matches!(kty, "RSA" | "RSA-HSM").then_some(key::spki_of_jwk)
    }
}

struct Waiting {
    key: Key,
    /// Whether each padding to try is PSS.
    paddings: &'static [bool],
    hash: &'static (Hash, Verify, Fast),
    content: Content<'static>,
    signature: Vec<u8>,
}

struct Signatures {
    padding: Rsa,
    waiting: Vec<Waiting>,
}

impl Batch for Signatures {
    fn push(&mut self, signed: &Signed, candidate: &Candidate) -> Result<Remarks> {
        let key: &PublicKey = candidate.key.downcast().expect("the key chose this batch");
        let paddings: &[bool] = match (self.padding, key.is_for_pss_only) {
            (Rsa::Pkcs1, true) => return Err(Reason::KeyMismatch.into()),
            (Rsa::Pkcs1, false) => &[false],
            (Rsa::EitherPadding, false) => &[false, true],
            _ => &[true],
        };
        let hash = HASHES.iter().find(|(hash, ..)| *hash == candidate.hash).ok_or_else(|| {
            Reason::UnknownHash.because(format!("RSA takes SHA-2, not {}", candidate.hash.name()))
        })?;
        let signature = match &signed.signature {
            Encoded::Whole(bytes) | Encoded::Fixed(bytes) if bytes.len() == key.n.len() => {
                bytes.to_vec()
            }
            _ => {
                let detail =
                    format!("signature must have the {} bytes of its RSA key", key.n.len());
                return Err(Reason::BadSignatureEncoding.because(detail));
            }
        };
        let content = match &signed.content {
            Content::Message(message) => Content::Message(message.to_vec().into()),
            Content::Digest(digest) => {
                candidate.hash.check_length(digest)?;
                Content::Digest(digest.to_vec().into())
            }
        };
        self.waiting.push(Waiting {
            key: candidate.key.clone(),
            paddings,
            hash,
            content,
            signature,
        });
        Ok(Remarks::default())
    }

    fn verify(&self, _: Delegated) -> Vec<Answer> {
        self.waiting.iter().map(Waiting::holds).map(answer).collect()
    }
}

impl Waiting {
    fn holds(&self) -> bool {
        let Self { paddings, hash: (hash, verify, fast), signature, .. } = self;
        let PublicKey { n, e, .. } = self.key.downcast().expect("the key chose this batch");
        if let (Content::Message(message), Some(fast)) = (&self.content, fast) {
            let key = fast::RsaPublicKeyComponents { n, e };
            if paddings
                .iter()
                .any(|&is_pss| key.verify(fast[usize::from(is_pss)], message, signature).is_ok())
            {
                return true;
            }
        }
        let digest = match &self.content {
            Content::Message(message) => hash.of(message).bytes().to_vec(),
            Content::Digest(digest) => digest.to_vec(),
        };
        let [n, e] = [n, e].map(|number| BoxedUint::from_be_slice_vartime(number));
        let key = rsa::PublicKey::new_unchecked(n, e);
        paddings.iter().any(|&is_pss| verify(&key, is_pss, &digest, signature))
    }
}
