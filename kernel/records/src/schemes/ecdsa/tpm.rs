//! Keys and signatures in the structures of TPM 2.0 (Library, part 2). Numbers are big-endian.

use sigfleet_ecdsa::Curve;

use crate::bytes::hash::Hash;

const ALG_NULL: u16 = 0x0010;
const ALG_ECDSA: u16 = 0x0018;
const ALG_ECC: u16 = 0x0023;
const HASHES: &[(u16, Hash)] = &[
    (0x0004, Hash::Sha1),
    (0x000b, Hash::Sha256),
    (0x000c, Hash::Sha384),
    (0x000d, Hash::Sha512),
    (0x0027, Hash::Sha3_256),
    (0x0028, Hash::Sha3_384),
    (0x0029, Hash::Sha3_512),
];
const CURVES: &[(u16, Curve)] = &[
    (0x0001, Curve::P192),
    (0x0002, Curve::P224),
    (0x0003, Curve::P256),
    (0x0004, Curve::P384),
    (0x0005, Curve::P521),
    (0x0030, Curve::BrainpoolP256r1),
    (0x0031, Curve::BrainpoolP384r1),
];

struct Structure<'a>(&'a [u8]);

impl<'a> Structure<'a> {
    fn number(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes(self.0.split_off(..2)?.try_into().ok()?))
    }

    fn expect(&mut self, number: u16) -> Option<()> {
        (self.number()? == number).then_some(())
    }

    fn one_of<T: Copy>(&mut self, table: &[(u16, T)]) -> Option<T> {
        let number = self.number()?;
        table.iter().find(|(known, _)| *known == number).map(|&(_, value)| value)
    }

    fn sized(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.0.split_off(..usize::from(length))
    }

    /// The two sized numbers that end the structure.
    fn last_pair(mut self) -> Option<[&'a [u8]; 2]> {
        let pair = [self.sized()?, self.sized()?];
        self.0.is_empty().then_some(pair)
    }
}

/// TPMT_SIGNATURE: its hash, r and s.
#[inline]
pub fn signature(bytes: &[u8]) -> Option<(Hash, [&[u8]; 2])> {
    let mut structure = Structure(bytes);
    structure.expect(ALG_ECDSA)?;
    Some((structure.one_of(HASHES)?, structure.last_pair()?))
}

/// TPM2B_PUBLIC, or the TPMT_PUBLIC within it: its curve, x and y.
pub fn public_key(bytes: &[u8]) -> Option<(Curve, [&[u8]; 2])> {
    let within = Structure(bytes).sized().filter(|within| within.len() + 2 == bytes.len());
    let mut structure = Structure(within.unwrap_or(bytes));
    structure.expect(ALG_ECC)?;
    let (_name_hash, _attributes) = (structure.number()?, structure.0.split_off(..4)?);
    let _policy = structure.sized()?;
    structure.expect(ALG_NULL)?; // A key for signing has no symmetric algorithm.
    match structure.number()? {
        ALG_NULL => {}
        ALG_ECDSA => _ = structure.one_of(HASHES)?,
        _ => return None,
    }
    let curve = structure.one_of(CURVES)?;
    structure.expect(ALG_NULL)?; // Nor has it a key derivation.
    Some((curve, structure.last_pair()?))
}
