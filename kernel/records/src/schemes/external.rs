//! The schemes that the caller implements. Here their keys and signatures are just bytes.

use std::sync::Arc;

use super::interface::{
    Answer, Batch, Candidate, Curve, Delegated, Key, KeyData, Policy, Remarks, Scheme, SchemeId,
    Signed,
};
use super::key_info::KeyInfo;
use crate::bytes::hash::Hash;
use crate::reason::Result;

/// Stands for each of `Options::schemes`.
pub struct External;

/// A signature for the caller to verify.
pub struct Claim {
    pub scheme: String,
    pub key: Vec<u8>,
    pub message: Vec<u8>,
    pub signature: Vec<u8>,
}

/// The batch of all external schemes.
pub struct Claims {
    pub claims: Vec<Claim>,
    scheme_names: Vec<String>,
}

impl Scheme for External {
    fn read_key(&self, scheme: SchemeId, bytes: &[u8], _: Option<Curve>) -> Result<Vec<Key>> {
        Ok(vec![Key { scheme, data: Arc::new(bytes.to_vec()) }])
    }

    fn new_batch(&self, _: Policy, external_names: &[String]) -> Box<dyn Batch> {
        Box::new(Claims { claims: Vec::new(), scheme_names: external_names.to_vec() })
    }
}

/// The x of a key that is a point, as in ECDSA, or else a hash of the key's body.
fn identity(key: &[u8]) -> [u8; 32] {
    // Skips the header: a mark, a version, and the scheme's label after its length.
    let body = match key {
        [b's', b'f', b'p', b'k', _, label, rest @ ..] => {
            rest.get(usize::from(*label)..).unwrap_or(key)
        }
        _ => KeyInfo::read(key).map_or(key, |info| info.key),
    };
    let digest = Hash::Sha256.of(body);
    let bytes = match body {
        [2..=4, point @ ..] | point if matches!(point.len(), 32 | 64) => point,
        _ => digest.bytes(),
    };
    *bytes.first_chunk().expect("each has 32 bytes or more")
}

impl KeyData for Vec<u8> {
    fn to_bytes(&self) -> Vec<u8> {
        self.clone()
    }

    fn curve(&self) -> Option<Curve> {
        None
    }

    fn identity(&self) -> [u8; 32] {
        identity(self)
    }

    fn equals(&self, other: &Key) -> bool {
        other.downcast() == Some(self)
    }
}

impl Batch for Claims {
    fn push(&mut self, signed: &Signed, Candidate { key, .. }: &Candidate) -> Result<Remarks> {
        let scheme = key.scheme.name(&self.scheme_names).to_owned();
        let (message, signature) = signed.message_and_signature(&scheme)?;
        let (message, signature) = (message.to_vec(), signature.to_vec());
        self.claims.push(Claim { scheme, key: key.data.to_bytes(), message, signature });
        Ok(Remarks::default())
    }

    fn verify(&self, delegated: Delegated) -> Vec<Answer> {
        delegated.external.to_vec()
    }
}
