//! The forms of an RSA key: SPKI, a certificate, PKCS #1, OpenSSH's, or a JWK.

use spki::ObjectIdentifier;
use spki::der::Encode;
use spki::der::asn1::{AnyRef, UintRef};

use crate::bytes::der::Der;
use crate::bytes::encoding::{self, IS_PRIVATE};
use crate::bytes::fields::Field;
use crate::bytes::hash::Hash;
use crate::reason::{Reason, Result};
use crate::schemes::interface::{Curve, Key, KeyData, bad_key};
use crate::schemes::key_info::{self, KeyInfo, is_private_key, ssh_parts};

const OID: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.1");
const PSS_OID: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.10");
const MIN_BITS: usize = 2048;
const MAX_BITS: usize = 8192;
/// As in OpenSSL, for its longer keys. A longer exponent would let a sender choose the work.
const MAX_EXPONENT_BYTES: usize = 8;

/// A modulus and an exponent, big-endian and without leading zeros.
#[derive(Clone)]
pub struct PublicKey {
    pub n: Box<[u8]>,
    pub e: Box<[u8]>,
    /// Its SPKI says so.
    pub is_for_pss_only: bool,
}

impl PublicKey {
    /// The numbers in `bytes`, whatever their size.
    pub fn within(bytes: &[u8]) -> Option<Self> {
        let info = KeyInfo::read(bytes).filter(|info| info.is_for(OID) || info.is_for(PSS_OID));
        let numbers =
            Der::sequence(info.as_ref().map_or(bytes, |info| info.key)).and_then(|mut der| {
                let numbers = [der.unsigned()?, der.unsigned()?];
                der.is_finished().then_some(numbers)
            });
        let [n, e] = numbers.or_else(|| ssh_parts(bytes, "ssh-rsa").map(|[e, n]| [n, e]))?;
        let is_for_pss_only = info.is_some_and(|info| info.is_for(PSS_OID));
        Some(Self { is_for_pss_only, ..Self::of(n, e) })
    }

    fn of(n: &[u8], e: &[u8]) -> Self {
        let digits = |number: &[u8]| number.iter().copied().skip_while(|&byte| byte == 0).collect();
        Self { n: digits(n), e: digits(e), is_for_pss_only: false }
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        let key = Self::within(bytes).ok_or_else(|| {
            bad_key(if is_private_key(bytes) { IS_PRIVATE } else { "is not a key of RSA" })
        })?;
        let bits =
            8 * key.n.len() - key.n.first().map_or(0, |first| first.leading_zeros() as usize);
        let is_odd = |number: &[u8]| number.last().is_some_and(|last| last % 2 == 1);
        if !(MIN_BITS..=MAX_BITS).contains(&bits) {
            Err(bad_key(format_args!("is an RSA key of {bits} bits, not {MIN_BITS} to {MAX_BITS}")))
        } else if !is_odd(&key.n)
            || !is_odd(&key.e)
            || *key.e == [1]
            || key.e.len() > MAX_EXPONENT_BYTES
        {
            Err(bad_key(
                "is an RSA key, but needs an odd modulus, and an odd exponent from 3 to 2^64",
            ))
        } else {
            Ok(key)
        }
    }
}

/// RFC 7518, section 6.3.
pub fn spki_of_jwk<'a>(member: &dyn Fn(&str) -> Option<Field<'a>>) -> Result<Vec<u8>> {
    let [Some(n), Some(e)] = ["n", "e"].map(member) else {
        return Err(bad_key("is a JWK that lacks n or e"));
    };
    let [n, e] = [n, e].map(|field| field.bytes(encoding::base64, Reason::BadKey));
    Ok(PublicKey::of(&n?, &e?).to_bytes())
}

impl KeyData for PublicKey {
    fn to_bytes(&self) -> Vec<u8> {
        let encode = || [UintRef::new(&self.n)?, UintRef::new(&self.e)?].to_der();
        let numbers = encode().expect("a record is short enough for DER");
        match self.is_for_pss_only {
            true => key_info::write(PSS_OID, None, &numbers),
            false => key_info::write(OID, Some(AnyRef::NULL), &numbers),
        }
    }

    fn curve(&self) -> Option<Curve> {
        None
    }

    /// The modulus alone, since whoever knows its factors can sign under any exponent.
    fn identity(&self) -> [u8; 32] {
        *Hash::Sha256.of(&self.n).bytes().first_chunk().expect("it has 32 bytes")
    }

    fn equals(&self, other: &Key) -> bool {
        other.downcast().is_some_and(|other: &Self| (&other.n, &other.e) == (&self.n, &self.e))
    }
}
