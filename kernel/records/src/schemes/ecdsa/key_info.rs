//! SubjectPublicKeyInfo (RFC 5480), alone or within an X.509 certificate (RFC 5280, section 4.1).

use sigfleet_ecdsa::Curve;
use spki::der::asn1::{AnyRef, BitStringRef};
use spki::der::{Decode, Encode, Reader, SliceReader, Tag, Tagged};
use spki::{AlgorithmIdentifierRef, ObjectIdentifier, SubjectPublicKeyInfoRef};

const EC_PUBLIC_KEY: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.2.1");

/// What an SPKI says.
pub struct KeyInfo<'a> {
    pub is_ec: bool,
    /// `None` unless it names a supported curve.
    pub curve: Option<Curve>,
    pub point: &'a [u8],
}

impl<'a> KeyInfo<'a> {
    /// From DER. Nothing else in a certificate is checked.
    pub fn read(der: &'a [u8]) -> Option<Self> {
        let outer = AnyRef::from_der(der).ok()?;
        Self::from_spki(outer).or_else(|| Self::from_spki(in_certificate(outer)?))
    }

    fn from_spki(spki: AnyRef<'a>) -> Option<Self> {
        let mut spki = elements(spki)?;
        let mut algorithm = elements(spki.decode().ok()?)?;
        let point = spki.decode::<BitStringRef>().ok()?.as_bytes()?;
        let mut next_oid = || {
            let oid = algorithm.decode::<AnyRef>().ok()?;
            (oid.tag() == Tag::ObjectIdentifier).then(|| oid.value())
        };
        let (is_ec, name) = (next_oid() == Some(EC_PUBLIC_KEY.as_bytes()), next_oid());
        let curve = Curve::ALL.into_iter().find(|curve| Some(curve.params().oid) == name);
        spki.is_finished().then_some(Self { is_ec, curve, point })
    }
}

/// The SPKI of a point whose coordinates have the curve's width.
pub fn write(curve: Curve, x: &[u8], y: &[u8]) -> Vec<u8> {
    let point = [&[4], x, y].concat();
    let encode = || {
        let parameters = Some(AnyRef::new(Tag::ObjectIdentifier, curve.params().oid)?);
        let algorithm = AlgorithmIdentifierRef { oid: EC_PUBLIC_KEY, parameters };
        let subject_public_key = BitStringRef::from_bytes(&point)?;
        SubjectPublicKeyInfoRef { algorithm, subject_public_key }.to_der()
    };
    encode().expect("a point is short enough for DER")
}

/// Both PKCS #8 and SEC 1 private keys start with a small version number.
pub fn is_private_key(der: &[u8]) -> bool {
    let first = AnyRef::from_der(der).ok().and_then(elements);
    matches!(first.map(|mut key| key.decode::<u8>()), Some(Ok(0 | 1)))
}

fn in_certificate(certificate: AnyRef<'_>) -> Option<AnyRef<'_>> {
    const VERSION_TAG: u8 = 0xa0;
    let mut signed = elements(elements(certificate)?.decode().ok()?)?;
    if signed.peek_byte() == Some(VERSION_TAG) {
        signed.tlv_bytes().ok()?;
    }
    // The serial number, then the algorithm, issuer, validity and subject.
    for tag in [Tag::Integer, Tag::Sequence, Tag::Sequence, Tag::Sequence, Tag::Sequence] {
        signed.decode::<AnyRef>().ok()?.tag().assert_eq(tag).ok()?;
    }
    signed.decode().ok()
}

fn elements(sequence: AnyRef<'_>) -> Option<SliceReader<'_>> {
    SliceReader::new(sequence.value()).ok().filter(|_| sequence.tag() == Tag::Sequence)
}
