//! ML-DSA (FIPS 204), pure and with an empty context. Its keys are read here, and the caller verifies.

use std::sync::Arc;

use spki::ObjectIdentifier;

use super::external::External;
use super::interface::{Batch, Curve, Key, Policy, Scheme, SchemeId, bad_key};
use super::key_info::{self, KeyInfo, is_private_key};
use crate::bytes::encoding::IS_PRIVATE;
use crate::reason::Result;

/// ML-DSA-44, -65 and -87 (RFC 9881), each with the length of its keys.
const PARAMETER_SETS: [(ObjectIdentifier, usize); 3] = [
    (ObjectIdentifier::new_unwrap("2.16.840.1.101.3.4.3.17"), 1312),
    (ObjectIdentifier::new_unwrap("2.16.840.1.101.3.4.3.18"), 1952),
    (ObjectIdentifier::new_unwrap("2.16.840.1.101.3.4.3.19"), 2592),
];

/// The scheme's row in the table.
pub struct MlDsa;

/// From SPKI, a certificate, or the key's own bytes. Any bytes of the right length are a key.
fn parameter_set_and_key(bytes: &[u8]) -> Option<(ObjectIdentifier, &[u8])> {
    let info = KeyInfo::read(bytes);
    let key = info.as_ref().map_or(bytes, |info| info.key);
    let (oid, _) = PARAMETER_SETS.into_iter().find(|&(_, length)| length == key.len())?;
    (info.is_none_or(|info| info.is_for(oid)) && !is_private_key(bytes)).then_some((oid, key))
}

impl Scheme for MlDsa {
    fn read_key(&self, scheme: SchemeId, bytes: &[u8], _: Option<Curve>) -> Result<Vec<Key>> {
        let (oid, key) = parameter_set_and_key(bytes).ok_or_else(|| {
            bad_key(if is_private_key(bytes) { IS_PRIVATE } else { "is not a key of ML-DSA" })
        })?;
        Ok(vec![Key { scheme, data: Arc::new(key_info::write(oid, None, key)) }])
    }

    fn recognises(&self, bytes: &[u8], _: Option<Curve>) -> bool {
        bytes.len() >= PARAMETER_SETS[0].1 && parameter_set_and_key(bytes).is_some()
    }

    fn is_delegated(&self) -> bool {
        true
    }

    fn new_batch(&self, policy: Policy, external_names: &[String]) -> Box<dyn Batch> {
        External.new_batch(policy, external_names)
    }
}
