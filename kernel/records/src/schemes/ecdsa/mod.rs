//! ECDSA (FIPS 186-5): its keys, signatures and names. The arithmetic is in `sigfleet_ecdsa`.

mod batch;
mod key;
mod signature;
mod tpm;

pub use batch::EcdsaBatch;

use super::interface::{Alg, Batch, Curve, JwkReader, Key, Parameters, Policy, Scheme, SchemeId};
use crate::bytes::fields::Field;
use crate::bytes::hash::Hash;
use crate::reason::Result;

/// The scheme's row in the table.
pub struct Ecdsa;

/// Each of JWS names a curve (RFC 7518, section 3.4, and RFC 8812). COSE's first three do not
/// (RFC 9053), and its others do (RFC 8812 and RFC 9864).
const ALGORITHMS: &[(Alg, Option<Curve>, Option<Hash>)] = &[
    (Alg::Jws("ES256"), Some("P-256"), Some(Hash::Sha256)),
    (Alg::Jws("ES384"), Some("P-384"), Some(Hash::Sha384)),
    (Alg::Jws("ES512"), Some("P-521"), Some(Hash::Sha512)),
    (Alg::Jws("ES256K"), Some("secp256k1"), Some(Hash::Sha256)),
    (Alg::Cose(-7), None, Some(Hash::Sha256)),
    (Alg::Cose(-35), None, Some(Hash::Sha384)),
    (Alg::Cose(-36), None, Some(Hash::Sha512)),
    (Alg::Cose(-47), Some("secp256k1"), Some(Hash::Sha256)),
    (Alg::Cose(-9), Some("P-256"), Some(Hash::Sha256)),
    (Alg::Cose(-51), Some("P-384"), Some(Hash::Sha384)),
    (Alg::Cose(-52), Some("P-521"), Some(Hash::Sha512)),
    (Alg::Cose(-265), Some("brainpoolP256r1"), Some(Hash::Sha256)),
    (Alg::Cose(-267), Some("brainpoolP384r1"), Some(Hash::Sha384)),
];

/// The standard name of a supported curve, from any of its names.
pub fn curve_named(name: &str) -> Option<Curve> {
    sigfleet_ecdsa::Curve::from_name(name).map(|curve| curve.name())
}

/// The hash that a signature names itself, as one from a TPM does.
#[inline]
pub fn hash_within(signature: &[u8]) -> Option<Hash> {
    tpm::signature(signature).map(|(hash, _)| hash)
}

impl Scheme for Ecdsa {
    fn read_key(&self, id: SchemeId, bytes: &[u8], curve: Option<Curve>) -> Result<Vec<Key>> {
        key::read(id, bytes, curve.and_then(sigfleet_ecdsa::Curve::from_name))
    }

    fn new_batch(&self, policy: Policy, _: &[String]) -> Box<dyn Batch> {
        Box::new(EcdsaBatch::new(policy))
    }

    fn read_parameters(&self, curve: Option<Field>, hash: Option<Field>) -> Result<Parameters> {
        let curve = curve.map(key::read_curve).transpose()?.map(|curve| curve.name());
        Ok(Parameters { scheme: None, curve, hash: hash.map(Hash::read).transpose()? })
    }

    fn algorithms(&self) -> &'static [(Alg<'static>, Option<Curve>, Option<Hash>)] {
        ALGORITHMS
    }

    fn jwk_reader(&self, kty: &str) -> Option<JwkReader> {
        // Azure Key Vault marks the keys in its hardware modules.
        matches!(kty, "EC" | "EC-HSM").then_some(key::spki_of_jwk)
    }
}
